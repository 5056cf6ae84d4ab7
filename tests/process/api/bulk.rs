//! Large applies, and many small ones.

use tickring_client::{Client, Error};
use tickring_proto::{ApplyJobRequest, ApplyRequest, ApplyResponse, ApplyStreamRequest, GetOverviewRequest, JobSpec};
use tonic::Code;

use super::with_client;
use crate::harness::{Node, TOKEN};

const PARTS: usize = 12;
const JOBS_PER_PART: usize = 1_000;

fn job(number: usize) -> JobSpec {
    JobSpec { name: format!("job-{number}"), cron: "0 0 1 1 *".into(), handler: "h".into(), ..JobSpec::default() }
}

async fn stream(client: &Client, edit_last: impl FnOnce(&mut ApplyStreamRequest)) -> Result<ApplyResponse, Error> {
    let part = |index| ApplyRequest {
        jobs: (index * JOBS_PER_PART..).take(JOBS_PER_PART).map(job).collect(),
        ..Default::default()
    };
    let mut parts: Vec<_> =
        (0..PARTS).map(|index| ApplyStreamRequest { part: Some(part(index)), last: index + 1 == PARTS }).collect();
    edit_last(&mut parts[PARTS - 1]);
    client.apply_stream(tokio_stream::iter(parts)).await
}

async fn count(client: &Client) -> u64 {
    client.get_overview(GetOverviewRequest::default()).await.unwrap().jobs
}

#[test]
fn a_stream_is_written_whole_or_not_at_all() {
    with_client(&Node::lone(&[]), TOKEN, async |client| {
        let total = (PARTS * JOBS_PER_PART) as u64;
        type Spoil = fn(&mut JobSpec);
        let faults: [(Spoil, &str); 3] = [
            (|job| job.cron = "0 24 * * *".into(), "cron"),
            (|job| job.pool = "nowhere".into(), "pool"),
            (|job| job.name = "job-0".into(), "name"),
        ];
        for (spoil, field) in faults {
            let refused = stream(&client, |last| spoil(last.part.as_mut().unwrap().jobs.last_mut().unwrap())).await;
            let Err(Error::Refused { code: Code::InvalidArgument, problems, .. }) = refused else {
                panic!("{refused:?}")
            };
            assert_eq!((problems[0].index, &*problems[0].field), (Some(total - 1), field));
        }
        let abandoned = stream(&client, |last| last.last = false).await.unwrap_err();
        assert!(abandoned.to_string().contains("nothing was changed"), "{abandoned}");
        assert_eq!(count(&client).await, 0);

        assert_eq!(stream(&client, |_| {}).await.unwrap().created, total);
        assert_eq!(stream(&client, |_| {}).await.unwrap().unchanged, total);
        assert_eq!(count(&client).await, total);
    });
}

#[test]
fn of_many_clients_that_create_the_same_jobs_one_wins_each() {
    with_client(&Node::lone(&[]), TOKEN, async |client| {
        let mut writes = tokio::task::JoinSet::new();
        for number in 0..400 {
            let request =
                ApplyJobRequest { job: Some(job(number % 100)), expected_version: Some(0), ..Default::default() };
            let client = client.clone();
            writes.spawn(async move {
                client.apply_job(request).await.map_or_else(|error| error.code(), |_| Some(Code::Ok))
            });
        }
        let codes = writes.join_all().await;
        let tally = [Code::Ok, Code::FailedPrecondition]
            .map(|wanted| codes.iter().filter(|code| **code == Some(wanted)).count());
        assert_eq!((tally, count(&client).await), ([100, 300], 100));
    });
}

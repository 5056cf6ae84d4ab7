//! The adapters against real servers.

mod challenge;
mod claims;
mod etcd;
mod etcd_faults;
mod redis_faults;

use std::time::Duration;

use tickring_cluster::{Admission, Error, Etcd, Registration};
use tickring_model::{Claim, ClaimToken, Group, Incarnation, JobId, Member, RunId};
use tickring_testkit::PATIENCE;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

/// Waits out failures, which a busy machine causes as well as a fault.
async fn retry<T>(call: impl AsyncFn() -> Result<T, Error>) -> T {
    let began = Instant::now();
    loop {
        match call().await {
            Ok(answer) => return answer,
            Err(error) => assert!(began.elapsed() < PATIENCE, "still failing: {error}"),
        }
        sleep(Duration::from_millis(100)).await;
    }
}

/// The text of a failure that says `cause`, waiting out any other failure.
async fn refusal<T>(cause: &str, call: impl AsyncFn() -> Result<T, Error>) -> String {
    retry(async || match call().await {
        Ok(_) => panic!("it should have failed with {cause:?}"),
        Err(error) if error.to_string().contains(cause) => Ok(error.to_string()),
        Err(other) => Err(other),
    })
    .await
}

fn member(name: &str, incarnation: u64) -> Member {
    let (address, datacenter) = (format!("http://{name}:7420"), "east".into());
    Member { name: name.into(), incarnation: Incarnation(incarnation), address, datacenter, in_ring: true }
}

async fn connect(urls: &str) -> Etcd {
    retry(async || Etcd::connect(urls, "test").await).await
}

async fn register(etcd: &Etcd, member: &Member) -> Registration {
    match retry(async || etcd.register(member).await).await {
        Admission::Registered(registration) => registration,
        Admission::NameTaken(holder) => panic!("the name is held by {holder:?}"),
    }
}

/// Registers, and renews until the task is aborted.
async fn join(etcd: &Etcd, member: &Member) -> (Registration, JoinHandle<()>) {
    let registration = register(etcd, member).await;
    let (etcd, renewed) = (etcd.clone(), registration.clone());
    let renewing = tokio::spawn(async move {
        loop {
            etcd.renew(&renewed).await.ok();
            sleep(Duration::from_millis(200)).await;
        }
    });
    (registration, renewing)
}

async fn members(etcd: &Etcd) -> Vec<Member> {
    retry(async || etcd.membership().await).await.members
}

fn token(holder: u64, epoch: u64) -> ClaimToken {
    ClaimToken { holder: Incarnation(holder), epoch, made_at: 1_798_898_400_000 }
}

/// One claim in each group.
fn batch(at: i64, token: ClaimToken) -> Vec<Claim> {
    Group::all().map(|group| Claim { run: RunId { job: JobId::new(group, 77), at, slot: 1 }, token }).collect()
}

fn all_lost_to(token: ClaimToken) -> Vec<(usize, ClaimToken)> {
    (0..Group::COUNT).map(|index| (index, token)).collect()
}

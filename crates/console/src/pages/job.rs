//! One job: its schedule, history and dependencies, and why it did not run.

use askama::Template;
use tickring_api::Refusal;
use tickring_model::file::job_to_yaml;
use tickring_proto::{
    Backfill, GetJobRequest, JobSpec, JobStatus, ListBackfillsRequest, ListRunsRequest, ListRunsResponse, Run,
    WhyRequest, WhyResponse,
};

use super::dependencies::{self, Dependencies};
use super::runs::{RunTable, STATES};
use crate::editing::schedule_in_words;
use crate::figures::{Bar, Bars};
use crate::links;
use crate::page::{Page, tone};
use crate::visit::{Answer, Fields, Visit, render};

const PAGE_RUNS: u32 = 20;
const RUNS_PLOTTED: u32 = 60;

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    page: &'a Page,
    fields: &'a Fields,
    job: JobSpec,
    status: JobStatus,
    yaml: String,
    history: ListRunsResponse,
    durations: Option<Bars>,
    dependencies: Option<Dependencies>,
    backfills: Vec<Backfill>,
    /// The error is about the time that was typed.
    why: Option<Result<WhyResponse, String>>,
}

impl JobPage<'_> {
    fn link(&self, path: &str) -> String {
        links::about(path, &self.job.namespace, &self.job.name)
    }

    fn target(&self) -> String {
        let job = &self.job;
        let joined =
            |parts: &[&str]| parts.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(" ");
        match (&job.http, &job.grpc, &job.dubbo) {
            (Some(http), ..) => {
                let others = http.urls.iter().chain(http.by_datacenter.values()).map(String::as_str);
                let method = if http.method.is_empty() { "POST" } else { &http.method };
                joined(&[method, &http.url].into_iter().chain(others).collect::<Vec<_>>())
            }
            (_, Some(grpc), _) => joined(&["gRPC", &grpc.address, &grpc.method]),
            (.., Some(dubbo)) => joined(&["Dubbo", &dubbo.interface, &dubbo.method]),
            _ => joined(&[&job.handler, &job.command]),
        }
    }
}

pub async fn load(visit: &Visit) -> tickring_api::Result<(JobSpec, JobStatus)> {
    let (namespace, name) = visit.subject();
    let found = visit.service.get_job(&visit.caller, GetJobRequest { namespace, name, next_count: 5 }).await?;
    Ok((found.job.unwrap_or_default(), found.status.unwrap_or_default()))
}

/// In which a time that is typed without an offset is read.
pub fn zone(job: &JobSpec) -> &str {
    if job.zone.is_empty() { "UTC" } else { &job.zone }
}

pub fn yaml(job: &JobSpec) -> tickring_api::Result<String> {
    job_to_yaml(job).map_err(|error| Refusal::Internal.because(error))
}

pub async fn show(visit: Visit) -> Answer {
    let Visit { service, caller, page, fields, .. } = &visit;
    let (job, mut status) = load(&visit).await?;
    schedule_in_words(page, &job, &mut status);
    let (namespace, name) = visit.subject();
    let runs = ListRunsRequest {
        namespace: namespace.clone(),
        name: name.clone(),
        state: fields.text("state"),
        page_token: fields.text("page"),
        page_size: PAGE_RUNS,
    };
    let backfills = ListBackfillsRequest { namespace: namespace.clone(), name: name.clone() };
    let (plotted, history, backfills, dependencies) = futures::join!(
        service.list_runs(caller, ListRunsRequest { page_size: RUNS_PLOTTED, ..runs.clone() }),
        service.list_runs(caller, runs),
        service.list_backfills(caller, backfills),
        dependencies::find(&visit, &job, &status),
    );
    let why = match fields.get("why").trim() {
        "" => None,
        at => Some(service.why(caller, WhyRequest { namespace, name, at: at.into() }).await.map_err(|it| it.message)),
    };
    render(&JobPage {
        page,
        fields,
        yaml: yaml(&job)?,
        job,
        status,
        history: history?,
        durations: durations(page, &plotted?.runs),
        dependencies,
        backfills: backfills?.backfills,
        why,
    })
}

fn nearest_times(why: &WhyResponse) -> impl Iterator<Item = &String> {
    [&why.previous, &why.next].into_iter().filter(|time| !time.is_empty())
}

/// `runs` are newest first.
fn durations(page: &Page, runs: &[Run]) -> Option<Bars> {
    let time = |run: &Run| Some(page.short_time(run.scheduled_at.parse().ok()?));
    let ends = [time(runs.last()?)?, time(runs.first()?)?];
    let bar = |run: &Run| {
        let words = [page.plain_time(&run.scheduled_at), page.word(&run.state), page.duration_if_any(&run.duration_ms)];
        // One that never started is a stub in its state's colour.
        let value = run.duration_ms.unwrap_or(0).max(1) as u64;
        Bar { value, tone: tone(&run.state), tooltip: words.join(" · "), link: links::run(&run.id), ..Bar::default() }
    };
    let (bars, label) = (runs.iter().rev().map(bar).collect(), |ms| page.duration(&(ms as i64)));
    Some(Bars::new(page.t("Duration"), bars, RUNS_PLOTTED as usize / 2, ends, label))
}

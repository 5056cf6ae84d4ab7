//! The latest runs, and one run.

use askama::Template;
use askama::filters::HtmlSafe;
use tickring_proto::{CancelRunRequest, GetRunRequest, ListRunsRequest, RerunRequest, Run, RunPart};

use super::log::{self, Log};
use crate::links;
use crate::page::{Page, tone};
use crate::visit::{Answer, Fields, Visit, render};

pub const STATES: [&str; 9] =
    ["waiting", "running", "succeeded", "failed", "timed_out", "cancelled", "skipped", "missed", "unknown"];
const LATEST_RUNS: u32 = 100;
/// Those that have not succeeded come first.
const PARTS_LISTED_MAX: usize = 200;

#[derive(Template)]
#[template(path = "parts/runs.html")]
pub struct RunTable<'a> {
    page: &'a Page,
    runs: &'a [Run],
    names_jobs: bool,
}

impl HtmlSafe for RunTable<'_> {}

impl<'a> RunTable<'a> {
    pub fn new(page: &'a Page, runs: &'a [Run], names_jobs: bool) -> Self {
        Self { page, runs, names_jobs }
    }
}

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage<'a> {
    page: &'a Page,
    fields: &'a Fields,
    runs: Vec<Run>,
}

pub async fn list(Visit { service, caller, page, fields, .. }: Visit) -> Answer {
    let request = ListRunsRequest { state: fields.text("state"), page_size: LATEST_RUNS, ..Default::default() };
    render(&RunsPage { page: &page, fields: &fields, runs: service.list_runs(&caller, request).await?.runs })
}

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    page: &'a Page,
    run: &'a Run,
    listed: Vec<&'a RunPart>,
    /// The one whose attempts are shown.
    part: Option<&'a RunPart>,
    log: Option<Log>,
}

impl RunPage<'_> {
    fn is_open(&self) -> bool {
        ["waiting", "running"].contains(&&*self.run.state)
    }

    fn part_link(&self, part: &RunPart) -> String {
        links::with(&links::run(&self.run.id), "part", &part.index.to_string())
    }

    fn is_shown(&self, part: &RunPart) -> bool {
        self.part.is_some_and(|shown| shown.index == part.index)
    }
}

pub async fn show(visit: Visit) -> Answer {
    let Visit { service, caller, page, fields, .. } = &visit;
    let run = service.get_run(caller, GetRunRequest { id: fields.text("id"), wait_seconds: 0 }).await?;
    let mut listed: Vec<_> = run.parts.iter().collect();
    listed.sort_by_key(|part| part.state == "succeeded");
    listed.truncate(PARTS_LISTED_MAX);
    listed.sort_by_key(|part| part.index);
    let first_failed = || run.parts.iter().position(|part| tone(&part.state) == "bad").unwrap_or(0);
    let part = run.parts.get(fields.get("part").parse().unwrap_or_else(|_| first_failed()));
    let log = log::read(&visit, part.map_or(0, |part| part.index)).await?;
    render(&RunPage { page, run: &run, listed, part, log })
}

pub async fn cancel(visit: Visit) -> Answer {
    let run = visit.service.cancel_run(&visit.caller, CancelRunRequest { id: visit.fields.text("id") }).await?;
    visit.done(&links::run(&run.id), visit.page.t("The run was told to stop."), &[])
}

pub async fn rerun(visit: Visit) -> Answer {
    let (id, request_id) = (visit.fields.text("id"), visit.fields.text("request_id"));
    let run = visit.service.rerun(&visit.caller, RerunRequest { id, request_id, ..Default::default() }).await?;
    visit.done(&links::run(&run.id), visit.page.t("The run was requested."), &[])
}

//! A backfill, which is shown before it is started.

use askama::Template;
use tickring_api::{Permission, Refusal, Result};
use tickring_proto::{CancelBackfillRequest, JobSpec, StartBackfillRequest, StartBackfillResponse};

use super::job;
use crate::links;
use crate::page::Page;
use crate::visit::{Answer, Fields, Visit, render};

const TIMES_SHOWN: usize = 12;

#[derive(Template)]
#[template(path = "backfill.html")]
struct BackfillPage<'a> {
    page: &'a Page,
    fields: &'a Fields,
    job: JobSpec,
    plan: Option<Result<StartBackfillResponse>>,
}

pub async fn plan(visit: Visit) -> Answer {
    visit.caller.require(Permission::Operate)?;
    let (job, _) = job::load(&visit).await?;
    let plan = if visit.fields.get("from").is_empty() { None } else { Some(request(&visit, true).await) };
    render(&BackfillPage { page: &visit.page, fields: &visit.fields, job, plan })
}

pub async fn start(visit: Visit) -> Answer {
    let (started, (namespace, name)) = (request(&visit, false).await?, visit.subject());
    visit.done(
        &links::job(&namespace, &name),
        &visit.page.fill("The backfill has started. Runs: {}", started.fires),
        &[],
    )
}

pub async fn cancel(visit: Visit) -> Answer {
    let (namespace, name) = visit.subject();
    let back = links::job(&namespace, &name);
    let request = CancelBackfillRequest { namespace, name, id: visit.fields.text("id") };
    let done = visit.service.cancel_backfill(&visit.caller, request).await?;
    visit.done(&back, visit.page.t("The backfill was told to stop."), &done.warnings)
}

async fn request(visit: &Visit, dry_run: bool) -> Result<StartBackfillResponse> {
    let (fields, (namespace, name)) = (&visit.fields, visit.subject());
    let parallel = match fields.get("parallel") {
        "" => 1,
        text => text.parse().map_err(|_| Refusal::Invalid.because(visit.page.t("Write a whole number.")))?,
    };
    let (from, to, request_id) = (fields.text("from"), fields.text("to"), fields.text("request_id"));
    let request =
        StartBackfillRequest { namespace, name, from, to, parallel, dry_run, request_id, ..Default::default() };
    visit.service.start_backfill(&visit.caller, request).await
}

//! `tickring backfill` and `tickring backfills`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::json;
use tickring_proto::{
    Backfill, CancelBackfillRequest, ListBackfillsRequest, StartBackfillRequest, StartBackfillResponse,
};

use super::output::{self, Listing, counted};
use super::runs::{Params, patiently};
use super::session::Session;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A backfill reaches the store a moment after it is started. This many polls without it are an error.
const UNSEEN_POLLS_MAX: u32 = 300;

#[derive(Args)]
pub struct Start {
    job: String,
    /// The range includes this time; without an offset, it is in the job's zone
    #[arg(long, value_name = "TIME")]
    from: String,
    /// The range stops short of this time
    #[arg(long, value_name = "TIME")]
    to: String,
    /// Runs at once
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallel: u32,
    #[command(flatten)]
    params: Params,
    /// List the instants, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Print its id and leave, in place of waiting for its end
    #[arg(long)]
    no_wait: bool,
}

impl Start {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { job: name, from, to, parallel, params, dry_run, no_wait } = self;
        let job = ListBackfillsRequest { namespace: session.namespace(), name: name.clone() };
        let (namespace, params, request_id) = (session.namespace(), params.map(), String::new());
        let request = StartBackfillRequest { namespace, name, from, to, parallel, params, dry_run, request_id };
        let started = session.client.start_backfill(request).await?;
        let StartBackfillResponse { id, fires, times } = &started;
        if id.is_empty() {
            return session.print(&started, || {
                times.iter().try_for_each(|time| output::line(time))?;
                let cut = if *fires > times.len() as u64 {
                    format!("; the first {} are listed", times.len())
                } else {
                    String::new()
                };
                output::note(&format!("{} in that range{cut}", counted(*fires, "fire")));
                Ok(())
            });
        }
        if no_wait {
            return session.print(&started, || output::line(id));
        }
        output::note(&format!("backfill {id} has {}; it goes on if this command is stopped", counted(*fires, "fire")));
        let Backfill { succeeded, unsuccessful, .. } = wait(session, &job, &started).await?;
        let result = json!({"id": id, "fires": fires, "succeeded": succeeded, "unsuccessful": unsuccessful});
        session.print(&result, || output::line(&format!("{succeeded} of {fires} succeeded")))?;
        ensure!(unsuccessful == 0, "{} did not succeed; `tickring runs` says why", counted(unsuccessful, "run"));
        ensure!(succeeded >= *fires, "the backfill was stopped before its end");
        Ok(())
    }
}

async fn wait(session: &Session, job: &ListBackfillsRequest, started: &StartBackfillResponse) -> Result<Backfill> {
    let progress = output::progress(started.fires);
    let mut unseen_polls_left = UNSEEN_POLLS_MAX;
    loop {
        let listed = patiently(async || session.client.list_backfills(job.clone()).await).await?;
        match listed.backfills.into_iter().find(|backfill| backfill.id == started.id) {
            Some(backfill) if backfill.ended => return Ok(backfill),
            Some(Backfill { succeeded, unsuccessful, .. }) => {
                progress.set_position(succeeded + unsuccessful);
                progress.set_message(format!("{succeeded} succeeded, {unsuccessful} did not"));
            }
            None => {
                unseen_polls_left = unseen_polls_left.checked_sub(1).context("the node does not list the backfill")?
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[derive(Args)]
pub struct List {
    job: String,
    /// Stop this backfill
    #[arg(long, value_name = "ID")]
    cancel: Option<String>,
}

impl List {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (namespace, name) = (session.namespace(), self.job);
        if let Some(id) = self.cancel {
            let done = session.client.cancel_backfill(CancelBackfillRequest { namespace, name, id }).await?;
            return session.done(done, "backfill cancelled");
        }
        let listed = session.client.list_backfills(ListBackfillsRequest { namespace, name }).await?;
        let header = ["BACKFILL", "STATE", "REACHED", "TO", "SUCCEEDED", "UNSUCCESSFUL", "BY"];
        Listing::new(session.options.json, header).print(&listed.backfills, |backfill| {
            let Backfill { id, ended, reached, to, succeeded, unsuccessful, requested_by, .. } = backfill.clone();
            let state = if ended { "ended" } else { "running" };
            [id, state.into(), reached, to, succeeded.to_string(), unsuccessful.to_string(), requested_by]
        })
    }
}

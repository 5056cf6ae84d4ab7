//! `tickring pause`, `resume` and `delete`, which choose their jobs alike.

use anyhow::Result;
use clap::Args;
use tickring_proto::{ChangeJobsResponse, DeleteJobsRequest, PauseJobsRequest, ResumeJobsRequest};

use super::output::{self, counted};
use super::session::Session;

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Chosen {
    #[arg(value_name = "JOB")]
    names: Vec<String>,
    /// Every job with this label; repeat it to ask for several
    #[arg(long, short = 'l', value_name = "K=V")]
    selector: Vec<String>,
}

#[derive(Args)]
pub struct Pause {
    #[command(flatten)]
    chosen: Chosen,
    /// Pause only this trigger
    #[arg(long, value_name = "NAME")]
    trigger: Option<String>,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    chosen: Chosen,
    /// Resume only this trigger
    #[arg(long, value_name = "NAME")]
    trigger: Option<String>,
    /// Treat the fires of the paused time as misfires, in place of dropping them
    #[arg(long)]
    catch_up: bool,
}

impl Pause {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (Chosen { names, selector }, trigger) = (self.chosen, self.trigger.unwrap_or_default());
        let request =
            PauseJobsRequest { namespace: session.namespace(), names, selector, trigger, ..Default::default() };
        report(session, "paused", session.client.pause_jobs(request).await?)
    }
}

impl Resume {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { chosen: Chosen { names, selector }, trigger, catch_up } = self;
        let (namespace, trigger) = (session.namespace(), trigger.unwrap_or_default());
        let request = ResumeJobsRequest { namespace, names, selector, trigger, catch_up, ..Default::default() };
        report(session, "resumed", session.client.resume_jobs(request).await?)
    }
}

impl Chosen {
    pub async fn delete(self, session: &Session) -> Result<()> {
        let Self { names, selector } = self;
        let request = DeleteJobsRequest { namespace: session.namespace(), names, selector, ..Default::default() };
        report(session, "deleted", session.client.delete_jobs(request).await?)
    }
}

fn report(session: &Session, verb: &str, answer: ChangeJobsResponse) -> Result<()> {
    output::warn(&answer.warnings);
    let rest = if answer.unchanged == 0 { String::new() } else { format!(", {} unchanged", answer.unchanged) };
    session.print(&answer, || output::line(&format!("{} {verb}{rest}", counted(answer.changed, "job"))))
}

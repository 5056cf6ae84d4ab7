//! Running, pausing, resuming and deleting one job.

use tickring_api::Refusal;
use tickring_proto::{DeleteJobsRequest, PauseJobsRequest, ResumeJobsRequest, RunJobRequest};

use super::confirmation::Confirmation;
use super::job;
use crate::editing::read_pairs;
use crate::links;
use crate::visit::{Answer, Visit, render};

pub async fn run(visit: Visit) -> Answer {
    let Visit { service, caller, page, fields, .. } = &visit;
    let (namespace, name) = visit.subject();
    let params = read_pairs(fields.get("params"), '=').map_err(|fault| Refusal::Invalid.because(page.t(fault)))?;
    let request = RunJobRequest { namespace, name, params, request_id: fields.text("request_id") };
    visit.done(&links::run(&service.run_job(caller, request).await?.id), page.t("The run was requested."), &[])
}

pub async fn pause(visit: Visit) -> Answer {
    let ((namespace, name), trigger) = (visit.subject(), visit.fields.text("trigger"));
    let back = links::job(&namespace, &name);
    let request = PauseJobsRequest { namespace, name, trigger, ..Default::default() };
    visit.done(&back, visit.page.t("Paused."), &visit.service.pause_jobs(&visit.caller, request).await?.warnings)
}

pub async fn resume(visit: Visit) -> Answer {
    let ((namespace, name), trigger) = (visit.subject(), visit.fields.text("trigger"));
    let back = links::job(&namespace, &name);
    let request = ResumeJobsRequest { namespace, name, trigger, ..Default::default() };
    visit.done(&back, visit.page.t("Resumed."), &visit.service.resume_jobs(&visit.caller, request).await?.warnings)
}

pub async fn confirm_delete(visit: Visit) -> Answer {
    let (page, (job, _)) = (&visit.page, job::load(&visit).await?);
    render(&Confirmation {
        page,
        question: page.fill("Delete the job {}?", &job.name),
        consequence: page.t("It will not fire again, and its waiting runs are cancelled. This cannot be undone."),
        risk: "",
        action: page.t("Delete"),
        back: links::job(&job.namespace, &job.name),
    })
}

pub async fn delete(visit: Visit) -> Answer {
    let (namespace, name) = visit.subject();
    let request = DeleteJobsRequest { namespace, name, ..Default::default() };
    visit.done("/jobs", visit.page.t("Deleted."), &visit.service.delete_jobs(&visit.caller, request).await?.warnings)
}

//! Finds the job that a request names, if its caller may see it.

use std::collections::BTreeSet;
use std::sync::Arc;

use tickring_model::{Compiler, Job, StoredJob, check_name};
use tickring_proto::TriggerSpec;
use tickring_store::JobRow;

use crate::{Caller, Refusal, Result, Service};

impl Service {
    pub(super) async fn find_job(&self, caller: &Caller, namespace: &str, name: &str) -> Result<JobRow> {
        let namespace = caller.namespace(namespace)?;
        check_name("name", name)?;
        let missing = || Refusal::NotFound.because(format!("there is no job {name:?} in the namespace {namespace:?}"));
        self.store().job(namespace, name).await?.ok_or_else(missing)
    }

    /// A compiler that has the calendars of these jobs.
    pub(super) async fn compiler_for(&self, jobs: impl Iterator<Item = &Arc<StoredJob>>) -> Result<Compiler> {
        let hashes: BTreeSet<_> = jobs.flat_map(|job| job.calendars()).collect();
        let mut compiler = Compiler::new();
        if !hashes.is_empty() {
            let calendars = self.store().calendar_revisions(hashes.into_iter().collect()).await?;
            calendars.iter().for_each(|calendar| compiler.add_calendar(calendar));
        }
        Ok(compiler)
    }

    pub(super) async fn compile(&self, row: &JobRow) -> Result<(Arc<StoredJob>, Job)> {
        let stored = row.stored.clone()?;
        let job = self.compiler_for(row.stored.iter()).await?.compile(&stored)?;
        Ok((stored, job))
    }
}

/// Its named triggers; none if it cannot be read.
pub(super) fn triggers(row: &JobRow) -> Vec<TriggerSpec> {
    row.stored.as_ref().ok().and_then(|stored| stored.spec().ok()).map(|spec| spec.triggers).unwrap_or_default()
}

/// The labels that `KEY=VALUE` terms ask for.
pub(super) fn labels(selector: &[String]) -> Result<Vec<(String, String)>> {
    const TERMS_MAX: usize = 16;
    if selector.len() > TERMS_MAX {
        return Err(Refusal::Invalid.because(format!("selector: over the limit of {TERMS_MAX} terms")));
    }
    let label = |term: &String| {
        let label = term.split_once('=').map(|(key, value)| (key.into(), value.into()));
        label.ok_or_else(|| Refusal::Invalid.because(format!("selector: {term:?} is not KEY=VALUE")))
    };
    selector.iter().map(label).collect()
}

pub(super) fn bad_page_token() -> crate::Error {
    Refusal::Invalid.because("page_token: this is not one that the list gave")
}

//! Reading a job's runs, open and ended together.

use std::collections::BTreeMap;

use tickring_model::{JobId, Ms, Run, RunId, RunState};

use super::{Want, gather};
use crate::sql::Lane;
use crate::{PAGE_MAX, Result, Store};

#[derive(Clone, Debug)]
pub struct RunQuery {
    /// Empty for any.
    pub states: Vec<RunState>,
    /// Only runs that account for an instant in `[from, to]`. A `missed` entry accounts for its whole stretch.
    pub from: Option<Ms>,
    pub to: Option<Ms>,
    /// The last run of the page before.
    pub before: Option<RunId>,
    /// At most [`PAGE_MAX`].
    pub limit: usize,
}

impl Default for RunQuery {
    fn default() -> Self {
        Self { states: Vec::new(), from: None, to: None, before: None, limit: 100 }
    }
}

impl From<&RunQuery> for Want {
    fn from(query: &RunQuery) -> Self {
        let (from, to) = (query.from.unwrap_or(Ms::MIN), query.to.unwrap_or(Ms::MAX));
        Self { from, to, before: query.before, states: query.states.clone(), limit: query.limit.min(PAGE_MAX) }
    }
}

impl Store {
    /// Newest first, by scheduled instant.
    pub async fn runs(&self, job: JobId, query: &RunQuery) -> Result<Vec<Run>> {
        Ok(self.find_runs([(job, query.into())].into()).await?.remove(&job).unwrap_or_default())
    }

    /// The newest `count` runs of each job, in the order asked.
    pub async fn last_runs(&self, jobs: &[JobId], count: usize) -> Result<Vec<Vec<Run>>> {
        self.runs_of_each(jobs, &RunQuery { limit: count, ..RunQuery::default() }).await
    }

    /// [`Self::runs`] for each job, in the order asked.
    pub async fn runs_of_each(&self, jobs: &[JobId], query: &RunQuery) -> Result<Vec<Vec<Run>>> {
        let want = Want::from(query);
        let runs = self.find_runs(jobs.iter().map(|job| (*job, want.clone())).collect()).await?;
        Ok(jobs.iter().map(|job| runs.get(job).cloned().unwrap_or_default()).collect())
    }

    pub async fn run(&self, id: RunId) -> Result<Option<Run>> {
        let runs = self.find_runs([(id.job, Want::between(id.at, id.at))].into()).await?;
        Ok(runs.into_values().flatten().filter(|run| run.id == id).max_by_key(Run::rank))
    }

    async fn find_runs(&self, wants: BTreeMap<JobId, Want>) -> Result<BTreeMap<JobId, Vec<Run>>> {
        gather(&mut self.database().snapshot(Lane::Request, "read the history").await?, &wants).await
    }
}

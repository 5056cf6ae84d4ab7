//! Reading jobs as they are stored.

pub(crate) mod edges;
mod list;
pub(crate) mod tags;
mod tombstones;

use std::collections::BTreeMap;
use std::sync::Arc;

use tickring_model::{CompileError, JobId, Ms, StoredJob};

use crate::sql::{Lane, Row, Session, Value};
use crate::{Result, Store};

pub(crate) use list::matching;
pub use list::{COUNT_MAX, JobFilter, JobPage, NamespaceCount};
pub(crate) use tombstones::purge_tombstones;

/// A tombstone has no path, so that its name is free.
const COLUMNS: &str = "id, version, updated_at, path, data";

#[derive(Clone, Debug)]
pub struct JobRow {
    pub id: JobId,
    /// `namespace/name`.
    pub path: String,
    pub version: u64,
    pub updated_at: Ms,
    pub deleted: bool,
    /// A job that cannot be read can still be listed, replaced and deleted.
    pub stored: Result<Arc<StoredJob>, CompileError>,
}

impl JobRow {
    pub fn namespace(&self) -> &str {
        split(&self.path).0
    }

    pub fn name(&self) -> &str {
        split(&self.path).1
    }

    fn decode(row: Row) -> Result<Self> {
        let (mut path, stored) = (row.text(3)?, StoredJob::decode(row.bytes(4)?).map(Arc::new));
        let deleted = path.is_empty();
        if deleted && let Ok(heading) = stored.clone().and_then(|stored| stored.heading()) {
            path = format!("{}/{}", heading.namespace, heading.name);
        }
        Ok(Self { id: row.int(0)?, path, version: row.int(1)?, updated_at: row.int(2)?, deleted, stored })
    }
}

/// The namespace and the name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or(("", path))
}

pub(crate) async fn by_path(session: &mut Session, paths: Vec<String>) -> Result<Vec<JobRow>> {
    load(session, "path", Value::texts(paths)).await
}

pub(crate) async fn by_id(session: &mut Session, ids: Vec<JobId>) -> Result<Vec<JobRow>> {
    load(session, "id", Value::ints(ids)).await
}

async fn load(session: &mut Session, column: &str, keys: Value) -> Result<Vec<JobRow>> {
    let sql = format!("SELECT {COLUMNS} FROM tickring_jobs WHERE {column} IN ?");
    let mut jobs = Vec::new();
    for row in session.for_list(&sql, &[], keys).await? {
        jobs.push(JobRow::decode(row)?);
        tokio::task::coop::consume_budget().await;
    }
    Ok(jobs)
}

/// The paths of those of the jobs that are not deleted.
pub(crate) async fn paths(session: &mut Session, ids: Vec<JobId>) -> Result<BTreeMap<JobId, String>> {
    let sql = "SELECT id, path FROM tickring_jobs WHERE path IS NOT NULL AND id IN ?";
    session.for_list(sql, &[], Value::ints(ids)).await?.iter().map(|row| Ok((row.int(0)?, row.text(1)?))).collect()
}

impl Store {
    pub async fn job(&self, namespace: &str, name: &str) -> Result<Option<JobRow>> {
        let mut session = self.database().read(Lane::Request, "read a job").await?;
        let job = by_path(&mut session, vec![format!("{namespace}/{name}")]).await?.pop();
        // A slash in the namespace would otherwise reach into another.
        Ok(job.filter(|job| job.namespace() == namespace && job.name() == name))
    }

    /// Those that exist, or were deleted lately.
    pub async fn jobs_by_id(&self, ids: &[JobId]) -> Result<BTreeMap<JobId, JobRow>> {
        let mut session = self.database().read(Lane::Request, "read jobs").await?;
        Ok(by_id(&mut session, ids.into()).await?.into_iter().map(|job| (job.id, job)).collect())
    }
}

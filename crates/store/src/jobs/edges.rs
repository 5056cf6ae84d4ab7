//! The graph that `after` makes.

use std::collections::BTreeSet;

use tickring_model::JobId;

use crate::Result;
use crate::sql::{Session, Value};

pub(crate) async fn descendants(session: &mut Session, root: JobId) -> Result<BTreeSet<JobId>> {
    reach(session, vec![root], "parent", "child").await
}

pub(crate) async fn ancestors(session: &mut Session, jobs: Vec<JobId>) -> Result<BTreeSet<JobId>> {
    reach(session, jobs, "child", "parent").await
}

async fn reach(session: &mut Session, starts: Vec<JobId>, from: &str, to: &str) -> Result<BTreeSet<JobId>> {
    let sql = format!(
        "WITH RECURSIVE reached (job) AS (SELECT {to} FROM tickring_edges WHERE {from} IN ? \
         UNION SELECT e.{to} FROM reached r JOIN tickring_edges e ON e.{from} = r.job) SELECT job FROM reached"
    );
    session.for_list(&sql, &[], Value::ints(starts)).await?.iter().map(|row| row.int(0)).collect()
}

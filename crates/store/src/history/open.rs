//! Reads the log of open runs.

use std::collections::BTreeMap;

use tickring_model::{Group, Run, RunId};

use super::pack::{Entry, Unpacked};
use crate::Result;
use crate::group::within;
use crate::sql::Session;

/// The steps that meet any of the conditions, in order.
pub(super) async fn steps(session: &mut Session, conditions: Vec<String>) -> Result<Vec<Unpacked>> {
    let queries = conditions.iter().map(|condition| format!("SELECT id, data FROM tickring_open WHERE {condition}"));
    let mut steps = BTreeMap::<i64, _>::new();
    for row in session.union(queries.collect()).await? {
        steps.insert(row.int(0)?, Unpacked::new(row.bytes(1)?));
    }
    Ok(steps.into_values().collect())
}

/// The runs that the steps leave open.
pub(super) fn replay(steps: &[Unpacked], wanted: impl Fn(&Entry) -> bool) -> BTreeMap<RunId, Entry<'_>> {
    let mut open = BTreeMap::new();
    for entry in steps.iter().flat_map(Unpacked::entries) {
        if entry.closes() {
            open.remove(&entry.id);
        } else if wanted(&entry) {
            open.insert(entry.id, entry);
        }
    }
    open
}

pub(crate) async fn of_groups(session: &mut Session, groups: Vec<Group>) -> Result<BTreeMap<Group, Vec<Run>>> {
    let steps = steps(session, groups.into_iter().map(|group| within("id", group)).collect()).await?;
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    for run in replay(&steps, |_| true).values().filter_map(Entry::run) {
        by_group.entry(run.id.job.group()).or_default().push(run);
    }
    Ok(by_group)
}

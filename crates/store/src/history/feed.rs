//! The latest runs across all jobs. Each commit copies its newest here, with trouble in rows of its own so that
//! successes do not crowd it out.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tickring_model::{Ms, Run, RunState};

use super::open;
use super::pack::{Entry, Packer, Unpacked, merge};
use crate::sql::{Lane, OnConflict, Session, Value, values};
use crate::{PAGE_MAX, Result, Store, jobs};

/// Of each kind, from one batch. The rest are only in their jobs' histories.
const RUNS_PER_BATCH_MAX: usize = 200;
/// Of each kind.
const ROWS_KEPT: usize = 5_000;
const ROWS_PER_READ: usize = 128;
/// A search for rare runs gives up after looking at this many.
const RUNS_SEARCHED_MAX: usize = 50_000;
const NAMES_PER_READ: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct RecentRuns {
    /// `None` for all.
    pub namespaces: Option<Vec<String>>,
    /// Empty for any.
    pub states: Vec<RunState>,
    /// At most [`PAGE_MAX`].
    pub limit: usize,
}

impl RecentRuns {
    pub fn trouble(limit: usize) -> Self {
        Self { namespaces: None, states: RunState::ALL.into_iter().filter(|state| state.is_trouble()).collect(), limit }
    }

    fn wants(&self, state: RunState) -> bool {
        self.states.is_empty() || self.states.contains(&state)
    }

    fn wants_any(&self, kind: impl Fn(RunState) -> bool) -> bool {
        RunState::ALL.into_iter().any(|state| kind(state) && self.wants(state))
    }
}

pub(crate) fn rows(ended: &[&Run]) -> Vec<Vec<Value>> {
    let mut rows = Vec::new();
    for trouble in [false, true] {
        let mut runs: Vec<_> = ended.iter().filter(|run| run.state.is_trouble() == trouble).collect();
        if runs.len() > RUNS_PER_BATCH_MAX {
            runs.select_nth_unstable_by_key(RUNS_PER_BATCH_MAX, |run| Reverse(run.ended_at));
        }
        let mut packer = Packer::default();
        runs.iter().take(RUNS_PER_BATCH_MAX).for_each(|run| packer.push(run));
        rows.extend(packer.finish().into_iter().map(|pack| values![trouble, pack.extent.ended_max, pack.data]));
    }
    rows
}

pub(crate) async fn insert(tx: &mut Session, rows: Vec<Vec<Value>>) -> Result<()> {
    tx.insert("tickring_feed", "trouble, ended_at, data", rows, OnConflict::Fail).await
}

pub(crate) async fn trim(session: &mut Session, cutoff: Ms) -> Result<()> {
    for trouble in [false, true] {
        let sql = "SELECT id FROM tickring_feed WHERE trouble = ? ORDER BY id DESC LIMIT 1 OFFSET ?";
        let surplus: i64 = session.int(sql, &values![trouble, ROWS_KEPT]).await?.unwrap_or(0);
        let sql = "SELECT id FROM tickring_feed WHERE trouble = ? AND (id <= ? OR ended_at < ?)";
        let ids = session.ints(sql, &values![trouble, surplus, cutoff]).await?;
        session.delete("tickring_feed", "id", Value::Ints(ids)).await?;
    }
    Ok(())
}

impl Store {
    /// Open runs and those that ended last, newest first, each with its job's `namespace/name`. Under heavy load the
    /// ended ones are a sample; a job's own history is always whole.
    pub async fn recent_runs(&self, query: &RecentRuns) -> Result<Vec<(String, Run)>> {
        let limit = query.limit.min(PAGE_MAX);
        // Runs of other namespaces, and of deleted jobs, are only told apart later.
        let enough = if query.namespaces.is_some() { RUNS_SEARCHED_MAX } else { 2 * limit + NAMES_PER_READ };
        let mut snapshot = self.database().snapshot(Lane::Request, "read the latest runs").await?;
        let mut packs = Vec::new();
        for trouble in [false, true] {
            if query.wants_any(|state| !state.is_open() && state.is_trouble() == trouble) {
                read_back(&mut snapshot, trouble, query, enough, &mut packs).await?;
            }
        }
        let all = if query.wants_any(RunState::is_open) { vec!["id >= 0".into()] } else { Vec::new() };
        let steps = open::steps(&mut snapshot, all).await?;
        let mut entries: Vec<_> = packs.iter().flat_map(Unpacked::entries).collect();
        entries.extend(open::replay(&steps, |_| true).into_values());
        merge(&mut entries);
        entries.retain(|entry| query.wants(entry.state));
        entries.sort_by_key(|entry| Reverse((entry.id.at, entry.ended_at)));
        entries.truncate(RUNS_SEARCHED_MAX);

        let mut found = Vec::new();
        for entries in entries.chunks(NAMES_PER_READ) {
            let ids: BTreeSet<_> = entries.iter().map(|entry| entry.id.job).collect();
            let paths = jobs::paths(&mut snapshot, ids.into_iter().collect()).await?;
            let visible = |entry: &Entry| {
                let path = paths.get(&entry.id.job)?;
                let (namespace, _) = path.split_once('/')?;
                let allowed = query.namespaces.as_ref().is_none_or(|all| all.iter().any(|one| one == namespace));
                allowed.then(|| Some((path.clone(), entry.run()?)))?
            };
            found.extend(entries.iter().filter_map(visible).take(limit - found.len()));
            if found.len() == limit {
                break;
            }
        }
        Ok(found)
    }
}

/// Reads the newest rows of one kind until they hold `enough` wanted runs.
async fn read_back(
    snapshot: &mut Session,
    trouble: bool,
    query: &RecentRuns,
    enough: usize,
    packs: &mut Vec<Unpacked>,
) -> Result<()> {
    let (mut before, mut searched, mut wanted) = (i64::MAX, 0, 0);
    loop {
        let sql = "SELECT id, data FROM tickring_feed WHERE trouble = ? AND id < ? ORDER BY id DESC LIMIT ?";
        let rows = snapshot.rows(sql, &values![trouble, before, ROWS_PER_READ]).await?;
        for row in &rows {
            before = row.int(0)?;
            let pack = Unpacked::new(row.bytes(1)?);
            searched += pack.entries().count();
            wanted += pack.entries().filter(|entry| query.wants(entry.state)).count();
            packs.push(pack);
            if wanted >= enough || searched >= RUNS_SEARCHED_MAX {
                return Ok(());
            }
        }
        if rows.len() < ROWS_PER_READ {
            return Ok(());
        }
    }
}

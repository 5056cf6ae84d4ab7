//! Finds some jobs' runs in the journal, in their histories and among the open runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tickring_model::{Group, JobId, Ms, Run, RunId, RunState};

use super::job_history::{self, Chunk};
use super::open;
use super::pack::{Entry, Unpacked, job_bit, merge};
use crate::Result;
use crate::group::within;
use crate::sql::Session;

/// The runs wanted of one job: the newest `limit` of those that account for an instant in `[from, to]`.
#[derive(Clone)]
pub(crate) struct Want {
    pub from: Ms,
    pub to: Ms,
    /// Only those before this one, in order of instant and slot.
    pub before: Option<RunId>,
    /// Empty for any.
    pub states: Vec<RunState>,
    pub limit: usize,
}

impl Want {
    pub fn between(from: Ms, to: Ms) -> Self {
        Self { from, to, before: None, states: Vec::new(), limit: usize::MAX }
    }

    pub fn include(&mut self, at: Ms) {
        (self.from, self.to) = (self.from.min(at), self.to.max(at));
    }

    fn covers(&self, entry: &Entry) -> bool {
        let in_page = self.before.is_none_or(|before| (entry.id.at, entry.id.slot) < (before.at, before.slot));
        entry.first <= self.to && entry.id.at >= self.from && in_page
    }

    /// The chunks that may hold one of the wanted runs.
    fn chunks(&self, mut chunks: Vec<Chunk>) -> Vec<u64> {
        let to = self.before.map_or(self.to, |before| before.at.min(self.to));
        chunks.retain(|chunk| chunk.extent.first_min <= to && chunk.extent.at_max >= self.from);
        chunks.sort_by_key(|chunk| Reverse(chunk.extent.at_max));
        // Twice the limit, since a run may have been recorded in two chunks.
        let enough = if self.states.is_empty() { self.limit.saturating_mul(2) } else { usize::MAX };
        let (mut found, mut oldest) = (0, Ms::MAX);
        let needed = |chunk: &&Chunk| {
            if found >= enough {
                return chunk.extent.at_max >= oldest;
            }
            if chunk.extent.at_max < to {
                found += chunk.runs;
                oldest = oldest.min(chunk.extent.first_min);
            }
            true
        };
        chunks.iter().take_while(needed).map(|chunk| chunk.id).collect()
    }
}

/// Each job's runs, newest first.
pub(crate) async fn gather(snapshot: &mut Session, wants: &BTreeMap<JobId, Want>) -> Result<BTreeMap<JobId, Vec<Run>>> {
    let mut by_group = BTreeMap::<Group, (i64, Ms, Ms)>::new();
    for (job, want) in wants {
        let (jobs, from, to) = by_group.entry(job.group()).or_insert((0, Ms::MAX, Ms::MIN));
        (*jobs, *from, *to) = (*jobs | job_bit(*job), want.from.min(*from), want.to.max(*to));
    }
    let (mut open_conditions, mut journal_queries) = (Vec::new(), Vec::new());
    for (group, (jobs, from, to)) in by_group {
        let condition = format!("{} AND (jobs & {jobs}) <> 0", within("id", group));
        // The lowest integer cannot be written in SQL.
        let (from, to) = (from.max(-Ms::MAX), to.max(-Ms::MAX));
        journal_queries.push(format!(
            "SELECT data FROM tickring_journal WHERE {condition} AND first_min <= {to} AND at_max >= {from}"
        ));
        open_conditions.push(condition);
    }

    // Only the wanted entries are kept, as the journal holds far more of other jobs.
    let wanted = |entry: &Entry| wants.get(&entry.id.job).is_some_and(|want| want.covers(entry));
    let mut found = Vec::new();
    let mut collect = |pack: &Unpacked| found.extend(pack.entries().filter(wanted).map(|entry| entry.bytes.to_vec()));
    for row in snapshot.union(journal_queries).await? {
        collect(&Unpacked::new(row.bytes(0)?));
    }
    let mut chunks = Vec::new();
    for (job, history) in job_history::load(snapshot, wants.keys().copied().collect()).await? {
        collect(&history.tail);
        chunks.extend(wants[&job].chunks(history.chunks));
    }
    job_history::load_chunks(snapshot, chunks).await?.iter().for_each(&mut collect);
    let steps = open::steps(snapshot, open_conditions).await?;

    let mut entries: Vec<_> = found.iter().filter_map(|bytes| Entry::parse(bytes)).collect();
    entries.extend(open::replay(&steps, wanted).into_values());
    merge(&mut entries);
    let newest = |entries: &[Entry]| {
        let (job, want) = (entries[0].id.job, &wants[&entries[0].id.job]);
        let in_state =
            entries.iter().rev().filter(|entry| want.states.is_empty() || want.states.contains(&entry.state));
        (job, in_state.take(want.limit).filter_map(Entry::run).collect())
    };
    Ok(entries.chunk_by(|a, b| a.id.job == b.id.job).map(newest).collect())
}

//! One job's folded history: a tail of its latest runs, and a directory of the chunks that were sealed before it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tickring_model::{JobId, Ms, codec};

use super::pack::{Entry, Extent, Pack, Unpacked, merge};
use crate::error::readable;
use crate::sql::{Row, Session, Value, values};
use crate::{Result, Retention};

/// The tail is rewritten at each fold, so it is sealed once it has this many runs or bytes.
const TAIL_RUNS_MAX: usize = 64;
const TAIL_BYTES_MAX: usize = 16 << 10;
const CHUNK_BYTES_MAX: usize = 256 << 10;

pub(super) const COLUMNS: &str = "job, grp, ended_max, expirable, chunks, tail";
pub(super) const SELECT: &str = "SELECT job, chunks, tail FROM tickring_histories";

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub id: u64,
    /// Runs in trouble are sealed apart from the others, since they are kept longer.
    pub trouble: bool,
    pub runs: usize,
    pub extent: Extent,
}

#[derive(Default)]
pub(super) struct JobHistory {
    /// Oldest first.
    pub chunks: Vec<Chunk>,
    pub tail: Unpacked,
}

pub(super) fn decode(rows: Vec<Row>) -> Result<BTreeMap<JobId, JobHistory>> {
    let decode = |row: Row| {
        let chunks = readable("a job's list of chunks", codec::decode(row.bytes(1)?)).unwrap_or_default();
        Ok((row.int(0)?, JobHistory { chunks, tail: Unpacked::new(row.bytes(2)?) }))
    };
    rows.into_iter().map(decode).collect()
}

pub(super) async fn load(session: &mut Session, jobs: Vec<JobId>) -> Result<BTreeMap<JobId, JobHistory>> {
    decode(session.for_list(&format!("{SELECT} WHERE job IN ?"), &[], Value::ints(jobs)).await?)
}

pub(super) async fn load_chunks(session: &mut Session, ids: Vec<u64>) -> Result<Vec<Unpacked>> {
    let rows = session.for_list("SELECT data FROM tickring_chunks WHERE id IN ?", &[], Value::ints(ids)).await?;
    rows.iter().map(|row| row.bytes(0).map(Unpacked::new)).collect()
}

/// The changes that adding runs to some jobs of one group comes to.
pub(super) struct Rewrite<'a> {
    pub retention: &'a Retention,
    /// Runs that ended at or after this may yet be needed to keep a new owner from firing them again.
    pub floor: Ms,
    /// The id of the group's last chunk.
    pub chunk_last: u64,
    pub histories: Vec<Vec<Value>>,
    pub sealed: BTreeMap<u64, Vec<u8>>,
    /// These may be among `sealed`.
    pub dropped: Vec<(JobId, u64)>,
}

impl Rewrite<'_> {
    /// `entries` are the job's old tail and its new runs.
    pub fn write(&mut self, job: JobId, mut chunks: Vec<Chunk>, mut entries: Vec<Entry>) {
        merge(&mut entries);
        entries.sort_by_key(|entry| entry.ended_at);
        let tail_runs_max = TAIL_RUNS_MAX.min(self.retention.runs).max(1);
        let mut rest = entries.as_slice();
        while rest.len() >= tail_runs_max || fitting(rest, TAIL_BYTES_MAX) < rest.len() {
            let piece;
            (piece, rest) = rest.split_at(fitting(rest, CHUNK_BYTES_MAX).clamp(1, 2 * tail_runs_max));
            chunks.extend([true, false].into_iter().filter_map(|trouble| self.seal(piece, trouble)));
        }
        self.drop_surplus(job, &mut chunks, rest);

        let tail = Pack::of(rest);
        let extents = || chunks.iter().map(|chunk| chunk.extent).chain([tail.extent]);
        let ended_max = extents().map(|extent| extent.ended_max).max().unwrap_or_default();
        let runs = rest.len() + chunks.iter().map(|chunk| chunk.runs).sum::<usize>();
        // A job's last run never grows too old.
        let expirable = extents().map(|extent| extent.ended_min).min().filter(|_| runs > 1).unwrap_or(Ms::MAX);
        self.histories.push(values![job, job.group(), ended_max, expirable, codec::encode(&chunks), tail.data]);
    }

    fn seal(&mut self, piece: &[Entry], trouble: bool) -> Option<Chunk> {
        let entries: Vec<_> = piece.iter().filter(|entry| entry.state.is_trouble() == trouble).collect();
        let runs = entries.len();
        (runs > 0).then(|| {
            let pack = Pack::of(entries);
            self.chunk_last += 1;
            self.sealed.insert(self.chunk_last, pack.data);
            Chunk { id: self.chunk_last, trouble, runs, extent: pack.extent }
        })
    }

    fn drop_surplus(&mut self, job: JobId, chunks: &mut Vec<Chunk>, tail: &[Entry]) {
        let mut newer = tail.len();
        let mut newer_trouble = tail.iter().filter(|entry| entry.state.is_trouble()).count();
        chunks.reverse();
        chunks.retain(|chunk| {
            let keep = newer < self.retention.runs.max(1)
                || chunk.trouble && newer_trouble < self.retention.failures
                || chunk.extent.ended_max >= self.floor;
            newer += chunk.runs;
            newer_trouble += if chunk.trouble { chunk.runs } else { 0 };
            if !keep {
                self.dropped.push((job, chunk.id));
            }
            keep
        });
        chunks.reverse();
    }
}

/// How many of the first entries fit in `bytes_max`.
fn fitting(entries: &[Entry], bytes_max: usize) -> usize {
    let mut bytes = 0;
    let fits = |entry: &&Entry| {
        bytes += entry.bytes.len();
        bytes <= bytes_max
    };
    entries.iter().take_while(fits).count()
}

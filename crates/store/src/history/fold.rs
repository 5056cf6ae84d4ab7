//! Moves a group's journal into its jobs' histories, and applies retention. The lock on the group's row in
//! `tickring_folds`, which no commit wants, keeps two nodes from doing so at once.

use std::collections::{BTreeMap, BTreeSet};

use tickring_model::{Group, JobId, Ms};

use super::job_history::{self, Rewrite};
use super::pack::{Entry, Unpacked};
use crate::group::{self, GroupStates, row_id, within};
use crate::sql::{OnConflict, Session, Value, values};
use crate::{Result, Retention};

/// What one fold reads at most. The rest waits for the next.
const FOLD_ROWS_MAX: u64 = 4096;
const FOLD_BYTES_MAX: u64 = 4 << 20;
const EXPIRED_JOBS_MAX: usize = 128;

pub(crate) struct Fold<'a> {
    group: Group,
    journal_last: u64,
    journal_bytes: u64,
    rewrite: Rewrite<'a>,
    /// Chunks whose runs have been dealt with.
    replaced: Vec<u64>,
}

impl<'a> Fold<'a> {
    pub async fn lock(tx: &mut Session, group: Group, retention: &'a Retention) -> Result<Self> {
        let sql = "SELECT journal_last, journal_bytes, chunk_last FROM tickring_folds WHERE grp = ? {for_update}";
        let row = tx.row(sql, &values![group]).await?.ok_or_else(|| group::missing(group))?;
        let floors = GroupStates::read(tx, vec![group]).await?.floors(tx).await?;
        let rewrite = Rewrite {
            retention,
            floor: floors.get(&group).copied().unwrap_or(0),
            chunk_last: row_id(group, row.int(2)?),
            histories: Vec::new(),
            sealed: BTreeMap::new(),
            dropped: Vec::new(),
        };
        Ok(Self { group, journal_last: row.int(0)?, journal_bytes: row.int(1)?, rewrite, replaced: Vec::new() })
    }

    /// Folds the oldest journal rows.
    pub async fn journal(mut self, tx: &mut Session) -> Result<()> {
        let first = row_id(self.group, self.journal_last + 1);
        let sql = "SELECT id, bytes_high, data FROM tickring_journal \
            WHERE id BETWEEN ? AND ? AND (bytes_high <= ? OR id = ?) ORDER BY id";
        let bounds = values![first, first + FOLD_ROWS_MAX - 1, self.journal_bytes + FOLD_BYTES_MAX, first];
        let rows = tx.rows(sql, &bounds).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        let last_id: u64 = last.int(0)?;
        (self.journal_last, self.journal_bytes) = (last_id - row_id(self.group, 0), last.int(1)?);

        let packs = rows.iter().map(|row| row.bytes(2).map(Unpacked::new)).collect::<Result<Vec<_>>>()?;
        let by_job = by_job(&packs);
        let mut histories = job_history::load(tx, by_job.keys().copied().collect()).await?;
        for (job, entries) in by_job {
            let history = histories.remove(&job).unwrap_or_default();
            self.rewrite.write(job, history.chunks, history.tail.entries().chain(entries).collect());
        }
        tx.execute("DELETE FROM tickring_journal WHERE id BETWEEN ? AND ?", &values![first, last_id]).await?;
        self.save(tx).await
    }

    /// Drops runs that are too old, and the histories of jobs that are gone. Returns whether there may be more.
    pub async fn expire(mut self, tx: &mut Session, now: Ms) -> Result<bool> {
        let cutoff = now.saturating_sub(self.rewrite.retention.age).min(self.rewrite.floor);
        let sql = format!(
            "SELECT h.job, j.id FROM tickring_histories h LEFT JOIN tickring_jobs j ON j.id = h.job AND {} \
             WHERE {} AND (h.expirable < {cutoff} OR j.id IS NULL) LIMIT {EXPIRED_JOBS_MAX}",
            within("j.id", self.group),
            within("h.job", self.group)
        );
        let mut exists = BTreeMap::<JobId, bool>::new();
        for row in tx.union(vec![sql]).await? {
            exists.insert(row.int(0)?, row.nullable_int::<i64>(1)?.is_some());
        }
        if exists.is_empty() {
            return Ok(false);
        }
        let histories = job_history::load(tx, exists.keys().copied().collect()).await?;
        self.replaced = histories.values().flat_map(|history| &history.chunks).map(|chunk| chunk.id).collect();
        let mut packs = job_history::load_chunks(tx, self.replaced.clone()).await?;
        packs.extend(histories.into_values().map(|history| history.tail));

        let (mut by_job, mut forgotten, mut gone) = (by_job(&packs), Vec::new(), Vec::new());
        for (job, exists) in &exists {
            let entries = by_job.remove(job).unwrap_or_default();
            let last = entries.iter().map(|entry| (entry.ended_at, entry.id)).max();
            let keep =
                |entry: &Entry| *exists && (entry.ended_at >= cutoff || Some((entry.ended_at, entry.id)) == last);
            let (kept, old): (Vec<_>, Vec<_>) = entries.into_iter().partition(keep);
            forgotten.extend(old.iter().map(|entry| entry.id.to_string()));
            if kept.is_empty() {
                gone.push(*job);
            } else {
                self.rewrite.write(*job, Vec::new(), kept);
            }
        }
        tx.delete("tickring_logs", "run", Value::Texts(forgotten)).await?;
        tx.delete("tickring_histories", "job", Value::ints(gone)).await?;
        self.save(tx).await.map(|()| exists.len() == EXPIRED_JOBS_MAX)
    }

    async fn save(mut self, tx: &mut Session) -> Result<()> {
        self.forget_logs(tx).await?;
        let Rewrite { chunk_last, histories, mut sealed, dropped, .. } = self.rewrite;
        self.replaced.extend(dropped.iter().map(|(_, id)| *id).filter(|id| sealed.remove(id).is_none()));
        tx.delete("tickring_chunks", "id", Value::ints(self.replaced)).await?;
        let sealed = sealed.into_iter().map(|(id, data)| values![id, data]).collect();
        tx.insert("tickring_chunks", "id, data", sealed, OnConflict::Fail).await?;
        tx.insert("tickring_histories", job_history::COLUMNS, histories, OnConflict::Replace(1)).await?;
        let sql = "UPDATE tickring_folds SET journal_last = ?, journal_bytes = ?, chunk_last = ? WHERE grp = ?";
        let chunk_last = chunk_last - row_id(self.group, 0);
        tx.execute(sql, &values![self.journal_last, self.journal_bytes, chunk_last, self.group]).await
    }

    /// A run's output goes when the run does. Most jobs have none, and their chunks are dropped unread.
    async fn forget_logs(&self, tx: &mut Session) -> Result<()> {
        let jobs = Value::ints(self.rewrite.dropped.iter().map(|(job, _)| *job));
        let rows = tx.for_list("SELECT DISTINCT job FROM tickring_logs WHERE job IN ?", &[], jobs).await?;
        let with_logs = rows.iter().map(|row| row.int(0)).collect::<Result<BTreeSet<JobId>>>()?;
        let ids: Vec<u64> =
            self.rewrite.dropped.iter().filter(|(job, _)| with_logs.contains(job)).map(|(_, id)| *id).collect();
        let mut packs = job_history::load_chunks(tx, ids.clone()).await?;
        packs.extend(ids.iter().filter_map(|id| self.rewrite.sealed.get(id)).map(|data| Unpacked::new(data)));
        let runs = packs.iter().flat_map(Unpacked::entries).map(|entry| entry.id.to_string()).collect();
        tx.delete("tickring_logs", "run", Value::Texts(runs)).await
    }
}

fn by_job(packs: &[Unpacked]) -> BTreeMap<JobId, Vec<Entry<'_>>> {
    let mut by_job = BTreeMap::<_, Vec<_>>::new();
    for entry in packs.iter().flat_map(Unpacked::entries) {
        by_job.entry(entry.id.job).or_default().push(entry);
    }
    by_job
}

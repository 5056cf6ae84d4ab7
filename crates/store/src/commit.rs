//! One batch, in one transaction. Locks are taken in one order: the writer, its groups, then pools.

use std::collections::BTreeMap;

use tickring_model::{Batch, Committed, GroupWrite, JobId, Message, Run, codec};

use crate::error::{readable, retrying};
use crate::group::{GroupState, GroupStates, row_id};
use crate::history::pack::{Pack, Packer};
use crate::history::{feed, minutes};
use crate::pools::PoolChanges;
use crate::sql::{Lane, OnConflict, Session, Value, values};
use crate::{Result, Store, mail};

/// A group's runs, packed before any lock is taken.
struct Packed {
    ended: Vec<Pack>,
    open: Vec<Pack>,
}

impl Packed {
    fn new(write: &GroupWrite) -> Self {
        let (mut ended, mut open) = (Packer::default(), Packer::default());
        write.ended.iter().for_each(|run| ended.push(run));
        if let Some(step) = &write.open {
            step.changed.iter().for_each(|run| open.push(run));
            step.closed.iter().for_each(|id| open.push_closed(*id));
        }
        Self { ended: ended.finish(), open: open.finish() }
    }
}

/// What a batch comes to, once it is known which of its groups the writer owns.
#[derive(Default)]
struct Changes<'a> {
    journal: Vec<Vec<Value>>,
    open: Vec<Vec<Value>>,
    open_dropped: Vec<u64>,
    states: BTreeMap<JobId, Option<Vec<u8>>>,
    letters: Vec<u64>,
    mail: Vec<&'a Message>,
    pools: PoolChanges,
}

impl Store {
    /// A batch whose `seq` is not past the writer's last changes nothing, and is still answered.
    pub async fn commit(&self, batch: &Batch) -> Result<Committed> {
        retrying(|| self.try_commit(batch)).await
    }

    async fn try_commit(&self, batch: &Batch) -> Result<Committed> {
        let packed: Vec<_> = batch.groups.iter().map(Packed::new).collect();
        let ended: Vec<&Run> = batch.groups.iter().flat_map(|write| &write.ended).collect();
        let (feed, minutes) = (feed::rows(&ended), minutes::rows(batch.writer, &ended));

        let mut tx = self.database().transaction(Lane::Journal, "record results").await?;
        let (last, alive) = lock_writer(&mut tx, batch).await?;
        if batch.seq == last.seq {
            return Ok(last);
        }
        let mut states = GroupStates::lock(&mut tx, batch.groups.iter().map(|write| write.group).collect()).await?;
        let mut answer = Committed { seq: batch.seq, ..Committed::default() };
        let mut changes = Changes { mail: batch.mail.iter().collect(), ..Changes::default() };
        for (write, packed) in batch.groups.iter().zip(packed) {
            let state = states.get(write.group)?;
            changes.add_ended(state, packed.ended);
            if alive && state.owner == Some(batch.writer) && state.epoch == write.epoch {
                changes.add_owned(state, write, packed.open);
            } else {
                answer.fenced.push(write.group);
            }
        }
        if batch.seq < last.seq {
            return Ok(answer);
        }

        states.save(&mut tx).await?;
        feed::insert(&mut tx, feed).await?;
        minutes::add(&mut tx, minutes).await?;
        answer.mailed = changes.save(&mut tx).await?;
        let sql = "UPDATE tickring_writers SET seq = ?, written_at = {now}, answer = ? WHERE incarnation = ?";
        tx.execute(sql, &values![batch.seq, codec::encode(&answer), batch.writer]).await?;
        tx.commit().await.map(|()| answer)
    }
}

/// The answer to the writer's last batch, and whether it is alive. Its row is apart from its lease, which a commit
/// must never hold up.
async fn lock_writer(tx: &mut Session, batch: &Batch) -> Result<(Committed, bool)> {
    let sql = "SELECT seq, answer, (SELECT COUNT(*) FROM tickring_nodes n WHERE n.incarnation = ? AND n.ended_at = 0) \
        FROM tickring_writers WHERE incarnation = ? {for_update}";
    loop {
        if let Some(row) = tx.row(sql, &values![batch.writer, batch.writer]).await? {
            let last = readable("a commit's answer", codec::decode(row.bytes(1)?)).unwrap_or_default();
            return Ok((Committed { seq: row.int(0)?, ..last }, row.int(2)?));
        }
        let row = values![batch.writer, 0i64, 0i64, codec::encode(&Committed::default())];
        tx.insert("tickring_writers", "incarnation, seq, written_at, answer", vec![row], OnConflict::Ignore).await?;
    }
}

impl<'a> Changes<'a> {
    fn add_ended(&mut self, state: &mut GroupState, packs: Vec<Pack>) {
        for Pack { data, size, jobs, extent } in packs {
            state.journal_last += 1;
            state.journal_bytes += size as u64;
            state.ended_high = state.ended_high.max(extent.ended_max);
            let (id, ended_high, bytes) =
                (row_id(state.group, state.journal_last), state.ended_high, state.journal_bytes);
            self.journal.push(values![id, jobs, extent.first_min, extent.at_max, ended_high, bytes, data]);
        }
    }

    fn add_owned(&mut self, state: &mut GroupState, write: &'a GroupWrite, open: Vec<Pack>) {
        if write.open.as_ref().is_some_and(|step| step.snapshot) {
            self.open_dropped.extend((state.open_dropped + 1..=state.open_last).map(|n| row_id(state.group, n)));
            state.open_dropped = state.open_last;
        }
        for pack in open {
            state.open_last += 1;
            self.open.push(values![row_id(state.group, state.open_last), pack.jobs, pack.data]);
        }
        if let Some(cursor) = &write.cursor {
            state.progress = codec::encode(cursor);
        }
        if write.release {
            state.owner = None;
        }
        self.states.extend(write.states.iter().map(|(job, state)| (*job, state.as_ref().map(codec::encode))));
        self.letters.extend(&write.letters);
        self.pools.joins.extend_from_slice(&write.pool_joins);
        self.pools.leaves.extend_from_slice(&write.pool_leaves);
    }

    /// Returns the groups that got mail.
    async fn save(self, tx: &mut Session) -> Result<Vec<tickring_model::Group>> {
        let columns = "id, jobs, first_min, at_max, ended_high, bytes_high, data";
        tx.insert("tickring_journal", columns, self.journal, OnConflict::Fail).await?;
        tx.insert("tickring_open", "id, jobs, data", self.open, OnConflict::Fail).await?;
        tx.delete("tickring_open", "id", Value::ints(self.open_dropped)).await?;

        let (mut kept, mut deleted) = (Vec::new(), Vec::new());
        for (job, state) in self.states {
            match state {
                Some(state) => kept.push(values![job, state]),
                None => deleted.push(job),
            }
        }
        tx.insert("tickring_states", "job, data", kept, OnConflict::Replace(1)).await?;
        tx.delete("tickring_states", "job", Value::ints(deleted)).await?;
        tx.delete("tickring_mail", "id", Value::ints(self.letters)).await?;

        let grants = self.pools.apply(tx).await?;
        mail::post(tx, self.mail.into_iter().chain(&grants).collect()).await
    }
}

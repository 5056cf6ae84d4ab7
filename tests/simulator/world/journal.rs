//! A node's journal writer: one batch at a time, in order, by way of the spool once one has failed.

use tickring_engine::Input;
use tickring_model::{Batch, Committed};

use super::{End, Pid, Sabotage, World};

const RETRY_AFTER: i64 = 250;

impl World {
    pub(super) fn write(&mut self, pid: Pid, batch: Batch) {
        let process = &mut self.processes[pid];
        process.batches.push_back(batch);
        if !self.hosts[process.host].spool.is_empty() {
            self.spool(pid);
        } else if !process.committing {
            self.write_next(pid);
        }
    }

    fn spool(&mut self, pid: Pid) {
        while let Some(batch) = self.processes[pid].batches.pop_front() {
            let seq = batch.seq;
            self.hosts[self.processes[pid].host].spool.push_back(batch);
            self.on(pid, 1, move |world| world.feed(pid, Input::Spooled { seq }));
        }
    }

    /// A process starts its engine only once it has replayed what an earlier one left.
    pub(super) fn write_next(&mut self, pid: Pid) {
        let process = &mut self.processes[pid];
        let next = self.hosts[process.host].spool.front().or(process.batches.front()).cloned();
        process.committing = next.is_some();
        let Some(batch) = next else {
            if process.engine.is_none() {
                self.start_engine(pid);
            }
            return;
        };
        let relays = |peer: &Pid| {
            self.processes[*peer].stalled_until <= self.now
                && self.network.connects(self.end_of(pid), self.end_of(*peer))
        };
        let relay = self.processes[pid].relay.and_then(|peer| self.process_of(peer)).filter(relays);
        let from = self.end_of(relay.unwrap_or(pid));
        self.request_from(
            from,
            pid,
            End::Database,
            |world| world.commit(batch),
            move |it, answer| it.wrote(pid, answer),
        );
    }

    fn commit(&mut self, batch: Batch) -> Committed {
        let (seq, host) = (batch.seq, self.processes[self.ledger.processes[&batch.writer]].host);
        for write in batch.groups.iter().filter(|_| self.tracing) {
            for run in write.ended.iter().chain(write.open.iter().flat_map(|open| &open.changed)) {
                let (name, phases) = (self.describe(run.id), run.parts.iter().map(|part| &part.phase));
                let (phases, from) = (phases.collect::<Vec<_>>(), run.first_instant() - run.id.at);
                trace!(self, "n{host} writes {name} (from {from}) {:?} {:?} {phases:?}", run.state, run.reason());
            }
        }
        let answer = self.store.commit(batch, self.sabotage != Some(Sabotage::EpochCheck), self.now);
        if !answer.fenced.is_empty() {
            trace!(self, "n{host}'s batch {seq} is fenced off {} groups", answer.fenced.len());
        }
        answer
    }

    fn wrote(&mut self, pid: Pid, answer: Option<Committed>) {
        let Some(committed) = answer else {
            self.spool(pid);
            return self.on(pid, RETRY_AFTER, move |world| world.write_next(pid));
        };
        let process = &mut self.processes[pid];
        self.hosts[process.host].spool.pop_front().or_else(|| process.batches.pop_front());
        self.feed(pid, Input::Committed(committed));
        if self.processes[pid].alive {
            self.write_next(pid);
        }
    }
}

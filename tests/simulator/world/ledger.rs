//! What really happened, as seen from outside the engines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tickring_engine::{HealthChange, JobAlert};
use tickring_model::*;

use super::{Pid, START, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    Node(Incarnation),
    /// An index into [`World::workers`].
    Worker(usize),
}

/// An attempt that a target or a worker began work on.
pub struct Sent {
    pub id: AttemptId,
    pub job: Arc<Job>,
    pub by: Sender,
    pub at: Ms,
    /// When the work stopped.
    pub until: Ms,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Ledger {
    /// In order of time.
    pub sent: Vec<Sent>,
    /// Each attempt that left a node, for a target or a worker.
    pub departures: Vec<Departure>,
    pub processes: BTreeMap<Incarnation, Pid>,
    /// Ended by a challenge while they lived, and so before their leases ran out.
    pub suspected: BTreeSet<Incarnation>,
    /// Groups whose epoch the database forgot, and when it first did.
    pub forgotten: BTreeMap<Group, Ms>,
    /// Runs that a user asked for.
    pub requested: Vec<RunId>,
    pub backfills: Vec<(JobId, Backfill)>,
    /// The jobs that a user cancelled something of.
    pub cancelled: BTreeSet<JobId>,
    pub alerts: Vec<JobAlert>,
    pub health: Vec<(usize, HealthChange)>,
    pub takes: u64,
    /// Workers that some node could not see for long enough to give them up.
    pub lost_workers: BTreeSet<usize>,
    pub faults: u32,
    /// The most that a clock has been ahead of the true time, or been set back.
    pub set_back: Ms,
    /// What the deletions that ended the story were stamped with.
    pub wound_down: Ms,
    /// When the pauses before them were written.
    pub paused: Ms,
}

pub struct Departure {
    pub id: AttemptId,
    pub job: Arc<Job>,
    pub from: Incarnation,
    pub at: Ms,
    /// By its node's clock.
    pub wall: Ms,
    /// A worker is sent it again, in case it was lost.
    pub to_worker: bool,
}

impl World {
    pub(super) fn note_departure(&mut self, pid: Pid, Dispatch { id, job, .. }: &Dispatch, to_worker: bool) {
        let (process, wall) = (&self.processes[pid], self.clock(pid).wall);
        trace!(self, "n{} sends {} part {} attempt {}", process.host, self.describe(id.run), id.part, id.number);
        let from = process.incarnation();
        self.ledger.departures.push(Departure { id: *id, job: job.clone(), from, at: self.now, wall, to_worker });
    }

    /// Begins the work, and gives its index in the ledger. Whether it will fail is decided here.
    pub(super) fn begin_work(&mut self, Dispatch { id, job, .. }: Dispatch, by: Sender) -> usize {
        let behaviour = &self.catalog.jobs[&id.run.job].behaviour;
        let takes = self.dice.within(behaviour.takes.clone());
        let (takes, verdict) = match job.policy.timeout {
            Some(timeout) if takes > timeout => (timeout, Verdict::TimedOut),
            _ if !self.dice.percent(behaviour.fails) => (takes, Verdict::Succeeded),
            _ if job.target.is_async() => (takes, Verdict::Failed),
            _ => (takes, self.dice.pick(&[Verdict::Failed, Verdict::Failed, Verdict::InDoubt, Verdict::Fatal])),
        };
        trace!(self, "  {} will end in {takes} as {verdict:?}, by {by:x?}", self.describe(id.run));
        self.ledger.sent.push(Sent { id, job, by, at: self.now, until: self.now + takes, verdict });
        self.ledger.sent.len() - 1
    }

    pub(super) fn cut_work_short(&mut self, index: usize, verdict: Verdict) {
        let sent = &mut self.ledger.sent[index];
        if self.now < sent.until {
            (sent.until, sent.verdict) = (self.now, verdict);
        }
    }

    pub fn describe(&self, run: RunId) -> String {
        let slot = if run.slot == 0 { String::new() } else { format!("/{:x}", run.slot) };
        format!("{}@{}{slot}", self.catalog.jobs[&run.job].name, run.at - START)
    }
}

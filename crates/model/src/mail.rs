//! Durable messages to whichever node owns a job's group. See `codec` before changing a field.
//!
//! Only the owner changes open runs. It deletes a letter in the same transaction that records what came of it.

use serde::{Deserialize, Serialize};

use crate::{Backfill, Group, Incarnation, JobId, Ms, Origin, Params, ProgressReport, Report, RunId, RunState};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// `run` or `rerun`. The id has a requested slot; `trigger` is the key of the run that is being rerun.
    Run {
        id: RunId,
        trigger: Option<u32>,
        params: Option<Params>,
        by: String,
    },
    Cancel {
        id: RunId,
        by: String,
    },
    Backfill {
        job: JobId,
        backfill: Backfill,
    },
    CancelBackfill {
        job: JobId,
        slot: u64,
        by: String,
    },
    Report(Report),
    Progress(ProgressReport),
    ParentEnded(ParentEnded),
    PoolGranted(RunId),
    /// From a node that no longer owns the group.
    NodeReport(Incarnation, Report),
}

impl Message {
    pub fn job(&self) -> JobId {
        match self {
            Self::Run { id, .. } | Self::Cancel { id, .. } | Self::PoolGranted(id) => id.job,
            Self::Backfill { job, .. } | Self::CancelBackfill { job, .. } => *job,
            Self::Report(report) | Self::NodeReport(_, report) => report.id.run.job,
            Self::Progress(report) => report.id.run.job,
            Self::ParentEnded(ended) => ended.watcher,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParentEnded {
    pub watcher: JobId,
    pub parent: JobId,
    pub at: Ms,
    pub origin: Option<Origin>,
    pub state: RunState,
    /// The parent's name, for the reason of a skipped run.
    pub name: String,
}

/// One stored row of messages, in the order in which they were sent.
#[derive(Clone, Debug)]
pub struct Letter {
    pub id: u64,
    pub messages: Vec<Message>,
}

/// The oldest letters of a group.
#[derive(Clone, Debug)]
pub struct Mailbox {
    pub group: Group,
    pub letters: Vec<Letter>,
    /// There are more than one read returns.
    pub more: bool,
}

/// Asks whether a dependent run is ready.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    /// The run that would be made.
    pub run: RunId,
    pub origin: Option<Origin>,
    pub parents: Vec<JobId>,
}

#[derive(Clone, Debug)]
pub struct Evidence {
    pub run: RunId,
    /// The store already has that run, open or ended.
    pub exists: bool,
    /// In the order asked.
    pub parents: Vec<ParentRuns>,
}

#[derive(Clone, Debug)]
pub struct ParentRuns {
    /// The ended runs that account for the instant, with where each came from.
    pub ended: Vec<(Option<Origin>, RunState)>,
    /// The parent is the origin's root, or descends from it through `after`, so it will get a run of that origin.
    pub follows_origin: bool,
}

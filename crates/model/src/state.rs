//! What an owner remembers of a job beyond its definition. Most jobs have none. See `codec` before changing a field.

use serde::{Deserialize, Serialize};

use crate::{Ms, Params};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobState {
    pub anchors: Vec<Anchor>,
    pub delays: Vec<DelayState>,
    /// Kept only for jobs with `expect_success_every`.
    pub last_success: Option<Ms>,
    /// An alert has gone out, so the next success is a recovery.
    pub in_trouble: bool,
    /// The alert for `expect_success_every` has gone out.
    pub overdue: bool,
    /// For `only_if_updated`: the job has run, and nothing that it watches has succeeded since.
    pub up_to_date: bool,
    /// Those under way, and the last few that ended.
    pub backfills: Vec<Backfill>,
    /// By trigger key, the last instant fired after a span was closed and before the owner heard of it.
    pub overruns: Vec<(u32, Ms)>,
}

/// Replaces a span's `origin` and `last`, after a misfire policy has moved them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub key: u32,
    pub lineage: u64,
    pub origin: Ms,
    pub last: Ms,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DelayState {
    pub key: u32,
    pub lineage: u64,
    /// The first instant whose run has not ended.
    pub next: Ms,
    pub fired: u32,
}

/// Runs for a job's instants in `[from, to)`, made a few at a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backfill {
    /// From [`crate::RunId::requested_slot`]. Every run of the backfill has it as its slot.
    pub slot: u64,
    /// Moves on as runs are made.
    pub from: Ms,
    pub to: Ms,
    pub parallel: u32,
    pub params: Option<Params>,
    pub by: String,
    pub succeeded: u64,
    pub unsuccessful: u64,
    /// No run is open and none will be made.
    pub ended: bool,
}

//! One attempt on its way to a target, and the news of how it went.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AttemptId, Job, Ms, Outcome, Params, Progress};

#[derive(Clone, Debug)]
pub struct Dispatch {
    pub id: AttemptId,
    pub job: Arc<Job>,
    /// How many parts a sharded or broadcast run has.
    pub shards: Option<u32>,
    pub params: Option<Params>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: AttemptId,
    /// The node that sent it, or the worker that ran it.
    pub by: Arc<str>,
    /// When it was really sent, or 0 if the reporter does not know.
    pub started: Ms,
    pub ended: Ms,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgressReport {
    pub id: AttemptId,
    pub progress: Progress,
}

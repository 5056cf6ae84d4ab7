//! What nodes say to each other. Two releases meet in an upgrade, so see `codec` before changing these.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickring_model::*;

use crate::hub::Loads;

pub mod grpc {
    include!(concat!(env!("OUT_DIR"), "/tickring.peer.v1.rs"));
}

/// Carries the proof that the caller has the cluster's key.
pub const PROOF_HEADER: &str = "tickring-peer";
pub const PROOF_PURPOSE: &str = "peer";
pub const MESSAGE_BYTES_MAX: usize = 1 << 30;

#[derive(Serialize, Deserialize)]
pub enum News {
    Status(Box<NodeStatus>),
    /// Those that are connected to the node.
    Workers(Arc<Vec<Worker>>),
    Loads(Arc<Loads>),
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with whether nothing can start there under older definitions.
    Tell(Vec<(Group, u64)>),
    Nudge(Vec<Group>),
    CatalogChanged,
    /// Answered with [`Committed`].
    Commit(Batch),
    Abort(AttemptId),
    Drain(bool),
    /// Answered with whether the peer's Redis has it.
    HasNonce(u64),
    /// Encoded `WorkResponse`s. Answered with the workers that are not connected there.
    TellWorkers(Vec<(WorkerSession, Bytes)>),
}

//! Workers, and how a job chooses among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Incarnation;

/// One start of one worker. It outlasts reconnections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerSession(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub session: WorkerSession,
    /// Counts its connections. What was sent on an earlier one may have been lost.
    pub connection: u32,
    /// The node that it is connected to.
    pub gateway: Incarnation,
    pub name: Arc<str>,
    /// The namespaces that its token allows; `None` for all.
    pub namespaces: Option<Vec<String>>,
    pub datacenter: String,
    pub labels: BTreeMap<String, String>,
    pub handlers: Vec<String>,
    pub runs_commands: bool,
    pub slots: u32,
    /// Attempts that it has from the other nodes, as it last reported.
    pub busy_for_others: u32,
    /// It is finishing what it has, and takes nothing new.
    pub draining: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkerChoice {
    pub names: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub route: Route,
    pub prefer: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Route {
    #[default]
    LeastBusy,
    RoundRobin,
    Sticky,
    Broadcast,
}

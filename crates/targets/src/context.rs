//! What sending needs to know of the node.

use std::collections::BTreeSet;
use std::sync::Arc;

use tickring_model::{AttemptId, ProgressReport};
use tokio::runtime::Handle;

/// None of these may block: some are called for every attempt.
pub trait Context: Send + Sync + 'static {
    /// Whether the node's lease is good at this instant.
    fn may_send(&self) -> bool;

    fn node_name(&self) -> Arc<str>;

    fn datacenters(&self) -> Datacenters;

    fn secret(&self, namespace: &str, name: &str) -> Option<Arc<str>>;

    /// Patterns for [`tickring_model::host_is_allowed`]. `None`, like an empty list, allows any host.
    fn allowed_hosts(&self, namespace: &str) -> Option<Arc<[String]>>;

    /// Where an async target posts this attempt's result.
    fn callback_url(&self, id: AttemptId) -> String;

    /// More of what a command or a handler printed, with secrets removed. It need not be UTF-8.
    fn output(&self, id: AttemptId, bytes: &[u8]);

    fn progress(&self, _report: ProgressReport) {}

    /// Where handlers run, if not on the runtime that sends.
    fn handler_runtime(&self) -> Option<Handle> {
        None
    }

    fn traceparent(&self, _id: AttemptId) -> Option<String> {
        None
    }
}

#[derive(Clone, Debug, Default)]
pub struct Datacenters {
    pub own: String,
    /// Any other is on.
    pub off: BTreeSet<String>,
}

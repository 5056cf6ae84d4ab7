//! What a handler is given.

use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use tickring_model::{Params, Progress};
use tokio_util::sync::CancellationToken;

/// One attempt at one run, or at one part of it.
#[derive(Clone)]
pub struct Call {
    pub namespace: String,
    pub job: String,
    /// The same on every attempt, so it serves as an idempotency key.
    pub run_id: String,
    /// Before jitter. A rerun or a backfill has the instant that it stands for.
    pub scheduled_at: Timestamp,
    /// From 1.
    pub attempt: u32,
    /// `None` unless the run is sharded or broadcast.
    pub shard: Option<Shard>,
    pub params: Params,
    /// W3C trace context, if the node exports traces.
    pub traceparent: Option<String>,
    /// Fires when the run is cancelled or times out. The handler then has 5 s to return.
    pub cancellation: CancellationToken,
    pub reporter: Arc<dyn Reporter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// From 0.
    pub index: u32,
    pub count: u32,
}

/// Where one attempt's output and progress go. Neither method blocks, and both do nothing once the attempt has ended.
pub trait Reporter: Send + Sync {
    fn output(&self, bytes: &[u8]);

    fn progress(&self, progress: Progress);
}

impl Call {
    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.get(name).map(String::as_str)
    }

    /// Adds a line to what `tickring logs` shows.
    pub fn log(&self, line: impl Display) {
        self.reporter.output(format!("{line}\n").as_bytes());
    }

    /// `percent` is from 0 to 100.
    pub fn progress(&self, percent: f32, message: &str) {
        self.reporter.progress(Progress::new(Some(percent), message));
    }
}

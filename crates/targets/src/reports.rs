//! The queue on which reports reach the node.

use std::sync::Arc;

use parking_lot::Mutex;
use tickring_model::Report;
use tokio::sync::Notify;

/// Many may push; one takes. It holds at most one report for each attempt that the node has handed out.
#[derive(Clone, Default)]
pub struct Reports(Arc<Queue>);

#[derive(Default)]
struct Queue {
    waiting: Mutex<Vec<Report>>,
    arrived: Notify,
}

impl Reports {
    pub fn push(&self, report: Report) {
        let mut waiting = self.0.waiting.lock();
        waiting.push(report);
        if waiting.len() == 1 {
            drop(waiting);
            self.0.arrived.notify_one();
        }
    }

    /// Moves whatever has arrived to the end of `batch`. An empty `batch` is swapped in, so its room is used again.
    pub fn take(&self, batch: &mut Vec<Report>) {
        let mut waiting = self.0.waiting.lock();
        if batch.is_empty() { std::mem::swap(&mut *waiting, batch) } else { batch.append(&mut waiting) }
    }

    /// Waits until there is something to take. It is safe to cancel.
    pub async fn ready(&self) {
        while self.0.waiting.lock().is_empty() {
            self.0.arrived.notified().await;
        }
    }
}

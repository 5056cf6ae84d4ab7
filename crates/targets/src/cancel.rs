//! Cancelling without an index of attempts: ids are collected, and one pass over the hosts serves them all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tickring_model::{AttemptId, Dispatch, Outcome, Verdict};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::targets::Shared;

/// An attempt that is moving to another host during one pass is found by a later one.
const PASSES: u8 = 3;
const PAUSE_MIN: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(crate) struct Cancels {
    /// With the passes that each has left.
    wanted: Mutex<FxHashMap<AttemptId, u8>>,
    any: AtomicBool,
    added: Notify,
}

impl Cancels {
    pub fn add(&self, id: AttemptId) {
        let mut wanted = self.wanted.lock();
        wanted.insert(id, PASSES);
        self.any.store(true, Ordering::SeqCst);
        self.wake();
    }

    pub fn wake(&self) {
        self.added.notify_one();
    }

    pub fn has(&self, id: AttemptId) -> bool {
        self.any.load(Ordering::SeqCst) && self.wanted.lock().contains_key(&id)
    }

    /// An id is used again after an attempt that was not taken, and an older cancel is not meant for the new one.
    pub fn forget(&self, dispatches: &[Dispatch]) {
        if self.any.load(Ordering::SeqCst) {
            let mut wanted = self.wanted.lock();
            for dispatch in dispatches {
                wanted.remove(&dispatch.id);
            }
        }
    }

    fn count_pass(&self) -> bool {
        let mut wanted = self.wanted.lock();
        wanted.retain(|_, passes| {
            *passes -= 1;
            *passes > 0
        });
        self.any.store(!wanted.is_empty(), Ordering::SeqCst);
        !wanted.is_empty()
    }
}

pub(crate) fn cancelled() -> Outcome {
    Outcome::new(Verdict::Cancelled, "cancelled")
}

pub(crate) async fn sweep(shared: Arc<Shared>) {
    loop {
        let (began, dropped) = (Instant::now(), shared.is_dropped());
        for host in shared.hosts.all() {
            let wanted = shared.cancels.wanted.lock();
            let unsent = host.cancel(|id| dropped || wanted.contains_key(id));
            drop(wanted);
            unsent.into_iter().for_each(|id| shared.report(id, None, cancelled()));
        }
        if dropped {
            return shared.hosts.clear();
        }
        if shared.cancels.count_pass() {
            // Passes over very long queues take a tenth of the time at most.
            tokio::time::sleep(PAUSE_MIN.max(began.elapsed() * 9)).await;
        } else {
            shared.cancels.added.notified().await;
        }
    }
}

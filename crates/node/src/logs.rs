//! The output of commands that this node runs, on its way to the store.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tickring_model::*;
use tickring_store::{LOG_BYTES_KEPT, Store};
use tokio::sync::Notify;

use crate::shared::Shared;

/// Output is gathered this long, so that a chatty command does not make a row for each line.
const GATHER: Duration = Duration::from_millis(50);
/// For all attempts together, while the database is slow. Past it, each keeps only its latest output.
const UNSTORED_BYTES_MAX: usize = 64 << 20;
const SHOWN_CHARS_MAX: usize = 200;

#[derive(Default)]
pub struct Logs {
    attempts: Mutex<HashMap<AttemptId, Output>>,
    arrived: Notify,
}

struct Output {
    job: Arc<Job>,
    /// Of the first unstored byte.
    offset: u64,
    unstored: VecDeque<u8>,
    ended: bool,
}

impl Output {
    fn forget_until(&mut self, offset: u64) {
        self.unstored.drain(..offset.saturating_sub(self.offset) as usize);
        self.offset = self.offset.max(offset);
    }
}

impl Logs {
    pub fn started(&self, dispatches: &[Dispatch]) {
        for Dispatch { id, job, .. } in
            dispatches.iter().filter(|dispatch| matches!(dispatch.job.target, Target::Command(_)))
        {
            self.attempts
                .lock()
                .insert(*id, Output { job: job.clone(), offset: 0, unstored: VecDeque::new(), ended: false });
        }
    }

    pub fn append(&self, id: AttemptId, bytes: &[u8]) {
        let mut attempts = self.attempts.lock();
        let share = (UNSTORED_BYTES_MAX / attempts.len().max(1)).min(LOG_BYTES_KEPT as usize);
        if let Some(output) = attempts.get_mut(&id) {
            output.unstored.extend(bytes);
            output.forget_until(output.offset + output.unstored.len().saturating_sub(share) as u64);
            self.arrived.notify_one();
        }
    }

    pub fn ended(&self, reports: &[Report]) {
        let mut attempts = self.attempts.lock();
        if attempts.is_empty() {
            return;
        }
        for Report { id, outcome, .. } in reports {
            let Some(output) = attempts.get_mut(id) else { continue };
            output.ended = true;
            self.arrived.notify_one();
            let last_line: String =
                outcome.reply.trim_end().lines().last().unwrap_or_default().chars().take(SHOWN_CHARS_MAX).collect();
            tracing::info!(job = &*output.job.path, run = %id.run, outcome = ?outcome.verdict, last_line, "command ended");
        }
    }

    /// Returns false if the store refused some of it.
    pub async fn flush(&self, store: &Store) -> bool {
        let waiting: Vec<_> = self.attempts.lock().keys().copied().collect();
        for id in waiting {
            let Some((offset, bytes)) =
                self.attempts.lock().get(&id).map(|it| (it.offset, Vec::from(it.unstored.clone())))
            else {
                continue;
            };
            if !bytes.is_empty() && store.append_log(id, offset, &bytes).await.is_err() {
                return false;
            }
            let mut attempts = self.attempts.lock();
            if let Some(output) = attempts.get_mut(&id) {
                output.forget_until(offset + bytes.len() as u64);
                if output.ended && output.unstored.is_empty() {
                    attempts.remove(&id);
                }
            }
        }
        true
    }
}

pub async fn store(node: Arc<Shared>) {
    loop {
        node.logs.arrived.notified().await;
        if !node.logs.flush(&node.store).await {
            node.logs.arrived.notify_one();
        }
        tokio::time::sleep(GATHER).await;
    }
}

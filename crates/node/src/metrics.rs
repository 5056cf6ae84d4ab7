//! Prometheus metrics. No label takes a job's name, so their number is fixed.

use std::sync::atomic::AtomicU64;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram};
use prometheus_client::registry::Registry;
use tickring_engine::HealthChange;
use tickring_model::{Batch, RunState};

use crate::shared::Shared;

type Label = [(&'static str, &'static str); 1];

const LATENESS_BUCKETS: [f64; 14] = [0.001, 0.003, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];

pub struct Metrics {
    runs: Family<Label, Counter>,
    lateness: Histogram,
    healthy: Family<Label, Gauge>,
    pub claims: Family<Label, Counter>,
    pub spool_bytes: Gauge,
    pub alerts_failed: Counter,
    journal_behind_since: Mutex<Option<Instant>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            runs: Family::default(),
            lateness: Histogram::new(LATENESS_BUCKETS),
            healthy: Family::default(),
            claims: Family::default(),
            spool_bytes: Gauge::default(),
            alerts_failed: Counter::default(),
            journal_behind_since: Mutex::default(),
        };
        // A series that appears only with its first event hides that event from `increase`.
        RunState::ALL.into_iter().filter(|state| !state.is_open()).for_each(|state| metrics.add_runs(state, 0));
        ["won", "lost", "unanswered"].into_iter().for_each(|outcome| metrics.add_claims(outcome, 0));
        HealthChange::SUBJECTS.into_iter().for_each(|subject| metrics.set_health(subject, true));
        metrics
    }
}

impl Metrics {
    fn add_runs(&self, state: RunState, count: usize) {
        self.runs.get_or_create(&[("state", state.name())]).inc_by(count as u64);
    }

    pub fn add_claims(&self, outcome: &'static str, count: usize) {
        self.claims.get_or_create(&[("outcome", outcome)]).inc_by(count as u64);
    }

    pub fn set_health(&self, subject: &'static str, healthy: bool) {
        self.healthy.get_or_create(&[("subject", subject)]).set(healthy.into());
    }

    pub fn journal_behind_since(&self, since: Option<Instant>) {
        *self.journal_behind_since.lock() = since;
    }

    pub fn count_runs(&self, batch: &Batch) {
        for alike in batch.groups.iter().flat_map(|write| write.ended.chunk_by(|a, b| a.state == b.state)) {
            self.add_runs(alike[0].state, alike.len());
            for run in alike {
                if let Some(first) = run.parts.first().and_then(|part| part.attempts.first()) {
                    self.lateness.observe((first.started - run.due).max(0) as f64 / 1e3);
                }
            }
        }
    }
}

/// In the OpenMetrics text format.
pub fn render(node: &Shared) -> String {
    let (metrics, status, targets) = (&node.metrics, node.status.borrow().clone(), node.targets());
    let mut registry = Registry::with_prefix("tickring");
    registry.register("runs", "Runs that have ended, by state", metrics.runs.clone());
    registry.register("lateness_seconds", "From a run's due time to its first attempt", metrics.lateness.clone());
    registry.register("claims", "Claims in Redis, by outcome", metrics.claims.clone());
    registry.register("healthy", "1 unless this subject is in trouble on this node", metrics.healthy.clone());
    registry.register("spool_bytes", "Results on disk that wait for the database", metrics.spool_bytes.clone());
    registry.register(
        "alert_failures",
        "Alert messages that could not be sent at the first try",
        metrics.alerts_failed.clone(),
    );
    let journal_lag = metrics.journal_behind_since.lock().map_or(0.0, |since| since.elapsed().as_secs_f64());
    for (name, help, value) in [
        ("journal_lag_seconds", "How long results have been waiting for the database", journal_lag),
        ("backlog_seconds", "How far behind time fires were starting in the last second", status.lateness as f64 / 1e3),
        ("firing", "1 while this node fires", f64::from(status.firing)),
        ("groups", "Groups that this node owns, of 1,024", status.held.len() as f64),
        ("jobs", "Jobs in this node's memory", status.jobs as f64),
        ("open_runs", "Runs that are waiting or running", status.open_runs as f64),
        ("workers", "Workers that are connected to this node", node.hub.connected() as f64),
        ("queued_attempts", "Attempts that wait for a connection to their host", targets.queued() as f64),
        ("target_connections", "Open connections to targets", targets.connections() as f64),
    ] {
        let gauge = Gauge::<f64, AtomicU64>::default();
        gauge.set(value);
        registry.register(name, help, gauge);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

//! OpenTelemetry traces: one for each run, with a span for each attempt, sent as OTLP/HTTP JSON.
//!
//! The ids are hashed from the run's, so attempts from different nodes fall into one trace with nothing shared.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tickring_model::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::TraceSettings;
use crate::shared::Shared;

const EXPORT_EVERY: Duration = Duration::from_secs(1);
const EXPORT_PATIENCE: Duration = Duration::from_secs(10);
/// Spans past this many between two exports are dropped.
const SPANS_MAX: usize = 10_000;
const KIND_CLIENT: u8 = 3;
const STATUS_OK: u8 = 1;
const STATUS_ERROR: u8 = 2;

pub struct Traces {
    settings: TraceSettings,
    open: Mutex<HashMap<AttemptId, Arc<Job>>>,
    ended: Mutex<Vec<(Box<str>, Report)>>,
}

fn trace_id(run: RunId) -> u128 {
    xxh3_128(&codec::encode(&run))
}

fn span_id(id: AttemptId) -> u64 {
    xxh3_64(&codec::encode(&id))
}

fn text(key: &str, value: impl ToString) -> Value {
    json!({"key": key, "value": {"stringValue": value.to_string()}})
}

impl Traces {
    pub fn new(settings: TraceSettings) -> Self {
        Self { settings, open: Mutex::default(), ended: Mutex::default() }
    }

    fn is_sampled(&self, trace: u128) -> bool {
        f64::from(trace as u32) < self.settings.ratio * (f64::from(u32::MAX) + 1.0)
    }

    pub fn traceparent(&self, id: AttemptId) -> String {
        let trace = trace_id(id.run);
        format!("00-{trace:032x}-{:016x}-{:02x}", span_id(id), u8::from(self.is_sampled(trace)))
    }

    pub fn started(&self, dispatches: &[Dispatch]) {
        let sampled = dispatches.iter().filter(|dispatch| self.is_sampled(trace_id(dispatch.id.run)));
        self.open.lock().extend(sampled.map(|dispatch| (dispatch.id, dispatch.job.clone())));
    }

    pub fn ended(&self, reports: &[Report]) {
        let mut open = self.open.lock();
        for report in reports {
            if let Some(job) = open.remove(&report.id).filter(|_| report.outcome.verdict != Verdict::Withdrawn) {
                self.add(job.path.clone(), report);
            }
        }
    }

    /// `job` is `namespace/name`.
    pub fn add(&self, job: Box<str>, report: &Report) {
        let mut ended = self.ended.lock();
        if ended.len() < SPANS_MAX {
            let started = if report.started > 0 { report.started } else { report.ended };
            ended.push((job, Report { started, ..report.clone() }));
        }
    }
}

pub fn is_sampled_parent(traceparent: &str) -> bool {
    traceparent.ends_with("-01")
}

fn span(job: &str, Report { id, started, ended, outcome, .. }: &Report) -> Value {
    let succeeded = matches!(outcome.verdict, Verdict::Succeeded | Verdict::Accepted);
    json!({
        "traceId": format!("{:032x}", trace_id(id.run)),
        "spanId": format!("{:016x}", span_id(*id)),
        "name": job,
        "kind": KIND_CLIENT,
        "startTimeUnixNano": format!("{started}000000"),
        "endTimeUnixNano": format!("{ended}000000"),
        "attributes": [text("tickring.run", id.run), text("tickring.attempt", id.number), text("tickring.part", id.part)],
        "status": {"code": if succeeded { STATUS_OK } else { STATUS_ERROR }},
    })
}

pub async fn export(node: Arc<Shared>) {
    let Some(traces) = &node.traces else { return };
    let url = format!("{}/v1/traces", traces.settings.endpoint.as_str().trim_end_matches('/'));
    let mut failing = false;
    loop {
        tokio::time::sleep(EXPORT_EVERY).await;
        let ended = std::mem::take(&mut *traces.ended.lock());
        if ended.is_empty() {
            continue;
        }
        let body = json!({"resourceSpans": [{
            "resource": {"attributes": [text("service.name", "tickring"), text("service.instance.id", &node.settings.name)]},
            "scopeSpans": [{"scope": {"name": "tickring"}, "spans": Vec::from_iter(ended.iter().map(|(job, report)| span(job, report)))}],
        }]});
        let request = http::Request::post(&url).header("content-type", "application/json");
        let result = node.fetch(request, body.to_string().into(), EXPORT_PATIENCE).await;
        if let (Err(cause), false) = (&result, failing) {
            tracing::warn!("cannot export traces: {cause}");
        }
        failing = result.is_err();
    }
}

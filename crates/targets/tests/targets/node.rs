//! Stands where a node does: it hands out attempts and takes their reports.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tickring_model::{AttemptId, Dispatch, Job, JobId, Outcome, Report, RunId, Target, Verdict};
use tickring_proto::JobSpec;
use tickring_targets::{Context, Datacenters, Reports, Settings, Targets};
use tickring_testkit::PATIENCE;
use tokio::runtime::{Builder, Runtime};

/// 2027-03-01T17:00:00Z, which is the 2nd in Shanghai.
pub const AT: i64 = 1_803_920_400_000;

#[derive(Default)]
pub struct Facts {
    pub lease_lost: AtomicBool,
    pub secrets: Mutex<HashMap<String, String>>,
    pub datacenters: Mutex<Datacenters>,
    pub allowed_hosts: Mutex<Option<Arc<[String]>>>,
    pub output: Mutex<Vec<u8>>,
}

impl Context for Facts {
    fn may_send(&self) -> bool {
        !self.lease_lost.load(Ordering::SeqCst)
    }

    fn node_name(&self) -> Arc<str> {
        "node-1".into()
    }

    fn datacenters(&self) -> Datacenters {
        self.datacenters.lock().unwrap().clone()
    }

    fn secret(&self, namespace: &str, name: &str) -> Option<Arc<str>> {
        self.secrets.lock().unwrap().get(name).filter(|_| namespace == "billing").map(|value| value.as_str().into())
    }

    fn allowed_hosts(&self, _namespace: &str) -> Option<Arc<[String]>> {
        self.allowed_hosts.lock().unwrap().clone()
    }

    fn callback_url(&self, id: AttemptId) -> String {
        format!("http://node-1.test/{}", id.run)
    }

    fn output(&self, _id: AttemptId, bytes: &[u8]) {
        self.output.lock().unwrap().extend_from_slice(bytes);
    }
}

pub struct Node {
    pub targets: Targets,
    pub facts: Arc<Facts>,
    pub reports: Reports,
    pub runtime: Runtime,
}

impl Node {
    pub fn new() -> Self {
        Self::with(Settings { allow_commands: true, ..Settings::default() })
    }

    pub fn with(settings: Settings) -> Self {
        Self::on(Builder::new_multi_thread().worker_threads(2), settings)
    }

    pub fn on(runtime: &mut Builder, settings: Settings) -> Self {
        let (runtime, facts, reports) =
            (runtime.enable_all().build().unwrap(), Arc::<Facts>::default(), Reports::default());
        let targets = runtime.block_on(async { Targets::new(settings, facts.clone(), reports.clone()) });
        Self { targets, facts, reports, runtime }
    }

    pub fn set_secret(&self, name: &str, value: &str) {
        self.facts.secrets.lock().unwrap().insert(name.into(), value.into());
    }

    /// Sends that many attempts at the job.
    pub fn send(&self, job: &Arc<Job>, count: usize) -> Vec<AttemptId> {
        let dispatches: Vec<_> = (0..count).map(|_| dispatch(job)).collect();
        let ids = dispatches.iter().map(|dispatch| dispatch.id).collect();
        self.targets.send(dispatches);
        ids
    }

    /// Waits for exactly that many.
    #[track_caller]
    pub fn reports(&self, count: usize) -> Vec<Report> {
        let mut reports = Vec::new();
        let all = async {
            while reports.len() < count {
                self.reports.ready().await;
                self.reports.take(&mut reports);
            }
        };
        let _ = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, all).await });
        assert_eq!(reports.len(), count, "the first: {:?}", reports.first());
        reports
    }

    #[track_caller]
    pub fn expect(&self, count: usize, verdict: Verdict) -> Vec<Report> {
        let reports = self.reports(count);
        assert_eq!(reports.iter().find(|report| report.outcome.verdict != verdict), None);
        reports
    }

    #[track_caller]
    pub fn run(&self, spec: Value) -> Outcome {
        self.send(&job(spec), 1);
        self.reports(1).remove(0).outcome
    }

    /// Runs the job once. The reply must hold `words`.
    #[track_caller]
    pub fn check(&self, spec: Value, verdict: Verdict, words: &str) -> Outcome {
        let outcome = self.run(spec);
        assert!(outcome.verdict == verdict && outcome.reply.contains(words), "{outcome:?}");
        outcome
    }
}

/// `timeout` is in milliseconds here.
pub fn job(spec: Value) -> Arc<Job> {
    let spec: JobSpec = serde_json::from_value(spec).unwrap();
    let name = if spec.name.is_empty() { "report" } else { &spec.name };
    let blank = Job::unreadable(JobId(7), 1, 0, &format!("billing/{name}"));
    let (target, mut policy) = (Target::from_spec(&spec).unwrap(), (*blank.policy).clone());
    policy.timeout = spec.timeout.parse().ok().or(target.default_timeout());
    policy.zone = jiff::tz::TimeZone::get("Asia/Shanghai").unwrap();
    policy.at_most_once = spec.delivery == "at_most_once";
    policy.params = Some(Arc::new(spec.params));
    Arc::new(Job { target, policy: Arc::new(policy), ..blank })
}

pub fn dispatch(job: &Arc<Job>) -> Dispatch {
    static SLOT: AtomicU64 = AtomicU64::new(0);
    let run = RunId { job: job.id, at: AT, slot: SLOT.fetch_add(1, Ordering::Relaxed) };
    Dispatch { id: AttemptId { run, part: 0, number: 1 }, job: job.clone(), shards: None, params: None }
}

/// A URL on loopback that nothing listens at.
pub fn dead_url() -> String {
    format!("http://127.0.0.1:{}/", tickring_testkit::free_port())
}

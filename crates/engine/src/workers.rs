//! The workers that this node can see, how busy it keeps them, and which of them gets an attempt.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tickring_model::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A worker that no node has seen for this long is lost, and so is what it was running.
const LOST_AFTER: Ms = 10_000;
const RESEND_AFTER: Ms = 500;

pub struct Workers {
    datacenter: String,
    datacenters_off: BTreeSet<String>,
    /// In order of name.
    connected: Vec<Worker>,
    /// For each kind of job, the indices of the workers that may run it.
    matching: FxHashMap<u64, Vec<usize>>,
    loads: BTreeMap<WorkerSession, Load>,
    turns: FxHashMap<u64, usize>,
    /// Runs that wait for a slot, by kind of job, so that one kind never holds up another.
    waiting: BTreeMap<u64, VecDeque<RunId>>,
    /// The kinds that have not been found to lack a slot since one was last freed.
    hopeful: VecDeque<u64>,
    freed: bool,
}

struct Load {
    attempts: u32,
    /// The connection that they were sent on, if that is known.
    connection: Option<u32>,
    missing_since: Option<Ms>,
    resend_at: Ms,
}

impl Workers {
    pub fn new(datacenter: String) -> Self {
        Self {
            datacenter,
            datacenters_off: BTreeSet::new(),
            connected: Vec::new(),
            matching: FxHashMap::default(),
            loads: BTreeMap::new(),
            turns: FxHashMap::default(),
            waiting: BTreeMap::new(),
            hopeful: VecDeque::new(),
            freed: false,
        }
    }

    pub fn replace(&mut self, mut workers: Vec<Worker>) {
        // A worker that has just reconnected may be listed by two nodes.
        workers.sort_by(|a, b| (&a.name, a.session, b.connection).cmp(&(&b.name, b.session, a.connection)));
        workers.dedup_by_key(|worker| worker.session);
        self.connected = workers;
        self.matching.clear();
        self.freed = true;
    }

    pub fn switch_off(&mut self, datacenters: BTreeSet<String>) {
        self.datacenters_off = datacenters;
        self.matching.clear();
        self.freed = true;
    }

    fn matching(&mut self, job: &Job) -> (&[usize], &[Worker]) {
        let (connected, off) = (&self.connected, &self.datacenters_off);
        let indices = self.matching.entry(kind(job)).or_insert_with(|| {
            (0..connected.len())
                .filter(|index| may_run(&connected[*index], job) && !off.contains(&connected[*index].datacenter))
                .collect()
        });
        (indices, connected)
    }

    /// A part for each worker that a broadcast reaches. One that the job names and that is offline is missed.
    pub fn broadcast(&mut self, job: &Job, choice: &WorkerChoice, waiting: &Phase) -> Vec<Part> {
        let (indices, connected) = self.matching(job);
        let online: BTreeSet<&str> = indices.iter().map(|index| &*connected[*index].name).collect();
        let names = online.iter().copied().chain(choice.names.iter().map(String::as_str)).collect::<BTreeSet<_>>();
        let part = |name: &str| {
            let phase = if online.contains(name) { waiting.clone() } else { Phase::Ended(RunState::Missed) };
            Part { phase, attempts: Vec::new(), worker: Some(name.into()) }
        };
        names.into_iter().map(part).collect()
    }

    /// Picks a worker with a free slot, and counts the attempt against it.
    pub fn place(&mut self, job: &Job, part: u32, only: Option<&str>) -> Option<Holder> {
        let kind = kind(job);
        self.matching(job);
        let all = self.matching[&kind].iter().map(|index| &self.connected[*index]);
        let choice = job.policy.workers.as_ref();
        // The first preferred worker that is online gets everything, even if that means waiting for it.
        let preferred = choice
            .and_then(|choice| choice.prefer.iter().find(|name| all.clone().any(|worker| *worker.name == ***name)));
        let only = only.or(preferred.map(String::as_str));
        let all = all.filter(|worker| only.is_none_or(|name| *worker.name == *name));

        let busy =
            |worker: &Worker| worker.busy_for_others + self.loads.get(&worker.session).map_or(0, |load| load.attempts);
        let far = |worker: &Worker| worker.datacenter != self.datacenter;
        let free = all.clone().filter(|worker| busy(worker) < worker.slots);
        let worker = match choice.map_or(Route::LeastBusy, |choice| choice.route) {
            Route::Sticky => all
                .min_by_key(|worker| {
                    (far(worker), xxh3_64_with_seed(worker.name.as_bytes(), job.id.0 + u64::from(part)))
                })
                .filter(|worker| busy(worker) < worker.slots),
            Route::RoundRobin => {
                let any_near = free.clone().any(|worker| !far(worker));
                let mut ring = free.filter(|worker| !any_near || !far(worker));
                let count = ring.clone().count().max(1);
                let turn = self.turns.entry(job.id.0).or_default();
                *turn += 1;
                ring.nth(*turn % count)
            }
            Route::LeastBusy | Route::Broadcast => {
                free.min_by_key(|worker| (far(worker), (u64::from(busy(worker)) << 20) / u64::from(worker.slots)))
            }
        };
        // Kinds are hashes, and a collision must not cross a namespace.
        let worker = worker.filter(|worker| may_run(worker, job))?;
        let (session, connection, name) = (worker.session, worker.connection, worker.name.clone());
        self.count(session, Some(connection));
        Some(Holder::Worker(session, name))
    }

    /// `connection` is `None` for an attempt that an earlier owner assigned.
    pub fn count(&mut self, session: WorkerSession, connection: Option<u32>) {
        let load = Load { attempts: 0, connection, missing_since: None, resend_at: Ms::MIN };
        self.loads.entry(session).or_insert(load).attempts += 1;
    }

    pub fn discount(&mut self, session: WorkerSession) {
        if let Some(load) = self.loads.get_mut(&session) {
            load.attempts -= 1;
            if load.attempts == 0 {
                self.loads.remove(&session);
            }
        }
        self.freed = true;
    }

    pub fn forget_job(&mut self, job: JobId) {
        self.turns.remove(&job.0);
    }

    pub fn distrust_connection(&mut self, session: WorkerSession, now: Ms) {
        if let Some(load) = self.loads.get_mut(&session).filter(|load| load.connection.is_some()) {
            (load.connection, load.resend_at) = (None, now + RESEND_AFTER);
        }
    }

    /// The workers that must be sent their attempts again, and those that are lost. A node that is itself cut off
    /// cannot tell.
    pub fn review(&mut self, now: Ms, can_tell: bool) -> (Vec<WorkerSession>, Vec<WorkerSession>) {
        let (mut reconnected, mut lost) = (Vec::new(), Vec::new());
        if self.loads.is_empty() {
            return (reconnected, lost);
        }
        let connections: FxHashMap<_, _> =
            self.connected.iter().map(|worker| (worker.session, worker.connection)).collect();
        for (session, load) in &mut self.loads {
            let connection = connections.get(session).copied();
            load.missing_since = (connection.is_none() && can_tell).then(|| load.missing_since.unwrap_or(now));
            if load.missing_since.is_some_and(|since| now - since >= LOST_AFTER) {
                lost.push(*session);
            }
            if connection != load.connection && now >= load.resend_at {
                load.connection = connection;
                reconnected.extend(connection.map(|_| *session));
            }
        }
        (reconnected, lost)
    }

    /// Queues a run that found no slot. One whose turn it just was keeps its place.
    pub fn wait(&mut self, job: &Job, run: RunId, had_turn: bool) {
        let tied =
            job.policy.workers.as_ref().is_some_and(|choice| matches!(choice.route, Route::Sticky | Route::Broadcast));
        let key = if tied { job.id.0 } else { kind(job) };
        let queue = self.waiting.entry(key).or_default();
        if had_turn {
            queue.push_front(run);
            self.hopeful.pop_back_if(|last| *last == key);
        } else {
            queue.push_back(run);
        }
    }

    pub fn busy_count(&self) -> usize {
        self.loads.len()
    }

    pub fn waiting_count(&self) -> usize {
        self.waiting.values().map(VecDeque::len).sum()
    }

    pub fn may_place(&self) -> bool {
        !self.hopeful.is_empty() || self.freed && !self.waiting.is_empty()
    }

    /// Takes the kinds in turn.
    pub fn next_waiting(&mut self) -> Option<RunId> {
        if self.hopeful.is_empty() && std::mem::take(&mut self.freed) {
            self.hopeful.extend(self.waiting.keys());
        }
        while let Some(key) = self.hopeful.pop_front() {
            if let Some(run) = self.waiting.get_mut(&key).and_then(VecDeque::pop_front) {
                self.hopeful.push_back(key);
                return Some(run);
            }
            self.waiting.remove(&key);
        }
        None
    }
}

/// Equal for jobs that the same workers may run.
fn kind(job: &Job) -> u64 {
    let handler = match &job.target {
        Target::Handler(name) => Some(name),
        _ => None,
    };
    fn hash(value: impl Hash) -> u64 {
        FxBuildHasher.hash_one(value)
    }
    hash((
        job.namespace(),
        handler,
        job.policy.workers.as_ref().map(|choice| (&choice.names, &choice.labels, &choice.prefer)),
    ))
}

fn may_run(worker: &Worker, job: &Job) -> bool {
    let able = match &job.target {
        Target::Handler(name) => worker.handlers.iter().any(|handler| **handler == **name),
        _ => worker.runs_commands,
    };
    let chosen = |choice: &WorkerChoice| {
        (choice.names.is_empty() || choice.names.iter().any(|name| **name == *worker.name))
            && choice.labels.iter().all(|(key, value)| worker.labels.get(key) == Some(value))
    };
    able && !worker.draining
        && worker.namespaces.as_ref().is_none_or(|allowed| allowed.iter().any(|namespace| namespace == job.namespace()))
        && job.policy.workers.as_ref().is_none_or(chosen)
}

//! Hosts, and the processes on them that each run one engine.

use std::collections::{BTreeMap, VecDeque};

use tickring_engine::{Engine, Input, Now, Settings};
use tickring_model::*;

use super::{End, START, World};

/// An engine that asks to be woken this often within one millisecond would never let its node rest.
const WAKES_PER_INSTANT_MAX: u32 = 2_000;

/// An index into [`World::processes`].
pub type Pid = usize;

pub struct Host {
    pub name: String,
    pub datacenter: &'static str,
    /// How far its wall clock is ahead.
    pub skew: Ms,
    pub runs_max: usize,
    pub process: Option<Pid>,
    /// Batches on its disk.
    pub spool: VecDeque<Batch>,
}

impl Host {
    pub fn new(index: usize) -> Self {
        let (name, datacenter) = (format!("n{index}"), ["east", "west"][index % 2]);
        Self { name, datacenter, skew: 0, runs_max: 10_000, process: None, spool: VecDeque::new() }
    }
}

#[derive(Default)]
pub struct Process {
    pub host: usize,
    pub alive: bool,
    /// `None` until the spool has been replayed.
    pub engine: Option<Engine>,
    /// The last is the present one.
    pub incarnations: Vec<Incarnation>,
    pub status: Option<Box<NodeStatus>>,
    pub stalled_until: Ms,
    pub stopping: bool,
    pub(super) compiler: Compiler,
    pub(super) permit: Ms,
    pub(super) peers: Vec<Incarnation>,
    pub(super) relay: Option<Incarnation>,
    pub(super) batches: VecDeque<Batch>,
    pub(super) committing: bool,
    /// Its attempts: queued, or with their index in the ledger.
    pub(super) calls: BTreeMap<AttemptId, Option<usize>>,
    pub(super) redis: Reach,
    pub(super) workers: Vec<(WorkerSession, u32)>,
    pub(super) workers_seen: Vec<Ms>,
    wake_at: Option<Ms>,
    wakes: (Ms, u32),
}

impl Process {
    pub fn incarnation(&self) -> Incarnation {
        self.incarnations[self.incarnations.len() - 1]
    }
}

impl World {
    /// The processes whose engines are running.
    pub fn live(&self) -> impl Iterator<Item = Pid> {
        self.hosts.iter().filter_map(|host| host.process).filter(|pid| self.processes[*pid].engine.is_some())
    }

    pub fn any_live(&mut self) -> Option<Pid> {
        let live: Vec<_> = self.live().collect();
        self.dice.pick_any(&live)
    }

    pub fn process_of(&self, incarnation: Incarnation) -> Option<Pid> {
        self.ledger.processes.get(&incarnation).copied().filter(|pid| self.processes[*pid].alive)
    }

    pub fn clock(&self, pid: Pid) -> Now {
        Now { wall: self.now + self.hosts[self.processes[pid].host].skew, mono: self.now - START + 1_000_000 }
    }

    pub fn start(&mut self, host: usize) {
        if self.hosts[host].process.is_some() {
            return;
        }
        trace!(self, "n{host} starts");
        let pid = self.processes.len();
        self.processes.push(Process { host, alive: true, permit: Ms::MIN, ..Default::default() });
        self.hosts[host].process = Some(pid);
        let incarnation = Incarnation(self.dice.bits() >> 1);
        self.incarnate(pid, incarnation);
        self.write_next(pid);
    }

    pub(super) fn incarnate(&mut self, pid: Pid, incarnation: Incarnation) {
        if self.ledger.processes.insert(incarnation, pid).is_none() {
            self.processes[pid].incarnations.push(incarnation);
        }
    }

    pub(super) fn start_engine(&mut self, pid: Pid) {
        let (incarnation, host) = (self.processes[pid].incarnation(), &self.hosts[self.processes[pid].host]);
        if !self.clustered {
            self.store.end_all_nodes(self.now);
            self.store.register(incarnation, &host.name, self.now);
        }
        let settings = Settings {
            name: host.name.clone(),
            address: host.name.clone(),
            datacenter: host.datacenter.into(),
            clustered: self.clustered,
            handlers: Default::default(),
            runs_commands: false,
            runs_max: host.runs_max,
            grace: 10_000,
        };
        self.processes[pid].engine = Some(Engine::new(settings, incarnation, self.clock(pid)));
        self.feed(pid, Input::Tick);
    }

    pub fn kill(&mut self, host: usize) {
        let Some(pid) = self.hosts[host].process.take() else { return };
        trace!(self, "n{host} is no more");
        let process = &mut self.processes[pid];
        (process.alive, process.engine) = (false, None);
        self.break_links_to(pid);
    }

    /// SIGTERM.
    pub fn terminate(&mut self, host: usize) {
        match self.hosts[host].process.map(|pid| &mut self.processes[pid]) {
            Some(process) if process.engine.is_some() => process.stopping = true,
            _ => return self.kill(host),
        }
        self.tell_host(host, Input::Stop);
    }

    /// Gives up the leases, as far as the servers can be reached.
    pub(super) fn exit(&mut self, pid: Pid) {
        let incarnation = self.processes[pid].incarnation();
        if self.clustered {
            self.request(pid, End::Etcd, move |world| world.revoke(incarnation), |_, _| {});
            let end = move |world: &mut World| world.store.end_node(incarnation, None, world.now);
            self.request(pid, End::Database, end, |_, _| {});
        }
        self.kill(self.processes[pid].host);
    }

    pub fn stall(&mut self, host: usize, span: Ms) {
        if let Some(pid) = self.hosts[host].process {
            trace!(self, "n{host} stalls for {span}");
            let until = &mut self.processes[pid].stalled_until;
            *until = (self.now + span).max(*until);
        }
    }

    pub fn set_skew(&mut self, host: usize, skew: Ms) {
        trace!(self, "n{host}'s clock is {skew} ahead");
        let before = std::mem::replace(&mut self.hosts[host].skew, skew);
        self.ledger.set_back = self.ledger.set_back.max(skew).max(before - skew);
    }

    pub fn tell_host(&mut self, host: usize, input: Input) {
        trace!(self, "n{host} is told {input:?}");
        if let Some(pid) = self.hosts[host].process {
            self.on(pid, 0, move |world| world.feed(pid, input));
        }
    }

    /// An event inside a process: it waits out a stall, in order, and dies with the process.
    pub(super) fn on(&mut self, pid: Pid, delay: Ms, event: impl FnOnce(&mut World) + 'static) {
        self.on_boxed(pid, delay, Box::new(event));
    }

    fn on_boxed(&mut self, pid: Pid, delay: Ms, event: super::Event) {
        let number = self.number();
        self.schedule_on(pid, self.now + delay, number, event);
    }

    fn schedule_on(&mut self, pid: Pid, at: Ms, number: u64, event: super::Event) {
        let guarded = move |world: &mut World| match &world.processes[pid] {
            process if !process.alive => {}
            process if process.stalled_until > world.now => {
                world.schedule_on(pid, process.stalled_until, number, event)
            }
            _ => event(world),
        };
        self.events.insert((at, number), Box::new(guarded));
    }

    pub(super) fn feed(&mut self, pid: Pid, input: Input) {
        let now = self.clock(pid);
        let Some(engine) = &mut self.processes[pid].engine else { return };
        let effects = engine.handle(now, input);
        let (idle, process) = (engine.idle_for(), &mut self.processes[pid]);
        let wake_at = self.now + idle;
        if process.wake_at.is_none_or(|set| wake_at < set) {
            process.wake_at = Some(wake_at);
            self.on(pid, idle, move |world| world.wake(pid, wake_at));
        }
        effects.into_iter().for_each(|effect| self.carry_out(pid, effect));
    }

    fn wake(&mut self, pid: Pid, set_for: Ms) {
        let process = &mut self.processes[pid];
        if process.wake_at.take_if(|at| *at == set_for).is_some() {
            process.wakes = (self.now, if process.wakes.0 == self.now { process.wakes.1 + 1 } else { 0 });
            assert!(process.wakes.1 < WAKES_PER_INSTANT_MAX, "P9: n{}'s engine spins", process.host);
            self.feed(pid, Input::Tick);
        }
    }
}

//! Workers, each connected to one node at a time, and the results that they and async targets bring.

use std::collections::{BTreeMap, BTreeSet};

use tickring_engine::Input;
use tickring_model::{self as model, *};

use super::{Pid, Sender, World};

/// A result that has not been called durable is sent again after this.
const RESEND_AFTER: Ms = 1_000;
/// A worker leaves a node that stays silent for this long.
const SILENCE_MAX: Ms = 2_000;
/// A little less than the absence after which a node may give a worker up.
const LOST_AFTER: Ms = 9_000;

/// One session. A restart makes another.
pub struct Worker {
    pub name: String,
    pub alive: bool,
    pub offline_until: Ms,
    gateway: Option<Pid>,
    connection: u32,
    /// Every attempt that it has had, with its index in the ledger.
    had: BTreeMap<AttemptId, usize>,
    running: BTreeSet<AttemptId>,
}

#[derive(Default)]
pub struct Deliveries {
    /// The results that are not known to be durable, by their number.
    pub kept: BTreeSet<u64>,
    tickets: BTreeMap<u64, u64>,
}

impl World {
    pub fn start_worker(&mut self, name: &str) {
        let (had, running) = Default::default();
        let name = name.to_owned();
        self.workers.push(Worker { name, alive: true, offline_until: 0, gateway: None, connection: 0, had, running });
    }

    pub fn kill_worker(&mut self, index: usize) {
        trace!(self, "worker {index} is killed");
        self.workers[index].alive = false;
        for id in std::mem::take(&mut self.workers[index].running) {
            self.cut_work_short(self.workers[index].had[&id], Verdict::InDoubt);
        }
    }

    pub(super) fn tend_workers(&mut self) {
        for index in 0..self.workers.len() {
            let worker = &self.workers[index];
            let answers =
                |pid: &Pid| self.processes[*pid].alive && self.processes[*pid].stalled_until < self.now + SILENCE_MAX;
            if !worker.alive || self.now < worker.offline_until {
                self.workers[index].gateway = None;
            } else if worker.gateway.filter(answers).is_none() {
                self.workers[index].gateway = self.any_live();
                self.workers[index].connection += 1;
            }
        }
        for pid in self.live().filter(|_| !self.workers.is_empty()).collect::<Vec<_>>() {
            let sees = |gateway: &Pid| self.network.passes(self.end_of(*gateway), self.end_of(pid));
            let visible =
                self.workers.iter().zip(0..).filter_map(|(worker, session)| {
                    Some((worker, WorkerSession(session), worker.gateway.filter(sees)?))
                });
            let connections: Vec<_> =
                visible.clone().map(|(worker, session, _)| (session, worker.connection)).collect();
            if connections != self.processes[pid].workers {
                let list = visible.map(|(worker, session, gateway)| self.introduce(worker, session, gateway)).collect();
                self.processes[pid].workers = connections;
                self.on(pid, 1, move |world| world.feed(pid, Input::Workers(list)));
            }
            self.note_unseen_workers(pid);
        }
    }

    fn note_unseen_workers(&mut self, pid: Pid) {
        let process = &mut self.processes[pid];
        process.workers_seen.resize(self.workers.len(), self.now);
        if process.stalled_until <= self.now {
            process.workers.iter().for_each(|(session, _)| process.workers_seen[session.0 as usize] = self.now);
        }
        let unseen = process.workers_seen.iter().enumerate().filter(|(_, seen)| self.now - **seen > LOST_AFTER);
        self.ledger.lost_workers.extend(unseen.map(|(index, _)| index));
    }

    fn introduce(&self, worker: &Worker, session: WorkerSession, gateway: Pid) -> model::Worker {
        model::Worker {
            session,
            connection: worker.connection,
            gateway: self.processes[gateway].incarnation(),
            name: worker.name.as_str().into(),
            namespaces: None,
            datacenter: "anywhere".into(),
            labels: Default::default(),
            handlers: vec!["work".into()],
            runs_commands: true,
            slots: 3,
            busy_for_others: 0,
            draining: false,
        }
    }

    /// Tells whether it left for the worker's node. It is still lost if the worker moves meanwhile.
    pub(super) fn send_to_worker(
        &mut self,
        from: Pid,
        session: WorkerSession,
        event: impl FnOnce(&mut World, usize) + 'static,
    ) -> bool {
        let index = session.0 as usize;
        let Some(gateway) = self.workers[index].gateway else { return false };
        self.send_to_peer(from, gateway, move |world| {
            if world.workers[index].alive && world.workers[index].gateway == Some(gateway) {
                event(world, index);
            }
        })
    }

    pub(super) fn assign(&mut self, pid: Pid, session: WorkerSession, dispatch: Dispatch) {
        self.note_departure(pid, &dispatch, true);
        if !self.send_to_worker(pid, session, |world, index| world.start_work(index, dispatch)) {
            self.on(pid, 5, move |world| world.feed(pid, Input::Undelivered(session)));
        }
    }

    fn start_work(&mut self, index: usize, dispatch: Dispatch) {
        let id = dispatch.id;
        if !self.workers[index].had.contains_key(&id) {
            let entry = self.begin_work(dispatch, Sender::Worker(index));
            self.workers[index].had.insert(id, entry);
            self.workers[index].running.insert(id);
            self.after(self.ledger.sent[entry].until - self.now, move |world| world.stop_work(index, id));
        }
    }

    /// At its natural end, or before it if the attempt is aborted.
    pub(super) fn stop_work(&mut self, index: usize, id: AttemptId) {
        if self.workers[index].running.remove(&id) {
            let entry = self.workers[index].had[&id];
            self.cut_work_short(entry, Verdict::Cancelled);
            self.deliver(Some(index), id, self.ledger.sent[entry].verdict);
        }
    }

    /// Brings a worker's result, or a callback, to some node until one says that it is durable.
    pub(super) fn deliver(&mut self, worker: Option<usize>, id: AttemptId, verdict: Verdict) {
        let by = worker.map_or("", |index| &self.workers[index].name).into();
        let report = Report { id, by, started: 0, ended: self.now, outcome: Outcome::new(verdict, "") };
        let number = self.number();
        self.deliveries.kept.insert(number);
        self.deliver_kept(worker, number, report);
    }

    fn deliver_kept(&mut self, worker: Option<usize>, number: u64, report: Report) {
        if worker.is_some_and(|index| !self.workers[index].alive) {
            self.deliveries.kept.remove(&number);
        }
        if !self.deliveries.kept.contains(&number) {
            return;
        }
        if let Some(pid) = worker.map(|index| self.workers[index].gateway).unwrap_or_else(|| self.any_live()) {
            let (ticket, messages) = (self.number(), vec![Message::Report(report.clone())]);
            self.deliveries.tickets.insert(ticket, number);
            self.on(pid, 1, move |world| world.feed(pid, Input::Deliver { ticket, messages }));
        }
        self.after(RESEND_AFTER, move |world| world.deliver_kept(worker, number, report));
    }

    pub(super) fn delivered(&mut self, ticket: u64, durable: bool) {
        let number = self.deliveries.tickets.remove(&ticket).expect("a delivery is answered once");
        if durable {
            self.deliveries.kept.remove(&number);
        }
    }
}

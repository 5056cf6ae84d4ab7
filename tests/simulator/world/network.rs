//! Links that delay, lose and cut, and requests to the shared servers across them.

use tickring_model::Ms;

use super::{Pid, World};

/// When a request with no answer is given up.
const TIMEOUT: Ms = 1_500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Host(usize),
    Database,
    Etcd,
    Redis,
}

#[derive(Default)]
pub struct Network {
    /// Each is one way.
    pub cuts: Vec<(End, End)>,
    /// Servers that answer nothing.
    pub frozen: Vec<End>,
    /// Servers that refuse at once.
    pub killed: Vec<End>,
    /// The percentage of requests, and of replies, that are lost.
    pub loss: u32,
    /// Some requests and replies take up to this much longer.
    pub delay: Ms,
    /// Each way between the datacenters. The servers are in the first.
    pub distance: Ms,
}

impl Network {
    pub fn is_up(&self, end: End) -> bool {
        !self.frozen.contains(&end) && !self.killed.contains(&end)
    }

    pub fn passes(&self, from: End, to: End) -> bool {
        self.is_up(from) && self.is_up(to) && !self.cuts.contains(&(from, to))
    }

    pub fn connects(&self, a: End, b: End) -> bool {
        self.passes(a, b) && self.passes(b, a)
    }

    pub fn latency(&self, from: End, to: End) -> Ms {
        let side = |end| if let End::Host(host) = end { host % 2 } else { 0 };
        1 + if side(from) == side(to) { 0 } else { self.distance }
    }
}

impl World {
    pub fn end_of(&self, pid: Pid) -> End {
        End::Host(self.processes[pid].host)
    }

    /// How long a packet takes, if it arrives.
    fn trip(&mut self, from: End, to: End) -> Option<Ms> {
        let network = &self.network;
        let delay = if network.delay > 0 && self.dice.percent(30) { network.delay } else { 2 };
        let arrives = network.passes(from, to) && !self.dice.percent(network.loss);
        arrives.then(|| network.latency(from, to) + self.dice.within(0..=delay))
    }

    /// The answer is `None` if none came in time. The request may then have been served, or be served later still.
    pub fn request<T: 'static>(
        &mut self,
        pid: Pid,
        server: End,
        serve: impl FnOnce(&mut World) -> T + 'static,
        answer: impl FnOnce(&mut World, Option<T>) + 'static,
    ) {
        self.request_from(self.end_of(pid), pid, server, serve, answer);
    }

    pub fn request_from<T: 'static>(
        &mut self,
        from: End,
        pid: Pid,
        server: End,
        serve: impl FnOnce(&mut World) -> T + 'static,
        answer: impl FnOnce(&mut World, Option<T>) + 'static,
    ) {
        let patience = if self.network.killed.contains(&server) { 2 } else { TIMEOUT };
        match (self.trip(from, server), self.trip(server, from)) {
            (Some(there), Some(back)) if there + back <= patience => self.after(there, move |world| {
                let reply = world.network.is_up(server).then(|| serve(world));
                world.on(pid, back, move |world| answer(world, reply));
            }),
            (there, _) => {
                if let Some(there) = there {
                    self.after(there, move |world| drop(world.network.is_up(server).then(|| serve(world))));
                }
                self.on(pid, patience, move |world| answer(world, None));
            }
        }
    }
}

//! The links between nodes, and each node's monitor of Redis.

use tickring_engine::{Input, Monitor};
use tickring_model::*;

use super::{End, Pid, World};

impl World {
    /// Messages on one link keep their order.
    pub(super) fn send_to_peer(&mut self, from: Pid, to: Pid, event: impl FnOnce(&mut World) + 'static) -> bool {
        let (near, far) = (self.end_of(from), self.end_of(to));
        let passes = self.network.passes(near, far);
        if passes {
            self.on(to, self.network.latency(near, far), event);
        }
        passes
    }

    pub(super) fn publish(&mut self, pid: Pid, status: Box<NodeStatus>) {
        let process = &mut self.processes[pid];
        if process.status.as_ref().is_none_or(|old| (&old.reason, old.firing) != (&status.reason, status.firing)) {
            let NodeStatus { name, incarnation, firing, reason, .. } = &*status;
            trace!(self, "{name} ({:x}) firing: {firing} {reason}", incarnation.0);
        }
        let incarnation = status.incarnation;
        process.status = Some(status);
        self.followers(incarnation).into_iter().for_each(|peer| self.send_status(pid, peer));
    }

    fn followers(&self, incarnation: Incarnation) -> Vec<Pid> {
        self.live().filter(|peer| self.processes[*peer].peers.binary_search(&incarnation).is_ok()).collect()
    }

    fn send_status(&mut self, from: Pid, to: Pid) {
        if let Some(status) = self.processes[from].status.clone() {
            self.send_to_peer(from, to, move |world| world.feed(to, Input::Peer(status)));
        }
    }

    pub(super) fn link(&mut self, pid: Pid, rows: Vec<NodeRow>) {
        let mut peers: Vec<_> = rows.iter().map(|row| row.incarnation).collect();
        peers.sort_unstable();
        let known = std::mem::replace(&mut self.processes[pid].peers, peers.clone());
        for peer in peers.into_iter().filter(|peer| known.binary_search(peer).is_err()) {
            if let Some(peer) = self.process_of(peer) {
                self.send_status(peer, pid);
            }
        }
    }

    /// Peers find that their connections to the process are refused.
    pub fn break_links_to(&mut self, pid: Pid) {
        let incarnation = self.processes[pid].incarnation();
        for peer in self.followers(incarnation) {
            self.send_to_peer(pid, peer, move |world| world.feed(peer, Input::PeerRefused(incarnation)));
        }
    }

    pub(super) fn watch_links(&mut self) {
        for pid in self.live().filter(|_| self.clustered).collect::<Vec<_>>() {
            let reach = if self.network.connects(self.end_of(pid), End::Redis) { Reach::Good } else { Reach::Bad };
            if std::mem::replace(&mut self.processes[pid].redis, reach) != reach {
                self.on(pid, 500, move |world| world.feed(pid, Input::Seen(Monitor::Redis, reach)));
            }
        }
    }

    /// Tells the owners that they have mail.
    pub(super) fn nudge(&mut self, from: Option<Pid>, groups: Vec<Group>) {
        for group in groups {
            if let Some(owner) = self.owner_of(group) {
                self.send_to_peer(from.unwrap_or(owner), owner, move |it| it.feed(owner, Input::Nudge(vec![group])));
            }
        }
    }

    pub fn owner_of(&self, group: Group) -> Option<Pid> {
        self.process_of(self.store.row(group).owner?)
    }
}

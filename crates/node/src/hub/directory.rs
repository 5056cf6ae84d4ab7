//! Joins this node's workers with its peers', and keeps the peers and the engine up to date.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tickring_engine::Input;
use tickring_model::*;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Hub, Load, Loads};
use crate::Node;
use crate::shared::Shared;

const LOADS_EVERY: Duration = Duration::from_millis(250);
/// After a change of workers, so that a crowd that connects at once is announced in a few steps.
const REST_MIN: Duration = Duration::from_millis(5);
const REST_PER_WORKER: Duration = Duration::from_micros(100);

#[derive(Clone, Default)]
pub(super) struct Peer {
    node: String,
    workers: Arc<Vec<Worker>>,
    loads: Arc<Loads>,
}

pub struct ConnectedWorker {
    pub worker: Worker,
    /// The name of the node that it is connected to.
    pub node: String,
    pub busy: u32,
}

#[cfg(feature = "cluster")]
impl Hub {
    pub fn set_peer_workers(&self, peer: &NodeRow, workers: Arc<Vec<Worker>>) {
        let mut peers = self.peers.lock();
        let known = peers.entry(peer.incarnation).or_default();
        (known.node, known.workers) = (peer.name.clone(), workers);
        self.workers_changed.notify_one();
    }

    pub fn set_peer_loads(&self, peer: Incarnation, loads: Arc<Loads>) {
        self.peers.lock().entry(peer).or_default().loads = loads;
        self.loads_changed.notify_one();
    }

    pub fn forget_peer(&self, peer: Incarnation) {
        if self.peers.lock().remove(&peer).is_some() {
            self.workers_changed.notify_one();
        }
    }
}

impl Hub {
    fn share_workers(&self) {
        let workers: Vec<_> = self.seats.lock().values().map(|seat| seat.worker()).collect();
        if **self.workers.borrow() != workers {
            self.workers.send_replace(Arc::new(workers));
        }
    }

    fn share_loads(&self) {
        let loads: Loads =
            self.seats.lock().iter().filter_map(|(session, seat)| Some((*session, seat.take_load()?))).collect();
        if loads.values().any(|load| load.freed_a_slot) {
            // That mark lasts for one round.
            self.loads_changed.notify_one();
        }
        if **self.loads.borrow() != loads {
            self.loads.send_replace(Arc::new(loads));
        }
    }
}

/// Every node's workers, with this node's last.
fn all_nodes(node: &Shared, me: Incarnation) -> Vec<(Incarnation, Peer)> {
    let (workers, loads) = (node.hub.workers.borrow().clone(), node.hub.loads.borrow().clone());
    let own = Peer { node: node.settings.name.clone(), workers, loads };
    node.hub.peers.lock().clone().into_iter().chain([(me, own)]).collect()
}

/// Each worker once, with the node of its latest connection.
fn latest(nodes: &[(Incarnation, Peer)]) -> Vec<(&Worker, Incarnation, &Peer)> {
    let mut all: Vec<_> =
        nodes.iter().flat_map(|(at, peer)| peer.workers.iter().map(move |worker| (worker, *at, peer))).collect();
    all.sort_by_key(|(worker, ..)| (worker.session, std::cmp::Reverse(worker.connection)));
    all.dedup_by_key(|(worker, ..)| worker.session);
    all
}

impl Load {
    fn total(&self) -> u32 {
        self.by_sender.values().fold(0, |sum, count| sum.saturating_add(*count))
    }

    fn of_others(&self, me: Incarnation, slots: u32) -> u32 {
        let others = self.total() - self.by_sender.get(&me.0).unwrap_or(&0);
        // The node that had a slot learns first that it is free, and with a backlog would keep it for ever. So every
        // node may try for it, and the worker queues the loser's attempt.
        others.min(slots.saturating_sub(self.freed_a_slot.into()))
    }
}

pub(super) async fn publish(node: Arc<Shared>) {
    let (hub, mut loads_due, mut told) = (&node.hub, Instant::now(), Vec::new());
    let mut loads_wait = false;
    loop {
        let workers_changed = tokio::select! {
            () = hub.workers_changed.notified() => true,
            () = hub.loads_changed.notified(), if !loads_wait => {
                loads_wait = true;
                continue;
            }
            () = sleep_until(loads_due), if loads_wait => false,
        };
        if workers_changed {
            hub.share_workers();
        }
        hub.share_loads();
        (loads_wait, loads_due) = (false, Instant::now() + LOADS_EVERY);

        let me = node.status.borrow().incarnation;
        let nodes = all_nodes(&node, me);
        let workers = latest(&nodes);
        let busy_for_others = |(worker, _, peer): &(&Worker, _, &Peer)| {
            peer.loads.get(&worker.session).map_or(0, |load| load.of_others(me, worker.slots))
        };
        let busy: Vec<_> = workers.iter().map(busy_for_others).collect();
        if workers_changed {
            let elsewhere = workers.iter().filter(|(_, gateway, _)| *gateway != me);
            *hub.gateways.write() =
                FxHashMap::from_iter(elsewhere.map(|(worker, gateway, _)| (worker.session, *gateway)));
        }
        if workers_changed || busy != told {
            let listed = workers.iter().zip(&busy).map(|((worker, gateway, _), busy)| Worker {
                gateway: *gateway,
                busy_for_others: *busy,
                ..(*worker).clone()
            });
            node.input(Input::Workers(listed.collect()));
            told = busy;
            sleep(REST_MIN + REST_PER_WORKER * told.len() as u32).await;
        }
    }
}

impl Node {
    /// Those of every node that answers, by name.
    pub fn workers(&self) -> Vec<ConnectedWorker> {
        let me = self.shared.status.borrow().incarnation;
        let nodes = all_nodes(&self.shared, me);
        let connected = |(worker, _, peer): (&Worker, _, &Peer)| ConnectedWorker {
            worker: worker.clone(),
            node: peer.node.clone(),
            busy: peer.loads.get(&worker.session).map_or(0, Load::total),
        };
        let mut workers: Vec<_> = latest(&nodes).into_iter().map(connected).collect();
        workers.sort_by(|a, b| a.worker.name.cmp(&b.worker.name));
        workers
    }
}

#[test]
fn a_node_with_a_backlog_cannot_keep_a_worker_to_itself() {
    let (me, other) = (Incarnation(1), Incarnation(2));
    let mut load = Load { by_sender: [(me.0, 1), (other.0, 4)].into(), freed_a_slot: false };
    assert_eq!((load.of_others(me, 4), load.of_others(other, 4)), (4, 1));
    load.freed_a_slot = true;
    assert_eq!((load.of_others(me, 4), load.of_others(other, 4)), (3, 1));
}

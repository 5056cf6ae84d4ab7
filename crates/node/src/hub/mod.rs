//! The workers that are connected to this node, and the way to those that are connected to its peers.
//!
//! The engine decides which worker gets what. The hub tells it who is there, and carries its orders and their results.

mod directory;
mod orders;
mod recording;
mod seat;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tickring_engine::Input;
use tickring_model::*;
use tokio::sync::{Notify, mpsc, watch};
use tokio_util::sync::CancellationToken;

pub use directory::ConnectedWorker;
pub use orders::Order;
use seat::Seat;
pub use seat::WorkerPass;

use crate::shared::Shared;

/// Each attempt's latest progress is recorded this often at most.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

pub struct Hub {
    seats: Mutex<BTreeMap<WorkerSession, Arc<Seat>>>,
    /// This node's workers and their loads, as peers are told of them.
    pub workers: watch::Sender<Arc<Vec<Worker>>>,
    pub loads: watch::Sender<Arc<Loads>>,
    peers: Mutex<BTreeMap<Incarnation, directory::Peer>>,
    /// For each worker whose latest connection is to a peer.
    gateways: RwLock<FxHashMap<WorkerSession, Incarnation>>,
    workers_changed: Notify,
    loads_changed: Notify,
    /// The URLs of the cluster's nodes.
    addresses: watch::Sender<Vec<String>>,
    orders: mpsc::UnboundedSender<Order>,
    progress: Mutex<HashMap<AttemptId, Progress>>,
    progress_arrived: Notify,
    /// The node is stopping, and its workers should go to its peers.
    pub leaving: CancellationToken,
}

/// Of the workers that are not idle.
pub type Loads = BTreeMap<WorkerSession, Load>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// Unfinished attempts, by the incarnation that assigned them.
    by_sender: BTreeMap<u64, u32>,
    /// It has finished an attempt since its load was last shared.
    freed_a_slot: bool,
}

impl Hub {
    /// The queue holds no more than the engine has open attempts.
    pub fn new(orders: mpsc::UnboundedSender<Order>) -> Self {
        Self {
            seats: Mutex::default(),
            workers: watch::Sender::default(),
            loads: watch::Sender::default(),
            peers: Mutex::default(),
            gateways: RwLock::default(),
            workers_changed: Notify::new(),
            loads_changed: Notify::new(),
            addresses: watch::Sender::default(),
            orders,
            progress: Mutex::default(),
            progress_arrived: Notify::new(),
            leaving: CancellationToken::new(),
        }
    }

    pub fn order(&self, order: Order) {
        // The queue is closed only once the node has stopped.
        _ = self.orders.send(order);
    }

    pub fn set_addresses(&self, own: &str, peers: &[NodeRow]) {
        self.addresses.send_replace(peers.iter().map(|peer| &*peer.address).chain([own]).map(String::from).collect());
    }

    pub fn add_progress(&self, report: ProgressReport) {
        self.progress.lock().insert(report.id, report.progress);
        self.progress_arrived.notify_one();
    }

    pub fn connected(&self) -> usize {
        self.seats.lock().len()
    }
}

pub fn start(node: &Arc<Shared>, orders: mpsc::UnboundedReceiver<Order>) {
    node.spawn(directory::publish);
    node.spawn(|node| orders::carry_out(node, orders));
    node.spawn(record_progress);
}

async fn record_progress(node: Arc<Shared>) {
    loop {
        node.hub.progress_arrived.notified().await;
        let latest = std::mem::take(&mut *node.hub.progress.lock());
        let messages = latest.into_iter().map(|(id, progress)| Message::Progress(ProgressReport { id, progress }));
        node.input(Input::Deliver { ticket: u64::MAX, messages: messages.collect() });
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}

//! Everything around the engines, in simulated time. A broken promise is a panic.

/// Prints a line of the story, when one seed is being replayed.
macro_rules! trace {
    ($world:expr, $($text:tt)*) => {
        if $world.tracing {
            println!("{:>7} {}", $world.now - $crate::world::START, format_args!($($text)*));
        }
    };
}
pub(crate) use trace;

mod catalog;
mod effects;
mod etcd;
mod journal;
mod ledger;
mod network;
mod peers;
mod process;
mod store;
mod targets;
mod workers;

use std::collections::BTreeMap;

use tickring_model::{ClaimToken, Ms, RunId};

use crate::dice::Dice;
pub use catalog::{Behaviour, Definition};
pub use ledger::{Sender, Sent};
pub use network::End;
pub use process::{Host, Pid, Process};

pub const SECOND: Ms = 1_000;
pub const MINUTE: Ms = 60 * SECOND;
pub const HOUR: Ms = 60 * MINUTE;
pub const DAY: Ms = 24 * HOUR;
/// 2027-03-01 09:00 UTC, a Monday.
pub const START: Ms = 1_803_891_600_000;

/// How often links, leases in etcd and workers are looked after.
const UPKEEP_EVERY: Ms = 250;

/// A safeguard that the world takes out, to show that the checkers notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// Redis says that every claim was won.
    Claim,
    /// The store accepts any node's writes to a group.
    EpochCheck,
    /// The targets' queues ignore the permit.
    LeaseCheck,
}

type Event = Box<dyn FnOnce(&mut World)>;

pub struct World {
    /// The true time, which is also the database's.
    pub now: Ms,
    pub dice: Dice,
    pub clustered: bool,
    pub sabotage: Option<Sabotage>,
    pub tracing: bool,
    pub hosts: Vec<Host>,
    /// Every process that was ever started.
    pub processes: Vec<Process>,
    pub network: network::Network,
    pub store: store::Store,
    pub etcd: etcd::Etcd,
    /// Each claim, and when it expires.
    pub redis: BTreeMap<RunId, (ClaimToken, Ms)>,
    pub workers: Vec<workers::Worker>,
    pub catalog: catalog::Catalog,
    pub ledger: ledger::Ledger,
    /// The longest that an attempt waits in a target's queue.
    pub queueing: Ms,
    pub deliveries: workers::Deliveries,
    events: BTreeMap<(Ms, u64), Event>,
    running_until: Ms,
    last_number: u64,
}

impl World {
    /// It begins a minute before [`START`], with no process running. Hosts alternate between two datacenters.
    pub fn new(seed: u64, hosts: usize, clustered: bool) -> Self {
        let mut world = Self {
            now: START - MINUTE,
            dice: Dice::new(seed),
            clustered,
            sabotage: None,
            tracing: std::env::var_os("TICKRING_SIM_SEED").is_some(),
            hosts: (0..hosts).map(Host::new).collect(),
            processes: Vec::new(),
            network: Default::default(),
            store: store::Store::new(),
            etcd: Default::default(),
            redis: BTreeMap::new(),
            workers: Vec::new(),
            catalog: Default::default(),
            ledger: Default::default(),
            queueing: 2,
            deliveries: Default::default(),
            events: BTreeMap::new(),
            running_until: 0,
            last_number: 0,
        };
        world.upkeep();
        world
    }

    fn upkeep(&mut self) {
        self.expire_etcd_leases();
        self.watch_links();
        self.tend_workers();
        // While no process is awake, nothing needs looking after until something happens.
        let awake = self.live().any(|pid| self.processes[pid].stalled_until < self.now + MINUTE);
        let next = self.events.keys().next().map_or(self.running_until, |(at, _)| self.running_until.min(*at));
        self.after(if awake { UPKEEP_EVERY } else { UPKEEP_EVERY.max(next - self.now) }, Self::upkeep);
    }

    /// Never the same twice.
    fn number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn after(&mut self, delay: Ms, event: impl FnOnce(&mut World) + 'static) {
        let key = (self.now + delay, self.number());
        self.events.insert(key, Box::new(event));
    }

    pub fn run_until(&mut self, end: Ms) {
        self.running_until = end;
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            self.now = next.key().0;
            next.remove()(self);
        }
        self.now = end;
    }

    pub fn run_for(&mut self, span: Ms) {
        self.run_until(self.now + span);
    }

    /// Runs until `unmet` has no complaint left, and fails with its last one if that takes longer than `limit`.
    pub fn wait_for(&mut self, limit: Ms, unmet: impl Fn(&World) -> Option<String>) {
        let deadline = self.now + limit;
        while let Some(complaint) = unmet(self) {
            assert!(self.now < deadline, "after {limit} ms, {complaint}");
            self.run_for(500);
        }
    }
}

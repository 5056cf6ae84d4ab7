use std::sync::{Condvar, Mutex};

use tickring_testkit::{Database, EtcdServer, Flavor, Proxy, RedisServer};

use super::{Node, wait_until};

const GROUPS: u64 = 1_024;

/// One node's links. Each passes everything until a test says otherwise.
pub struct Links {
    pub database: Proxy,
    pub etcd: Proxy,
    pub redis: Proxy,
    /// The address that it advertises, by which its peers reach it.
    pub inbound: Proxy,
}

/// Nodes `n0`, `n1` and so on, and their servers.
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// One for each node.
    pub links: Vec<Links>,
    pub database: Database,
    pub etcd: EtcdServer,
    pub redis: RedisServer,
    _turn: Turn,
}

impl Cluster {
    /// Ready nodes on PostgreSQL, in the datacenter `east`.
    pub fn start(nodes: usize) -> Self {
        Self::start_in(Flavor::Postgres, &vec!["east"; nodes], &[])
    }

    /// A ready node for each entry of `datacenters`, each with these further flags.
    pub fn start_in(flavor: Flavor, datacenters: &[&str], flags: &[&str]) -> Self {
        let mut cluster = Self::servers(flavor);
        for datacenter in datacenters {
            cluster.add(&[&["--datacenter", datacenter], flags].concat());
        }
        cluster.start_nodes();
        cluster
    }

    pub fn servers(flavor: Flavor) -> Self {
        let _turn = Turn::wait();
        let (database, etcd, redis) = (Database::start(flavor), EtcdServer::start(), RedisServer::start());
        Self { nodes: Vec::new(), links: Vec::new(), database, etcd, redis, _turn }
    }

    /// A further node, not yet started. The servers are in its environment, so a flag overrides them.
    pub fn add(&mut self, flags: &[&str]) -> &mut Node {
        let mut node = Node::new(&format!("n{}", self.nodes.len()), flags);
        let [database, etcd, redis, inbound] =
            [self.database.port(), self.etcd.port, self.redis.port, node.port].map(Proxy::to);
        let database_url = self.database.url().replace(&self.database.port().to_string(), &database.port.to_string());
        node.environment.extend([
            ("TICKRING_DATABASE".into(), database_url),
            ("TICKRING_ETCD".into(), format!("http://127.0.0.1:{}", etcd.port)),
            ("TICKRING_REDIS".into(), format!("redis://127.0.0.1:{}", redis.port)),
            ("TICKRING_ADVERTISE".into(), format!("http://127.0.0.1:{}", inbound.port)),
        ]);
        self.links.push(Links { database, etcd, redis, inbound });
        self.nodes.push_mut(node)
    }

    /// Starts them all at once, and waits until they share the groups.
    #[track_caller]
    pub fn start_nodes(&mut self) {
        self.nodes.iter_mut().for_each(Node::launch);
        self.nodes.iter_mut().for_each(Node::wait_ready);
        self.wait_shared_by(&Vec::from_iter(0..self.nodes.len()));
    }

    /// Waits until these nodes are firing, and hold all the groups in about equal shares.
    #[track_caller]
    pub fn wait_shared_by(&self, holders: &[usize]) {
        wait_until(&format!("nodes {holders:?} to share the groups"), || {
            let rows = self.nodes[holders[0]].nodes();
            let held = holders.iter().map(|index| {
                let row = rows.iter().find(|row| row["name"] == *self.nodes[*index].name && row["firing"] == true);
                row.filter(|row| row["ready"] == true).and_then(|row| row["groups"].as_u64()).unwrap_or(0)
            });
            let fair = GROUPS / holders.len() as u64;
            held.clone().sum::<u64>() == GROUPS && held.into_iter().all(|held| held > 0 && held * 10 <= fair * 11)
        });
    }

    /// Silently cuts these nodes off from the servers and the other nodes, both ways. They still reach targets.
    pub fn isolate(&self, side: &[usize]) {
        for &inside in side {
            let Links { database, etcd, redis, inbound } = &self.links[inside];
            [database, etcd, redis].into_iter().for_each(Proxy::freeze);
            for outside in (0..self.nodes.len()).filter(|index| !side.contains(index)) {
                inbound.freeze_from(self.nodes[outside].process.pid());
                self.links[outside].inbound.freeze_from(self.nodes[inside].process.pid());
            }
        }
    }

    /// SIGKILL. Its peers' connections are then refused, as they would be with no proxy in between.
    pub fn kill(&mut self, index: usize) {
        self.nodes[index].process.kill();
        self.links[index].inbound.cut();
    }

    /// Starts a node that was killed or stopped.
    #[track_caller]
    pub fn revive(&mut self, index: usize) {
        self.links[index].inbound.heal();
        self.nodes[index].start();
    }

    /// Ends the faults of every link.
    pub fn heal(&self) {
        for Links { database, etcd, redis, inbound } in &self.links {
            [database, etcd, redis, inbound].into_iter().for_each(Proxy::heal);
        }
    }
}

/// One cluster at a time for each core. With more, starved nodes would lose their leases.
struct Turn;

static RUNNING: Mutex<usize> = Mutex::new(0);
static ONE_ENDED: Condvar = Condvar::new();

impl Turn {
    fn wait() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        *ONE_ENDED.wait_while(RUNNING.lock().unwrap(), |running| *running >= cores).unwrap() += 1;
        Self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *RUNNING.lock().unwrap() -= 1;
        ONE_ENDED.notify_one();
    }
}

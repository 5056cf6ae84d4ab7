//! Redis alone, under Sentinel, and as a Redis Cluster, on free loopback ports.

use std::process::Command;

use crate::{Certificates, Server, find_program, free_port, wait_until};

/// One process, which keeps no data across a restart.
pub struct RedisServer {
    pub server: Server,
    pub port: u16,
    cli_flags: Vec<String>,
}

impl RedisServer {
    pub fn start() -> Self {
        Self::start_with(None, None, "")
    }

    /// With certificates, it takes only TLS, and only clients that have one. `settings` are lines of `redis.conf`.
    pub fn start_with(password: Option<&str>, tls: Option<&Certificates>, settings: &str) -> Self {
        let (mut server, port) = (Server::new(), free_port());
        let mut lines = String::from("bind 127.0.0.1\nsave \"\"\nrepl-diskless-sync-delay 0\n");
        let mut cli_flags = vec!["-h".into(), "127.0.0.1".into(), "-p".into(), port.to_string()];
        if let Some(password) = password {
            lines += &format!("requirepass {password}\nmasterauth {password}\n");
            cli_flags.extend(["--no-auth-warning", "-a", password].map(String::from));
        }
        match tls {
            None => lines += &format!("port {port}\n"),
            Some(tls) => {
                lines += &format!("port 0\ntls-port {port}\ntls-replication yes\ntls-cluster yes\n");
                for setting in tls.flags(["tls-ca-cert-file", "tls-cert-file", "tls-key-file"]).chunks(2) {
                    lines += &format!("{}\n", setting.join(" "));
                }
                cli_flags.push("--tls".into());
                cli_flags.extend(tls.flags(["--cacert", "--cert", "--key"]));
            }
        }
        std::fs::write(server.folder().join("redis.conf"), lines + settings).expect("a settings file");
        let mut command = Command::new(find_program("redis-server", &[], "redis-server"));
        command.current_dir(server.folder()).arg("redis.conf");
        command.args(settings.starts_with("sentinel").then_some("--sentinel"));
        server.start(command);
        let mut redis = Self { server, port, cli_flags };
        redis.wait_ready();
        redis
    }

    /// Without a password or TLS.
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Kills it if it is running, starts it on the same port, and waits until it answers.
    pub fn restart(&mut self) {
        self.server.restart();
        self.wait_ready();
    }

    /// Runs `redis-cli`, and returns what it prints, which may be an error.
    pub fn cli(&self, arguments: &[&str]) -> String {
        printed(&mut self.cli_command(arguments))
    }

    pub fn key_count(&self) -> usize {
        self.cli(&["DBSIZE"]).parse().expect("a number of keys")
    }

    fn cli_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(find_program("redis-cli", &[], "redis-tools"));
        command.args(&self.cli_flags).args(arguments);
        command
    }

    fn wait_ready(&mut self) {
        let mut ping = self.cli_command(&["PING"]);
        assert!(
            self.server.wait_until(|| printed(&mut ping) == "PONG"),
            "Redis does not start:\n{}",
            self.server.log()
        );
    }

    fn wait_in_sync(&self) {
        wait_until("a Redis replica to catch up", || self.cli(&["ROLE"]).lines().any(|line| line == "connected"));
    }
}

fn printed(command: &mut Command) -> String {
    String::from_utf8_lossy(&command.output().expect("redis-cli runs").stdout).trim_end().to_owned()
}

/// A master called `main`, its replica, and a Sentinel that fails over quickly. All three have the same password.
pub struct RedisSentinel {
    pub master: RedisServer,
    pub replica: RedisServer,
    pub sentinel: RedisServer,
}

impl RedisSentinel {
    pub fn start(password: Option<&str>, tls: Option<&Certificates>) -> Self {
        let master = RedisServer::start_with(password, tls, "");
        let replica = RedisServer::start_with(password, tls, &format!("replicaof 127.0.0.1 {}\n", master.port));
        replica.wait_in_sync();
        let mut settings = format!("sentinel monitor main 127.0.0.1 {} 1\n", master.port);
        settings += "sentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000\n";
        settings.extend(password.map(|password| format!("sentinel auth-pass main {password}\n")));
        let sentinel = RedisServer::start_with(password, tls, &settings);
        wait_until("Sentinel to see the replica", || {
            sentinel.cli(&["SENTINEL", "REPLICAS", "main"]).contains("master-link-status\nok")
        });
        Self { master, replica, sentinel }
    }
}

/// Three masters, and a replica of the first.
pub struct RedisCluster {
    pub masters: Vec<RedisServer>,
    pub replica: RedisServer,
}

impl RedisCluster {
    pub fn start(password: Option<&str>, tls: Option<&Certificates>) -> Self {
        let start = |bus| {
            let settings = format!("cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 3000\n");
            RedisServer::start_with(password, tls, &(settings + "cluster-replica-validity-factor 0\n"))
        };
        let buses = [(); 4].map(|()| free_port());
        let mut nodes = Vec::from(buses.map(start));
        for (index, slots) in [["0", "5460"], ["5461", "10922"], ["10923", "16383"]].into_iter().enumerate() {
            nodes[index].cli(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
            nodes[index].cli(&["CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1]]);
        }
        for node in &nodes[1..] {
            node.cli(&["CLUSTER", "MEET", "127.0.0.1", &nodes[0].port.to_string(), &buses[0].to_string()]);
        }
        let (replica, first) = (nodes.remove(3), nodes[0].cli(&["CLUSTER", "MYID"]));
        wait_until("the replica to find its master", || replica.cli(&["CLUSTER", "REPLICATE", &first]) == "OK");
        replica.wait_in_sync();
        for node in nodes.iter().chain([&replica]) {
            wait_until("Redis Cluster to form", || {
                node.cli(&["CLUSTER", "INFO"]).contains("cluster_state:ok")
                    && node.cli(&["CLUSTER", "NODES"]).contains("slave")
            });
        }
        Self { masters: nodes, replica }
    }

    /// The masters' addresses, with commas between.
    pub fn addresses(&self) -> String {
        self.masters.iter().map(RedisServer::address).collect::<Vec<_>>().join(",")
    }
}

//! etcd on free loopback ports.

use std::process::Command;

use crate::{Certificates, Server, find_program, free_port};

/// One member.
pub struct EtcdServer {
    pub server: Server,
    pub port: u16,
    /// Without a login or certificates.
    pub url: String,
    ctl_flags: Vec<String>,
}

impl EtcdServer {
    pub fn start() -> Self {
        Self::start_members(1, None, &[]).remove(0)
    }

    /// With certificates, it takes only TLS, and only clients that have one.
    pub fn start_members(count: usize, tls: Option<&Certificates>, flags: &[&str]) -> Vec<Self> {
        let peers: Vec<String> = (0..count).map(|_| format!("http://127.0.0.1:{}", free_port())).collect();
        let cluster: Vec<String> = peers.iter().enumerate().map(|(index, peer)| format!("m{index}={peer}")).collect();
        let start = |(index, peer): (usize, &String)| {
            let (mut server, port) = (Server::new(), free_port());
            let url = format!("{}://127.0.0.1:{port}", if tls.is_some() { "https" } else { "http" });
            let mut command = Command::new(find_program("etcd", &[], "etcd-server"));
            command.current_dir(server.folder()).args(["--data-dir=data", &format!("--name=m{index}")]);
            command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
            command.args(["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]);
            command.args(["--initial-cluster", &cluster.join(",")]).args(flags);
            let mut ctl_flags = vec![format!("--endpoints={url}")];
            if let Some(tls) = tls {
                command.arg("--client-cert-auth").args(tls.flags(["--trusted-ca-file", "--cert-file", "--key-file"]));
                ctl_flags.extend(tls.flags(["--cacert", "--cert", "--key"]));
            }
            server.start(command);
            Self { server, port, url, ctl_flags }
        };
        let mut members: Vec<Self> = peers.iter().enumerate().map(start).collect();
        members.iter_mut().for_each(Self::wait_ready);
        members
    }

    /// Kills it if it is running, starts it on the same ports and data, and waits until it answers.
    pub fn restart(&mut self) {
        self.server.restart();
        self.wait_ready();
    }

    /// Runs `etcdctl`, and returns what it prints.
    pub fn ctl(&self, arguments: &[&str]) -> String {
        let output = self.ctl_command(arguments).output().expect("etcdctl runs");
        assert!(output.status.success(), "etcdctl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// From now on only `root`, with this password, gets in.
    pub fn require_password(&mut self, password: &str) {
        let login = format!("root:{password}");
        self.ctl(&["user", "add", &login]);
        self.ctl(&["user", "grant-role", "root", "root"]);
        self.ctl(&["auth", "enable"]);
        self.ctl_flags.push(format!("--user={login}"));
    }

    pub fn is_leader(&self) -> bool {
        self.status("MemberID") == self.status("Leader")
    }

    /// Rises with each write.
    pub fn revision(&self) -> u64 {
        self.status("Revision")
    }

    /// Forgets all history.
    pub fn compact(&self) {
        self.ctl(&["compact", "--physical", &self.revision().to_string()]);
    }

    fn status(&self, field: &str) -> u64 {
        let status = self.ctl(&["endpoint", "status", "--write-out=fields"]);
        let value = status.lines().find_map(|line| line.strip_prefix(&format!("\"{field}\" : ")));
        value.and_then(|value| value.parse().ok()).unwrap_or_else(|| panic!("no {field} in {status}"))
    }

    fn ctl_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(find_program("etcdctl", &[], "etcd-client"));
        command.args(["--dial-timeout=20s", "--command-timeout=20s"]).args(&self.ctl_flags).args(arguments);
        command
    }

    fn wait_ready(&mut self) {
        let (mut read, port) = (self.ctl_command(&["get", "ready"]), self.port);
        let is_ready = || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
                && read.output().is_ok_and(|output| output.status.success())
        };
        assert!(self.server.wait_until(is_ready), "etcd does not start:\n{}", self.server.log());
    }
}

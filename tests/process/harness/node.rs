use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tickring_testkit::{Server, free_port, http};

use super::{Ran, run, tickring, wait_for, wait_until};

/// Every node's first admin token.
pub const TOKEN: &str = "test-0123456789abcdef0123456789abcdef";
const LOG_LINES_SHOWN: usize = 60;

/// One `tickring serve`. Change `flags` and `environment` before [`Node::start`].
pub struct Node {
    pub name: String,
    pub port: u16,
    /// What its commands and requests carry.
    pub token: String,
    pub flags: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// To freeze, thaw or kill it, and for its log.
    pub process: Server,
}

impl Node {
    /// A ready node on SQLite.
    pub fn lone(flags: &[&str]) -> Self {
        let mut node = Self::new("lone", flags);
        node.start();
        node
    }

    /// Not yet started.
    pub fn new(name: &str, flags: &[&str]) -> Self {
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        let environment = vec![("TICKRING_TOKEN".into(), TOKEN.into())];
        Self { name: name.into(), port: free_port(), token: TOKEN.into(), flags, environment, process: Server::new() }
    }

    /// Kills it if it is running, starts it on the same port and data, and waits until it is ready.
    #[track_caller]
    pub fn start(&mut self) {
        self.launch();
        self.wait_ready();
    }

    /// As [`Node::start`], without waiting.
    pub fn launch(&mut self) {
        let mut command = tickring(self.folder());
        command.args(["serve", "--node", &self.name, "--listen", &format!("127.0.0.1:{}", self.port)]);
        command.args(["--data-dir", "data"]).args(&self.flags).envs(self.environment.iter().cloned());
        self.process.start(command);
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        let port = self.port;
        assert!(self.process.wait_until(|| is_ready(port)), "{} exited", self.name);
    }

    pub fn is_ready(&self) -> bool {
        is_ready(self.port)
    }

    /// Sends SIGTERM, and asserts that it exits 0.
    #[track_caller]
    pub fn stop(&mut self) {
        self.process.terminate();
        assert_eq!(self.wait_exit(), Some(0), "{} did not stop cleanly", self.name);
    }

    /// Its exit code, or none if a signal ended it.
    #[track_caller]
    pub fn wait_exit(&mut self) -> Option<i32> {
        wait_for("a node to exit", || self.process.exit_status()).code()
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Its home and working folder, and that of its commands. Its data is in `data`.
    pub fn folder(&self) -> &Path {
        self.process.folder()
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// The command line, pointed at this node with the admin token.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = tickring(self.folder());
        command.args(arguments).env("TICKRING_URL", self.url()).env("TICKRING_TOKEN", &self.token);
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), "")
    }

    /// Adds `--json`, and asserts success.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.cli(&[arguments, &["--json"]].concat()).json()
    }

    /// Applies a job file, in YAML or JSON.
    pub fn try_apply(&self, file: &str) -> Ran {
        self.write("jobs.yaml", file);
        self.cli(&["apply", "jobs.yaml"])
    }

    #[track_caller]
    pub fn apply(&self, file: &str) {
        self.try_apply(file).ok();
    }

    /// Newest first. None while the node cannot say.
    pub fn runs(&self, job: &str) -> Vec<Value> {
        self.list(&["runs", job, "--limit", "1000", "--json"])
    }

    #[track_caller]
    pub fn wait_run(&self, job: &str, state: &str) -> Value {
        wait_for(&format!("a run of {job} that is {state}"), || {
            self.runs(job).into_iter().find(|run| run["state"] == state)
        })
    }

    /// The rows of `tickring nodes`. None while the node cannot say.
    pub fn nodes(&self) -> Vec<Value> {
        self.list(&["nodes", "--json"])
    }

    /// Its own row of `tickring nodes`, or null.
    pub fn status(&self) -> Value {
        self.nodes().into_iter().find(|row| row["name"] == *self.name).unwrap_or_default()
    }

    /// Waits until its row of `tickring nodes` gives a reason with these words.
    #[track_caller]
    pub fn wait_reason(&self, words: &str) {
        wait_until(&format!("{} to say {words:?}", self.name), || {
            self.status()["reason"].as_str().is_some_and(|reason| reason.contains(words))
        });
    }

    /// Waits until it has no fault to report.
    #[track_caller]
    pub fn wait_well(&self) {
        wait_until(&format!("{} to be well", self.name), || self.status()["reason"] == "");
    }

    /// A request with the admin token. Returns the status and the body.
    #[track_caller]
    pub fn http(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let headers = [("authorization", &*format!("Bearer {}", self.token)), ("content-type", "application/json")];
        let response = http(self.port, method, path, &headers, body).expect("the node answers");
        (response.status().as_u16(), response.into_body())
    }

    pub(super) fn list(&self, arguments: &[&str]) -> Vec<Value> {
        let ran = self.cli(arguments);
        if ran.succeeded() { serde_json::from_value(ran.json()).expect("a list") } else { Vec::new() }
    }
}

fn is_ready(port: u16) -> bool {
    http(port, "GET", "/readyz", &[], "").is_some_and(|response| response.status().is_success())
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.process.log();
            let lines: Vec<&str> = log.lines().collect();
            let last = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
            eprintln!("---- the end of {}'s log ----\n{last}", self.name);
        }
    }
}

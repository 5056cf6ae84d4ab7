use serde_json::Value;
use tickring_testkit::Server;

use super::{Node, TOKEN, wait_for, wait_until};

/// One `tickring worker`. Its commands run in the folder of the node that it was started with.
pub struct Worker {
    pub name: String,
    pub process: Server,
}

impl Worker {
    /// Waits until `node` lists it.
    #[track_caller]
    pub fn start(node: &Node, name: &str, flags: &[&str]) -> Self {
        Self::with_token(node, name, TOKEN, flags)
    }

    #[track_caller]
    pub fn with_token(node: &Node, name: &str, token: &str, flags: &[&str]) -> Self {
        let (mut command, mut process) = (node.command(&[&["worker", "--name", name], flags].concat()), Server::new());
        command.env("TICKRING_TOKEN", token);
        process.start(command);
        assert!(process.wait_until(|| !node.worker(name).is_null()), "{name} exited:\n{}", process.log());
        Self { name: name.into(), process }
    }

    #[track_caller]
    pub fn wait_exit(&mut self) -> Option<i32> {
        wait_for("a worker to exit", || self.process.exit_status()).code()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- {}'s log ----\n{}", self.name, self.process.log());
        }
    }
}

impl Node {
    /// Its row of `tickring workers`, or null.
    pub fn worker(&self, name: &str) -> Value {
        self.list(&["workers", "--json"]).into_iter().find(|row| row["name"] == name).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_worker(&self, name: &str) {
        wait_until(&format!("{} to list {name}", self.name), || !self.worker(name).is_null());
    }

    /// Starts a run, and gives its id.
    #[track_caller]
    pub fn start_run(&self, arguments: &[&str]) -> String {
        self.cli(&[&["run"], arguments].concat()).ok().trim().into()
    }

    /// The run with its parts and attempts, once it has ended.
    #[track_caller]
    pub fn ended(&self, id: &str) -> Value {
        wait_for(&format!("run {id} to end"), || Some(self.json(&["attempts", id])).filter(|run| run["ended_at"] != ""))
    }

    #[track_caller]
    pub fn run_to_end(&self, arguments: &[&str]) -> Value {
        self.ended(&self.start_run(arguments))
    }

    /// The lines of a file in its folder, once there are at least this many.
    #[track_caller]
    pub fn wait_lines(&self, file: &str, count: usize) -> Vec<String> {
        let path = self.folder().join(file);
        wait_for(&format!("{count} lines in {file}"), || {
            let text = std::fs::read_to_string(&path).ok().filter(|text| text.ends_with('\n'))?;
            Some(Vec::from_iter(text.lines().map(String::from))).filter(|lines| lines.len() >= count)
        })
    }
}

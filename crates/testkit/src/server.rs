//! A server process that can be frozen, killed and restarted, and that dies with the test.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

const START_TIME_MAX: Duration = Duration::from_secs(120);

/// Signals process `$1` and its children. PostgreSQL's children leave its process group, so a group will not do.
const SIGNAL_FAMILY: &str = r#"kill -STOP "$1"; pkill "-$2" -P "$1"; kill "-$2" "$1""#;

/// Looks in `folders`, then on the `PATH`.
pub fn find_program(name: &str, folders: &[PathBuf], package: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = folders.iter().cloned().chain(std::env::split_paths(&path)).map(|folder| folder.join(name));
    candidates
        .find(|program| program.is_file())
        .unwrap_or_else(|| panic!("{name} is missing: install {package}, or run scripts/test"))
}

/// Runs a script when dropped, or when this process ends in any way: either closes the script's input.
struct Cleanup(Child);

impl Cleanup {
    fn new(script: &str, arguments: &[&str]) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("trap '' INT TERM HUP; read -r _; {script}"), "sh"]).args(arguments);
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh"))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

pub struct Server {
    /// The process, and what kills it.
    running: Option<(Child, Cleanup)>,
    command: Option<Command>,
    folder: PathBuf,
    _remove_folder: Cleanup,
}

impl Default for Server {
    fn default() -> Self {
        Self::new()
    }
}

impl Server {
    /// An empty folder, with nothing running yet.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("tickring-test-").tempdir().expect("a temporary folder").keep();
        let remove = Cleanup::new(r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, &[&folder.to_string_lossy()]);
        Self { running: None, command: None, folder, _remove_folder: remove }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts `command` with its output in [`Server::log`]. It does not wait for the server to answer.
    pub fn start(&mut self, command: Command) {
        self.command = Some(command);
        self.restart();
    }

    /// Kills the server if it is running, and starts it again on the same data.
    pub fn restart(&mut self) {
        self.kill();
        let log = File::options().create(true).append(true).open(self.folder.join("log")).expect("a log file");
        let command = self.command.as_mut().expect("the server was started before");
        command.stdin(Stdio::null()).stdout(log.try_clone().expect("a log file")).stderr(log);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let killer = Cleanup::new(SIGNAL_FAMILY, &[&child.id().to_string(), "KILL"]);
        self.running = Some((child, killer));
    }

    /// Waits until `ready` says so. Returns false if the server exits first, as it does when its port was taken.
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        let deadline = Instant::now() + START_TIME_MAX;
        while !ready() {
            assert!(Instant::now() < deadline, "the server did not get ready:\n{}", self.log());
            if self.has_exited() {
                return false;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        true
    }

    pub fn has_exited(&mut self) -> bool {
        self.exit_status();
        self.running.is_none()
    }

    /// How it ended, the first time that it is found to have ended by itself.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let (child, killer) = self.running.as_mut()?;
        let status = child.try_wait().expect("our own child")?;
        // Its id may now be given to another process.
        killer.0.kill().ok();
        self.running = None;
        Some(status)
    }

    pub fn pid(&self) -> u32 {
        self.running.as_ref().expect("the server is running").0.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into_owned()
    }

    /// SIGSTOP: connections stay open, and nothing answers.
    pub fn freeze(&self) {
        self.signal_family("STOP");
    }

    pub fn thaw(&self) {
        self.signal_family("CONT");
    }

    /// SIGTERM, to it alone. It does not wait.
    pub fn terminate(&self) {
        kill(Pid::from_raw(self.pid() as i32), Signal::SIGTERM).expect("our own child");
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some((mut child, killer)) = self.running.take() {
            drop(killer);
            child.wait().ok();
        }
    }

    fn signal_family(&self, signal: &str) {
        let status = Command::new("sh").args(["-c", SIGNAL_FAMILY, "sh", &self.pid().to_string(), signal]).status();
        assert!(status.is_ok_and(|status| status.success()), "cannot send {signal}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

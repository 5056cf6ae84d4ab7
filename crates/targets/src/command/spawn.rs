//! Starts a command's shell in a process group of its own.

use std::io;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, User, geteuid};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};

use super::PreparedCommand;

/// All that a command inherits, with `LC_*`. Any other variable might be a credential.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR"];

/// Kills the whole group if it is dropped before [`release`](Self::release).
pub(super) struct Group(Option<Pid>);

impl Group {
    /// Returns whether any process is left in it. With no signal, it only asks.
    pub fn signal(&self, signal: Option<Signal>) -> bool {
        self.0.is_some_and(|leader| killpg(leader, signal).is_ok())
    }

    pub fn release(&mut self) {
        self.0 = None;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Some(Signal::SIGKILL));
    }
}

/// Blocks. Standard output and error share the returned pipe, which keeps their order.
pub(super) fn spawn(prepared: &PreparedCommand) -> Result<(Child, Group, Receiver), String> {
    let shell = if prepared.shell.is_empty() { "/bin/sh" } else { &prepared.shell };
    let mut command = Command::new(shell);
    command.arg("-c").arg(&prepared.text).process_group(0).env_clear();
    let inherits = |name: &str| INHERITED.contains(&name) || name.starts_with("LC_");
    command.envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(inherits)));
    if !prepared.user.is_empty() {
        run_as(&mut command, &prepared.user).map_err(|error| format!("cannot run as {}: {error}", prepared.user))?;
    }
    command.envs(&prepared.env);
    if !prepared.dir.is_empty() {
        std::fs::metadata(&prepared.dir).map_err(|error| format!("cannot use the folder {}: {error}", prepared.dir))?;
        command.current_dir(&prepared.dir);
    }
    command.stdin(if prepared.stdin.is_empty() { Stdio::null() } else { Stdio::piped() });
    start(command).map_err(|error| format!("cannot start {shell}: {error}"))
}

fn start(mut command: Command) -> io::Result<(Child, Group, Receiver)> {
    let (reader, writer) = io::pipe()?;
    let output = Receiver::from_owned_fd(reader.into())?;
    let child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    let group = Group(child.id().map(|id| Pid::from_raw(id as i32)));
    Ok((child, group, output))
}

fn run_as(command: &mut Command, name: &str) -> io::Result<()> {
    let user = User::from_name(name)?.ok_or_else(|| io::Error::other("there is no such user"))?;
    command.env("HOME", &user.dir).env("USER", name).env("LOGNAME", name);
    match geteuid() {
        own if own == user.uid => Ok(()),
        own if own.is_root() => switch_to(command, &user),
        _ => Err(io::Error::other("only a process that runs as root can change user")),
    }
}

/// With the user's further groups, as cron gives them. The standard library can only drop those.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn switch_to(command: &mut Command, user: &User) -> io::Result<()> {
    use nix::unistd::{getgrouplist, setgid, setgroups, setuid};
    let (uid, gid) = (user.uid, user.gid);
    let groups = getgrouplist(&std::ffi::CString::new(user.name.as_str())?, gid)?;
    let switch = move || Ok(setgroups(&groups).and_then(|()| setgid(gid)).and_then(|()| setuid(uid))?);
    // SAFETY: between fork and exec it makes three system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(switch) };
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn switch_to(command: &mut Command, user: &User) -> io::Result<()> {
    command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    Ok(())
}

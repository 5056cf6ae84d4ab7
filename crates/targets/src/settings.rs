//! What an operator may change.

use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{AddressRules, Handlers};

/// More files than any node needs, and no more than Linux grants by default.
const FILES_MAX: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether this node runs `command` jobs itself. Default: no.
    pub allow_commands: bool,
    /// Those of the program that embeds this node.
    pub handlers: Handlers,
    pub address_rules: AddressRules,
    /// Open connections to all hosts together. One host gets at most four fifths of what the others leave.
    ///
    /// Default: two thirds of the process's limit on open files.
    pub connections_max: usize,
    /// Calls in flight to one host. Lowering it spares a weak host, and makes a burst to a slow one late.
    ///
    /// Default: 16,384.
    pub calls_per_host_max: usize,
    /// A further limit for a gRPC host. gRPC's C core, which Python, Ruby and C++ servers use, starts to cancel calls
    /// when a thousand wait for a handler. Default: 1,000.
    pub grpc_calls_per_host_max: usize,
    /// A further limit for a Dubbo provider, which by default has 200 threads and no queue. Past those it turns calls
    /// away, and over Triple in a way that leaves them in doubt. Default: 150.
    pub dubbo_calls_per_host_max: usize,
    /// Attempts waiting for one host, or for a turn to run a command. Any more are not taken. Default: 2,000,000.
    pub queue_max: usize,
    /// How long an attempt waits in a queue before it is not taken. Default: 60 s.
    pub queue_wait_max: Duration,
    /// For name resolution and the TCP and TLS handshakes together. Default: 5 s.
    pub connect_timeout: Duration,
    /// How long an idle HTTP/1.1 connection is kept, unless the server's `Keep-Alive` header says otherwise.
    ///
    /// A request written just as the server closes the connection is in doubt, so this must be shorter than any
    /// target's own idle timeout. Raising it saves handshakes. Default: 1.5 s, as Gunicorn closes after 2 s.
    pub idle_timeout: Duration,
    /// Commands running at once. Default: 1,000, or a sixteenth of the limit on open files if that is less.
    pub commands_max: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let files = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft.min(FILES_MAX)) as usize;
        Self {
            allow_commands: false,
            handlers: Handlers::default(),
            address_rules: AddressRules::default(),
            connections_max: files * 2 / 3,
            calls_per_host_max: 16_384,
            grpc_calls_per_host_max: 1000,
            dubbo_calls_per_host_max: 150,
            queue_max: 2_000_000,
            queue_wait_max: Duration::from_secs(60),
            connect_timeout: Duration::from_secs(5),
            idle_timeout: Duration::from_millis(1500),
            commands_max: (files / 16).min(1000),
        }
    }
}

/// Lifts the soft limit on open files, often 1,024, to the hard one. Call it before [`Settings::default`].
pub fn raise_file_limit() -> std::io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard.min(FILES_MAX).max(soft), hard)?)
}

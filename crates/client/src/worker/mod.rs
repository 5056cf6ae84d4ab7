//! A worker: it takes attempts from a cluster, and runs them as handlers or commands.

mod attempt;
mod dial;
mod ledger;
mod stream;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tickring_targets::Handlers;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{Error, Settings};
use ledger::Ledger;

/// ```no_run
/// # async fn example() -> Result<(), tickring_client::Error> {
/// use tickring_client::{Call, Handlers, Settings, Worker};
///
/// let handlers = Handlers::new().with("greet", async |call: Call| Ok(format!("hello at {}", call.scheduled_at)));
/// let settings = Settings::new("http://127.0.0.1:7420", "TOKEN");
/// Worker::new("greeter", handlers).run(&settings, tokio::signal::ctrl_c()).await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Worker {
    /// What a job's `names` and `prefer` match, and what history shows.
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// How many attempts it runs at once. Default: 100.
    pub slots: u32,
    /// Default: that of the node that it is connected to.
    pub datacenter: Option<String>,
    pub handlers: Handlers,
    /// Whether it also runs `command` jobs, as this process's user. Default: no.
    pub runs_commands: bool,
}

/// What the stream's thread and the attempts share.
struct Shared {
    worker: Worker,
    ledger: Mutex<Ledger>,
    slots: Semaphore,
    /// Where attempts run.
    runtime: Handle,
    /// There is something to send at once.
    urgent: Notify,
    /// There is something to send, once more of its kind has had time to gather.
    soon: Notify,
    /// The last open attempt has ended.
    idle: Notify,
    draining: CancellationToken,
}

impl Worker {
    pub const DEFAULT_SLOTS: u32 = 100;

    pub fn new(name: impl Into<String>, handlers: Handlers) -> Self {
        let (labels, slots) = (BTreeMap::new(), Self::DEFAULT_SLOTS);
        Self { name: name.into(), labels, slots, datacenter: None, handlers, runs_commands: false }
    }

    /// Works until `stop` completes, then finishes what it has, and returns once the results are recorded.
    ///
    /// It keeps trying while no node answers; `settings.url` may list several, separated by commas. If a node refuses
    /// its token or its description, it cancels what it has and fails. Dropping the future cancels those too.
    pub async fn run(self, settings: &Settings, stop: impl Future) -> Result<(), Error> {
        let shared = Arc::new(Shared {
            ledger: Mutex::default(),
            slots: Semaphore::new(self.slots as usize),
            worker: self,
            runtime: Handle::current(),
            urgent: Notify::new(),
            soon: Notify::new(),
            idle: Notify::new(),
            draining: CancellationToken::new(),
        });
        let (mut outcome, ended) = oneshot::channel();
        let (own, settings) = (shared.clone(), settings.clone());
        // On a thread of its own, so that handlers that hog the program's runtime cannot silence the heartbeat.
        let converse = move || {
            let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => runtime,
                Err(error) => return drop(outcome.send(Err(cannot_start(error)))),
            };
            let result = runtime.block_on(async {
                tokio::select! {
                    result = stream::work(&own, &settings) => result,
                    () = outcome.closed() => Ok(()),
                }
            });
            runtime.shutdown_background();
            own.ledger.lock().cancel_all();
            _ = outcome.send(result);
        };
        std::thread::Builder::new().name("tickring-worker".into()).spawn(converse).map_err(cannot_start)?;
        let drain = async {
            stop.await;
            shared.draining.cancel();
            shared.urgent.notify_one();
            std::future::pending().await
        };
        let result = tokio::select! {
            ended = ended => ended.unwrap_or_else(|error| Err(cannot_start(error))),
            never = drain => never,
        };
        while !shared.ledger.lock().is_idle() {
            shared.idle.notified().await;
        }
        result
    }
}

fn cannot_start(cause: impl std::fmt::Display) -> Error {
    Error::Settings(format!("cannot run the worker's thread: {cause}"))
}

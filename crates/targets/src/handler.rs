//! Handlers: async functions that a worker or an embedding program registers by name.

mod call;
mod local;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use tickring_model::{Ms, Outcome, Verdict};

pub use call::{Call, Reporter, Shard};
pub(crate) use local::{LocalHandlers, start};

use crate::attempt::{fatal, with_causes};
use crate::cancel::cancelled;

/// How long a handler that was told to stop may go on before its future is dropped.
const GRACE: Duration = Duration::from_secs(5);

/// An error fails the attempt, and the job's `retry` decides what follows.
pub type HandlerResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An error that fails the run at once, because another attempt cannot help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

/// What a handler returns. History keeps its first 4 KiB.
pub trait Reply {
    fn text(&self) -> &str;
}

impl Reply for () {
    fn text(&self) -> &str {
        ""
    }
}

impl Reply for String {
    fn text(&self) -> &str {
        self
    }
}

impl Reply for &str {
    fn text(&self) -> &str {
        self
    }
}

type Handler = dyn Fn(Call) -> BoxFuture<'static, Outcome> + Send + Sync;

/// Handlers by name. The same value serves a worker and an embedded scheduler.
#[derive(Clone, Default)]
pub struct Handlers(BTreeMap<String, Arc<Handler>>);

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

impl Handlers {
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves the jobs that have `handler: NAME`. It replaces an earlier handler of that name.
    #[must_use]
    pub fn with<F, T>(mut self, name: impl Into<String>, handler: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = HandlerResult<T>> + Send + 'static,
        T: Reply,
    {
        let outcome = |result: HandlerResult<T>| match result {
            Ok(reply) => Outcome::new(Verdict::Succeeded, reply.text()),
            Err(error) if error.is::<Fatal>() => fatal(error.to_string()),
            Err(error) => Outcome::new(Verdict::Failed, &with_causes(&*error)),
        };
        self.0.insert(name.into(), Arc::new(move |call| handler(call).map(outcome).boxed()));
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Runs a handler until it ends or panics, or until 5 s after its timeout or its cancellation.
    pub async fn run(&self, name: &str, call: Call, timeout: Option<Ms>) -> Outcome {
        let Some(handler) = self.0.get(name) else { return fatal(format!("there is no handler {name:?} here")) };
        let ended = AssertUnwindSafe(supervise(&**handler, call, timeout)).catch_unwind().await;
        ended.unwrap_or_else(|panic| {
            Outcome::new(Verdict::Failed, &format!("the handler panicked: {}", panic_message(&*panic)))
        })
    }
}

async fn supervise(handler: &Handler, call: Call, timeout: Option<Ms>) -> Outcome {
    let cancellation = call.cancellation.clone();
    let mut work = handler(call);
    let limit = async {
        match timeout {
            Some(ms) => tokio::time::sleep(Duration::from_millis(ms.max(0) as u64)).await,
            None => std::future::pending().await,
        }
    };
    let stopped = tokio::select! {
        biased;
        // One that returns because it was cancelled has not done its work.
        outcome = &mut work => return if cancellation.is_cancelled() { cancelled() } else { outcome },
        () = cancellation.cancelled() => cancelled(),
        () = limit => Outcome::new(Verdict::TimedOut, "the handler did not finish within the timeout"),
    };
    cancellation.cancel();
    _ = tokio::time::timeout(GRACE, work).await;
    stopped
}

fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("with no message")
}

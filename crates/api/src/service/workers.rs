//! A worker's stream, and the list of workers.

use std::time::{Duration, Instant};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use prost::Message;
use tickring_model::{check_keys, check_name, check_names};
use tickring_node::{ConnectedWorker, WorkerPass};
use tickring_proto::{ListWorkersRequest, ListWorkersResponse, WorkRequest, WorkResponse, WorkerHello, WorkerStatus};
use tokio::sync::mpsc;

use crate::{Caller, Permission, Refusal, Result, Service, TokenDigest};

const HELLO_PATIENCE: Duration = Duration::from_secs(10);
/// Every node holds every worker's.
const HELLO_BYTES_MAX: usize = 64 << 10;
const SESSION_CHARS_MIN: usize = 16;
const SLOTS_MAX: u32 = 100_000;
/// One for each node that it has work from.
const SENDERS_MAX: usize = 1_024;
/// A worker that sends nothing is dropped anyway, so its token is checked as its messages come.
const RECHECK_EVERY: Duration = Duration::from_secs(1);

impl Service {
    /// Serves a worker until its stream ends, or its token does.
    pub(crate) async fn work(
        &self,
        digest: TokenDigest,
        mut heard: impl Stream<Item = Result<WorkRequest>> + Unpin,
        said: mpsc::Sender<WorkResponse>,
    ) -> Result<()> {
        let caller = self.authenticate(&digest)?;
        caller.require(Permission::Work)?;
        let first = tokio::time::timeout(HELLO_PATIENCE, heard.try_next()).await;
        let Some(mut first) = first.map_err(|_| Refusal::Unavailable.because("no hello came"))?? else { return Ok(()) };
        let hello =
            first.hello.take().ok_or_else(|| Refusal::Invalid.because("the first message must have `hello`"))?;
        check_hello(&hello)?;

        let mut checked = Instant::now();
        let heard = stream::iter([Ok(first)]).chain(heard).map(move |request| {
            if checked.elapsed() >= RECHECK_EVERY {
                checked = Instant::now();
                self.authenticate(&digest)?;
            }
            request.and_then(|request| match request.busy.len() {
                0..=SENDERS_MAX => Ok(request),
                _ => Err(Refusal::Invalid.because(format!("busy: over the limit of {SENDERS_MAX} senders"))),
            })
        });
        let pass = WorkerPass { digest, namespaces: caller.namespaces.as_deref().map(Vec::from) };
        self.node().serve_worker(pass, hello, heard, said).await
    }
}

fn check_hello(hello: &WorkerHello) -> Result<()> {
    let refuse = |why: String| Err(Refusal::Invalid.because(why));
    if hello.encoded_len() > HELLO_BYTES_MAX {
        return refuse(format!("hello: over the limit of {} KiB", HELLO_BYTES_MAX >> 10));
    }
    check_name("name", &hello.name)?;
    check_keys("labels", hello.labels.keys())?;
    check_names("handlers", &hello.handlers)?;
    if hello.session.len() < SESSION_CHARS_MIN {
        refuse(format!("session: give at least {SESSION_CHARS_MIN} random characters"))
    } else if hello.connection == 0 {
        refuse("connection: count the session's streams, from 1".into())
    } else if !(1..=SLOTS_MAX).contains(&hello.slots) {
        refuse(format!("slots: {} is outside 1 to {SLOTS_MAX}", hello.slots))
    } else if hello.handlers.is_empty() && !hello.runs_commands {
        refuse("the worker has no handlers, and runs no commands".into())
    } else {
        Ok(())
    }
}

pub(crate) async fn list(
    service: &Service,
    caller: &Caller,
    request: ListWorkersRequest,
) -> Result<ListWorkersResponse> {
    let scope = caller.scope(&request.namespace)?;
    let view = |ConnectedWorker { worker, node, busy }| {
        if worker.namespaces.as_ref().is_some_and(|own| !own.iter().any(|namespace| scope.holds(namespace))) {
            return None;
        }
        Some(WorkerStatus {
            name: worker.name.to_string(),
            labels: worker.labels,
            handlers: worker.handlers,
            runs_commands: worker.runs_commands,
            slots: worker.slots,
            busy,
            datacenter: worker.datacenter,
            node,
            namespaces: worker.namespaces.into_iter().flatten().filter(|namespace| caller.sees(namespace)).collect(),
            draining: worker.draining,
        })
    };
    Ok(ListWorkersResponse { workers: service.node().workers().into_iter().filter_map(view).collect() })
}

//! One worker's stream, from its hello to its end.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{Stream, StreamExt};
use parking_lot::Mutex;
use tickring_model::*;
use tickring_proto::{WorkRequest, WorkResponse, WorkerHello};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Load, recording};
use crate::shared::Shared;
use crate::traces::is_sampled_parent;
use crate::{Node, NodeError};

const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);
const SILENCE_MAX: Duration = Duration::from_secs(8);
const WORKERS_MAX: usize = 20_000;
/// Messages that wait to be recorded. Past this the stream is not read.
const UNRECORDED_MAX: usize = 16;
/// Traced attempts of one worker. Any more get no span.
const TRACED_MAX: usize = 10_000;

/// What a worker's token proves.
pub struct WorkerPass {
    /// Sessions are derived from it, so that one token cannot take over another's.
    pub digest: [u8; 32],
    /// `None` for all.
    pub namespaces: Option<Vec<String>>,
}

pub(super) struct Seat {
    pub worker: Worker,
    draining: AtomicBool,
    load: Mutex<Load>,
    said: mpsc::Sender<WorkResponse>,
    /// The job of each attempt that is to get a span, by ticket.
    pub traced: Mutex<HashMap<Vec<u8>, Box<str>>>,
    dismissed: CancellationToken,
}

impl Seat {
    pub fn worker(&self) -> Worker {
        Worker { draining: self.draining.load(Ordering::Relaxed), ..self.worker.clone() }
    }

    /// `None` if it is idle.
    pub fn take_load(&self) -> Option<Load> {
        let mut load = self.load.lock();
        let freed_a_slot = std::mem::take(&mut load.freed_a_slot);
        (!load.by_sender.is_empty()).then(|| Load { by_sender: load.by_sender.clone(), freed_a_slot })
    }

    /// A worker that does not read is dismissed. It is sent its attempts again when it comes back.
    pub fn say(&self, message: WorkResponse) -> bool {
        for sampled in message.assignments.iter().filter(|it| is_sampled_parent(&it.traceparent)) {
            let mut traced = self.traced.lock();
            if traced.len() < TRACED_MAX {
                traced.insert(sampled.ticket.clone(), format!("{}/{}", sampled.namespace, sampled.job).into());
            }
        }
        self.said.try_send(message).inspect_err(|_| self.dismissed.cancel()).is_ok()
    }
}

/// Frees the seat, however the stream ends.
struct Seated<'a> {
    node: &'a Shared,
    seat: Arc<Seat>,
}

impl Drop for Seated<'_> {
    fn drop(&mut self) {
        let (mut seats, worker) = (self.node.hub.seats.lock(), &self.seat.worker);
        if seats.get(&worker.session).is_some_and(|seat| Arc::ptr_eq(seat, &self.seat)) {
            seats.remove(&worker.session);
            self.node.hub.workers_changed.notify_one();
            tracing::info!(worker = &*worker.name, "a worker has left");
        }
    }
}

fn unavailable<E: From<NodeError>>(why: &str) -> E {
    NodeError::Unavailable(why.into()).into()
}

/// Why a worker would be better off with another node.
fn unfit(node: &Shared) -> Option<&'static str> {
    let sight = node.status.borrow().sight;
    if node.hub.leaving.is_cancelled() || node.shutdown.is_cancelled() {
        Some("this node is stopping")
    } else {
        (sight.database == Reach::Bad && sight.etcd == Reach::Bad).then_some("this node is cut off from its cluster")
    }
}

impl Node {
    /// Serves one worker until either side ends the stream. `heard` begins with the message that held the hello.
    pub async fn serve_worker<E: From<NodeError>>(
        &self,
        pass: WorkerPass,
        hello: WorkerHello,
        heard: impl Stream<Item = Result<WorkRequest, E>>,
        said: mpsc::Sender<WorkResponse>,
    ) -> Result<(), E> {
        let node = &*self.shared;
        let seat = Seat {
            worker: describe(node, pass, hello),
            draining: AtomicBool::new(false),
            load: Mutex::default(),
            said,
            traced: Mutex::default(),
            dismissed: node.shutdown.child_token(),
        };
        let Seated { seat, .. } = &sit(node, Arc::new(seat))?;
        let (to_record, unrecorded) = mpsc::channel(UNRECORDED_MAX);
        tokio::select! {
            ended = listen(node, seat, heard, to_record) => ended,
            ended = recording::record(node, seat, unrecorded) => Ok(ended?),
            why = keep_in_touch(node, seat) => Err(unavailable(why)),
            () = seat.dismissed.cancelled() => Err(unavailable(unfit(node).unwrap_or("open another stream"))),
            () = seat.said.closed() => Ok(()),
        }
    }
}

fn describe(node: &Shared, pass: WorkerPass, hello: WorkerHello) -> Worker {
    let WorkerHello { session, connection, name, labels, handlers, runs_commands, slots, datacenter } = hello;
    Worker {
        session: node.keys.worker_session(&pass.digest, &session),
        connection,
        gateway: node.status.borrow().incarnation,
        name: name.into(),
        namespaces: pass.namespaces,
        datacenter: if datacenter.is_empty() { node.settings.datacenter.clone() } else { datacenter },
        labels,
        handlers,
        runs_commands,
        slots,
        busy_for_others: 0,
        draining: false,
    }
}

fn sit(node: &Shared, seat: Arc<Seat>) -> crate::Result<Seated<'_>> {
    if let Some(why) = unfit(node) {
        return Err(unavailable(why));
    }
    let (mut seats, worker) = (node.hub.seats.lock(), &seat.worker);
    match seats.get(&worker.session) {
        Some(other) if other.worker.connection >= worker.connection => {
            return Err(unavailable("this session has a stream whose `connection` is no lower"));
        }
        Some(earlier) => earlier.dismissed.cancel(),
        None if seats.len() >= WORKERS_MAX => {
            return Err(unavailable(&format!("this node has its limit of {WORKERS_MAX} workers")));
        }
        None => {}
    }
    seats.insert(worker.session, seat.clone());
    tracing::info!(worker = &*worker.name, slots = worker.slots, "a worker has connected");
    Ok(Seated { node, seat })
}

async fn listen<E: From<NodeError>>(
    node: &Shared,
    seat: &Seat,
    heard: impl Stream<Item = Result<WorkRequest, E>>,
    to_record: mpsc::Sender<WorkRequest>,
) -> Result<(), E> {
    let (mut heard, mut is_first) = (pin!(heard), true);
    while let Some(request) = timeout(SILENCE_MAX, heard.next()).await.map_err(|_| unavailable("no heartbeat came"))? {
        let mut request = request?;
        let began_to_drain = request.draining && !seat.draining.swap(true, Ordering::Relaxed);
        if std::mem::take(&mut is_first) || began_to_drain {
            node.hub.workers_changed.notify_one();
        }
        {
            let mut load = seat.load.lock();
            request.busy.retain(|_, count| *count > 0);
            if load.by_sender != request.busy || !request.results.is_empty() {
                load.by_sender = std::mem::take(&mut request.busy);
                load.freed_a_slot |= !request.results.is_empty();
                node.hub.loads_changed.notify_one();
            }
        }
        for news in request.progress.drain(..) {
            if let Some(id) = node.keys.ticket_attempt(seat.worker.session, &news.ticket) {
                node.hub.add_progress(ProgressReport { id, progress: Progress::new(news.percent, &news.message) });
            }
        }
        if request.sequence > 0 || !request.results.is_empty() || !request.output.is_empty() {
            // The receiver lives as long as this does.
            _ = to_record.send(request).await;
        }
    }
    Ok(())
}

/// Sends heartbeats and the nodes' addresses, until the worker should go elsewhere.
async fn keep_in_touch(node: &Shared, seat: &Seat) -> &'static str {
    let mut addresses = node.hub.addresses.subscribe();
    addresses.mark_changed();
    loop {
        let nodes = tokio::select! {
            _ = addresses.changed() => addresses.borrow_and_update().clone(),
            () = sleep(HEARTBEAT_EVERY) => Vec::new(),
            () = node.hub.leaving.cancelled() => Vec::new(),
        };
        if let Some(why) = unfit(node) {
            return why;
        }
        seat.say(WorkResponse { nodes, ..Default::default() });
    }
}

//! The stream to a node, opened again whenever it ends.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tickring_proto::worker_service_client::WorkerServiceClient;
use tickring_proto::{WorkRequest, WorkResponse, WorkerHello};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_stream::wrappers::ReceiverStream;

use super::dial::{Dialer, is_final};
use super::{Shared, attempt};
use crate::{Client, Error, Settings};

const HEARTBEAT_EVERY: Duration = Duration::from_secs(2);
/// Short enough to reach another node before the cluster gives the worker up for lost.
const SILENCE_MAX: Duration = Duration::from_secs(5);
/// Output and progress are gathered this long, so that a chatty attempt does not send a message for each line.
const GATHER: Duration = Duration::from_millis(50);
/// Between rounds in which no node took the worker. It doubles, and each wait is a random part of it.
const PAUSE_MIN: Duration = Duration::from_millis(50);
const PAUSE_MAX: Duration = Duration::from_secs(1);
/// A draining worker stays this long for assignments that were already on their way.
const LINGER: Duration = Duration::from_millis(750);
const SETTLED_POLL: Duration = Duration::from_millis(20);

/// Returns once the worker has drained.
pub(super) async fn work(shared: &Arc<Shared>, settings: &Settings) -> Result<(), Error> {
    let worker = &shared.worker;
    let mut hello = WorkerHello {
        session: format!("{:032x}", rand::random::<u128>()),
        connection: 0,
        name: worker.name.clone(),
        labels: worker.labels.clone(),
        handlers: worker.handlers.names().map(String::from).collect(),
        runs_commands: worker.runs_commands,
        slots: worker.slots,
        datacenter: worker.datacenter.clone().unwrap_or_default(),
    };
    let reconnecting = async {
        let (mut dialer, mut pause) = (Dialer::new(settings), Duration::ZERO);
        loop {
            hello.connection += 1;
            let mut was_heard = false;
            let Err(error) = match dialer.dial().await {
                Ok(client) => converse(shared, &client, &hello, &mut dialer, &mut was_heard).await,
                Err(error) => Err(error),
            };
            if is_final(&error) {
                return Err(error);
            }
            if was_heard || pause.is_zero() {
                tracing::warn!("{error}; trying again until a node answers");
            }
            pause = if was_heard { PAUSE_MIN } else { (pause * 2).clamp(PAUSE_MIN, PAUSE_MAX) };
            sleep(pause.mul_f32(rand::random())).await;
        }
    };
    let drained = async {
        shared.draining.cancelled().await;
        sleep(LINGER).await;
        while !shared.ledger.lock().is_settled() {
            sleep(SETTLED_POLL).await;
        }
    };
    tokio::select! {
        failed = reconnecting => failed,
        () = drained => Ok(()),
    }
}

async fn converse(
    shared: &Arc<Shared>,
    client: &Client,
    hello: &WorkerHello,
    dialer: &mut Dialer,
    was_heard: &mut bool,
) -> Result<Infallible, Error> {
    let broken = |cause: &str| Error::Unreachable { url: client.url().into(), cause: cause.into() };
    let (silent, refused) = (|| broken("it has gone silent"), |status| Error::from_status(client.url(), status));
    let (said, unsent) = mpsc::channel(1);
    let hearing = async {
        let mut service = WorkerServiceClient::new(client.channel());
        let opened = timeout(SILENCE_MAX, service.work(ReceiverStream::new(unsent))).await;
        let mut heard = opened.map_err(|_| silent())?.map_err(refused)?.into_inner();
        loop {
            let since = Instant::now();
            let message = timeout(SILENCE_MAX, heard.message()).await.map_err(|_| silent())?.map_err(refused)?;
            // This process was stalled, and what it was sent meanwhile may since have gone to another worker.
            if since.elapsed() > SILENCE_MAX {
                return Err(silent());
            }
            let message = message.ok_or_else(|| broken("it ended the stream"))?;
            if !std::mem::replace(was_heard, true) {
                tracing::info!(worker = hello.name, "connected to {}", client.url());
            }
            hear(shared, dialer, message);
        }
    };
    let speaking = async {
        // It fails only once the stream has ended, and the other side of that says why.
        _ = speak(shared, hello, said).await;
        std::future::pending().await
    };
    tokio::select! {
        ended = hearing => ended,
        never = speaking => never,
    }
}

fn hear(shared: &Arc<Shared>, dialer: &mut Dialer, message: WorkResponse) {
    let WorkResponse { assignments, cancels, recorded, nodes } = message;
    if !assignments.is_empty() {
        attempt::start(shared, assignments);
    }
    cancels.into_iter().for_each(|ticket| attempt::cancel(shared, ticket));
    if recorded > 0 {
        let mut ledger = shared.ledger.lock();
        let was_full = !ledger.has_room();
        ledger.record(recorded);
        if was_full {
            shared.urgent.notify_one();
        }
    }
    if !nodes.is_empty() {
        dialer.learn(nodes);
    }
}

async fn speak(shared: &Shared, hello: &WorkerHello, said: mpsc::Sender<WorkRequest>) -> Option<Infallible> {
    let say = async |message| {
        let (busy, draining) = (shared.ledger.lock().busy(), shared.draining.is_cancelled());
        said.send(WorkRequest { busy, draining, ..message }).await.ok().map(|()| draining)
    };
    let mut said_draining = say(WorkRequest { hello: Some(hello.clone()), ..Default::default() }).await?;
    let unrecorded = shared.ledger.lock().unrecorded();
    for message in unrecorded {
        say(message).await?;
    }
    let mut heartbeat = Instant::now();
    loop {
        let gathered = async {
            shared.soon.notified().await;
            sleep(GATHER).await;
        };
        let is_owed = tokio::select! {
            biased;
            () = sleep_until(heartbeat) => true,
            () = shared.urgent.notified() => said_draining != shared.draining.is_cancelled(),
            () = gathered => false,
        };
        let message = {
            let mut ledger = shared.ledger.lock();
            if !is_owed && !ledger.has_room() {
                continue;
            }
            let message = ledger.take_news();
            if ledger.has_news() {
                shared.urgent.notify_one();
            }
            message
        };
        said_draining = say(message).await?;
        heartbeat = Instant::now() + HEARTBEAT_EVERY;
    }
}

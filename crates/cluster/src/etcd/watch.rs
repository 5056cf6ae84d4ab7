//! A watch that outlasts every failure. It only says when to read again, so it never needs to resume.

use std::sync::Arc;
use std::time::Duration;

use etcd_client::{WatchOptions, WatchStream};
use futures::stream::{self, BoxStream, StreamExt};
use tokio::time::{Instant, sleep, sleep_until};

use super::link::Link;

/// How long a dropped event, or a frozen endpoint that no other call notices, can stay hidden.
const QUIET_MAX: Duration = Duration::from_secs(5);
const RESTART_PAUSE: Duration = Duration::from_millis(200);

struct Watch<F> {
    link: Arc<Link>,
    prefix: String,
    matters: F,
    /// With the link's turn in which it was opened.
    open: Option<(usize, WatchStream)>,
}

pub fn ticks<F>(link: Arc<Link>, prefix: String, matters: F) -> BoxStream<'static, ()>
where
    F: Fn(&[u8]) -> bool + Send + 'static,
{
    let watch = Watch { link, prefix, matters, open: None };
    stream::unfold(watch, |mut watch| async move {
        watch.tick().await;
        Some(((), watch))
    })
    .boxed()
}

impl<F: Fn(&[u8]) -> bool> Watch<F> {
    async fn tick(&mut self) {
        if self.wait_while_open().await {
            return;
        }
        self.open = None;
        loop {
            let turn = self.link.turn();
            match self.link.call_once(turn, |client| open(client, &self.prefix)).await {
                Ok(events) => return self.open = Some((turn, events)),
                Err(error) => tracing::debug!(%error, "could not watch etcd"),
            }
            sleep(RESTART_PAUSE).await;
        }
    }

    /// False if the watch has to be opened again.
    async fn wait_while_open(&mut self) -> bool {
        let Some((turn, events)) = &mut self.open else { return false };
        let quiet_until = Instant::now() + QUIET_MAX;
        loop {
            let message = tokio::select! {
                message = events.message() => message,
                () = self.link.given_up(*turn) => return false,
                () = sleep_until(quiet_until) => break,
            };
            // Compaction cancels a watch without an error.
            let Some(message) = message.ok().flatten().filter(|message| !message.canceled()) else {
                self.link.give_up(*turn);
                sleep(RESTART_PAUSE).await;
                return false;
            };
            if message.events().iter().filter_map(|event| event.kv()).any(|entry| (self.matters)(entry.key())) {
                return true;
            }
        }
        let key = self.prefix.as_str();
        self.link.call_once(*turn, |mut client| async move { client.get(key, None).await }).await.is_ok()
    }
}

/// Returns once etcd has the watch, so that a read made afterwards misses nothing.
async fn open(mut client: etcd_client::Client, prefix: &str) -> Result<WatchStream, etcd_client::Error> {
    let mut events = client.watch(prefix, Some(WatchOptions::new().with_prefix())).await?;
    match events.message().await? {
        Some(first) if !first.canceled() => Ok(events),
        first => Err(etcd_client::Error::WatchError(first.map_or("closed".into(), |it| it.cancel_reason().into()))),
    }
}

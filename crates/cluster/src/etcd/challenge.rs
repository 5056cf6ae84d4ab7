//! The fast takeover: a node that is suspected of being dead has a moment to remove a key.

use std::time::Duration;

use etcd_client::{DeleteOptions, ResponseHeader, Txn, TxnOp};
use futures::StreamExt;
use tickring_model::Incarnation;
use tokio::time::{Instant, sleep};

use super::{Etcd, entries, get_prefix, put_leased, watch};
use crate::{Error, Result};

const ANSWER_WITHIN: Duration = Duration::from_millis(300);
/// Removes the key of a challenger that died itself.
const KEY_SECONDS: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Challenge {
    Answered,
    /// etcd worked and the node did not answer. Its lease in etcd, if it had one, has been revoked.
    Silent,
}

impl Etcd {
    pub async fn challenge(&self, incarnation: Incarnation) -> Result<Challenge> {
        // Each challenger has a key of its own, so that none takes another's removal for the answer.
        let own_lease = self.grant(KEY_SECONDS).await?;
        let key = self.keys.challenge(incarnation, own_lease);
        let asked =
            self.transact(Txn::new().and_then([put_leased(&key, "", own_lease), get_prefix(&self.keys.nodes)])).await?;
        let turn = self.link.turn();
        sleep(ANSWER_WITHIN).await;

        // A write queues behind the node's answer where a read could overtake it. It is not retried: a node cannot
        // answer through an etcd that is failing.
        let began = Instant::now();
        let removed = self.link.call_once(turn, |mut client| async move { client.delete(key, None).await }).await?;
        if removed.deleted() == 0 {
            return Ok(Challenge::Answered);
        }
        let term = |header: Option<&ResponseHeader>| header.map(ResponseHeader::raft_term);
        if began.elapsed() > ANSWER_WITHIN || term(asked.header()) != term(removed.header()) {
            return Err(Error::unavailable(self.link.server(turn), "it stalled or changed leader during a challenge"));
        }
        for entry in entries(&asked) {
            if self.member(&entry).is_some_and(|member| member.incarnation == incarnation) {
                self.revoke(entry.lease()).await?;
            }
        }
        Ok(Challenge::Silent)
    }

    /// Answers challenges to this incarnation until the future is dropped. It outlasts any etcd failure.
    pub async fn answer_challenges(&self, incarnation: Incarnation) {
        let prefix = self.keys.challenges(incarnation);
        let mut ticks = watch::ticks(self.link.clone(), prefix.clone(), |_| true);
        while ticks.next().await.is_some() {
            // A failed call restarts the watch, which then ticks again.
            if let Err(error) = self.remove_any(&prefix).await {
                tracing::debug!(%error, "could not look for challenges");
            }
        }
    }

    /// Reads first, so that an idle node writes nothing.
    async fn remove_any(&self, prefix: &str) -> Result<()> {
        if !self.read(get_prefix(prefix)).await?.is_empty() {
            let remove = TxnOp::delete(prefix, Some(DeleteOptions::new().with_prefix()));
            self.transact(Txn::new().and_then([remove])).await?;
        }
        Ok(())
    }
}

//! What this node asks of its peers, and waits for.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::join_all;
use tickring_model::*;

use super::Cluster;
use super::link::ASK_PATIENCE;
use super::wire::Request;
use crate::handle::tell_patience;
use crate::shared::Shared;
use crate::{NodeError, Result};

const RELAY_PATIENCE: Duration = Duration::from_secs(10);
const TELL_AGAIN_AFTER: Duration = Duration::from_millis(100);
/// A peer that is slower reloads the catalog by itself within a second.
const CATALOG_PATIENCE: Duration = Duration::from_secs(1);

impl Cluster {
    async fn ask<T: serde::de::DeserializeOwned>(
        &self,
        peer: Incarnation,
        request: Request,
        patience: Duration,
    ) -> Result<T> {
        self.link(peer)
            .ok_or_else(|| NodeError::Unavailable("that node has gone".into()))?
            .ask(&request, patience)
            .await
    }

    /// Goes through the relay while there is one. A batch is applied once, however many ways it arrives.
    pub async fn commit(&self, batch: &Batch, direct: impl Future<Output = Result<Committed>>) -> Result<Committed> {
        let mut relay = self.relay.subscribe();
        let peer = *relay.borrow_and_update();
        let attempt = async {
            match peer {
                Some(peer) => self.ask(peer, Request::Commit(batch.clone()), RELAY_PATIENCE).await,
                None => direct.await,
            }
        };
        tokio::select! {
            result = attempt => result,
            _ = relay.changed() => Err(NodeError::Unavailable("results now take another way to the database".into())),
        }
    }

    pub async fn catalog_changed(&self) {
        let peers: Vec<_> = self.links.read().keys().copied().collect();
        join_all(peers.into_iter().map(|peer| self.ask::<()>(peer, Request::CatalogChanged, CATALOG_PATIENCE))).await;
    }

    /// Gives the workers that may not have been told.
    pub async fn tell_workers(
        &self,
        gateway: Incarnation,
        messages: Vec<(WorkerSession, Bytes)>,
    ) -> Vec<WorkerSession> {
        let all = messages.iter().map(|(session, _)| *session).collect();
        self.ask(gateway, Request::TellWorkers(messages), RELAY_PATIENCE).await.unwrap_or(all)
    }

    pub async fn drain(&self, peer: Incarnation, draining: bool) -> Result<()> {
        self.ask(peer, Request::Drain(draining), ASK_PATIENCE).await
    }

    /// The owners are read after the write, so whoever takes a group later reads the new definitions with it.
    pub async fn tell(&self, node: &Shared, versions: &[(Group, u64)]) -> bool {
        let deadline = Instant::now() + tell_patience(versions.len());
        let mut untold = versions.to_vec();
        let telling = async {
            loop {
                if let Ok(rows) = node.store.owners(&Vec::from_iter(untold.iter().map(|(group, _)| *group))).await {
                    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
                    for (version, owner) in
                        untold.iter().zip(rows).filter_map(|(version, row)| Some((version, row.owner?)))
                    {
                        by_owner.entry(owner).or_default().push(*version);
                    }
                    let told = join_all(
                        by_owner.iter().map(|(owner, versions)| self.tell_owner(node, *owner, versions.clone())),
                    )
                    .await;
                    untold = by_owner
                        .into_values()
                        .zip(told)
                        .filter(|(_, told)| !told)
                        .flat_map(|(versions, _)| versions)
                        .collect();
                }
                if untold.is_empty() {
                    return;
                }
                tokio::time::sleep(TELL_AGAIN_AFTER).await;
            }
        };
        tokio::time::timeout_at(deadline.into(), telling).await.is_ok()
    }

    async fn tell_owner(&self, node: &Shared, owner: Incarnation, versions: Vec<(Group, u64)>) -> bool {
        if node.status.borrow().incarnation == owner {
            return node.tell(versions).await;
        }
        let patience = tell_patience(versions.len());
        self.ask(owner, Request::Tell(versions), patience).await.unwrap_or(false)
    }
}

//! A node's key, and the lease that keeps it.

use etcd_client::{Compare, CompareOp, Txn, TxnOp};
use tickring_model::{LEASE, Member};

use super::{Etcd, entries, put_leased};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Registration {
    key: String,
    pub(super) lease: i64,
}

#[derive(Clone, Debug)]
pub enum Admission {
    Registered(Registration),
    /// Another incarnation holds the name. If it is dead, its lease ends by itself or by a challenge.
    NameTaken(Member),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Renewal {
    Alive,
    /// The lease or the key is gone. Only registering again brings it back.
    Lost,
}

impl Etcd {
    /// Writes the member under a new lease, in place of any earlier registration of the same incarnation.
    pub async fn register(&self, member: &Member) -> Result<Admission> {
        /// One to find the holder, one to replace it, and one in case it went meanwhile.
        const TRIES_MAX: usize = 3;
        let (key, lease) = (self.keys.node(&member.name), self.grant(LEASE / 1000).await?);
        let mut revision = 0;
        for _ in 0..TRIES_MAX {
            let txn = Txn::new()
                .when([Compare::mod_revision(&*key, CompareOp::Equal, revision)])
                .and_then([put_member(&key, member, lease)?])
                .or_else([TxnOp::get(&*key, None)]);
            let answer = self.transact(txn).await?;
            if answer.succeeded() {
                return Ok(Admission::Registered(Registration { key, lease }));
            }
            let held = entries(&answer).pop();
            revision = held.as_ref().map_or(0, |entry| entry.mod_revision());
            let Some(entry) = held.filter(|entry| entry.lease() != 0) else { continue };
            match self.member(&entry) {
                Some(holder) if holder.incarnation == member.incarnation => {}
                Some(holder) => return Ok(Admission::NameTaken(holder)),
                None => break,
            }
        }
        Err(Error::unavailable(self.link.server(self.link.turn()), format!("something else is writing {key}")))
    }

    /// `Alive` means that the lease lasts [`LEASE`] from when this was called.
    pub async fn renew(&self, registration: &Registration) -> Result<Renewal> {
        let Registration { key, lease } = registration;
        self.link
            .call(|mut client| async move {
                // An old etcd renews a revoked lease, and so does a deposed leader. A linearizable read exposes both.
                let mut leases = client.lease_client();
                let (renewed, read) = tokio::join!(leases.keep_alive(*lease), client.get(key.as_str(), None));
                let is_ours = read?.kvs().first().is_some_and(|entry| entry.lease() == *lease);
                match renewed {
                    Ok(_) if is_ours => Ok(Renewal::Alive),
                    Ok(_) => Ok(Renewal::Lost),
                    Err(error) if is_missing_lease(&error) => Ok(Renewal::Lost),
                    Err(error) => Err(error),
                }
            })
            .await
    }

    /// Rewrites the member, and renews nothing. Its name must not change.
    pub async fn update(&self, registration: &Registration, member: &Member) -> Result<Renewal> {
        let Registration { key, lease } = registration;
        let is_ours = Compare::lease(key.as_str(), CompareOp::Equal, *lease);
        let answer = self.transact(Txn::new().when([is_ours]).and_then([put_member(key, member, *lease)?])).await?;
        Ok(if answer.succeeded() { Renewal::Alive } else { Renewal::Lost })
    }

    pub async fn leave(&self, registration: Registration) -> Result<()> {
        self.revoke(registration.lease).await
    }

    pub(super) async fn grant(&self, seconds: i64) -> Result<i64> {
        Ok(self.link.call(|mut client| async move { client.lease_grant(seconds, None).await }).await?.id())
    }

    pub(super) async fn revoke(&self, lease: i64) -> Result<()> {
        self.link
            .call(|mut client| async move {
                match client.lease_revoke(lease).await {
                    Err(error) if !is_missing_lease(&error) => Err(error),
                    _ => Ok(()),
                }
            })
            .await
    }
}

fn put_member(key: &str, member: &Member, lease: i64) -> Result<TxnOp> {
    let json = serde_json::to_string(member).map_err(|error| Error::Settings(error.to_string()))?;
    Ok(put_leased(key, &json, lease))
}

fn is_missing_lease(error: &etcd_client::Error) -> bool {
    let message = match error {
        etcd_client::Error::LeaseKeepAliveError(message) => message,
        etcd_client::Error::GRpcStatus(status) => status.message(),
        _ => return false,
    };
    message.ends_with("lease not found")
}

//! Incarnations and their leases.

use std::collections::HashMap;

use tickring_model::{Incarnation, LEASE, Ms, NodeRow, Roster};

use crate::sql::{Engine, Lane, OnConflict, Session, values};
use crate::{Result, Store};

/// SQLite has one writer, behind which a renewal would queue. It also has one process, so renewals can stay here.
pub(crate) type Renewals = tokio::sync::Mutex<HashMap<Incarnation, Ms>>;

/// A renewal must change the row even within the millisecond of the last one, so it may run this far ahead.
const RENEWAL_LEAD_MAX: Ms = 100;

impl Store {
    /// Idempotent. It does not bring back an incarnation that was ended.
    pub async fn register(&self, incarnation: Incarnation, name: &str, address: &str) -> Result<()> {
        let mut session = self.database().write(Lane::Lease, "register this node").await?;
        let now: Ms = session.int("SELECT {now}", &[]).await?.unwrap_or_default();
        let row = values![incarnation, name, address, now + LEASE, 0i64];
        let columns = "incarnation, name, address, expires_at, ended_at";
        session.insert("tickring_nodes", columns, vec![row], OnConflict::Ignore).await
    }

    /// Renews the lease, even one that has run out, unless the incarnation was ended.
    pub async fn renew(&self, incarnation: Incarnation) -> Result<Roster> {
        let mut session = self.database().read(Lane::Lease, "renew this node's lease").await?;
        if session.engine() != Engine::Sqlite {
            let sql = "UPDATE tickring_nodes SET expires_at = CASE WHEN expires_at - {now} - ? BETWEEN 0 AND ? \
                THEN expires_at + 1 ELSE {now} + ? END WHERE incarnation = ? AND ended_at = 0";
            session.execute(sql, &values![LEASE, RENEWAL_LEAD_MAX, LEASE, incarnation]).await?;
            return roster(&mut session).await;
        }
        let mut renewals = self.shared.renewals.lock().await;
        let mut roster = roster(&mut session).await?;
        for node in &mut roster.nodes {
            let expires_at = renewals.entry(node.incarnation).or_insert(node.expires_at);
            if node.incarnation == incarnation {
                let ahead = (0..=RENEWAL_LEAD_MAX).contains(&(*expires_at - roster.now - LEASE));
                *expires_at = if ahead { *expires_at + 1 } else { roster.now + LEASE };
            }
            node.expires_at = *expires_at;
        }
        Ok(roster)
    }

    /// Ends an incarnation for good or, given `if_expires_at`, only if it has not renewed since that was read.
    /// Returns whether it is now gone.
    pub async fn end_node(&self, incarnation: Incarnation, if_expires_at: Option<Ms>) -> Result<bool> {
        let mut tx = self.database().transaction(Lane::Journal, "end a node's lease").await?;
        let renewals = self.shared.renewals.lock().await;
        let sql = "SELECT expires_at FROM tickring_nodes WHERE incarnation = ? AND ended_at = 0 {for_update}";
        let Some(stored) = tx.int(sql, &values![incarnation]).await? else { return Ok(true) };
        if if_expires_at.is_some_and(|expected| expected != *renewals.get(&incarnation).unwrap_or(&stored)) {
            return Ok(false);
        }
        tx.execute("UPDATE tickring_nodes SET ended_at = {now} WHERE incarnation = ?", &values![incarnation]).await?;
        tx.commit().await.map(|()| true)
    }

    /// For a lone node as it starts: every other incarnation is an earlier self.
    pub async fn end_other_nodes(&self, me: Incarnation) -> Result<()> {
        let mut session = self.database().write(Lane::Journal, "end earlier leases").await?;
        let sql = "UPDATE tickring_nodes SET ended_at = {now} WHERE ended_at = 0 AND incarnation <> ?";
        session.execute(sql, &values![me]).await
    }

    /// The value kept under `name`, which is `proposal` if there was none: the first writer wins.
    pub async fn shared_value(&self, name: &str, proposal: &str) -> Result<String> {
        let mut session = self.database().write(Lane::Request, "agree on a shared value").await?;
        loop {
            if let Some(row) = session.row("SELECT content FROM tickring_values WHERE name = ?", &values![name]).await?
            {
                return row.text(0);
            }
            session
                .insert("tickring_values", "name, content", vec![values![name, proposal]], OnConflict::Ignore)
                .await?;
        }
    }
}

async fn roster(session: &mut Session) -> Result<Roster> {
    let sql = "SELECT {now}, n.incarnation, n.name, n.address, n.expires_at \
        FROM (SELECT 1 AS one) c LEFT JOIN tickring_nodes n ON n.ended_at = 0 ORDER BY n.incarnation";
    let mut roster = Roster { now: 0, nodes: Vec::new() };
    for row in session.rows(sql, &[]).await? {
        roster.now = row.int(0)?;
        if let Some(incarnation) = row.nullable_int(1)? {
            roster.nodes.push(NodeRow {
                incarnation,
                name: row.text(2)?,
                address: row.text(3)?,
                expires_at: row.int(4)?,
            });
        }
    }
    Ok(roster)
}

/// The incarnations that have not been ended.
pub(crate) async fn living(session: &mut Session) -> Result<Vec<Incarnation>> {
    session.ints("SELECT incarnation FROM tickring_nodes WHERE ended_at = 0", &[]).await
}

//! Places in pools. Tickets are granted in the order in which they were asked for, under the lock on the pool's row.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tickring_model::{Message, RunId};

use crate::error::readable;
use crate::sql::{Lane, OnConflict, Session, Value, values};
use crate::{Result, Store};

/// A pool that has been deleted holds nobody back.
const UNLIMITED: i64 = u32::MAX as i64;

#[derive(Default)]
pub(crate) struct PoolChanges {
    /// New limits, by `namespace/name`. `None` deletes the pool.
    pub limits: BTreeMap<Arc<str>, Option<u32>>,
    pub joins: Vec<(Arc<str>, RunId)>,
    pub leaves: Vec<(Arc<str>, RunId)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PoolUse {
    pub granted: u64,
    pub waiting: u64,
}

impl PoolChanges {
    /// Returns the grants, to be posted in the same transaction.
    pub async fn apply(self, tx: &mut Session) -> Result<Vec<Message>> {
        let asked = self.joins.iter().chain(&self.leaves).map(|(pool, _)| pool);
        let pools: BTreeSet<Arc<str>> = asked.chain(self.limits.keys()).cloned().collect();
        let sql = "SELECT pool, places FROM tickring_pools {by_key} WHERE pool IN ? ORDER BY pool {for_update}";
        let mut places = BTreeMap::new();
        for row in tx.for_list(sql, &[], Value::texts(pools.iter().map(|pool| &**pool).collect::<Vec<_>>())).await? {
            places.insert(row.text(0)?, row.int::<i64>(1)?);
        }

        let (mut set, mut deleted) = (Vec::new(), Vec::new());
        for (pool, limit) in &self.limits {
            places.insert(pool.to_string(), limit.map_or(UNLIMITED, i64::from));
            match limit {
                Some(limit) => set.push(values![&**pool, *limit]),
                None => deleted.push(pool.to_string()),
            }
        }
        tx.insert("tickring_pools", "pool, places", set, OnConflict::Replace(1)).await?;
        tx.delete("tickring_pools", "pool", Value::texts(deleted)).await?;

        let tickets = self.joins.iter().map(|(pool, run)| values![&**pool, run.to_string(), run.job.group(), false]);
        tx.insert("tickring_tickets", "pool, run, grp, granted", tickets.collect(), OnConflict::Ignore).await?;
        remove_tickets(tx, self.leaves).await?;

        let mut grants = Vec::new();
        for pool in pools {
            grant(tx, &pool, places.get(&*pool).copied().unwrap_or(UNLIMITED), &mut grants).await?;
        }
        Ok(grants)
    }
}

async fn remove_tickets(tx: &mut Session, leaves: Vec<(Arc<str>, RunId)>) -> Result<()> {
    let leaves: BTreeSet<_> = leaves.iter().map(|(pool, run)| (pool.to_string(), run.to_string())).collect();
    let runs = Value::texts(leaves.iter().map(|(_, run)| run));
    let mut ids: Vec<i64> = Vec::new();
    for row in tx.for_list("SELECT id, pool, run FROM tickring_tickets WHERE run IN ?", &[], runs).await? {
        if leaves.contains(&(row.text(1)?, row.text(2)?)) {
            ids.push(row.int(0)?);
        }
    }
    tx.delete("tickring_tickets", "id", Value::Ints(ids)).await
}

async fn grant(tx: &mut Session, pool: &str, places: i64, grants: &mut Vec<Message>) -> Result<()> {
    let sql = "SELECT COUNT(*) FROM tickring_tickets WHERE pool = ? AND granted = 1";
    let free = places - tx.int::<i64>(sql, &values![pool]).await?.unwrap_or(0);
    if free <= 0 {
        return Ok(());
    }
    let sql = "SELECT id, run FROM tickring_tickets WHERE pool = ? AND granted = 0 ORDER BY id LIMIT ?";
    let mut ids = Vec::new();
    for row in tx.rows(sql, &values![pool, free]).await? {
        ids.push(row.int(0)?);
        grants.extend(readable("a pool's ticket", row.text(1)?.parse()).map(Message::PoolGranted));
    }
    tx.for_list("UPDATE tickring_tickets {by_key} SET granted = 1 WHERE id IN ?", &[], Value::Ints(ids)).await.map(drop)
}

impl Store {
    /// By `namespace/name`. A pool that no run holds or waits for is left out.
    pub async fn pool_use(&self) -> Result<BTreeMap<String, PoolUse>> {
        let mut session = self.database().read(Lane::Request, "count the pools' runs").await?;
        let mut pools = BTreeMap::<_, PoolUse>::new();
        for row in
            session.rows("SELECT pool, granted, COUNT(*) FROM tickring_tickets GROUP BY pool, granted", &[]).await?
        {
            let pool = pools.entry(row.text(0)?).or_default();
            *(if row.int(1)? { &mut pool.granted } else { &mut pool.waiting }) = row.int(2)?;
        }
        Ok(pools)
    }
}

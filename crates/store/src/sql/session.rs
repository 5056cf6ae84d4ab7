//! A turn on a connection. The connection is kept only while its state is known: an error, a timeout or a cancelled
//! call closes it, and with it any transaction.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::connection::{Connection, Mode};
use super::pool::Pool;
use super::value::Int;
use super::{Engine, Lane, Row, Value, failure};
use crate::{Outage, Result, StoreError};

/// Connecting to a server, or beginning a transaction there, waits for no lock. Silence means that it is gone.
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Session {
    pool: Arc<Pool>,
    connection: Option<Connection>,
    /// A statement has been sent, so another connection cannot take this one's place.
    used: bool,
    in_transaction: bool,
    turn: Option<OwnedSemaphorePermit>,
    action: &'static str,
}

impl Session {
    pub(super) async fn new(pool: Arc<Pool>, action: &'static str) -> Result<Self> {
        let turn = timeout(pool.lane.limits().timeout, pool.turns.clone().acquire_owned()).await;
        let mut session = Self { pool, connection: None, used: false, in_transaction: false, turn: None, action };
        session.turn = match turn {
            Ok(Ok(turn)) => Some(turn),
            Ok(Err(_)) => return Err(session.unreachable("has been closed")),
            Err(_) => return Err(session.unreachable("is too busy")),
        };
        session.connection = session.pool.idle().pop();
        Ok(session)
    }

    pub fn engine(&self) -> Engine {
        self.pool.address.engine()
    }

    pub(super) async fn begin(mut self, begin: &str, silence_of: Lane) -> Result<Self> {
        let limit = self.engine().limit_silence(silence_of.limits().silence);
        self.send(&format!("{begin}; {limit}"), &[], Mode::Script, self.greeting_timeout()).await?;
        self.in_transaction = true;
        Ok(self)
    }

    /// To be called before taking a lock that commits wait for.
    pub async fn hurry(&mut self) -> Result<()> {
        match self.engine() {
            Engine::Sqlite => Ok(()),
            engine => self.script(&engine.limit_silence(Lane::Journal.limits().silence)).await,
        }
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script(&self.engine().end("COMMIT")).await?;
        self.in_transaction = false;
        Ok(())
    }

    /// Closes the connection, and so frees whatever it holds.
    pub fn disconnect(mut self) {
        self.connection = None;
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        self.run(sql, &[], Mode::Script).await.map(drop)
    }

    pub async fn execute(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        self.rows(sql, values).await.map(drop)
    }

    pub async fn rows(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        self.run(sql, values, Mode::Prepared).await
    }

    pub async fn row(&mut self, sql: &str, values: &[Value]) -> Result<Option<Row>> {
        Ok(self.rows(sql, values).await?.pop())
    }

    /// The first column of each row.
    pub async fn ints<T: Int>(&mut self, sql: &str, values: &[Value]) -> Result<Vec<T>> {
        self.rows(sql, values).await?.iter().map(|row| row.int(0)).collect()
    }

    pub async fn int<T: Int>(&mut self, sql: &str, values: &[Value]) -> Result<Option<T>> {
        Ok(self.ints(sql, values).await?.pop())
    }

    pub(super) async fn run(&mut self, sql: &str, values: &[Value], mode: Mode) -> Result<Vec<Row>> {
        self.send(&self.engine().spell(sql), values, mode, self.pool.lane.limits().timeout).await
    }

    async fn send(&mut self, sql: &str, values: &[Value], mode: Mode, limit: Duration) -> Result<Vec<Row>> {
        let mut may_be_stale = !self.used && self.connection.is_some();
        loop {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None if self.used => return Err(self.unreachable("lost the connection")),
                None => self.connect().await?,
            };
            let Ok(result) = timeout(limit, connection.run(sql, values, mode)).await else {
                self.used = true;
                self.pool.idle().clear();
                return Err(self.unreachable(&format!("did not answer within {} s", limit.as_secs())));
            };
            let error = match result {
                Err(error) if !failure::is_duplicate_index(&error) => {
                    failure::classify(self.engine(), self.action, &error)
                }
                result => {
                    (self.connection, self.used) = (Some(connection), true);
                    return Ok(result.unwrap_or_default());
                }
            };
            let lost = matches!(error.outage(), Some(Outage::Unreachable | Outage::ReadOnly));
            if !lost || self.engine() == Engine::Sqlite {
                self.used = true;
                return Err(error);
            }
            // After a restart or a failover, the other idle connections are no better.
            self.pool.idle().clear();
            if !std::mem::take(&mut may_be_stale) {
                self.used = true;
                return Err(error);
            }
        }
    }

    async fn connect(&mut self) -> Result<Connection> {
        let connecting = self.pool.address.connect(self.pool.lane);
        match timeout(self.greeting_timeout(), Box::pin(connecting)).await {
            Ok(connection) => connection.map_err(|error| failure::classify(self.engine(), self.action, &error)),
            Err(_) => Err(self.unreachable("does not answer")),
        }
    }

    fn greeting_timeout(&self) -> Duration {
        let timeout = self.pool.lane.limits().timeout;
        if self.engine() == Engine::Sqlite { timeout } else { timeout.min(GREETING_TIMEOUT) }
    }

    fn unreachable(&self, what: &str) -> StoreError {
        let cause = format!("{} {what}", self.engine().name());
        StoreError::Unavailable { action: self.action, outage: Outage::Unreachable, cause }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        if !self.in_transaction {
            self.pool.idle().push(connection);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (pool, turn, rollback) = (self.pool.clone(), self.turn.take(), self.engine().end("ROLLBACK"));
            runtime.spawn(async move {
                if let Ok(Ok(_)) = timeout(GREETING_TIMEOUT, connection.run(&rollback, &[], Mode::Script)).await {
                    pool.idle().push(connection);
                }
                drop(turn);
            });
        }
    }
}

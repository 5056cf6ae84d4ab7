//! What is defined besides jobs. It is small, so each node holds all of it.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use prost::Message;
use tickring_model::codec;
use tickring_proto::{AlertSpec, CalendarSpec, PoolSpec};

use crate::error::readable;
use crate::sql::{Lane, OnConflict, Session, values};
use crate::{Result, Secret, Store, Token};

/// Calendars, pools, alerts and secrets go by `namespace/name`.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Rises with every change.
    pub version: u64,
    pub calendars: BTreeMap<String, CalendarSpec>,
    pub pools: BTreeMap<String, PoolSpec>,
    pub alerts: BTreeMap<String, AlertSpec>,
    /// By namespace. One that is left out may call any host.
    pub allowed_hosts: BTreeMap<String, Vec<String>>,
    /// By name.
    pub tokens: BTreeMap<String, Token>,
    pub secrets: BTreeMap<String, Secret>,
}

/// What a job can name, besides other jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ResourceKind {
    Calendar = 1,
    Pool = 2,
    Alert = 3,
}

impl ResourceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Calendar => "calendar",
            Self::Pool => "pool",
            Self::Alert => "alert",
        }
    }
}

/// The `kind` column.
const CALENDAR: i64 = ResourceKind::Calendar as i64;
const POOL: i64 = ResourceKind::Pool as i64;
const ALERT: i64 = ResourceKind::Alert as i64;
pub(crate) const ALLOWED_HOSTS: i64 = 4;
pub(crate) const TOKEN: i64 = 5;
pub(crate) const SECRET: i64 = 6;

const VERSION: &str = "SELECT n FROM tickring_counters WHERE name = 'catalog'";

impl Store {
    /// The current catalog. While it has not changed, this is one small query, and gives the same `Arc`.
    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        self.current_catalog(&mut self.database().read(Lane::Request, "read the catalog").await?, VERSION).await
    }

    /// Takes the lock that every writer of definitions holds, so none of them can change until `tx` ends.
    pub(crate) async fn lock_definitions(&self, tx: &mut Session) -> Result<Arc<Catalog>> {
        self.current_catalog(tx, &format!("{VERSION} {{for_update}}")).await
    }

    async fn current_catalog(&self, session: &mut Session, version_query: &str) -> Result<Arc<Catalog>> {
        let version = session.int(version_query, &[]).await?.unwrap_or(0);
        let cache = || self.shared.catalog.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(catalog) = cache().clone().filter(|catalog| catalog.version == version) {
            return Ok(catalog);
        }
        // The rows may be newer than the version. Then it is no longer current, and they are read again next time.
        let mut catalog = Catalog { version, ..Catalog::default() };
        for row in session.rows("SELECT kind, path, data FROM tickring_catalog", &[]).await? {
            catalog.add(row.int(0)?, row.text(1)?, row.bytes(2)?);
        }
        Ok(cache().insert(Arc::new(catalog)).clone())
    }
}

impl Catalog {
    fn add(&mut self, kind: i64, path: String, data: &[u8]) {
        fn add<T, E: std::fmt::Display>(map: &mut BTreeMap<String, T>, path: String, decoded: Result<T, E>) {
            map.extend(readable(&path, decoded).map(|item| (path, item)));
        }
        match kind {
            CALENDAR => add(&mut self.calendars, path, Message::decode(data)),
            POOL => add(&mut self.pools, path, Message::decode(data)),
            ALERT => add(&mut self.alerts, path, Message::decode(data)),
            // A limit that cannot be read must not be lifted.
            ALLOWED_HOSTS => {
                add(&mut self.allowed_hosts, path, codec::decode(data).or(Ok::<_, &str>(vec!["invalid".into()])))
            }
            TOKEN => add(&mut self.tokens, path, codec::decode(data)),
            SECRET => add(&mut self.secrets, path, codec::decode(data)),
            _ => {}
        }
    }
}

/// New contents by kind and path. `None` deletes.
pub(crate) type CatalogChanges = BTreeMap<(i64, String), Option<Vec<u8>>>;

pub(crate) async fn save(tx: &mut Session, changes: CatalogChanges) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let mut rows = Vec::new();
    for ((kind, path), data) in changes {
        match data {
            Some(data) => rows.push(values![kind, path, data]),
            None => {
                tx.execute("DELETE FROM tickring_catalog WHERE kind = ? AND path = ?", &values![kind, path]).await?
            }
        }
    }
    tx.insert("tickring_catalog", "kind, path, data", rows, OnConflict::Replace(2)).await?;
    tx.execute("UPDATE tickring_counters SET n = n + 1 WHERE name = 'catalog'", &[]).await
}

//! Changes in the nodes' health, for people to read.

use serde::{Deserialize, Serialize};
use tickring_model::{Ms, codec};

use crate::error::readable;
use crate::sql::{Lane, OnConflict, values};
use crate::{PAGE_MAX, Result, Store};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HealthRecord {
    pub at: Ms,
    pub node: String,
    pub message: String,
}

impl Store {
    pub async fn add_health(&self, records: &[HealthRecord]) -> Result<()> {
        let mut tx = self.database().transaction(Lane::Request, "record health events").await?;
        let rows = records.iter().map(|record| values![record.at, codec::encode(record)]).collect();
        tx.insert("tickring_health", "written_at, data", rows, OnConflict::Fail).await?;
        tx.commit().await
    }

    /// Newest first.
    pub async fn health(&self, limit: usize) -> Result<Vec<HealthRecord>> {
        let mut session = self.database().read(Lane::Request, "read health events").await?;
        let sql = "SELECT data FROM tickring_health ORDER BY written_at DESC, id DESC LIMIT ?";
        let mut records = Vec::new();
        for row in session.rows(sql, &values![limit.min(PAGE_MAX)]).await? {
            records.extend(readable("a health event", codec::decode::<HealthRecord>(row.bytes(0)?)));
        }
        Ok(records)
    }
}

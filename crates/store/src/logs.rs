//! The output of attempts, in chunks that are known by their offsets.

use tickring_model::{AttemptId, RunId};

use crate::sql::{Lane, OnConflict, Value, values};
use crate::{Result, Store};

/// Of each attempt's output, the last so many bytes are kept.
pub const LOG_BYTES_KEPT: u64 = 10 << 20;
const ROW_BYTES_MAX: usize = 64 << 10;
/// With [`ROW_BYTES_MAX`], a read gives at most 4 MiB.
const ROWS_PER_READ_MAX: usize = 64;
const ATTEMPT: &str = "run = ? AND part = ? AND attempt = ?";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogChunk {
    /// Of the first byte.
    pub offset: u64,
    pub data: Vec<u8>,
}

/// An attempt that has output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogExtent {
    pub id: AttemptId,
    /// The offset after its last byte.
    pub end: u64,
}

fn key(id: AttemptId, rest: Vec<Value>) -> Vec<Value> {
    [values![id.run.to_string(), id.part, id.number], rest].concat()
}

impl Store {
    /// Sending bytes again, even cut differently, changes nothing that is read.
    pub async fn append_log(&self, id: AttemptId, offset: u64, data: &[u8]) -> Result<()> {
        let mut session = self.database().write(Lane::Request, "save a run's output").await?;
        let now: i64 = session.int("SELECT {now}", &[]).await?.unwrap_or_default();
        let mut end = offset.min(i64::MAX as u64 / 2);
        let mut rows = Vec::new();
        for piece in data.chunks(ROW_BYTES_MAX) {
            end += piece.len() as u64;
            rows.push(key(id, values![end, end - piece.len() as u64, id.run.job, now, piece.to_vec()]));
        }
        let columns = "run, part, attempt, end_offset, start_offset, job, written_at, data";
        session.insert("tickring_logs", columns, rows, OnConflict::Ignore).await?;
        if let Some(kept_from) = end.checked_sub(LOG_BYTES_KEPT) {
            let sql = format!("DELETE FROM tickring_logs WHERE {ATTEMPT} AND end_offset <= ?");
            session.execute(&sql, &key(id, values![kept_from])).await?;
        }
        Ok(())
    }

    /// Some unbroken output from `offset` on, or from later if that part was dropped. Empty only at the end.
    pub async fn read_log(&self, id: AttemptId, offset: u64) -> Result<LogChunk> {
        let sql = format!(
            "SELECT start_offset, data FROM tickring_logs WHERE {ATTEMPT} AND end_offset > ? ORDER BY end_offset LIMIT ?"
        );
        let mut session = self.database().read(Lane::Request, "read a run's output").await?;
        let rows = session.rows(&sql, &key(id, values![offset.min(i64::MAX as u64), ROWS_PER_READ_MAX])).await?;
        let mut pieces = rows.iter().map(|row| Ok((row.int::<u64>(0)?, row.bytes(1)?))).collect::<Result<Vec<_>>>()?;
        pieces.sort_by_key(|(start, _)| *start);
        let mut chunk =
            LogChunk { offset: pieces.first().map_or(offset, |(start, _)| offset.max(*start)), data: Vec::new() };
        for (start, data) in pieces {
            let Some(known) = (chunk.offset + chunk.data.len() as u64).checked_sub(start) else { break };
            chunk.data.extend_from_slice(data.get(known as usize..).unwrap_or_default());
        }
        Ok(chunk)
    }

    /// The run's attempts that have output, in order of part and number.
    pub async fn logs(&self, run: RunId) -> Result<Vec<LogExtent>> {
        let sql = "SELECT part, attempt, MAX(end_offset) FROM tickring_logs WHERE run = ? \
            GROUP BY part, attempt ORDER BY part, attempt";
        let mut session = self.database().read(Lane::Request, "read a run's output").await?;
        let extent = |row: crate::sql::Row| {
            Ok(LogExtent { id: AttemptId { run, part: row.int(0)?, number: row.int(1)? }, end: row.int(2)? })
        };
        session.rows(sql, &values![run.to_string()]).await?.into_iter().map(extent).collect()
    }
}

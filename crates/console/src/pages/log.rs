//! A stretch of what an attempt printed: the end of it, unless the reader goes back.

use tickring_api::Result;
use tickring_proto::{ListRunLogsRequest, ReadRunLogRequest};

use crate::visit::Visit;

const BYTES_SHOWN: u64 = 128 << 10;
const READS_MAX: usize = 64;

pub struct Log {
    /// Those that printed something.
    pub attempts: Vec<u32>,
    pub attempt: u32,
    pub text: String,
    /// Where the stretch before this one ends, if it was kept.
    pub earlier: Option<u64>,
    pub is_latest: bool,
}

/// None if the part has printed nothing.
pub async fn read(Visit { service, caller, fields, .. }: &Visit, part: u32) -> Result<Option<Log>> {
    let id = fields.text("id");
    let mut logs = service.list_run_logs(caller, ListRunLogsRequest { id: id.clone() }).await?.logs;
    logs.retain(|log| log.part == part && log.size > 0);
    let asked = logs.iter().find(|log| fields.is("attempt", &log.attempt.to_string()));
    let Some(log) = asked.or(logs.last()) else { return Ok(None) };
    let end = fields.get("until").parse().unwrap_or(log.size).min(log.size);
    let start = end.saturating_sub(BYTES_SHOWN);
    let (mut bytes, mut offset, mut earlier) = (Vec::new(), start, (start > 0).then_some(start));
    for _ in 0..READS_MAX {
        let request = ReadRunLogRequest { id: id.clone(), part, attempt: log.attempt, offset };
        let piece = service.read_run_log(caller, request).await?;
        if piece.offset > offset {
            earlier = None;
            bytes.extend("[…]\n".bytes());
        }
        bytes.extend(piece.data.iter().take(end.saturating_sub(piece.offset) as usize));
        offset = piece.offset + piece.data.len() as u64;
        if piece.data.is_empty() || offset >= end {
            break;
        }
    }
    Ok(Some(Log {
        attempts: logs.iter().map(|log| log.attempt).collect(),
        attempt: log.attempt,
        text: String::from_utf8_lossy(&bytes).into_owned(),
        earlier,
        is_latest: end == log.size,
    }))
}

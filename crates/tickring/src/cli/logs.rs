//! `tickring logs`.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stdout};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use tickring_client::Error;
use tickring_proto::{ListRunLogsRequest, ReadRunLogRequest, RunLog};

use super::output::{self, JsonList};
use super::runs::patiently;
use super::session::Session;

const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Logs {
    /// A run's id
    run: String,
    /// Keep printing until the run has ended
    #[arg(long, short)]
    follow: bool,
}

enum Printer {
    /// Exactly what was printed, for a file or a pipe.
    Bytes,
    /// With nothing that could steer it.
    Terminal,
    Json(JsonList),
}

impl Printer {
    /// Returns how many bytes it took. Text leaves a character that is cut in two for the next piece, if one may come.
    fn print(&mut self, log: &RunLog, offset: u64, data: &[u8], is_last: bool) -> Result<usize> {
        let cut = data.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let data = if is_last || matches!(self, Self::Bytes) { data } else { &data[..data.len() - cut] };
        let text = || String::from_utf8_lossy(data);
        match self {
            _ if data.is_empty() => {}
            Self::Bytes => stdout().write_all(data)?,
            Self::Terminal => {
                for piece in text().replace("\r\n", "\n").split_inclusive(['\n', '\t']) {
                    let words = piece.trim_end_matches(['\n', '\t']);
                    write!(stdout(), "{}{}", output::printable(words), &piece[words.len()..])?;
                }
            }
            Self::Json(list) => {
                list.add(&[json!({"part": log.part, "attempt": log.attempt, "offset": offset, "text": text()})])?;
            }
        }
        stdout().flush()?;
        Ok(data.len())
    }
}

impl Logs {
    async fn ask<T>(&self, ask: impl AsyncFn() -> Result<T, Error>) -> Result<T, Error> {
        if self.follow { patiently(ask).await } else { ask().await }
    }

    pub async fn run(self, session: &Session) -> Result<()> {
        let mut printer = match session.options.json {
            true => Printer::Json(JsonList::default()),
            false if stdout().is_terminal() => Printer::Terminal,
            false => Printer::Bytes,
        };
        let (mut offsets, mut heading) = (BTreeMap::new(), None);
        loop {
            let request = ListRunLogsRequest { id: self.run.clone() };
            let listed = self.ask(async || session.client.list_run_logs(request.clone()).await).await?;
            let is_final = listed.ended || !self.follow;
            for log @ &RunLog { part, attempt, size } in &listed.logs {
                let offset: &mut u64 = offsets.entry((part, attempt)).or_default();
                while *offset < size {
                    if heading.replace((part, attempt)) != Some((part, attempt)) && (listed.parts > 1 || attempt > 1) {
                        output::note(&format!("==> part {part}, attempt {attempt} <=="));
                    }
                    let request = ReadRunLogRequest { id: self.run.clone(), part, attempt, offset: *offset };
                    let read = self.ask(async || session.client.read_run_log(request.clone()).await).await?;
                    if read.offset > *offset {
                        output::note(&format!("({} bytes were not kept)", read.offset - *offset));
                    }
                    let reaches_end = read.offset + read.data.len() as u64 >= size;
                    // A piece that is too short for a whole character, and is not the newest, comes before a gap.
                    let is_last = if reaches_end { is_final } else { read.data.len() < char::MAX.len_utf8() };
                    *offset = read.offset + printer.print(log, read.offset, &read.data, is_last)? as u64;
                    if reaches_end || read.data.is_empty() {
                        break;
                    }
                }
            }
            if is_final {
                break;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        match printer {
            Printer::Json(list) => list.finish(),
            Printer::Terminal if offsets.is_empty() => {
                output::note("The run has printed nothing. `tickring attempts` shows its replies.");
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

//! Totals for each minute. Each writer has rows of its own, so commits do not wait for each other here.

use std::collections::BTreeMap;

use tickring_model::{Incarnation, Ms, Run, RunState};

use crate::sql::{Lane, OnConflict, Session, Value, values};
use crate::{Result, Store};

const MINUTE: Ms = 60_000;
pub(crate) const COLUMNS: &str = "start_at, writer, fires, failures, missed, started, lateness_sum, lateness_max";

/// The runs that ended in one minute, in all namespaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Minute {
    pub start: Ms,
    /// Runs in any state but `missed`.
    pub fires: u64,
    /// Of those: failed, timed out or unknown.
    pub failures: u64,
    /// Fires that were not sent.
    pub missed: u64,
    /// Runs that had an attempt. Lateness is from when each was due to its first.
    pub started: u64,
    pub lateness_sum: Ms,
    pub lateness_max: Ms,
}

impl Minute {
    fn count(&mut self, run: &Run) {
        if run.state == RunState::Missed {
            self.missed += run.detail.as_ref().and_then(|detail| detail.missed).map_or(1, |missed| missed.count);
            return;
        }
        self.fires += 1;
        self.failures += u64::from(run.state.is_trouble());
        if let Some(attempt) = run.parts.first().and_then(|part| part.attempts.first()) {
            let lateness = attempt.started.saturating_sub(run.due).clamp(0, u32::MAX.into());
            self.started += 1;
            self.lateness_sum += lateness;
            self.lateness_max = self.lateness_max.max(lateness);
        }
    }
}

pub(crate) fn rows(writer: Incarnation, ended: &[&Run]) -> Vec<Vec<Value>> {
    let mut minutes = BTreeMap::<Ms, Minute>::new();
    for run in ended {
        minutes.entry(run.ended_at - run.ended_at % MINUTE).or_default().count(run);
    }
    let row = |(start, Minute { fires, failures, missed, started, lateness_sum, lateness_max, .. }): (Ms, _)| {
        values![start, writer, fires, failures, missed, started, lateness_sum, lateness_max]
    };
    minutes.into_iter().map(row).collect()
}

pub(crate) async fn add(tx: &mut Session, rows: Vec<Vec<Value>>) -> Result<()> {
    tx.insert("tickring_minutes", COLUMNS, rows, OnConflict::Accumulate(2)).await
}

impl Store {
    /// The minutes that start in `[from, to)`, oldest first. One in which nothing ended is left out.
    pub async fn minutes(&self, from: Ms, to: Ms) -> Result<Vec<Minute>> {
        let sums = ["fires", "failures", "missed", "started", "lateness_sum"].map(|column| match self.engine() {
            crate::Engine::Postgres => format!("CAST(SUM({column}) AS BIGINT)"),
            _ => format!("SUM({column})"),
        });
        let sql = format!(
            "SELECT start_at, {}, MAX(lateness_max) FROM tickring_minutes WHERE start_at >= ? AND start_at < ? \
             GROUP BY start_at ORDER BY start_at",
            sums.join(", ")
        );
        let mut session = self.database().read(Lane::Request, "read the totals").await?;
        let minute = |row: crate::sql::Row| {
            Ok(Minute {
                start: row.int(0)?,
                fires: row.int(1)?,
                failures: row.int(2)?,
                missed: row.int(3)?,
                started: row.int(4)?,
                lateness_sum: row.int(5)?,
                lateness_max: row.int(6)?,
            })
        };
        session.rows(&sql, &values![from, to]).await?.into_iter().map(minute).collect()
    }
}

//! Where Tickring's rules give other times than Quartz's.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::DateTime;
use tickring_proto::TriggerSpec;
use tickring_schedule::{Error, TimeZone};

use super::trigger::schedule_of;
use super::zone::Zone;
use crate::NoteKind::FiresDifferently;
use crate::report::Notes;

/// Forty years of them, in which each date falls on each weekday.
const CLOCK_CHANGES_MAX: usize = 80;

pub(super) struct Differences {
    pub now: i64,
    /// For each zone, the wall-clock times that it will skip or repeat, as if they were in UTC.
    changes: BTreeMap<String, Vec<(i64, i64)>>,
}

impl Differences {
    pub fn new(now: i64) -> Self {
        Self { now, changes: BTreeMap::new() }
    }

    pub fn report(
        &mut self,
        spec: &TriggerSpec,
        zone: &Zone,
        start: Option<i64>,
        notes: &mut Notes,
    ) -> Result<(), Error> {
        let by_calendar = ["day", "week", "month", "year"].iter().any(|unit| spec.every.contains(unit));
        if spec.cron.is_empty() && spec.between.is_empty() && !by_calendar {
            return Ok(());
        }
        // In UTC, the schedule names wall-clock times whether or not they exist. A window is open at each second.
        let every = if spec.between.is_empty() { spec.every.clone() } else { "1s".to_owned() };
        let wall_times = schedule_of(&TriggerSpec { every, ..spec.clone() }, &TimeZone::UTC)?;
        let start = timestamp(start.unwrap_or(self.now));
        let origin = start.as_millisecond() + offset(&zone.rules, start);
        let changes = self.changes.entry(zone.name.clone()).or_insert_with(|| changes(&zone.rules, self.now));
        let mut met =
            changes.iter().filter_map(|(from, to)| wall_times.next(origin, from - 1).filter(|time| time < to));
        if let Some(time) = met.next() {
            let message = format!(
                "clock changes, first on {} in {}: Quartz drops or moves fires in a skipped or repeated hour",
                civil(time).date(),
                zone.name
            );
            notes.add(FiresDifferently, message);
        }

        let by_month = spec.every.contains("month") || spec.every.contains("year") && civil(origin).month() == 2;
        if by_month && civil(origin).day() > 28 {
            let day = civil(origin).day();
            let message =
                format!("month ends: after a short month Quartz stays early, and Tickring returns to day {day}");
            notes.add(FiresDifferently, message);
        }
        let monthday = spec.cron.split_whitespace().nth(3).unwrap_or_default().to_ascii_uppercase();
        if ["29W", "30W", "31W"].contains(&monthday.as_str()) || monthday.starts_with("L-") && monthday.ends_with('W') {
            let message = format!("month ends: Quartz's {monthday} can pick another day, or a month without that date");
            notes.add(FiresDifferently, message);
        }
        Ok(())
    }
}

fn changes(zone: &TimeZone, now: i64) -> Vec<(i64, i64)> {
    let span = |at: i64| {
        let (before, after) = (offset(zone, timestamp(at - 1_000)), offset(zone, timestamp(at)));
        (at + before.min(after), at + before.max(after))
    };
    zone.following(timestamp(now))
        .take(CLOCK_CHANGES_MAX)
        .map(|change| span(change.timestamp().as_millisecond()))
        .collect()
}

fn timestamp(instant: i64) -> Timestamp {
    Timestamp::from_millisecond(instant).unwrap_or_default()
}

fn offset(zone: &TimeZone, at: Timestamp) -> i64 {
    i64::from(zone.to_offset(at).seconds()) * 1_000
}

fn civil(wall_time: i64) -> DateTime {
    TimeZone::UTC.to_datetime(timestamp(wall_time))
}

//! Quartz's four kinds of trigger.

use tickring_proto::TriggerSpec;
use tickring_schedule::{EveryText, Schedule, TimeZone, format_duration, format_instant, format_time, parse_instant};

use super::differences::Differences;
use super::expression::as_quartz_reads;
use super::source::{Time, Timing, Trigger};
use super::zone::Zone;
use crate::NoteKind::{Changed, FiresDifferently};
use crate::report::Notes;

/// In Java's order, in which Sunday is 1.
pub(super) const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
/// Quartz's default `misfireThreshold`.
const MISFIRE_THRESHOLD: i64 = 60_000;
/// 9999-01-01. An end that is later means none.
const LATEST_END: i64 = 253_370_764_800_000;

/// One trigger on its way over.
pub(super) struct Conversion<'a, 'n> {
    trigger: &'a Trigger,
    zone: Zone,
    start: Option<i64>,
    end: Option<i64>,
    now: i64,
    notes: &'a mut Notes<'n>,
}

/// Everything about its times. `None` if it has no fire left.
pub(super) fn convert(
    trigger: &Trigger,
    jvm: &Zone,
    differences: &mut Differences,
    notes: &mut Notes,
) -> Result<Option<TriggerSpec>, String> {
    let zone = match &trigger.timing {
        Timing::Cron { zone: Some(id), .. } | Timing::CalendarInterval { zone: Some(id), .. } => {
            Zone::from_java(id).map_err(|error| error.to_string())?
        }
        _ => jvm.clone(),
    };
    let instant = |field, time: &Option<Time>| match time {
        Some(Time::Written(text)) => {
            parse_instant(field, text, &jvm.rules).map(Some).map_err(|error| error.to_string())
        }
        Some(Time::Instant(instant)) => Ok(Some(*instant)),
        None => Ok(None),
    };
    let (start, end) = (instant("start-time", &trigger.start)?, instant("end-time", &trigger.end)?);
    if [start, trigger.next_fire].into_iter().flatten().any(|instant| instant.unsigned_abs() > LATEST_END as u64) {
        return Err("its start or its next fire is beyond the year 9998".to_owned());
    }
    let end = end.filter(|end| *end < LATEST_END);
    Conversion { trigger, zone, start, end, now: differences.now, notes }.finish(differences)
}

impl Conversion<'_, '_> {
    fn finish(mut self, differences: &mut Differences) -> Result<Option<TriggerSpec>, String> {
        let mut spec = match &self.trigger.timing {
            Timing::Cron { expression, .. } => self.cron(expression),
            Timing::Simple { interval, repeats } => self.simple(*interval, *repeats)?,
            Timing::CalendarInterval { count, unit, .. } => self.calendar_interval(interval(*count, unit)?)?,
            Timing::Daily { count, unit, days, times, repeats } => {
                self.daily(interval(*count, unit)?, days, times, *repeats)?
            }
        };
        if spec.count == Some(0) || self.end.zip(self.start).is_some_and(|(end, start)| end < start) {
            return Ok(None);
        }
        spec.zone.clone_from(&self.zone.name);
        let write = |instant: Option<i64>| instant.map(|at| format_instant(at, &self.zone.rules)).unwrap_or_default();
        if spec.cron.is_empty() && spec.every.is_empty() {
            spec.at = write(self.start);
        } else {
            (spec.start_at, spec.end_at) = (write(self.start), write(self.end));
        }
        if let Some(due) = self.trigger.next_fire.or(self.start.filter(|_| !spec.at.is_empty()))
            && due < self.now - MISFIRE_THRESHOLD
        {
            let outcome = match spec.at.is_empty() {
                true => "Quartz would treat that as a misfire, and Tickring starts with the next time",
                false => "it is a misfire when applied, or with --paused on resume --catch-up",
            };
            self.notes.add(FiresDifferently, format!("it was due at {}: {outcome}", write(Some(due))));
        }
        self.misfire(&mut spec)?;
        differences.report(&spec, &self.zone, self.start, self.notes).map_err(|error| error.to_string())?;
        Ok(Some(spec))
    }

    fn cron(&mut self, written: &str) -> TriggerSpec {
        let read = as_quartz_reads(written);
        if let Some(read) = &read {
            self.notes.add(Changed, format!("{written:?} is written as Quartz reads it: {read:?}"));
        }
        self.start = self.start.filter(|start| *start > self.now);
        TriggerSpec {
            cron: read.unwrap_or_else(|| written.to_owned()),
            dialect: "quartz".to_owned(),
            ..Default::default()
        }
    }

    fn simple(&mut self, interval: i64, repeats: i64) -> Result<TriggerSpec, String> {
        if repeats == 0 {
            self.start = self.trigger.next_fire.or(self.start);
            self.start.ok_or("it fires once whenever the file is loaded; use `tickring run` for that")?;
            return Ok(TriggerSpec::default());
        } else if interval < 1 || repeats < -1 {
            return Err(format!("it repeats {repeats} times, every {interval} ms"));
        }
        let mut count = self.remaining(repeats);
        if let (Some(start), Some(count)) = (self.start, &mut count) {
            // Quartz also stops at start + repeats × interval, however many fires were missed or excluded.
            let passed = self.trigger.next_fire.map_or(0, |next| (next - start) / interval);
            *count = (*count).min(clamped(repeats.saturating_add(1).saturating_sub(passed)));
            let last = start.saturating_add(repeats.saturating_mul(interval));
            if self.trigger.calendar.is_some() && last < self.end.unwrap_or(LATEST_END) {
                self.end = Some(last + 1);
            }
        }
        self.start = self.trigger.next_fire.or(self.start);
        self.open_ended(TriggerSpec { every: format_duration(interval), count, ..Default::default() })
    }

    fn calendar_interval(&mut self, every: String) -> Result<TriggerSpec, String> {
        let spec = TriggerSpec { every, ..Default::default() };
        // Following the original start here could repeat a fire that Quartz has just made a little earlier.
        if let (Some(start), Some(next)) = (self.start, self.trigger.next_fire)
            && !self.fires_at(&spec, start, next)?
        {
            self.notes.add(Changed, "Quartz has drifted from its start time, so it starts from Quartz's next fire");
            self.start = Some(next);
        }
        self.open_ended(spec)
    }

    /// For the two kinds that count from their start, and that never fire at their end.
    fn open_ended(&mut self, spec: TriggerSpec) -> Result<TriggerSpec, String> {
        match (self.start, self.end) {
            (None, _) => self.notes.add(
                FiresDifferently,
                "it has no start-time: Quartz fires it on loading, and Tickring one interval after it is applied",
            ),
            (Some(start), Some(end))
                if self.fires_at(&spec, start, end)? || self.fires_at(&spec, start, end - 1)? =>
            {
                self.end = Some(end - 1)
            }
            _ => {}
        }
        Ok(spec)
    }

    fn fires_at(&self, spec: &TriggerSpec, origin: i64, instant: i64) -> Result<bool, String> {
        let schedule = schedule_of(spec, &self.zone.rules).map_err(|error| error.to_string())?;
        Ok(schedule.next(origin, instant - 1) == Some(instant))
    }

    fn daily(&mut self, every: String, days: &str, times: &str, repeats: i64) -> Result<TriggerSpec, String> {
        let unreadable = || format!("its days, {days:?}, or its times, {times:?}, are not as Quartz writes them");
        let day = |number: &str| {
            WEEKDAYS.get(number.trim().parse::<usize>().ok()?.checked_sub(1)?).map(|day| day.to_string())
        };
        let mut names = days.split_terminator(',').map(day).collect::<Option<Vec<_>>>().ok_or_else(unreadable)?;
        if names.len() == WEEKDAYS.len() {
            names.clear();
        }
        let numbers: Vec<i64> = times.split(',').map_while(|number| number.parse::<u8>().ok()).map(i64::from).collect();
        let time = |parts: &[i64]| format_time(parts.iter().fold(0, |time, part| time * 60 + part) * 1_000);
        let between = match numbers.len() {
            3 => format!("{}-23:59:59", time(&numbers)),
            6 => format!("{}-{}", time(&numbers[..3]), time(&numbers[3..])),
            _ => return Err(unreadable()),
        };
        let count = self.remaining(repeats);
        self.start =
            if count.is_some() { self.trigger.next_fire } else { self.start.filter(|start| *start > self.now) };
        if self.end.is_some() {
            self.notes
                .add(FiresDifferently, "Quartz can fire a daily trigger once after its end time; Tickring does not");
        }
        Ok(TriggerSpec { every, between, days: names, count, ..Default::default() })
    }

    fn remaining(&self, repeats: i64) -> Option<u32> {
        (repeats >= 0).then(|| clamped(repeats.saturating_add(1).saturating_sub(self.trigger.times_fired)))
    }

    fn misfire(&mut self, spec: &mut TriggerSpec) -> Result<(), String> {
        let simple_repeats =
            if let Timing::Simple { repeats, .. } = self.trigger.timing { Some(repeats) } else { None };
        // Instruction 0 is the smart policy. The default, fire_once, is left unsaid.
        let policy = match (simple_repeats, self.trigger.misfire) {
            (_, -1) => "fire_all",
            (None, 0 | 1) | (Some(0), 0..=3) => return Ok(()),
            (None, 2) | (Some(-1), 0 | 5) | (Some(_), 4) | (Some(0), 5) => "skip",
            (Some(_), 1 | 3) => "restart",
            (Some(_), 0 | 2) => "restart_keep_count",
            (Some(_), 5) => {
                let difference = "missed fires are added at the end, as Quartz describes but does not do";
                self.notes.add(FiresDifferently, format!("after a misfire: {difference}"));
                "skip_keep_count"
            }
            (_, other) => return Err(format!("{other} is no misfire instruction of this kind of trigger")),
        };
        policy.clone_into(&mut spec.misfire);
        // Otherwise a frequent trigger would misfire as soon as its next fire was due.
        if schedule_of(spec, &TimeZone::UTC).is_ok_and(|schedule| schedule.class() == 0) {
            spec.misfire_after = format_duration(MISFIRE_THRESHOLD);
        }
        Ok(())
    }
}

pub(super) fn schedule_of(spec: &TriggerSpec, zone: &TimeZone) -> Result<Schedule, tickring_schedule::Error> {
    let TriggerSpec { cron, dialect, every, between, days, .. } = spec;
    match cron.is_empty() {
        true => Schedule::every(EveryText { every, between, days, start_at: "" }, zone),
        false => Schedule::cron(cron, dialect, zone),
    }
}

fn clamped(count: i64) -> u32 {
    count.clamp(0, u32::MAX.into()) as u32
}

fn interval(count: i64, unit: &str) -> Result<String, String> {
    match unit.to_ascii_lowercase().as_str() {
        unit @ ("second" | "minute" | "hour" | "day" | "week" | "month" | "year") => {
            Ok(format!("{count} {unit}{}", if count == 1 { "" } else { "s" }))
        }
        _ => Err(format!("its interval's unit is {unit:?}, not one of SECOND to YEAR")),
    }
}

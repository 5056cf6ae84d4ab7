//! Slow, plain evaluators. They use chrono and its own zone data, and share nothing with the crate.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Weekday};
use chrono_tz::Tz;

pub const MINUTE: i64 = 60_000;
pub const DAY: i64 = 1_440 * MINUTE;

pub fn local(zone: Tz, instant: i64) -> NaiveDateTime {
    DateTime::from_timestamp_millis(instant).unwrap().with_timezone(&zone).naive_local()
}

/// Watches the clock minute by minute from `from`, a whole minute, and fires on `seconds` of each matching one.
pub fn watch(
    zone: Tz,
    (from, until): (i64, i64),
    real_time: bool,
    seconds: &[u32],
    matches: impl Fn(NaiveDateTime) -> bool,
) -> Vec<i64> {
    let (mut fires, mut latest) = (Vec::new(), local(zone, from - MINUTE));
    for instant in (from..=until).step_by(MINUTE as usize) {
        let now = local(zone, instant);
        let mut skipped = (1..(now - latest).num_minutes()).map(|minutes| latest + TimeDelta::minutes(minutes));
        if !real_time && skipped.any(&matches) {
            fires.push(instant);
        }
        if (real_time || now > latest) && matches(now) {
            fires.extend(seconds.iter().map(|second| instant + i64::from(*second) * 1_000));
        }
        latest = latest.max(now);
    }
    fires.dedup();
    fires
}

pub fn days_of_month(date: NaiveDate) -> Vec<NaiveDate> {
    date.with_day(1).unwrap().iter_days().take_while(|day| day.month() == date.month()).collect()
}

/// The day of `date`'s month, from Monday to Friday, that is nearest to the given one.
pub fn nearest_weekday(date: NaiveDate, day: i64) -> Option<NaiveDate> {
    date.with_day(day.try_into().ok()?)?;
    let weekdays = days_of_month(date).into_iter().filter(|day| !matches!(day.weekday(), Weekday::Sat | Weekday::Sun));
    weekdays.min_by_key(|candidate| (i64::from(candidate.day()) - day).abs())
}

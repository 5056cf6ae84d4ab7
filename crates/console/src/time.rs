//! Times and durations for people. A time always shows its zone.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use crate::page::Page;

const SECOND: u64 = 1_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

#[derive(Default, Template)]
#[template(path = "parts/time.html")]
pub struct Time {
    /// Empty if there is no time.
    exact: String,
    shown: String,
    zone: String,
    tooltip: String,
}

impl HtmlSafe for Time {}

impl Page {
    /// RFC 3339 text, in the reader's zone.
    pub fn time(&self, text: &str) -> Time {
        text.parse().map_or_else(|_| Time::default(), |instant| self.time_in(instant, &self.zone, text))
    }

    /// With the offset that it is written with, which for a schedule is the job's own.
    pub fn scheduled_time(&self, text: &str) -> Time {
        let offset = Pieces::parse(text).ok().and_then(|pieces| pieces.to_numeric_offset());
        let zone = TimeZone::fixed(offset.unwrap_or(Offset::UTC));
        let Ok(instant) = text.parse::<Timestamp>() else { return Time::default() };
        let time = self.time_in(instant, &zone, text);
        let weekday = instant.to_zoned_datetime(zone).strftime("%a").to_string();
        Time { shown: format!("{} {}", self.t(&weekday), time.shown), tooltip: self.plain_time(text), ..time }
    }

    /// Such as "in 5 min", with the time itself as its tooltip.
    pub fn relative_time(&self, text: &str) -> Time {
        let Ok(instant) = text.parse() else { return Time::default() };
        Time { exact: text.into(), shown: self.relative(instant), zone: String::new(), tooltip: self.plain_time(text) }
    }

    pub fn plain_time(&self, text: &str) -> String {
        let Time { shown, zone, .. } = self.time(text);
        format!("{shown} {zone}")
    }

    /// For the end of an axis.
    pub fn short_time(&self, instant: Timestamp) -> String {
        let time = instant.to_zoned_datetime(self.zone.clone());
        let is_today = time.date() == self.now.to_zoned_datetime(self.zone.clone()).date();
        format!("{} {}", time.strftime(if is_today { "%H:%M" } else { "%m-%d %H:%M" }), offset_name(time.offset()))
    }

    pub fn zone_name(&self) -> String {
        self.zone.iana_name().map_or_else(|| offset_name(self.zone.to_offset(self.now)), String::from)
    }

    /// To about three digits.
    pub fn duration(&self, ms: &i64) -> String {
        let ms = ms.unsigned_abs();
        let two = |large: &str, unit: u64, small: &str, part: u64| match ms % unit / part {
            0 => self.fill(large, ms / unit),
            rest => format!("{} {}", self.fill(large, ms / unit), self.fill(small, rest)),
        };
        match ms {
            0..SECOND => self.fill("{} ms", ms),
            SECOND..MINUTE => self.fill("{} s", (ms / 100) as f64 / 10.0),
            MINUTE..HOUR => two("{} min", MINUTE, "{} s", SECOND),
            HOUR..DAY => two("{} h", HOUR, "{} min", MINUTE),
            _ => two("{} d", DAY, "{} h", HOUR),
        }
    }

    pub fn duration_if_any(&self, ms: &Option<i64>) -> String {
        ms.as_ref().map_or_else(|| "–".into(), |ms| self.duration(ms))
    }

    pub fn time_between(&self, start: &str, end: &str) -> String {
        let ms = |text: &str| text.parse().ok().map(Timestamp::as_millisecond);
        self.duration_if_any(&ms(start).zip(ms(end)).map(|(start, end)| end - start))
    }

    fn time_in(&self, instant: Timestamp, zone: &TimeZone, exact: &str) -> Time {
        let time = instant.to_zoned_datetime(zone.clone());
        let (shown, zone) = (time.strftime("%F %T").to_string(), offset_name(time.offset()));
        Time { exact: exact.into(), shown, zone, tooltip: format!("{} · {exact}", self.relative(instant)) }
    }

    fn relative(&self, instant: Timestamp) -> String {
        let ahead = instant.as_millisecond() - self.now.as_millisecond();
        let span = match ahead.unsigned_abs() {
            ms @ 0..MINUTE => self.fill("{} s", ms.div_ceil(SECOND)),
            ms @ MINUTE..HOUR => self.fill("{} min", ms / MINUTE),
            ms if ms < 2 * DAY => self.fill("{} h", (ms + HOUR / 2) / HOUR),
            ms => self.fill("{} d", (ms + DAY / 2) / DAY),
        };
        if ahead > 0 { self.fill("in {}", span) } else { self.fill("{} ago", span) }
    }
}

/// An abbreviation would be ambiguous: CST is both Chicago and China.
fn offset_name(offset: Offset) -> String {
    let (sign, minutes) = (if offset.is_negative() { '−' } else { '+' }, offset.seconds().abs() / 60);
    match (minutes / 60, minutes % 60) {
        (0, 0) => "UTC".into(),
        (hours, 0) => format!("UTC{sign}{hours}"),
        (hours, minutes) => format!("UTC{sign}{hours}:{minutes:02}"),
    }
}

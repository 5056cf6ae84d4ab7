//! Calendars: times at which a schedule does not fire.

mod filter;
mod ics;
mod ranges;
mod recurrence;

pub(crate) use filter::Filter;
pub use ics::{Holidays, read_ics};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use ranges::Ranges;

use crate::clock::{Clock, DAY, SECOND, date_of, day_of};
use crate::cron::{Cron, Times};
use crate::instant::{number, parse_time_range};
use crate::schedule::bounded;
use crate::weekday::{parse_weekdays, weekday_of};
use crate::{Dialect, Error, parse_date, parse_zone};

const ENTRIES_MAX: usize = 100_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct CalendarText<'a> {
    /// For descriptions and warnings.
    pub name: &'a str,
    /// `2027-01-01`, `2027-02-05..2027-02-12`.
    pub dates: &'a [String],
    /// `12-25`, `12-24..01-02`.
    pub yearly: &'a [String],
    /// From 1; -1 is the last.
    pub monthdays: &'a [i32],
    pub weekdays: &'a [String],
    /// `22:00-06:00`. Both ends are excluded.
    pub times: &'a [String],
    /// Excludes each second that it matches, or each whole minute if it has five fields.
    pub cron: &'a str,
    pub dialect: &'a str,
    /// Dates and ranges on which this calendar's whole-day exclusions are lifted.
    pub except: &'a [String],
    pub valid_until: &'a str,
    /// Default: the zone of each schedule that uses it.
    pub zone: &'a str,
}

#[derive(Debug)]
pub struct Calendar {
    name: String,
    /// Days from 1970-01-01.
    dates: Ranges,
    /// Values of [`yearly_key`].
    yearly: Ranges,
    /// Day n is bit n, and day -n is bit 32 + n.
    monthdays: u64,
    weekdays: u8,
    /// Milliseconds from midnight.
    times: Ranges,
    cron: Option<Cron>,
    pub(crate) except: Ranges,
    valid_until: Option<Date>,
    pub(crate) clock: Option<Clock>,
}

/// What a calendar makes of one day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum DayRule {
    Open,
    Closed,
    /// Its `times` apply, and so may its cron pattern.
    Partly {
        cron: bool,
    },
}

impl Calendar {
    pub fn parse(text: CalendarText) -> Result<Self, Error> {
        let given = |text: &&str| !text.trim().is_empty();
        let mut cron = Some(text.cron).filter(given).map(|cron| Cron::parse(cron, text.dialect)).transpose()?;
        if let Some(cron) = cron.as_mut().filter(|cron| cron.dialect == Dialect::Crontab) {
            cron.times.seconds = Times::ALL.seconds;
        }
        Ok(Self {
            name: text.name.to_owned(),
            dates: read_ranges("dates", text.dates, date_range)?,
            yearly: read_ranges("yearly", text.yearly, yearly_range)?,
            monthdays: text.monthdays.iter().try_fold(0, |mask, day| Ok(mask | monthday_bit(*day)?))?,
            weekdays: parse_weekdays("weekdays", text.weekdays)?,
            times: read_ranges("times", text.times, parse_time_range)?,
            cron,
            except: read_ranges("except", text.except, date_range)?,
            valid_until: Some(text.valid_until)
                .filter(given)
                .map(|date| parse_date("valid_until", date))
                .transpose()?,
            clock: Some(text.zone).filter(given).map(parse_zone).transpose()?.as_ref().map(Clock::new),
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The dialect that its cron pattern was read in.
    pub fn dialect(&self) -> Option<Dialect> {
        self.cron.as_ref().map(|cron| cron.dialect)
    }

    /// The last date that it is known to be right for. It goes on applying afterwards.
    pub fn valid_until(&self) -> Option<Date> {
        self.valid_until
    }

    /// The first instant after `valid_until`. `zone` applies unless the calendar has its own.
    pub fn expires_at(&self, zone: &TimeZone) -> Option<i64> {
        Some(self.clock_or(&Clock::new(zone)).reaches((day_of(self.valid_until?) + 1) * DAY))
    }

    /// `zone` applies unless the calendar has its own.
    pub fn excludes(&self, instant: i64, zone: &TimeZone) -> bool {
        self.excludes_local(self.clock_or(&Clock::new(zone)).local(bounded(instant)))
    }

    pub(crate) fn clock_or<'a>(&'a self, default: &'a Clock) -> &'a Clock {
        self.clock.as_ref().unwrap_or(default)
    }

    fn excludes_local(&self, local: i64) -> bool {
        self.stretch(self.rule_on(local.div_euclid(DAY)), local.rem_euclid(DAY)).0
    }

    fn rule_on(&self, day: i64) -> DayRule {
        let pattern = self.cron.as_ref().filter(|cron| cron.days.contains(day));
        let all_day = pattern.is_some_and(|cron| cron.times == Times::ALL);
        if (all_day || self.lists(day)) && !self.except.contains(day) {
            return DayRule::Closed;
        }
        let cron = pattern.is_some() && !all_day;
        if cron || !self.times.is_empty() { DayRule::Partly { cron } } else { DayRule::Open }
    }

    fn lists(&self, day: i64) -> bool {
        let recurs = || {
            let date = date_of(day);
            let (from_start, from_end) = (date.day(), date.days_in_month() - date.day() + 1);
            self.monthdays & (1 << from_start | 1 << (32 + from_end)) != 0 || self.yearly.contains(yearly_key(date))
        };
        self.weekdays >> weekday_of(day) & 1 == 1
            || self.dates.contains(day)
            || (self.monthdays != 0 || !self.yearly.is_empty()) && recurs()
    }

    /// Whether this time of day is excluded, and a later time before which that does not change.
    fn stretch(&self, rule: DayRule, time: i64) -> (bool, i64) {
        let DayRule::Partly { cron } = rule else { return (rule == DayRule::Closed, DAY) };
        let by_times = self.times.stretch(time);
        let by_cron = self.cron.as_ref().filter(|_| cron).map_or((false, DAY), |cron| {
            let second = (time / SECOND) as u32;
            let next_match = cron.times.first_from(second);
            let excluded = next_match == Some(second);
            let change = if excluded { cron.times.first_miss_from(second) } else { next_match };
            (excluded, change.map_or(DAY, |second| i64::from(second) * SECOND))
        });
        let (excluded, until) = combine(by_times, by_cron);
        (excluded, until.min(DAY))
    }

    /// From this day on, it only repeats itself.
    fn last_listed_day(&self) -> i64 {
        let last_year = self.cron.as_ref().and_then(|cron| cron.days.years().last().copied());
        let by_cron = last_year.and_then(|year| Date::new(year, 12, 31).ok()).map(day_of);
        [self.dates.last(), self.except.last(), by_cron].into_iter().flatten().max().unwrap_or(0)
    }
}

/// Joins two answers of the form (excluded, until).
fn combine(a: (bool, i64), b: (bool, i64)) -> (bool, i64) {
    if a.0 || b.0 { a.max(b) } else { a.min(b) }
}

fn read_ranges(
    field: &'static str,
    texts: &[String],
    read: impl Fn(&'static str, &str) -> Result<(i64, i64), Error>,
) -> Result<Ranges, Error> {
    if texts.len() > ENTRIES_MAX {
        return Err(Error::new(field, format!("{} entries are too many; the limit is 100,000", texts.len())));
    }
    texts.iter().map(|text| read(field, text)).collect()
}

fn date_range(field: &'static str, text: &str) -> Result<(i64, i64), Error> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let (first, last) = (parse_date(field, first)?, parse_date(field, last)?);
    if last < first {
        return Err(Error::value(field, text, "runs backward; write the earlier date first"));
    }
    Ok((day_of(first), day_of(last)))
}

fn yearly_range(field: &'static str, text: &str) -> Result<(i64, i64), Error> {
    let key = |text: &str| {
        let (month, day) = text.trim().trim_start_matches("--").trim_end_matches('日').split_once(['-', '/', '月'])?;
        // A leap year, so that 02-29 is a date.
        Date::new(2000, number(month)?.try_into().ok()?, number(day)?.try_into().ok()?).ok().map(yearly_key)
    };
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    key(first).zip(key(last)).ok_or_else(|| Error::value(field, text, "is not a month and a day, such as 12-25"))
}

fn yearly_key(date: Date) -> i64 {
    i64::from(date.month()) * 100 + i64::from(date.day())
}

fn monthday_bit(day: i32) -> Result<u64, Error> {
    match day {
        1..=31 => Ok(1 << day),
        -31..=-1 => Ok(1 << (32 - day)),
        _ => Err(Error::new("monthdays", format!("{day} is outside 1 to 31, and -1 to -31 from the end"))),
    }
}

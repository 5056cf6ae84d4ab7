//! The days of an iCalendar `RRULE`.

use std::collections::BTreeSet;
use std::ops::Range;

use super::ics::read_local;
use crate::clock::{Clock, DAY, date_of};
use crate::error::quoted;
use crate::month::Month;
use crate::nth_day::Period;
use crate::weekday::weekday_of;

/// 2099-12-31, where a rule without an end is cut off.
const LAST_DAY: i64 = 47_481;
const WEEKDAY_CODES: [&str; 7] = ["SU", "MO", "TU", "WE", "TH", "FR", "SA"];

#[derive(Default)]
pub(super) struct Recurrence {
    first: i64,
    /// None for a daily rule.
    period: Option<Period>,
    interval: i64,
    count: Option<i64>,
    until: i64,
    /// How many days before Monday the week starts.
    week_lead: i64,
    months: BTreeSet<i64>,
    monthdays: BTreeSet<i64>,
    /// A weekday, and its place in the month or year, or 0 for each.
    weekdays: BTreeSet<(u32, i64)>,
    positions: BTreeSet<i64>,
}

impl Recurrence {
    pub fn parse(text: &str, first: i64, clock: &Clock) -> Result<Self, String> {
        let mut rule = Self { first, interval: 1, until: LAST_DAY, ..Self::default() };
        let text = text.to_ascii_uppercase();
        if !text.contains("FREQ=") {
            return Err("has no FREQ".to_owned());
        }
        for part in text.split(';').filter(|part| !part.is_empty()) {
            let unreadable = || format!("part {} is not supported; list those dates one by one", quoted(part));
            let (key, value) = part.split_once('=').ok_or_else(unreadable)?;
            let numbers = || value.split(',').map(str::parse).collect::<Result<_, _>>().map_err(|_| unreadable());
            let positive = || value.parse::<i32>().ok().filter(|n| *n > 0).map(i64::from).ok_or_else(unreadable);
            match (key, value) {
                ("FREQ", "DAILY") => rule.period = None,
                ("FREQ", "WEEKLY") => rule.period = Some(Period::Week),
                ("FREQ", "MONTHLY") => rule.period = Some(Period::Month),
                ("FREQ", "YEARLY") => rule.period = Some(Period::Year),
                ("INTERVAL", _) => rule.interval = positive()?,
                ("COUNT", _) => rule.count = Some(positive()?),
                ("UNTIL", _) => rule.until = read_local(value, clock)?.div_euclid(DAY).min(LAST_DAY),
                ("WKST", _) => rule.week_lead = i64::from(8 - read_weekday(value).ok_or_else(unreadable)?.0) % 7,
                ("BYMONTH", _) => rule.months = numbers()?,
                ("BYMONTHDAY", _) => rule.monthdays = numbers()?,
                ("BYSETPOS", _) => rule.positions = numbers()?,
                ("BYDAY", _) => {
                    rule.weekdays = value.split(',').map(read_weekday).collect::<Option<_>>().ok_or_else(unreadable)?;
                }
                _ => return Err(unreadable()),
            }
        }
        // What the rule leaves open comes from its first day.
        if rule.monthdays.is_empty() && rule.weekdays.is_empty() {
            let date = date_of(first);
            match rule.period {
                Some(Period::Week) => rule.weekdays = [(weekday_of(first), 0)].into(),
                Some(Period::Month | Period::Year) => rule.monthdays = [date.day().into()].into(),
                None => {}
            }
            if matches!(rule.period, Some(Period::Year)) && rule.months.is_empty() {
                rule.months = [date.month().into()].into();
            }
        }
        Ok(rule)
    }

    /// Adds the days after the first. `budget` is how many more days may be looked at.
    pub fn expand(&self, days: &mut Vec<i64>, budget: &mut i64) -> Result<(), String> {
        let periods = std::iter::successors(Some(self.around(self.first)), |period| Some(self.around(period.end)));
        let mut left = self.count.map_or(usize::MAX, |count| count as usize - 1);
        for (period, index) in periods.take_while(|period| period.start <= self.until).zip(0..) {
            *budget -= period.end - period.start;
            if *budget < 0 {
                return Err("is one too many; give the file's rules an UNTIL or a COUNT".to_owned());
            } else if left == 0 {
                break;
            } else if index % self.interval != 0 {
                continue;
            }
            let matching: Vec<i64> = period.clone().filter(|day| self.matches(*day, &period)).collect();
            let chosen =
                matching.iter().zip(0..).filter(|(_, at)| has_place(&self.positions, *at, matching.len() as i64));
            let before = days.len();
            days.extend(chosen.map(|(day, _)| *day).filter(|day| *day > self.first && *day <= self.until).take(left));
            left -= days.len() - before;
        }
        Ok(())
    }

    fn around(&self, day: i64) -> Range<i64> {
        let Some(period) = self.period else { return day..day + 1 };
        let lead = if matches!(period, Period::Week) { self.week_lead } else { 0 };
        let days = period.around(day + lead);
        days.start - lead..days.end - lead
    }

    fn matches(&self, day: i64, period: &Range<i64>) -> bool {
        let month = Month::containing(day);
        let within = if self.months.is_empty() { period.clone() } else { month.first..month.following().first };
        let places = [0, (day - within.start) / 7 + 1, -((within.end - 1 - day) / 7) - 1];
        (self.months.is_empty() || self.months.contains(&month.number.into()))
            && has_place(&self.monthdays, day - month.first, month.days())
            && (self.weekdays.is_empty() || places.iter().any(|n| self.weekdays.contains(&(weekday_of(day), *n))))
    }
}

/// Whether `places`, counted from 1 or back from -1, holds this index of `length` things. Having none holds all.
fn has_place(places: &BTreeSet<i64>, index: i64, length: i64) -> bool {
    places.is_empty() || places.contains(&(index + 1)) || places.contains(&(index - length))
}

/// `MO`, `4TH` or `-1MO`.
fn read_weekday(text: &str) -> Option<(u32, i64)> {
    let (place, code) = text.split_at_checked(text.len().checked_sub(2)?)?;
    let weekday = WEEKDAY_CODES.iter().position(|known| *known == code)?;
    Some((weekday as u32, if place.is_empty() { 0 } else { place.parse().ok()? }))
}

//! `nth_day`: the nth day of a period that the calendars allow.

use std::ops::Range;

use crate::Error;
use crate::calendar::Filter;
use crate::clock::{DAY, END};
use crate::instant::parse_time;
use crate::month::Month;
use crate::weekday::weekday_of;

#[derive(Clone, Copy, Debug, Default)]
pub struct NthDayText<'a> {
    /// From 1; -1 is the last.
    pub n: i32,
    /// `week` (from Monday), `month` or `year`.
    pub of: &'a str,
    /// Default: midnight.
    pub time: &'a str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Period {
    Week,
    Month,
    Year,
}

#[derive(Clone, Debug)]
pub(crate) struct NthDay {
    pub n: i32,
    pub period: Period,
    pub time: i64,
}

impl NthDayText<'_> {
    pub(crate) fn parse(&self) -> Result<NthDay, Error> {
        let (period, longest) = match self.of.trim().to_ascii_lowercase().as_str() {
            "week" => (Period::Week, 7),
            "month" => (Period::Month, 31),
            "year" => (Period::Year, 366),
            _ => return Err(Error::value("nth_day.of", self.of, "is not a period; use week, month or year")),
        };
        if !(1..=longest).contains(&self.n.unsigned_abs()) {
            let message = format!("{} is outside 1 to {longest}, and -1 to -{longest} from the end", self.n);
            return Err(Error::new("nth_day.n", message));
        }
        let time = if self.time.trim().is_empty() { 0 } else { parse_time("nth_day.time", self.time)? };
        if time == DAY {
            return Err(Error::value("nth_day.time", self.time, "is on the next day; use 00:00 to 23:59:59"));
        }
        Ok(NthDay { n: self.n, period, time })
    }
}

impl NthDay {
    pub fn next(&self, filter: Filter, after: i64) -> Option<i64> {
        let horizon = filter.horizon(after).min(END);
        let mut days = self.period.around(filter.clock.local(after).div_euclid(DAY));
        while days.start * DAY <= horizon {
            let instants = days.clone().map(|day| filter.clock.reaches(day * DAY + self.time));
            let mut allowed = instants.filter(|instant| filter.allows(*instant));
            let skipped = self.n.unsigned_abs() as usize - 1;
            let chosen = if self.n > 0 { allowed.nth(skipped) } else { allowed.nth_back(skipped) };
            if chosen.is_some_and(|instant| instant > after) {
                return chosen;
            }
            days = self.period.around(days.end);
        }
        None
    }

    pub fn count(&self, filter: Filter, after: i64, until: i64) -> u64 {
        let instants = std::iter::successors(self.next(filter, after), |last| self.next(filter, *last));
        instants.take_while(|instant| *instant <= until).count() as u64
    }
}

impl Period {
    /// The days of the period that holds `day`.
    pub fn around(self, day: i64) -> Range<i64> {
        let month = Month::containing(day);
        match self {
            Self::Week => {
                let monday = day - i64::from((weekday_of(day) + 6) % 7);
                monday..monday + 7
            }
            Self::Month => month.first..month.following().first,
            Self::Year => Month::new(month.year, 1).first..Month::new(month.year + 1, 1).first,
        }
    }
}

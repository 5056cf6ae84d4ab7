//! `every`: elapsed time, and steps of the calendar.

use crate::Error;
use crate::clock::{Clock, DAY, END};
use crate::duration::parse_length;
use crate::instant::parse_local;
use crate::month::Month;
use crate::schedule::Kind;
use crate::window::Window;

const INTERVAL_MIN: i64 = 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct EveryText<'a> {
    /// Elapsed time such as `90s`, or calendar steps such as `1 month`.
    pub every: &'a str,
    /// A daily window such as `09:00-17:00`.
    pub between: &'a str,
    /// The weekdays on which the window opens. None means all.
    pub days: &'a [String],
    /// Matters only if the clocks skip this time: calendar steps then keep the time as it was written, which the
    /// origin alone does not tell.
    pub start_at: &'a str,
}

impl EveryText<'_> {
    pub(crate) fn parse(&self, clock: &Clock) -> Result<Kind, Error> {
        let refuse = |complaint| Err(Error::value("every", self.every, complaint));
        let length = parse_length("every", self.every)?;
        let windowed = !self.between.trim().is_empty() || !self.days.is_empty();
        let stride = match (length.months, length.days, length.elapsed) {
            (0, 0, ..INTERVAL_MIN) => return refuse("is too short; the least is 10ms"),
            (0, 0, step) if windowed => return Window::parse(step, self.between, self.days).map(Kind::Window),
            (0, 0, step) => return Ok(Kind::Elapsed(step)),
            _ if windowed => return refuse("does not fit in a day; with between or days, use hours or a smaller unit"),
            (0, days, 0) => Stride::Days(days),
            (months, 0, 0) => Stride::Months(months),
            _ => return refuse("mixes units; use years and months, or weeks and days, or hours and less (36h)"),
        };
        let mut skipped_start = None;
        if !self.start_at.trim().is_empty()
            && let (local, None) = parse_local("start_at", self.start_at)?
        {
            let instant = clock.reaches(local);
            skipped_start = (clock.local(instant) != local).then_some((instant, local));
        }
        Ok(Kind::Steps(Steps { stride, skipped_start }))
    }
}

/// How many instants of the grid `origin + n × step` are at or before `instant`.
pub(crate) fn ticks(origin: i64, step: i64, instant: i64) -> i64 {
    if instant < origin { 0 } else { (instant - origin) / step + 1 }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Stride {
    Days(i64),
    Months(i64),
}

/// Fire n is the origin's wall-clock time, n strides later.
#[derive(Clone, Debug)]
pub(crate) struct Steps {
    pub stride: Stride,
    /// An origin at the end of a gap, and the local time that was asked for.
    skipped_start: Option<(i64, i64)>,
}

impl Steps {
    pub fn next(&self, clock: &Clock, origin: i64, after: i64) -> Option<i64> {
        if after < origin {
            return Some(origin);
        }
        let local = self.local(self.start(clock, origin), self.passed(clock, origin, after))?;
        (local <= END + DAY).then(|| clock.reaches(local))
    }

    pub fn count(&self, clock: &Clock, origin: i64, after: i64, until: i64) -> u64 {
        let passed = |instant| self.passed(clock, origin, instant);
        let mut count = passed(until) - passed(after);
        if let Stride::Days(1) = self.stride {
            // A zone that moves across the date line skips a whole day, which can land two steps on one instant.
            let skips = clock.changes(after, until).filter(|change| change.after - change.before >= DAY);
            count -= skips.map(|change| (passed(change.at) - passed(change.at - 1) - 1).max(0)).sum::<i64>();
        }
        count as u64
    }

    pub fn start(&self, clock: &Clock, origin: i64) -> i64 {
        match self.skipped_start {
            Some((instant, local)) if instant == origin => local,
            _ => clock.local(origin),
        }
    }

    /// How many fires are at or before `instant`.
    fn passed(&self, clock: &Clock, origin: i64, instant: i64) -> i64 {
        if instant < origin {
            return 0;
        }
        let (start, shown) = (self.start(clock, origin), clock.latest_shown(instant));
        match self.stride {
            Stride::Days(days) => ticks(start, days * DAY, shown),
            Stride::Months(months) => {
                let month = |local: i64| Month::containing(local.div_euclid(DAY)).ordinal();
                let latest = (month(shown) - month(start)) / months;
                latest + i64::from(self.local(start, latest).is_some_and(|local| local <= shown))
            }
        }
    }

    pub fn local(&self, start: i64, n: i64) -> Option<i64> {
        match self.stride {
            Stride::Days(days) => Some(start + n * days * DAY),
            Stride::Months(months) => {
                let day = start.div_euclid(DAY);
                let from = Month::containing(day);
                let to = Month::from_ordinal(from.ordinal() + n * months)?;
                Some((to.first + (day - from.first).min(to.days() - 1)) * DAY + start.rem_euclid(DAY))
            }
        }
    }
}

//! `every` with `between`: an interval that starts afresh each day.

use crate::Error;
use crate::clock::{Clock, DAY, Found, HOUR};
use crate::instant::{format_time, parse_time_range};
use crate::interval::ticks;
use crate::weekday::{ALL_WEEK, parse_weekdays, weekday_of};

/// The window opens and closes by the wall clock; within it, steps are elapsed time.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub step: i64,
    /// From midnight.
    pub opens: i64,
    /// From the same midnight, so over 24 hours for a window that runs through the night.
    pub closes: i64,
    pub weekdays: u8,
}

impl Window {
    pub fn parse(step: i64, between: &str, days: &[String]) -> Result<Self, Error> {
        let (opens, closes) = if between.trim().is_empty() { (0, DAY) } else { parse_time_range("between", between)? };
        let closes = if closes < opens { closes + DAY } else { closes };
        let weekdays = if days.is_empty() { ALL_WEEK } else { parse_weekdays("days", days)? };
        // The instant 24 hours on belongs to the next day.
        Ok(Self { step, opens, closes: closes.min(opens + DAY - 1), weekdays })
    }

    /// When it opens and closes, as times of day.
    pub fn ends(&self) -> (String, String) {
        let whole_day = self.closes == self.opens + DAY - 1;
        let closes = self.closes + i64::from(whole_day);
        (format_time(self.opens), format_time(if self.closes < DAY { closes } else { closes - DAY }))
    }

    pub fn next(&self, clock: &Clock, after: i64) -> Option<i64> {
        let first = self.first_day(clock, after);
        // Two weeks, in case the zone skips the only weekday.
        (first..first + 16).find_map(|day| {
            let (opens, closes) = self.on(clock, day)?;
            Some(opens + ticks(opens, self.step, after) * self.step).filter(|next| *next <= closes)
        })
    }

    pub fn count(&self, clock: &Clock, after: i64, until: i64) -> u64 {
        let weekly = ticks(self.opens, self.step, self.closes) * i64::from(self.weekdays.count_ones());
        let last = clock.latest_shown(until).div_euclid(DAY);
        let (mut day, mut count) = (self.first_day(clock, after), 0);
        while day <= last {
            // With a day's margin, no offset can put these weeks outside the stretch or across a clock change.
            let before = (day - 1) * DAY;
            let weeks =
                if before > after { (clock.steady_until(before).min(until) - before - 3 * DAY) / (7 * DAY) } else { 0 };
            if weeks > 0 {
                count += weeks * weekly;
                day += weeks * 7;
            }
            if let Some((opens, closes)) = self.on(clock, day) {
                count += ticks(opens, self.step, until.min(closes)) - ticks(opens, self.step, after.min(closes));
            }
            day += 1;
        }
        count as u64
    }

    /// How long from `instant` until its window closes, and until the next day's opens and closes.
    pub fn place(&self, clock: &Clock, instant: i64) -> [i64; 3] {
        let day = (clock.latest_shown(instant) - self.opens).div_euclid(DAY);
        let relative = |day| self.on(clock, day).map_or((0, 0), |(opens, closes)| (opens - instant, closes - instant));
        let (current, following) = (relative(day), relative(day + 1));
        [current.1, following.0, following.1]
    }

    /// The day whose window opened last.
    fn first_day(&self, clock: &Clock, instant: i64) -> i64 {
        (clock.local(instant) - self.opens).div_euclid(DAY)
    }

    /// The first and last instants of that day's window.
    fn on(&self, clock: &Clock, day: i64) -> Option<(i64, i64)> {
        if self.weekdays >> weekday_of(day) & 1 == 0 {
            return None;
        }
        let midnight = day * DAY;
        let every_hour = self.closes / HOUR - self.opens / HOUR >= 23;
        let closes = match clock.find(midnight + self.closes) {
            Found::Shown { last, .. } if every_hour => last,
            Found::Shown { first, .. } => first,
            Found::Skipped { gap_end } => gap_end,
        };
        let reopens = clock.reaches(midnight + DAY + self.opens);
        Some((clock.reaches(midnight + self.opens), closes.min(reopens - 1)))
    }
}

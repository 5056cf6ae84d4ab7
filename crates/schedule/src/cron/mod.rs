//! Cron expressions, and how they meet clock changes.

mod days;
mod dialect;
mod field;
mod parse;
mod times;

pub(crate) use days::{Days, LAST_ROW};
pub use dialect::Dialect;
pub(crate) use field::{DAY_OF_MONTH, HOURS, MINUTES, MONTHS, SECONDS};
pub(crate) use times::Times;

use crate::clock::{Clock, DAY, Found, SECOND};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cron {
    pub times: Times,
    pub days: Days,
    pub dialect: Dialect,
    /// Nothing fires in a skipped hour, and both passes of a repeated one do. Otherwise each wall-clock time fires once.
    pub real_time: bool,
    /// The step of a lone `*/n` or `a/n` in the first five fields, else 0. Only warnings need it.
    pub open_steps: [u8; 5],
}

impl Cron {
    pub fn next(&self, clock: &Clock, after: i64) -> Option<i64> {
        if let Some(offset) = clock.fixed() {
            return Some(self.next_local(after + offset)? - offset);
        }
        // With no match within a day either way, the present offset does not matter, and looking it up is the
        // larger part of the work.
        if self.days.is_sparse()
            && let Some(local) = self.next_local(after - DAY).filter(|local| *local > after + DAY)
            && let Found::Shown { first, .. } = clock.find(local)
        {
            return Some(first);
        }
        if self.real_time {
            return self.next_in_real_time(clock, after);
        }
        let next = clock.reaches(self.next_local(clock.local(after))?);
        if next > after { Some(next) } else { Some(clock.reaches(self.next_local(clock.latest_shown(after))?)) }
    }

    /// Relies on a zone's changes being more than a day apart.
    fn next_in_real_time(&self, clock: &Clock, mut after: i64) -> Option<i64> {
        loop {
            let offset = clock.offset(after + 1);
            let local = self.next_local(after + offset);
            let soon = local.map(|local| local - offset).filter(|next| *next <= after + DAY);
            after = if clock.offset(soon.unwrap_or(after + DAY)) != offset {
                // The change may skip that local time, or bring back ones that have passed.
                clock.steady_until(after + 1) - 1
            } else if soon.is_some() {
                return soon;
            } else {
                match clock.find(local?) {
                    Found::Shown { first, .. } => return Some(first),
                    Found::Skipped { gap_end } => gap_end - 1,
                }
            };
        }
    }

    /// How many instants lie in `(after, until]`.
    pub fn count(&self, clock: &Clock, after: i64, until: i64) -> u64 {
        let shown = |instant| if self.real_time { clock.local(instant) } else { clock.latest_shown(instant) };
        let (from, to) = (shown(after), shown(until));
        let mut count = self.count_local(from, to);
        for change in clock.changes(after, until) {
            let (before, resumed) = (change.at - 1 + change.before, change.at - 1 + change.after);
            if self.real_time {
                count -= self.count_local(before, resumed);
            } else if resumed > before {
                // The times in a gap and the one at its end make a single fire.
                count -= (self.count_local(before, resumed + 1) - 1).max(0);
            }
        }
        count as u64
    }

    /// The first matching local time later than `local`.
    pub fn next_local(&self, local: i64) -> Option<i64> {
        let (today, second) = day_and_second(local + SECOND);
        let later_today = self.times.first_from(second);
        let day = self.days.first_from(today + i64::from(later_today.is_none()))?;
        let second = later_today.filter(|_| day == today).unwrap_or_else(|| self.times.first());
        Some(day * DAY + i64::from(second) * SECOND)
    }

    /// The matching local times in `(from, to]`; negative if `to` is the earlier.
    fn count_local(&self, from: i64, to: i64) -> i64 {
        if to < from {
            return -self.count_local(to, from);
        }
        let ((first, from), (last, to)) = (day_and_second(from + SECOND), day_and_second(to + SECOND));
        let before = |day, second| if self.days.contains(day) { self.times.count_before(second) } else { 0 };
        self.days.count(first, last) * self.times.count() + before(last, to) - before(first, from)
    }
}

fn day_and_second(local: i64) -> (i64, u32) {
    (local.div_euclid(DAY), (local.rem_euclid(DAY) / SECOND) as u32)
}

/// The positions of the bits that are set, lowest first.
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lowest)
    })
}

/// A mask of the `n` lowest bits, for `n` under 64.
pub(crate) const fn below(n: u32) -> u64 {
    (1 << n) - 1
}

//! Triggers and calendars: text in, next instant out.

/// A set of instants in epoch milliseconds, with its zone and calendars. `origin` is where an interval's grid starts,
/// and is kept apart so that equal schedules can be shared; the other kinds ignore it.
#[derive(Clone, Debug)]
pub struct Schedule {
    step: i64,
}

impl Schedule {
    /// The first instant later than `after`.
    pub fn next(&self, origin: i64, after: i64) -> Option<i64> {
        self.nth(origin, after, 1)
    }

    /// The nth instant later than `after`, from 1.
    pub fn nth(&self, origin: i64, after: i64, n: u64) -> Option<i64> {
        let first = if after < origin { 0 } else { (after - origin) / self.step + 1 };
        Some(origin + (first + n as i64 - 1) * self.step)
    }

    /// How many instants lie in `(after, until]`, and the last of them, without visiting each.
    pub fn between(&self, origin: i64, after: i64, until: i64) -> Option<(u64, i64)> {
        let first = self.next(origin, after).filter(|first| *first <= until)?;
        let steps = (until - first) / self.step;
        Some((steps as u64 + 1, first + steps * self.step))
    }
}

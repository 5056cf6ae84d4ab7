use super::{below, bits};
use crate::clock::{CYCLE, DAY};
use crate::month::Month;
use crate::weekday::{ALL_WEEK, weekday_of};

/// The days that an expression matches. Days are counted from 1970-01-01, and bit 0 of a month's mask is its 1st.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Days {
    pub monthdays: u32,
    pub weekdays: u8,
    /// January is bit 0.
    pub months: u16,
    /// A day needs to match only one of the two day fields.
    pub either: bool,
    pub rare: Option<Box<Rare>>,
}

/// What few expressions use, kept apart so that the rest stay small.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rare {
    /// `L-n` is bit n.
    pub from_end: u32,
    /// `nW` is bit n - 1.
    pub nearest: u32,
    /// `L-nW` is bit n.
    pub nearest_from_end: u32,
    /// The weekdays of `#1` to `#5`, then of `L`.
    pub weekday_rows: [u8; 6],
    /// In order. None means all.
    pub years: Vec<i16>,
}

/// The index of `L` in [`Rare::weekday_rows`].
pub(crate) const LAST_ROW: usize = 5;

impl Days {
    pub const ALL_MONTHDAYS: u32 = below(31) as u32;
    pub const ALL_MONTHS: u16 = below(12) as u16;

    pub fn rare_mut(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub fn years(&self) -> &[i16] {
        self.rare.as_ref().map_or(&[], |rare| &rare.years)
    }

    /// Whether the day of the month, and the day of the week, narrow the days down.
    pub fn restrictions(&self) -> (bool, bool) {
        let (by_date, by_weekday) = (self.monthdays != Self::ALL_MONTHDAYS, self.weekdays != ALL_WEEK);
        if self.either && !(by_date && by_weekday) { (false, false) } else { (by_date, by_weekday) }
    }

    pub fn is_every_day(&self) -> bool {
        self.monthdays == Self::ALL_MONTHDAYS
            && self.weekdays == ALL_WEEK
            && self.months == Self::ALL_MONTHS
            && self.rare.is_none()
    }

    /// Whether most days are far from a match, as a guess.
    pub fn is_sparse(&self) -> bool {
        self.monthdays.count_ones() <= 4 || self.months.count_ones() <= 4 || self.weekdays.count_ones() <= 1
    }

    pub fn contains(&self, day: i64) -> bool {
        self.count(day, day + 1) == 1
    }

    /// The first match on or after `day`.
    pub fn first_from(&self, day: i64) -> Option<i64> {
        if self.is_every_day() {
            return Some(day);
        }
        let mut month = Month::containing(day);
        let last_year = self.years().last().copied().unwrap_or(month.year + (CYCLE / DAY / 365) as i16);
        let mut wanted = !below((day - month.first) as u32);
        while month.year <= last_year {
            if let Some(index) = bits(self.mask(month) & wanted).next() {
                return Some(month.first + i64::from(index));
            }
            (month, wanted) = (month.following_among(self.months), u64::MAX);
        }
        None
    }

    /// The matches in `from..to`.
    pub fn count(&self, from: i64, to: i64) -> i64 {
        if self.is_every_day() {
            return to - from;
        }
        let (mut month, mut count) = (Month::containing(from), 0);
        while month.first < to {
            let before = |day: i64| below((day - month.first).clamp(0, 31) as u32);
            count += i64::from((self.mask(month) & before(to) & !before(from)).count_ones());
            month = month.following();
        }
        count
    }

    #[inline]
    fn mask(&self, month: Month) -> u64 {
        if self.months >> (month.number - 1) & 1 == 0 {
            return 0;
        }
        let (length, starts_on) = (month.days() as u32, weekday_of(month.first));
        let (mut by_date, mut by_weekday) = (u64::from(self.monthdays), spread(self.weekdays, starts_on));
        if let Some(rare) = &self.rare {
            if !rare.years.is_empty() && rare.years.binary_search(&month.year).is_err() {
                return 0;
            }
            by_date |= rare.dates(length, starts_on);
            by_weekday |= rare.weekdays(length, starts_on);
        }
        below(length) & if self.either { by_date | by_weekday } else { by_date & by_weekday }
    }
}

impl Rare {
    fn dates(&self, length: u32, starts_on: u32) -> u64 {
        let from_start = |from_end: u32| u64::from(from_end.reverse_bits() >> (32 - length));
        let nearest = (u64::from(self.nearest) | from_start(self.nearest_from_end)) & below(length);
        // The nearest of Monday to Friday, without leaving the month.
        let moved = bits(nearest).map(|index| match (starts_on + index) % 7 {
            6 if index == 0 => 2,
            6 => index - 1,
            0 if index == length - 1 => index - 2,
            0 => index + 1,
            _ => index,
        });
        moved.fold(from_start(self.from_end), |mask, index| mask | 1 << index)
    }

    fn weekdays(&self, length: u32, starts_on: u32) -> u64 {
        let rows = self.weekday_rows.iter().enumerate().filter(|(_, weekdays)| **weekdays != 0);
        rows.fold(0, |mask, (row, weekdays)| {
            let first = if row == LAST_ROW { length - 7 } else { row as u32 * 7 };
            mask | spread(*weekdays, starts_on) & below(7) << first
        })
    }
}

/// The days of five weeks that fall on these weekdays.
fn spread(weekdays: u8, starts_on: u32) -> u64 {
    const EACH_WEEK: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28 | 1 << 35;
    (u64::from(weekdays) * EACH_WEEK) >> starts_on
}

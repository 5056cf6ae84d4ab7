use jiff::civil::Date;

use crate::clock::{date_of, day_of};

/// A cursor over the months of the calendar.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Month {
    pub year: i16,
    /// From 1.
    pub number: i8,
    /// Its first day, counted from 1970-01-01.
    pub first: i64,
}

impl Month {
    pub fn containing(day: i64) -> Self {
        let date = date_of(day);
        Self { year: date.year(), number: date.month(), first: day - i64::from(date.day() - 1) }
    }

    /// The inverse of [`Month::ordinal`].
    pub fn from_ordinal(ordinal: i64) -> Option<Self> {
        let (year, number) = (i16::try_from(ordinal.div_euclid(12)).ok()?, ordinal.rem_euclid(12) as i8 + 1);
        Some(Self { year, number, first: day_of(Date::new(year, number, 1).ok()?) })
    }

    /// Months since January of the year 0.
    pub fn ordinal(self) -> i64 {
        i64::from(self.year) * 12 + i64::from(self.number - 1)
    }

    pub fn days(self) -> i64 {
        match self.number {
            2 if self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    pub fn following(self) -> Self {
        let (year, number) = if self.number == 12 { (self.year + 1, 1) } else { (self.year, self.number + 1) };
        Self { year, number, first: self.first + self.days() }
    }
}

pub(crate) const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

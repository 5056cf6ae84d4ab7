use crate::clock::date_of;

/// From 1 March of the year 0.
const DAYS_BEFORE_1970: i64 = 719_468;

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
    /// For a year from 1 on. The search for a rare date spends most of its time here.
    pub fn new(year: i16, number: i8) -> Self {
        // In a year that starts in March, the leap day comes last, and each five months have 153 days.
        let (years, months) = if number > 2 { (year as u32, number - 3) } else { (year as u32 - 1, number + 9) };
        let days = years * 365 + years / 4 - years / 100 + years / 400 + (153 * months as u32 + 2) / 5;
        Self { year, number, first: i64::from(days) - DAYS_BEFORE_1970 }
    }

    pub fn containing(day: i64) -> Self {
        let date = date_of(day);
        Self { year: date.year(), number: date.month(), first: day - i64::from(date.day() - 1) }
    }

    /// The inverse of [`Month::ordinal`].
    pub fn from_ordinal(ordinal: i64) -> Option<Self> {
        (12..120_000).contains(&ordinal).then(|| Self::new((ordinal / 12) as i16, (ordinal % 12) as i8 + 1))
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

    /// The first later month among `months`, a mask that has January in bit 0 and is not empty.
    pub fn following_among(self, months: u16) -> Self {
        let two_years = u32::from(months) | u32::from(months) << 12;
        let number = self.number + 1 + (two_years >> self.number).trailing_zeros() as i8;
        if number > 12 { Self::new(self.year + 1, number - 12) } else { Self::new(self.year, number) }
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

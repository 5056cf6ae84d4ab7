use super::{below, bits};
use crate::clock::{DAY, HOUR, MINUTE, SECOND};

/// The seconds of a day that an expression matches. No mask is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Times {
    pub seconds: u64,
    pub minutes: u64,
    pub hours: u32,
}

impl Times {
    pub const ALL: Self = Self { seconds: below(60), minutes: below(60), hours: below(24) as u32 };

    pub fn first(&self) -> u32 {
        join(self.hours.trailing_zeros(), self.minutes.trailing_zeros(), self.seconds.trailing_zeros())
    }

    /// The first match at or after this second of the day.
    pub fn first_from(&self, from: u32) -> Option<u32> {
        let (hour, minute, second) = split(from);
        if self.hours >> hour & 1 == 1 {
            if self.minutes >> minute & 1 == 1
                && let Some(second) = lowest_from(self.seconds, second)
            {
                return Some(join(hour, minute, second));
            }
            if let Some(minute) = lowest_from(self.minutes, minute + 1) {
                return Some(join(hour, minute, self.seconds.trailing_zeros()));
            }
        }
        let hour = lowest_from(self.hours.into(), hour + 1)?;
        Some(join(hour, self.minutes.trailing_zeros(), self.seconds.trailing_zeros()))
    }

    /// The first second at or after this one that does not match.
    pub fn first_miss_from(&self, from: u32) -> Option<u32> {
        let all = Self::ALL;
        let misses = [
            Self { seconds: !self.seconds & all.seconds, ..all },
            Self { minutes: !self.minutes & all.minutes, ..all },
            Self { hours: !self.hours & all.hours, ..all },
        ];
        misses.iter().filter(|times| times.count() > 0).filter_map(|times| times.first_from(from)).min()
    }

    pub fn count(&self) -> i64 {
        i64::from(self.hours.count_ones() * self.minutes.count_ones() * self.seconds.count_ones())
    }

    pub fn count_before(&self, second: u32) -> i64 {
        let (hour, minute, second) = split(second);
        let rank = |mask: u64, n| (mask & below(n)).count_ones();
        let in_minute = (self.minutes >> minute & 1) as u32 * rank(self.seconds, second);
        let in_hour = (self.hours >> hour & 1) * (rank(self.minutes, minute) * self.seconds.count_ones() + in_minute);
        i64::from(rank(self.hours.into(), hour) * self.minutes.count_ones() * self.seconds.count_ones() + in_hour)
    }

    /// The smallest unit whose field has several values.
    pub fn finest_unit(&self) -> i64 {
        let fields = [(self.seconds, SECOND), (self.minutes, MINUTE), (self.hours.into(), HOUR)];
        fields.into_iter().find(|(mask, _)| mask.count_ones() > 1).map_or(DAY, |(_, unit)| unit)
    }
}

fn lowest_from(mask: u64, from: u32) -> Option<u32> {
    bits(mask & !below(from)).next()
}

fn split(second: u32) -> (u32, u32, u32) {
    (second / 3_600, second / 60 % 60, second % 60)
}

fn join(hour: u32, minute: u32, second: u32) -> u32 {
    hour * 3_600 + minute * 60 + second
}

use crate::clock::DAY;

/// A set of numbers, as ranges that include both ends, in order and apart.
#[derive(Debug, Default)]
pub(crate) struct Ranges(Vec<(i64, i64)>);

/// A pair that runs backward wraps round, past midnight or New Year. A day's length is beyond the end of either scale.
impl FromIterator<(i64, i64)> for Ranges {
    fn from_iter<I: IntoIterator<Item = (i64, i64)>>(pairs: I) -> Self {
        let mut ranges = Vec::new();
        for (first, last) in pairs {
            if first <= last { ranges.push((first, last)) } else { ranges.extend([(first, DAY), (0, last)]) }
        }
        ranges.sort_unstable();
        ranges.dedup_by(|later, earlier| {
            let joins = later.0 <= earlier.1 + 1;
            if joins {
                earlier.1 = earlier.1.max(later.1);
            }
            joins
        });
        Self(ranges)
    }
}

impl Ranges {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (i64, i64)> {
        self.0.iter().copied()
    }

    pub fn last(&self) -> Option<i64> {
        self.0.last().map(|(_, last)| *last)
    }

    pub fn contains(&self, value: i64) -> bool {
        self.stretch(value).0
    }

    /// Whether `value` is in the set, and the next value for which the answer differs.
    pub fn stretch(&self, value: i64) -> (bool, i64) {
        match self.0.get(self.0.partition_point(|(_, last)| *last < value)) {
            Some(&(first, last)) if first <= value => (true, last + 1),
            Some(&(first, _)) => (false, first),
            None => (false, i64::MAX),
        }
    }

    /// Its values from `least` on.
    pub fn values_from(&self, least: i64) -> impl Iterator<Item = i64> {
        self.iter().flat_map(move |(first, last)| least.max(first)..=last)
    }
}

//! Identities of groups, jobs, runs and nodes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Ms;

/// The unit of ownership: one of 256 hash buckets in one of four frequency classes, the most frequent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Group(pub u16);

impl Group {
    pub const BUCKETS: usize = 256;
    pub const COUNT: usize = 4 * Self::BUCKETS;

    pub fn all() -> impl Iterator<Item = Group> {
        (0..Self::COUNT as u16).map(Group)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// 0: more often than each minute; 1: than each hour; 2: than each day; 3: the rest.
    pub fn class(self) -> usize {
        self.index() / Self::BUCKETS
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupSet([u64; Group::COUNT / 64]);

impl GroupSet {
    #[inline]
    pub fn insert(&mut self, group: Group) {
        self.0[group.index() / 64] |= 1 << (group.0 % 64);
    }

    pub fn add_all(&mut self, other: &GroupSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }

    #[inline]
    pub fn contains(&self, group: Group) -> bool {
        self.0[group.index() / 64] >> (group.0 % 64) & 1 == 1
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The groups that it has now, in order.
    pub fn iter(&self) -> impl Iterator<Item = Group> + use<> {
        let (mut words, mut index) = (self.0, 0);
        std::iter::from_fn(move || {
            while *words.get(index)? == 0 {
                index += 1;
            }
            let bit = words[index].trailing_zeros() as u16;
            words[index] &= words[index] - 1;
            Some(Group(index as u16 * 64 + bit))
        })
    }
}

impl FromIterator<Group> for GroupSet {
    fn from_iter<I: IntoIterator<Item = Group>>(groups: I) -> Self {
        let mut set = Self::default();
        groups.into_iter().for_each(|group| set.insert(group));
        set
    }
}

/// A job's group in the top bits, then random ones. It fits a signed SQL integer, and a group is a range of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId(pub u64);

impl JobId {
    const RANDOM_BITS: u32 = 53;

    pub fn new(group: Group, random: u64) -> Self {
        Self(u64::from(group.0) << Self::RANDOM_BITS | random & ((1 << Self::RANDOM_BITS) - 1))
    }

    #[inline]
    pub fn group(self) -> Group {
        Group((self.0 >> Self::RANDOM_BITS) as u16 % Group::COUNT as u16)
    }

    /// The lowest and highest id in a group.
    pub fn range(group: Group) -> (Self, Self) {
        (Self::new(group, 0), Self::new(group, u64::MAX))
    }
}

/// Names a run on every node alike, and says where to find it. Its text is the idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunId {
    pub job: JobId,
    /// The scheduled instant, before jitter.
    pub at: Ms,
    /// The trigger's key, or [`RunId::requested_slot`] for a run that somebody asked for.
    pub slot: u64,
}

impl RunId {
    /// A slot that no trigger's key can equal.
    pub fn requested_slot(random: u64) -> u64 {
        random >> 16 | 1 << 47
    }

    pub fn is_requested(&self) -> bool {
        self.slot > u32::MAX.into()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}-{:x}-{:x}", self.job.0, self.at, self.slot)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a run id")]
pub struct BadRunId(String);

impl FromStr for RunId {
    type Err = BadRunId;

    fn from_str(text: &str) -> Result<Self, BadRunId> {
        let numbers: Result<Vec<u64>, _> = text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16)).collect();
        match numbers.as_deref() {
            Ok(&[job, at, slot]) => Ok(Self { job: JobId(job), at: at as Ms, slot }),
            _ => Err(BadRunId(text.chars().take(80).collect())),
        }
    }
}

/// One attempt at one part of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    pub run: RunId,
    /// From 0. Only sharded and broadcast runs have more than one part.
    pub part: u32,
    /// From 1. A request that was not taken is tried again under the same number.
    pub number: u32,
}

/// One start of one node: random, and small enough for a signed SQL integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(pub u64);

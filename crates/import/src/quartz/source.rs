//! Definitions in Quartz's own terms.

use std::collections::BTreeMap;
use std::fmt;

use crate::Note;

/// What was read from a database or an XML file.
#[derive(Debug, Default)]
pub struct Source {
    pub(super) jobs: BTreeMap<Key, Job>,
    pub(super) triggers: BTreeMap<Key, Trigger>,
    /// Java-serialised, by scheduler and name.
    pub(super) calendars: BTreeMap<(String, String), Vec<u8>>,
    pub(super) notes: Vec<Note>,
}

pub(super) const DEFAULT_GROUP: &str = "DEFAULT";
pub(super) const DEFAULT_PRIORITY: i64 = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub scheduler: String,
    pub group: String,
    pub name: String,
}

/// A key as a note names it.
pub(super) struct Place<'a>(pub &'static str, pub &'a Key);

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}.{}", self.0, self.1.group, self.1.name)
    }
}

#[derive(Debug, Default)]
pub(super) struct Job {
    pub description: String,
    pub class: String,
    pub non_concurrent: bool,
    pub updates_data: bool,
    pub data: Data,
}

#[derive(Debug, Default)]
pub(super) struct Data {
    pub entries: BTreeMap<String, String>,
    /// Why any others are missing.
    pub problems: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Trigger {
    pub job: Key,
    pub description: String,
    pub priority: i64,
    pub state: State,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// Known only to a database.
    pub next_fire: Option<i64>,
    pub times_fired: i64,
    pub calendar: Option<String>,
    /// The value of a `MISFIRE_INSTRUCTION_…` constant.
    pub misfire: i64,
    pub data: Data,
    pub timing: Timing,
}

#[derive(Debug)]
pub(super) enum Time {
    Instant(i64),
    /// Perhaps without an offset.
    Written(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Active,
    Paused,
    Error,
    Complete,
}

/// `repeats` is the number of fires after the first, or -1 for no end.
#[derive(Debug)]
pub(super) enum Timing {
    Cron {
        expression: String,
        zone: Option<String>,
    },
    Simple {
        interval: i64,
        repeats: i64,
    },
    CalendarInterval {
        count: i64,
        unit: String,
        zone: Option<String>,
    },
    /// `days` and `times` are lists of numbers, as the table has them.
    Daily {
        count: i64,
        unit: String,
        days: String,
        times: String,
        repeats: i64,
    },
}

use std::fmt;

use tickring_proto::{CalendarSpec, JobSpec, PoolSpec};

/// The label that every imported job has, so that a cut-over can select them.
pub(crate) const LABEL: &str = "imported";

/// The contents of a job file, and what there is to say about them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Import {
    pub calendars: Vec<CalendarSpec>,
    pub pools: Vec<PoolSpec>,
    pub jobs: Vec<JobSpec>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub kind: NoteKind,
    /// Such as `line 7` or `trigger billing.nightly`. Empty for the source as a whole.
    pub place: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoteKind {
    /// The source does not say, so this was chosen.
    Assumed,
    /// It is imported, but has another form, name or state.
    Changed,
    /// It will fire at other times than before.
    FiresDifferently,
    /// A setting, job or trigger that is not in the output.
    LeftOut,
    /// Left out, because it makes no sense.
    Unreadable,
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            NoteKind::Assumed => "assumed",
            NoteKind::Changed => "changed",
            NoteKind::FiresDifferently => "fires differently",
            NoteKind::LeftOut => "left out",
            NoteKind::Unreadable => "unreadable",
        };
        let colon = if self.place.is_empty() { "" } else { ": " };
        write!(formatter, "{kind}: {}{colon}{}", self.place, self.message)
    }
}

/// Takes notes about one place.
pub(crate) struct Notes<'a> {
    pub list: &'a mut Vec<Note>,
    pub place: &'a dyn fmt::Display,
}

impl Notes<'_> {
    pub fn add(&mut self, kind: NoteKind, message: impl fmt::Display) {
        self.list.push(Note { kind, place: self.place.to_string(), message: message.to_string() });
    }
}

impl Import {
    pub(crate) fn about<'a>(&'a mut self, place: &'a dyn fmt::Display) -> Notes<'a> {
        Notes { list: &mut self.notes, place }
    }
}

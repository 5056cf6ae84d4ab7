//! Other schedulers' definitions as job files.
//!
//! An import fails only if its source cannot be read at all. Each line or row that is left out gets a [`Note`], and
//! each job that comes out has passed the validator.

pub mod crontab;
mod java;
pub mod quartz;
mod report;

pub use report::{Import, Note, NoteKind};

/// The source, or an option, cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<tickring_schedule::Error> for Error {
    fn from(error: tickring_schedule::Error) -> Self {
        Self(error.to_string())
    }
}

//! Job files: YAML, JSON and JSON Lines.

mod defaults;
mod export;
mod reader;
mod schema;
mod tree;
mod typed;

use std::fmt;

use tickring_proto::{AlertSpec, CalendarSpec, PoolSpec};

pub use export::{Exporter, Format, escape_controls, job_to_yaml};
pub use reader::{FILE_BYTES_MAX, Found, Reader, parse_job};
pub use schema::json_schema;

use crate::Invalid;

/// What a file defines beside jobs.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Resources {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calendars: Vec<CalendarSpec>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolSpec>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<AlertSpec>,
}

/// A fault at a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {invalid}")]
pub struct Fault {
    /// From 1; 0 for the file as a whole.
    pub line: u32,
    pub invalid: Invalid,
}

impl Fault {
    fn new(line: u32, message: impl Into<String>) -> Self {
        Self { line, invalid: Invalid::new("", message) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct FileError {
    pub file: String,
    /// Such as `job "nightly"`, or empty.
    pub subject: String,
    pub fault: Fault,
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.fault.line {
            0 => write!(f, "{}: ", self.file)?,
            line => write!(f, "{}:{line}: ", self.file)?,
        }
        if !self.subject.is_empty() {
            write!(f, "{}: ", self.subject)?;
        }
        write!(f, "{}", self.fault.invalid)
    }
}

/// The first few errors, one to a line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(FileError::to_string).collect::<Vec<_>>().join("\n"))]
pub struct FileErrors(pub Vec<FileError>);

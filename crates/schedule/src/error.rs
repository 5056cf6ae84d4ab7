/// Text that cannot be read. The message names the value and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Error {
    /// As a job file spells it, such as `cron` or `nth_day.time`.
    pub field: &'static str,
    pub message: String,
}

impl Error {
    pub(crate) fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }

    /// `"VALUE" complaint`.
    pub(crate) fn value(field: &'static str, value: &str, complaint: &str) -> Self {
        Self::new(field, format!("{} {complaint}", quoted(value)))
    }
}

/// The most of a value that a message repeats.
const QUOTED_CHARS_MAX: usize = 80;

pub(crate) fn quoted(value: &str) -> String {
    match value.char_indices().nth(QUOTED_CHARS_MAX) {
        Some((cut, _)) => format!("{:?}…", &value[..cut]),
        None => format!("{value:?}"),
    }
}

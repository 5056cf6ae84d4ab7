//! Why a definition is refused.

use std::fmt;

use crate::TargetError;

/// The message names the value and what is allowed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// A path such as `triggers[1].cron`. Empty if no one field is at fault.
    pub field: String,
    pub message: String,
}

impl Invalid {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }

    /// The same fault, seen from the value that has `parent` as a field.
    pub(crate) fn under(self, parent: &str) -> Self {
        let dot = if parent.is_empty() || self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self { field: format!("{parent}{dot}{}", self.field), ..self }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.field.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.field, self.message) }
    }
}

impl From<tickring_schedule::Error> for Invalid {
    fn from(error: tickring_schedule::Error) -> Self {
        Self::new(error.field, error.message)
    }
}

impl From<TargetError> for Invalid {
    fn from(error: TargetError) -> Self {
        Self::new(error.field, error.message)
    }
}

pub(crate) fn refuse<T>(field: impl Into<String>, message: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid::new(field, message))
}

/// A value as a message repeats it: in quotes, escaped, and cut short.
pub(crate) fn quoted(value: &str) -> String {
    let shown: String = value.chars().take(80).collect();
    format!("{shown:?}{}", if shown.len() < value.len() { "…" } else { "" })
}

/// The choice that `text` names, in any letter case and with `-` for `_`. Empty text is the first.
pub(crate) fn choose<T: Copy>(field: &str, text: &str, choices: &[(&str, T)]) -> Result<T, Invalid> {
    let word = text.trim().replace('-', "_");
    match choices.iter().find(|(name, _)| word.is_empty() || name.eq_ignore_ascii_case(&word)) {
        Some((_, choice)) => Ok(*choice),
        None => {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            refuse(field, format!("{} is not one of {}", quoted(text), names.join(", ")))
        }
    }
}

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// Whose rules a cron expression follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    Crontab,
    Quartz,
    Spring,
}

impl Dialect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Crontab => "crontab",
            Self::Quartz => "quartz",
            Self::Spring => "spring",
        }
    }
}

impl FromStr for Dialect {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        [Self::Crontab, Self::Quartz, Self::Spring]
            .into_iter()
            .find(|dialect| dialect.as_str().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| Error::value("dialect", text, "is not a dialect; use crontab, quartz or spring"))
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

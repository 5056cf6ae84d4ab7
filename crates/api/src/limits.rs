//! Limits on the size of requests.

use crate::{Error, Refusal, Result};

/// One message of an apply.
pub(crate) const APPLY_BYTES_MAX: usize = 64 << 20;
/// Any other request.
pub(crate) const REQUEST_BYTES_MAX: usize = 1 << 20;
/// In one message. An empty entry takes two bytes to send, and over a thousand to hold.
const APPLY_ENTRIES_MAX: usize = 100_000;

pub(crate) fn request_too_large(limit: usize) -> Error {
    Refusal::TooLarge.because(format!("the request is over the limit of {} MiB", limit >> 20))
}

/// The entries of an `ApplyRequest`, counted without being read.
#[derive(prost::Message, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Entries {
    #[prost(message, repeated, tag = 1)]
    jobs: Vec<Skipped>,
    #[prost(message, repeated, tag = 2)]
    calendars: Vec<Skipped>,
    #[prost(message, repeated, tag = 3)]
    pools: Vec<Skipped>,
    #[prost(message, repeated, tag = 4)]
    alerts: Vec<Skipped>,
}

#[derive(prost::Message, serde::Deserialize)]
struct Skipped {}

impl Entries {
    pub(crate) fn check(&self) -> Result<()> {
        let count = self.jobs.len() + self.calendars.len() + self.pools.len() + self.alerts.len();
        if count > APPLY_ENTRIES_MAX {
            return Err(Refusal::TooLarge.because(format!(
                "{count} definitions are over the limit of {APPLY_ENTRIES_MAX} in one message; use ApplyStream"
            )));
        }
        Ok(())
    }
}

/// `asked`, or `default` for 0.
pub(crate) fn bounded(field: &str, asked: u32, default: u32, max: u32) -> Result<usize> {
    match asked {
        0 => Ok(default as usize),
        _ if asked <= max => Ok(asked as usize),
        _ => Err(Refusal::Invalid.because(format!("{field} {asked} is over the limit of {max}"))),
    }
}

//! An attempt on its way, and how a link's work on it can stop short.

use std::error::Error;
use std::sync::Arc;

use tickring_model::{Dispatch, Outcome, Verdict};
use tokio::time::Instant;
use url::Url;

use crate::secrets::Secrets;

pub(crate) struct Attempt {
    pub dispatch: Dispatch,
    pub queued: Instant,
    /// How often a connection turned out to be closed before this was written to it.
    pub bounces: u8,
    /// `None` for a target with one address that is used as it stands.
    pub route: Option<Box<Route>>,
}

#[derive(Default)]
pub(crate) struct Route {
    /// The URL that is being tried.
    pub url: Option<Url>,
    /// What to try if the attempt is not taken, last first.
    pub fallbacks: Vec<Fallback>,
    /// Those that went into addresses.
    pub secrets: Secrets,
}

pub(crate) enum Fallback {
    /// An index into the target's addresses.
    Listed(usize),
    /// From a registry, so never searched for placeholders.
    #[cfg_attr(not(feature = "dubbo"), expect(dead_code))]
    Discovered(Arc<str>),
}

pub(crate) enum Stop {
    /// The connection was closed and the host took nothing, so another connection may carry it.
    Unsent(String),
    Ended(Outcome),
}

impl From<Outcome> for Stop {
    fn from(outcome: Outcome) -> Self {
        Self::Ended(outcome)
    }
}

pub(crate) fn fatal(why: impl AsRef<str>) -> Outcome {
    Outcome::new(Verdict::Fatal, why.as_ref())
}

pub(crate) fn not_taken(why: impl AsRef<str>) -> Outcome {
    Outcome::new(Verdict::NotTaken, why.as_ref())
}

pub(crate) fn in_doubt(error: &dyn Error) -> Outcome {
    Outcome::new(Verdict::InDoubt, &format!("the call was sent, but no answer came: {}", with_causes(error)))
}

pub(crate) fn with_causes(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

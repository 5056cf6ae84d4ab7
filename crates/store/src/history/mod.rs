//! The record of runs. A commit adds one packed row for each group to the journal. Folding later moves those runs to
//! each job's own history: a short tail, and sealed chunks that retention drops whole.

mod ended;
mod evidence;
pub(crate) mod feed;
pub(crate) mod fold;
mod gather;
mod job_history;
pub(crate) mod minutes;
pub(crate) mod open;
pub(crate) mod pack;
mod runs;

pub(crate) use ended::ended_since;
pub use feed::RecentRuns;
pub(crate) use gather::{Want, gather};
pub use minutes::Minute;
pub use runs::RunQuery;

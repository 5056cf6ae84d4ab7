//! Definitions as forms, and what a definition that is not yet saved would do.

mod field;
mod forecast;
mod form;
mod tables;

pub use field::{Field, Kind, read_pairs};
pub use forecast::{Forecast, mark_excluded, schedule_in_words};
pub use form::Form;
pub use tables::{CALENDAR_FIELDS, JOB_FIELDS, TARGETS, TIMINGS};

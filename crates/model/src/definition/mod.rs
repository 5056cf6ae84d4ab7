//! A job's way from a `JobSpec` to the engine: [`Compiler::validate`] gives a [`ValidJob`], [`Compiler::create`] and
//! its kin give the [`StoredJob`], and [`Compiler::compile`] gives the [`crate::Job`].

mod cache;
mod compile;
mod graph;
mod names;
mod outlook;
mod policy;
mod resources;
mod revise;
mod spans;
mod stored;
mod trigger;
mod validate;

pub use compile::{CompileError, Compiler};
pub use graph::find_cycle;
pub use names::{DEFAULT_NAMESPACE, NAME_CHARS_MAX, check_keys, check_name, check_names, check_namespace};
pub use outlook::{Outlook, TriggerOutlook, TriggerState};
pub use resources::{AlertFormat, CalendarHash, ValidCalendar, validate_alert, validate_pool};
pub use revise::{Apply, References, Write};
pub use stored::{Heading, Pause, StoredJob, StoredSpan};
pub use validate::{JOB_BYTES_MAX, TRIGGERS_MAX, Uses, ValidJob, trigger_key};

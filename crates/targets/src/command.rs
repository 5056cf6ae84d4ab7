//! Shell commands, on a node that allows them or on a worker.

mod local;
mod prepare;
mod run;
mod spawn;

pub(crate) use local::{LocalCommands, start};
pub use prepare::{PreparedCommand, prepare_command};
pub use run::run_command;

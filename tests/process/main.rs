//! The real binary, as users run it, against real servers. One executable, since each more costs a link.

pub mod harness;

mod alerts;
mod cli;
mod crate_edges;
mod import;
mod offline;
mod scheduling;
mod telemetry;

//! The real binary, as users run it, against real servers. One executable, since each more costs a link.

pub mod harness;

mod alerts;
mod api;
mod cli;
mod clocks;
mod console;
mod crate_edges;
mod data;
mod datacenters;
mod deploy;
mod handover;
mod health;
mod import;
mod joining;
mod manual;
mod monitoring;
mod offline;
mod runs;
mod scheduling;
mod sharding;
mod telemetry;
mod workers;

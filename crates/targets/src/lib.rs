//! One attempt, over HTTP, gRPC, Dubbo, a command or a handler.
//!
//! An attempt is routed to the queue of its host. Each host has *lanes*: long-lived tasks that take one attempt at a
//! time from that queue and carry it over a *link*, which is a connection or a seat on a shared one.

mod attempt;
mod backlog;
mod cancel;
mod command;
mod context;
#[cfg(feature = "dubbo")]
mod dubbo;
mod fill;
#[cfg(feature = "grpc")]
mod grpc;
mod handler;
mod host;
mod http;
mod net;
mod reports;
mod route;
#[cfg(any(feature = "grpc", feature = "dubbo"))]
mod rpc;
mod secrets;
mod settings;
mod stamp;
mod targets;

pub use crate::backlog::Backlog;
pub use crate::command::{PreparedCommand, prepare_command, run_command};
pub use crate::context::{Context, Datacenters};
pub use crate::handler::{Call, Fatal, HandlerResult, Handlers, Reply, Reporter, Shard};
pub use crate::http::FetchError;
pub use crate::net::AddressRules;
pub use crate::reports::Reports;
pub use crate::settings::{Settings, raise_file_limit};
pub use crate::targets::Targets;

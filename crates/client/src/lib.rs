//! API client and worker SDK.
//!
//! ```no_run
//! # async fn example() -> Result<(), tickring_client::Error> {
//! use tickring_client::{Client, Settings, proto};
//!
//! let client = Client::connect(&Settings::new("http://127.0.0.1:7420", "TOKEN")).await?;
//! let page = client.list_jobs(proto::ListJobsRequest::default()).await?;
//! # Ok(()) }
//! ```

mod connection;
mod error;
mod operations;
mod worker;

pub use connection::{Authorized, Client, Settings};
pub use error::Error;
pub use tickring_proto as proto;
pub use tickring_targets::{Call, Fatal, HandlerResult, Handlers, Reply, Shard};
pub use worker::Worker;

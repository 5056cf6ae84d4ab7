//! A distributed job scheduler: the binary, and the library for embedding.
//!
//! ```no_run
//! use tickring::{Call, Config, Handlers, Scheduler};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let handlers = Handlers::new().with("greet", async |call: Call| Ok(println!("hello at {}", call.scheduled_at)));
//! let scheduler = Scheduler::start(Config::in_dir("data"), handlers).await?;
//! scheduler.apply_yaml("{name: hello, every: 10s, handler: greet}").await?;
//! tokio::signal::ctrl_c().await?;
//! scheduler.stop().await?;
//! # Ok(()) }
//! ```

mod config;
mod listener;
mod resolve;
mod scheduler;
mod server;

use std::fmt::Display;

pub use config::{Config, default_data_dir};
pub use scheduler::Scheduler;
pub use server::Server;
pub use tickring_api::{Operation, Refusal};
pub use tickring_proto as proto;
pub use tickring_targets::{Call, Fatal, HandlerResult, Handlers, Reply, Shard};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It names the setting or the file.
    #[error("{0}")]
    Setting(String),
    /// Each has its line.
    #[error(transparent)]
    JobFile(#[from] tickring_model::file::FileErrors),
    #[error(transparent)]
    Node(#[from] tickring_node::NodeError),
    #[error(transparent)]
    Request(#[from] tickring_api::Error),
}

impl Error {
    fn setting(place: impl Display, cause: impl Display) -> Self {
        Self::Setting(format!("{place}: {cause}"))
    }
}

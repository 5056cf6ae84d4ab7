//! A distributed job scheduler: the binary, and the library for embedding.

mod config;
mod listener;
mod resolve;
mod server;

use std::fmt::Display;

pub use config::{Config, default_data_dir};
pub use server::Server;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It names the setting or the file.
    #[error("{0}")]
    Setting(String),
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

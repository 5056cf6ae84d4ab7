//! Throw-away servers for tests. Everything here panics on failure, with the server's log.

mod database;
mod server;

pub use database::{Database, Flavor};
pub use server::{Server, find_program, free_port};

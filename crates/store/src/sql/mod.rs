//! A thin layer over sqlx's three drivers. Statements are written once, with `?` for a value and `IN ?` for a list.

mod bulk;
mod connection;
mod dialect;
mod failure;
mod pool;
mod session;
mod value;

pub(crate) use bulk::OnConflict;
pub(crate) use connection::Address;
pub use dialect::Engine;
pub(crate) use pool::{Database, Lane};
pub(crate) use session::Session;
pub(crate) use value::{Row, Value, values};

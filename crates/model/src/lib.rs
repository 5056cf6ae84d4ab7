//! Jobs and runs, the one validator, and the messages that the engine exchanges with the outside.

pub mod codec;
mod definition;
mod dispatch;
pub mod file;
mod id;
mod invalid;
mod job;
mod journal;
mod mail;
mod member;
mod ownership;
mod run;
mod state;
mod target;
pub mod template;
mod worker;

pub use definition::*;
pub use dispatch::*;
pub use id::*;
pub use invalid::Invalid;
pub use job::*;
pub use journal::*;
pub use mail::*;
pub use member::*;
pub use ownership::*;
pub use run::*;
pub use state::*;
pub use target::*;
pub use worker::*;

/// Milliseconds: since the Unix epoch for an instant, else a span.
pub type Ms = i64;

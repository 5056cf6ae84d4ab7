//! Opening connections: names, address rules, the budget of files, and TLS.

mod budget;
mod dial;
mod rules;
mod tls;

pub(crate) use budget::{Budget, Permit};
pub(crate) use dial::{Dialer, Refusal, Socket, Stream, Tenure};
pub use rules::AddressRules;
pub(crate) use tls::TlsIdentity;

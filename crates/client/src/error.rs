//! What can go wrong with a call.

use prost::Message;
use tickring_proto::Problem;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL or the token cannot be used at all.
    #[error("{0}")]
    Settings(String),
    /// No answer came. A write may or may not have been made.
    #[error("cannot reach {url}: {cause}")]
    Unreachable { url: String, cause: String },
    /// The node answered no. `problems` places the faults of an apply.
    #[error("{message}")]
    Refused { code: Code, message: String, problems: Vec<Problem> },
}

impl Error {
    pub fn from_status(url: &str, status: Status) -> Self {
        // Only a status that was made on this side, from a broken connection, has a source.
        if let Some(cause) = std::error::Error::source(&status) {
            return Self::unreachable(url, cause);
        }
        let detail = status.metadata().get_bin("tickring-error-bin").and_then(|value| value.to_bytes().ok());
        let problems = detail.and_then(|bytes| tickring_proto::Error::decode(bytes).ok()).unwrap_or_default().problems;
        Self::Refused { code: status.code(), message: status.message().into(), problems }
    }

    /// The innermost cause is the one that says something, such as "Connection refused".
    pub(crate) fn unreachable(url: &str, mut cause: &dyn std::error::Error) -> Self {
        while let Some(inner) = cause.source() {
            cause = inner;
        }
        Self::Unreachable { url: url.into(), cause: cause.to_string() }
    }

    /// The gRPC code, if the node answered.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }
}

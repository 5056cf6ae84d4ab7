pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A URL, a name or the server's version is wrong. Retrying cannot succeed.
    #[error("{0}")]
    Settings(String),
    /// Retry later. A write may have been applied.
    #[error("{server}: {cause}")]
    Unavailable { server: String, cause: String },
}

impl Error {
    pub(crate) fn unavailable(server: &str, cause: impl ToString) -> Self {
        Self::Unavailable { server: server.into(), cause: cause.to_string() }
    }

    pub(crate) fn timed_out(server: &str, limit: std::time::Duration) -> Self {
        Self::unavailable(server, format!("no answer within {limit:?}"))
    }
}

//! One error type, with kinds that tell the caller what to do next.

use std::fmt;
use std::time::Duration;

use arrow::error::ArrowError;

/// The result of any SDK or connector call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or its data is wrong. Repeating it fails again.
    Invalid,
    /// A catalog, namespace, table or column does not exist.
    NotFound,
    /// A namespace or table of that name exists.
    AlreadyExists,
    /// The connector cannot do this right, and refused before touching data.
    Unsupported,
    /// The user may not do this.
    Denied,
    /// A write would repeat a unique key. Nothing was written.
    Duplicate,
    /// Another transaction got there first. Nothing was written, and a rerun may succeed.
    Conflict,
    /// The system could not be reached in time. Nothing was written, and a rerun may succeed.
    Unavailable,
    /// A commit was sent and its answer lost. The write happened whole or not at all.
    OutcomeUnknown,
    /// A stated limit was passed.
    Limit,
    /// Stored bytes make no sense, or a connector broke a contract.
    Internal,
}

/// A kind, and a message that names the cause. Messages never hold secrets.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    wait: Duration,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), wait: Duration::ZERO }
    }

    /// An [`ErrorKind::Invalid`] error.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::NotFound`] error.
    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    /// An [`ErrorKind::Unsupported`] error.
    pub fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// An [`ErrorKind::Unavailable`] error.
    pub fn unavailable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// An [`ErrorKind::Internal`] error.
    pub fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether running the whole statement again is both safe and worth a try.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::Conflict | ErrorKind::Unavailable)
    }

    /// Says where the error happened, as `place: message`.
    #[must_use]
    pub fn context(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// Has a [`Retry`](crate::Retry) wait at least this long, as HTTP's `Retry-After` asks.
    #[must_use]
    pub fn retry_after(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    pub(crate) fn asked_wait(&self) -> Duration {
        self.wait
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error)
    }
}

/// Add the path with [`Error::context`].
impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let kind = match error.kind() {
            std::io::ErrorKind::NotFound => ErrorKind::NotFound,
            std::io::ErrorKind::PermissionDenied => ErrorKind::Denied,
            std::io::ErrorKind::InvalidData | std::io::ErrorKind::InvalidInput => {
                ErrorKind::Invalid
            }
            _ => ErrorKind::Internal,
        };
        Self::new(kind, error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}

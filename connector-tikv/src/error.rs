//! Other crates' errors as the SDK's.

use connector_sdk::{Error, ErrorKind, Result};
use connector_tikv_format as format;

pub(crate) trait FromFormat<T> {
    fn sdk(self) -> Result<T>;
}

impl<T> FromFormat<T> for format::Result<T> {
    fn sdk(self) -> Result<T> {
        self.map_err(|error| match error.kind() {
            format::ErrorKind::Invalid => Error::invalid(error),
            format::ErrorKind::Unsupported => Error::unsupported(error),
            format::ErrorKind::Corrupt => Error::internal(error),
        })
    }
}

pub(crate) fn conflict(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Conflict, message)
}

/// The innermost cause. A transport's own message is only "transport error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The error, with a table's passing name replaced by the one that its user knows.
pub(crate) fn renamed(error: Error, from: &str, to: &str) -> Error {
    Error::new(error.kind(), error.to_string().replace(from, to))
}

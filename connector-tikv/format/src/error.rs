//! The crate's error type.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose problem an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The caller's value or definition is wrong, or a stored value has no Arrow form.
    Invalid,
    /// TiDB allows it, but this crate cannot do it right.
    Unsupported,
    /// Stored or received bytes are not what TiDB or TiKV writes.
    Corrupt,
}

/// A failure to encode or decode, with a message meant for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

impl Error {
    /// An error of kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An error of kind [`ErrorKind::Unsupported`].
    pub fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// An error of kind [`ErrorKind::Corrupt`].
    pub fn corrupt(message: impl Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    /// Whose problem this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts the name of the thing concerned in front of the message.
    #[must_use]
    pub fn context(self, subject: impl Display) -> Self {
        Self::new(self.kind, format_args!("{subject}: {}", self.message))
    }

    /// Names the column concerned.
    #[must_use]
    pub fn in_column(self, name: impl Display) -> Self {
        self.context(format_args!("column `{name}`"))
    }

    #[cold]
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string().into() }
    }
}

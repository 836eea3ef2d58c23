//! What can go wrong in starting or filling a cluster.

use std::path::PathBuf;

/// Why the cluster could not do what its owner asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is invalid, or the system would not grant it.
    #[error("cannot start the embedded cluster: {0}")]
    Start(String),
    /// The data folder is in use, is not ours, or cannot be read or written.
    #[error("data folder {}: {reason}", path.display())]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// A snapshot file cannot be read. Nothing of it was loaded.
    #[error("snapshot {}: {reason}", path.display())]
    Snapshot {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, and on which line.
        reason: String,
    },
}

impl From<Error> for tonic::Status {
    fn from(error: Error) -> Self {
        Self::unavailable(error.to_string())
    }
}

//! The ways in which a store refuses a request.

use bytes::Bytes;
use connector_tikv_wire::kv::{self, KeyError};
use connector_tikv_wire::region_error;

use crate::storage::Record;

pub type Answer<T> = Result<T, Failure>;

pub enum Failure {
    /// Goes in the reply's `region_error`.
    Region(Box<region_error::Error>),
    /// Goes wherever the reply keeps its key errors.
    Key(Box<KeyError>),
    /// A real store would have panicked.
    Crash(String),
    /// The data folder failed.
    Folder(crate::Error),
}

impl Failure {
    pub fn abort(reason: impl Into<String>) -> Self {
        KeyError { abort: reason.into(), ..Default::default() }.into()
    }

    pub fn locked(lock: Option<kv::LockInfo>) -> Self {
        KeyError { locked: lock, ..Default::default() }.into()
    }

    pub fn txn_not_found(start_ts: u64, primary_key: Bytes) -> Self {
        let txn_not_found = Some(kv::TxnNotFound { start_ts, primary_key });
        KeyError { txn_not_found, ..Default::default() }.into()
    }

    pub fn already_exists(key: &Bytes) -> Self {
        let already_exist = Some(kv::AlreadyExist { key: key.clone() });
        KeyError { already_exist, ..Default::default() }.into()
    }

    pub fn conflict(
        start_ts: u64,
        primary: &Bytes,
        key: &Bytes,
        newer: Record<'_>,
        reason: kv::Reason,
    ) -> Self {
        let conflict = kv::WriteConflict {
            start_ts,
            conflict_ts: newer.start_ts,
            conflict_commit_ts: newer.commit_ts,
            key: key.clone(),
            primary: primary.clone(),
            reason: reason.into(),
        };
        let retryable = format!("WriteConflict on key {}: {reason:?}", hex::encode(key));
        KeyError { retryable, conflict: Some(conflict), ..Default::default() }.into()
    }
}

impl From<KeyError> for Failure {
    fn from(error: KeyError) -> Self {
        Self::Key(Box::new(error))
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Self::Folder(error)
    }
}

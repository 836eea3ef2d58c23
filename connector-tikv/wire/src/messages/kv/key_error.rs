//! Why a key could not be read or written.

use bytes::Bytes;
use prost::{Enumeration, Message};

use super::{Assertion, LockInfo};

/// An error about one key. A conflict also fills `retryable`; a missing lock fills only that.
#[derive(Clone, PartialEq, Message)]
pub struct KeyError {
    #[prost(message, optional, tag = "1")]
    pub locked: Option<LockInfo>,
    #[prost(string, tag = "2")]
    pub retryable: String,
    #[prost(string, tag = "3")]
    pub abort: String,
    #[prost(message, optional, tag = "4")]
    pub conflict: Option<WriteConflict>,
    #[prost(message, optional, tag = "5")]
    pub already_exist: Option<AlreadyExist>,
    #[prost(message, optional, tag = "6")]
    pub deadlock: Option<Deadlock>,
    #[prost(message, optional, tag = "7")]
    pub commit_ts_expired: Option<CommitTsExpired>,
    #[prost(message, optional, tag = "8")]
    pub txn_not_found: Option<TxnNotFound>,
    #[prost(message, optional, tag = "9")]
    pub commit_ts_too_large: Option<CommitTsTooLarge>,
    #[prost(message, optional, tag = "10")]
    pub assertion_failed: Option<AssertionFailed>,
    #[prost(message, optional, tag = "11")]
    pub primary_mismatch: Option<PrimaryMismatch>,
}

/// The key has a record newer than the transaction's start.
#[derive(Clone, PartialEq, Message)]
pub struct WriteConflict {
    #[prost(uint64, tag = "1")]
    pub start_ts: u64,
    #[prost(uint64, tag = "2")]
    pub conflict_ts: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub primary: Bytes,
    #[prost(uint64, tag = "5")]
    pub conflict_commit_ts: u64,
    #[prost(enumeration = "Reason", tag = "6")]
    pub reason: i32,
}

/// What kind of [`WriteConflict`] it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum Reason {
    Unknown = 0,
    Optimistic = 1,
    PessimisticRetry = 2,
    SelfRolledBack = 3,
    RcCheckTs = 4,
    LazyUniquenessCheck = 5,
}

/// An Insert or CheckNotExists met a value.
#[derive(Clone, PartialEq, Message)]
pub struct AlreadyExist {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
}

/// Pessimistic transactions wait for each other.
#[derive(Clone, PartialEq, Message)]
pub struct Deadlock {
    #[prost(uint64, tag = "1")]
    pub lock_ts: u64,
    #[prost(bytes = "bytes", tag = "2")]
    pub lock_key: Bytes,
}

/// A reader pushed the lock's `min_commit_ts` above the commit's timestamp.
#[derive(Clone, PartialEq, Message)]
pub struct CommitTsExpired {
    #[prost(uint64, tag = "1")]
    pub start_ts: u64,
    #[prost(uint64, tag = "2")]
    pub attempted_commit_ts: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub key: Bytes,
    #[prost(uint64, tag = "4")]
    pub min_commit_ts: u64,
}

/// The primary key has neither a lock nor a record of the transaction.
#[derive(Clone, PartialEq, Message)]
pub struct TxnNotFound {
    #[prost(uint64, tag = "1")]
    pub start_ts: u64,
    #[prost(bytes = "bytes", tag = "2")]
    pub primary_key: Bytes,
}

/// An async commit would have passed its `max_commit_ts`.
#[derive(Clone, PartialEq, Message)]
pub struct CommitTsTooLarge {
    #[prost(uint64, tag = "1")]
    pub commit_ts: u64,
}

/// A mutation's assertion did not hold.
#[derive(Clone, PartialEq, Message)]
pub struct AssertionFailed {
    #[prost(uint64, tag = "1")]
    pub start_ts: u64,
    #[prost(bytes = "bytes", tag = "2")]
    pub key: Bytes,
    #[prost(enumeration = "Assertion", tag = "3")]
    pub assertion: i32,
    #[prost(uint64, tag = "4")]
    pub existing_start_ts: u64,
    #[prost(uint64, tag = "5")]
    pub existing_commit_ts: u64,
}

/// The key asked about is locked, but is not its transaction's primary.
#[derive(Clone, PartialEq, Message)]
pub struct PrimaryMismatch {
    #[prost(message, optional, tag = "1")]
    pub lock_info: Option<LockInfo>,
}

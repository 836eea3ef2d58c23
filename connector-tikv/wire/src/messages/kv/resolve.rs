//! The calls of whoever meets another transaction's lock.

use bytes::Bytes;
use prost::{Enumeration, Message};

use super::{Context, KeyError, Op};
use crate::region_error;

/// A lock. `lock_version` is its transaction's start timestamp.
#[derive(Clone, PartialEq, Message)]
pub struct LockInfo {
    #[prost(bytes = "bytes", tag = "1")]
    pub primary_lock: Bytes,
    #[prost(uint64, tag = "2")]
    pub lock_version: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub key: Bytes,
    #[prost(uint64, tag = "4")]
    pub lock_ttl: u64,
    #[prost(uint64, tag = "5")]
    pub txn_size: u64,
    #[prost(enumeration = "Op", tag = "6")]
    pub lock_type: i32,
    #[prost(uint64, tag = "7")]
    pub lock_for_update_ts: u64,
    #[prost(bool, tag = "8")]
    pub use_async_commit: bool,
    #[prost(uint64, tag = "9")]
    pub min_commit_ts: u64,
    #[prost(bytes = "bytes", repeated, tag = "10")]
    pub secondaries: Vec<Bytes>,
}

/// Asks the primary key for a transaction's fate, and rolls it back if it has expired.
#[derive(Clone, PartialEq, Message)]
pub struct CheckTxnStatusRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(bytes = "bytes", tag = "2")]
    pub primary_key: Bytes,
    #[prost(uint64, tag = "3")]
    pub lock_ts: u64,
    #[prost(uint64, tag = "4")]
    pub caller_start_ts: u64,
    #[prost(uint64, tag = "5")]
    pub current_ts: u64,
    #[prost(bool, tag = "6")]
    pub rollback_if_not_exist: bool,
    #[prost(bool, tag = "7")]
    pub force_sync_commit: bool,
    #[prost(bool, tag = "8")]
    pub resolving_pessimistic_lock: bool,
    #[prost(bool, tag = "9")]
    pub verify_is_primary: bool,
}

/// Alive if there is a `lock_ttl`, committed if there is a `commit_version`; otherwise see `action`.
#[derive(Clone, PartialEq, Message)]
pub struct CheckTxnStatusResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "2")]
    pub error: Option<KeyError>,
    #[prost(uint64, tag = "3")]
    pub lock_ttl: u64,
    #[prost(uint64, tag = "4")]
    pub commit_version: u64,
    #[prost(enumeration = "Action", tag = "5")]
    pub action: i32,
    #[prost(message, optional, tag = "6")]
    pub lock_info: Option<LockInfo>,
}

/// What a status check did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum Action {
    NoAction = 0,
    TTLExpireRollback = 1,
    LockNotExistRollback = 2,
    MinCommitTSPushed = 3,
    TTLExpirePessimisticRollback = 4,
    LockNotExistDoNothing = 5,
}

/// Asks after an async commit's other keys, and rolls back those never prewritten.
#[derive(Clone, PartialEq, Message)]
pub struct CheckSecondaryLocksRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub keys: Vec<Bytes>,
    #[prost(uint64, tag = "3")]
    pub start_version: u64,
}

/// Every lock, or else the commit timestamp, where 0 means rolled back.
#[derive(Clone, PartialEq, Message)]
pub struct CheckSecondaryLocksResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "2")]
    pub error: Option<KeyError>,
    #[prost(message, repeated, tag = "3")]
    pub locks: Vec<LockInfo>,
    #[prost(uint64, tag = "4")]
    pub commit_ts: u64,
}

/// Commits a transaction's locks, or rolls them back if `commit_version` is 0. No `keys` means the whole region.
#[derive(Clone, PartialEq, Message)]
pub struct ResolveLockRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(uint64, tag = "2")]
    pub start_version: u64,
    #[prost(uint64, tag = "3")]
    pub commit_version: u64,
    #[prost(message, repeated, tag = "4")]
    pub txn_infos: Vec<TxnInfo>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub keys: Vec<Bytes>,
}

/// A transaction's start timestamp and its commit timestamp, or 0 for a rollback.
#[derive(Clone, PartialEq, Message)]
pub struct TxnInfo {
    #[prost(uint64, tag = "1")]
    pub txn: u64,
    #[prost(uint64, tag = "2")]
    pub status: u64,
}

/// The outcome of resolving.
#[derive(Clone, PartialEq, Message)]
pub struct ResolveLockResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "2")]
    pub error: Option<KeyError>,
}

/// Lists the locks no newer than `max_version`. A `limit` of 0 means all.
#[derive(Clone, PartialEq, Message)]
pub struct ScanLockRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(uint64, tag = "2")]
    pub max_version: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub start_key: Bytes,
    #[prost(uint32, tag = "4")]
    pub limit: u32,
    #[prost(bytes = "bytes", tag = "5")]
    pub end_key: Bytes,
}

/// The locks, in key order.
#[derive(Clone, PartialEq, Message)]
pub struct ScanLockResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "2")]
    pub error: Option<KeyError>,
    #[prost(message, repeated, tag = "3")]
    pub locks: Vec<LockInfo>,
}

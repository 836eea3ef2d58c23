//! What every request to a region carries.

use prost::{Enumeration, Message};

use crate::meta;

/// The region and peer that a request is for.
///
/// A read skips the locks of the transactions in `resolved_locks`, and reads through those in `committed_locks`.
#[derive(Clone, PartialEq, Message)]
pub struct Context {
    #[prost(uint64, tag = "1")]
    pub region_id: u64,
    #[prost(message, optional, tag = "2")]
    pub region_epoch: Option<meta::RegionEpoch>,
    #[prost(message, optional, tag = "3")]
    pub peer: Option<meta::Peer>,
    #[prost(enumeration = "CommandPri", tag = "6")]
    pub priority: i32,
    #[prost(bool, tag = "8")]
    pub not_fill_cache: bool,
    #[prost(bool, tag = "12")]
    pub replica_read: bool,
    #[prost(uint64, repeated, tag = "13")]
    pub resolved_locks: Vec<u64>,
    #[prost(uint64, tag = "14")]
    pub max_execution_duration_ms: u64,
    #[prost(bool, tag = "17")]
    pub stale_read: bool,
    #[prost(bool, tag = "20")]
    pub is_retry_request: bool,
    #[prost(uint64, repeated, tag = "22")]
    pub committed_locks: Vec<u64>,
    #[prost(string, tag = "24")]
    pub request_source: String,
}

/// A request's priority in the store's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum CommandPri {
    Normal = 0,
    Low = 1,
    High = 2,
}

//! Why a store would not serve a region (`errorpb`).

use bytes::Bytes;
use prost::Message;

use crate::meta;

/// A region error. Kinds that are not listed here arrive with only their `message`.
#[derive(Clone, PartialEq, Message)]
pub struct Error {
    #[prost(string, tag = "1")]
    pub message: String,
    #[prost(message, optional, tag = "2")]
    pub not_leader: Option<NotLeader>,
    #[prost(message, optional, tag = "3")]
    pub region_not_found: Option<RegionNotFound>,
    #[prost(message, optional, tag = "4")]
    pub key_not_in_region: Option<KeyNotInRegion>,
    #[prost(message, optional, tag = "5")]
    pub epoch_not_match: Option<EpochNotMatch>,
    #[prost(message, optional, tag = "6")]
    pub server_is_busy: Option<ServerIsBusy>,
    #[prost(message, optional, tag = "7")]
    pub stale_command: Option<StaleCommand>,
    #[prost(message, optional, tag = "8")]
    pub store_not_match: Option<StoreNotMatch>,
    #[prost(message, optional, tag = "9")]
    pub raft_entry_too_large: Option<RaftEntryTooLarge>,
    #[prost(message, optional, tag = "13")]
    pub data_is_not_ready: Option<DataIsNotReady>,
    #[prost(message, optional, tag = "15")]
    pub disk_full: Option<DiskFull>,
    #[prost(message, optional, tag = "22")]
    pub undetermined_result: Option<UndeterminedResult>,
}

/// The peer does not lead its region. `leader` is a hint, and may be missing.
#[derive(Clone, PartialEq, Message)]
pub struct NotLeader {
    #[prost(uint64, tag = "1")]
    pub region_id: u64,
    #[prost(message, optional, tag = "2")]
    pub leader: Option<meta::Peer>,
}

/// The store has no such region.
#[derive(Clone, PartialEq, Message)]
pub struct RegionNotFound {
    #[prost(uint64, tag = "1")]
    pub region_id: u64,
}

/// A key lies outside the region's bounds.
#[derive(Clone, PartialEq, Message)]
pub struct KeyNotInRegion {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(uint64, tag = "2")]
    pub region_id: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub start_key: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub end_key: Bytes,
}

/// The region has split or merged since the caller looked it up.
#[derive(Clone, PartialEq, Message)]
pub struct EpochNotMatch {
    #[prost(message, repeated, tag = "1")]
    pub current_regions: Vec<meta::Region>,
}

/// The store is overloaded, or the request missed its deadline.
#[derive(Clone, PartialEq, Message)]
pub struct ServerIsBusy {
    #[prost(string, tag = "1")]
    pub reason: String,
    #[prost(uint64, tag = "2")]
    pub backoff_ms: u64,
    #[prost(uint32, tag = "3")]
    pub estimated_wait_ms: u32,
}

/// The leader changed while the request waited.
#[derive(Clone, PartialEq, Message)]
pub struct StaleCommand {}

/// The request reached another store than its peer's.
#[derive(Clone, PartialEq, Message)]
pub struct StoreNotMatch {
    #[prost(uint64, tag = "1")]
    pub request_store_id: u64,
    #[prost(uint64, tag = "2")]
    pub actual_store_id: u64,
}

/// The write is too big for one Raft entry. Repeating it cannot help.
#[derive(Clone, PartialEq, Message)]
pub struct RaftEntryTooLarge {
    #[prost(uint64, tag = "1")]
    pub region_id: u64,
    #[prost(uint64, tag = "2")]
    pub entry_size: u64,
}

/// A stale read is newer than this replica's data.
#[derive(Clone, PartialEq, Message)]
pub struct DataIsNotReady {
    #[prost(uint64, tag = "1")]
    pub region_id: u64,
    #[prost(uint64, tag = "2")]
    pub peer_id: u64,
    #[prost(uint64, tag = "3")]
    pub safe_ts: u64,
}

/// The stores named have no space left.
#[derive(Clone, PartialEq, Message)]
pub struct DiskFull {
    #[prost(uint64, repeated, tag = "1")]
    pub store_id: Vec<u64>,
    #[prost(string, tag = "2")]
    pub reason: String,
}

/// The write may or may not have been applied. Only newer stores send this.
#[derive(Clone, PartialEq, Message)]
pub struct UndeterminedResult {
    #[prost(string, tag = "1")]
    pub message: String,
}

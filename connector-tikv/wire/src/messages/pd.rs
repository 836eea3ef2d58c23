//! The placement driver's calls (`pdpb`). Keys here are memcomparable-encoded.

use bytes::Bytes;
use prost::{Enumeration, Message};

use crate::meta;

/// Names the cluster that the caller means.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct RequestHeader {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
}

/// Carries PD's errors, which arrive under a gRPC status of OK.
#[derive(Clone, PartialEq, Message)]
pub struct ResponseHeader {
    #[prost(uint64, tag = "1")]
    pub cluster_id: u64,
    #[prost(message, optional, tag = "2")]
    pub error: Option<Error>,
}

/// Why PD refused a call.
#[derive(Clone, PartialEq, Message)]
pub struct Error {
    #[prost(enumeration = "ErrorType", tag = "1")]
    pub r#type: i32,
    #[prost(string, tag = "2")]
    pub message: String,
}

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum ErrorType {
    Ok = 0,
    Unknown = 1,
    NotBootstrapped = 2,
    StoreTombstone = 3,
    RegionNotFound = 6,
    InvalidValue = 10,
}

/// One PD server.
#[derive(Clone, PartialEq, Message)]
pub struct Member {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint64, tag = "2")]
    pub member_id: u64,
    #[prost(string, repeated, tag = "3")]
    pub peer_urls: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub client_urls: Vec<String>,
}

/// Asks any member for the cluster's id and its leader.
#[derive(Clone, PartialEq, Message)]
pub struct GetMembersRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
}

/// The PD servers.
#[derive(Clone, PartialEq, Message)]
pub struct GetMembersResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(message, repeated, tag = "2")]
    pub members: Vec<Member>,
    #[prost(message, optional, tag = "3")]
    pub leader: Option<Member>,
    #[prost(message, optional, tag = "4")]
    pub etcd_leader: Option<Member>,
}

/// Asks for `count` timestamps, on the stream at [`TSO_PATH`](crate::TSO_PATH).
#[derive(Clone, PartialEq, Message)]
pub struct TsoRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(uint32, tag = "2")]
    pub count: u32,
}

/// The last of `count` consecutive timestamps.
#[derive(Clone, PartialEq, Message)]
pub struct TsoResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(uint32, tag = "2")]
    pub count: u32,
    #[prost(message, optional, tag = "3")]
    pub timestamp: Option<Timestamp>,
}

/// Milliseconds since 1970 and a counter. As a version it is `physical << 18` plus `logical`.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Timestamp {
    #[prost(int64, tag = "1")]
    pub physical: i64,
    #[prost(int64, tag = "2")]
    pub logical: i64,
}

/// Asks for the region that holds a key.
#[derive(Clone, PartialEq, Message)]
pub struct GetRegionRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(bytes = "bytes", tag = "2")]
    pub region_key: Bytes,
}

/// Asks for a region by its id.
#[derive(Clone, PartialEq, Message)]
pub struct GetRegionByIDRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(uint64, tag = "2")]
    pub region_id: u64,
}

/// A region and its leader. Either may be missing.
#[derive(Clone, PartialEq, Message)]
pub struct GetRegionResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(message, optional, tag = "2")]
    pub region: Option<meta::Region>,
    #[prost(message, optional, tag = "3")]
    pub leader: Option<meta::Peer>,
}

/// Asks for the regions that overlap a range. A `limit` of 0 means all.
#[derive(Clone, PartialEq, Message)]
pub struct ScanRegionsRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(bytes = "bytes", tag = "2")]
    pub start_key: Bytes,
    #[prost(int32, tag = "3")]
    pub limit: i32,
    #[prost(bytes = "bytes", tag = "4")]
    pub end_key: Bytes,
}

/// Regions in key order, possibly with gaps. `region_metas` and `leaders` repeat `regions`.
#[derive(Clone, PartialEq, Message)]
pub struct ScanRegionsResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(message, repeated, tag = "2")]
    pub region_metas: Vec<meta::Region>,
    #[prost(message, repeated, tag = "3")]
    pub leaders: Vec<meta::Peer>,
    #[prost(message, repeated, tag = "4")]
    pub regions: Vec<Region>,
}

/// A region and its leader.
#[derive(Clone, PartialEq, Message)]
pub struct Region {
    #[prost(message, optional, tag = "1")]
    pub region: Option<meta::Region>,
    #[prost(message, optional, tag = "2")]
    pub leader: Option<meta::Peer>,
}

/// Asks for a store by its id.
#[derive(Clone, PartialEq, Message)]
pub struct GetStoreRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(uint64, tag = "2")]
    pub store_id: u64,
}

/// A store.
#[derive(Clone, PartialEq, Message)]
pub struct GetStoreResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(message, optional, tag = "2")]
    pub store: Option<meta::Store>,
}

/// Asks for every store.
#[derive(Clone, PartialEq, Message)]
pub struct GetAllStoresRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(bool, tag = "2")]
    pub exclude_tombstone_stores: bool,
}

/// The stores.
#[derive(Clone, PartialEq, Message)]
pub struct GetAllStoresResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(message, repeated, tag = "2")]
    pub stores: Vec<meta::Store>,
}

/// Asks PD to spread one region, or all of `regions_id`, over the stores.
#[derive(Clone, PartialEq, Message)]
pub struct ScatterRegionRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(uint64, tag = "2")]
    pub region_id: u64,
    #[prost(message, optional, tag = "3")]
    pub region: Option<meta::Region>,
    #[prost(message, optional, tag = "4")]
    pub leader: Option<meta::Peer>,
    #[prost(string, tag = "5")]
    pub group: String,
    #[prost(uint64, repeated, tag = "6")]
    pub regions_id: Vec<u64>,
    #[prost(uint64, tag = "7")]
    pub retry_limit: u64,
    #[prost(bool, tag = "8")]
    pub skip_store_limit: bool,
}

/// How much of the scatter was scheduled.
#[derive(Clone, PartialEq, Message)]
pub struct ScatterRegionResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(uint64, tag = "2")]
    pub finished_percentage: u64,
}

/// Asks what PD is doing to a region.
#[derive(Clone, PartialEq, Message)]
pub struct GetOperatorRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(uint64, tag = "2")]
    pub region_id: u64,
}

/// A region's current or latest operator, such as `scatter-region`.
#[derive(Clone, PartialEq, Message)]
pub struct GetOperatorResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(uint64, tag = "2")]
    pub region_id: u64,
    #[prost(bytes = "bytes", tag = "3")]
    pub desc: Bytes,
    #[prost(enumeration = "OperatorStatus", tag = "4")]
    pub status: i32,
    #[prost(bytes = "bytes", tag = "5")]
    pub kind: Bytes,
}

/// How far an operator has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum OperatorStatus {
    Success = 0,
    Timeout = 1,
    Cancel = 2,
    Replace = 3,
    Running = 4,
}

/// Asks for the cluster's GC safe point.
#[derive(Clone, PartialEq, Message)]
pub struct GetGCSafePointRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
}

/// The timestamp below which old versions may be gone.
#[derive(Clone, PartialEq, Message)]
pub struct GetGCSafePointResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(uint64, tag = "2")]
    pub safe_point: u64,
}

/// Raises the whole cluster's GC safe point.
#[derive(Clone, PartialEq, Message)]
pub struct UpdateGCSafePointRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(uint64, tag = "2")]
    pub safe_point: u64,
}

/// The safe point now in force.
#[derive(Clone, PartialEq, Message)]
pub struct UpdateGCSafePointResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(uint64, tag = "2")]
    pub new_safe_point: u64,
}

/// Holds GC back for `ttl` seconds. A `ttl` of 0 or less removes the hold.
#[derive(Clone, PartialEq, Message)]
pub struct UpdateServiceGCSafePointRequest {
    #[prost(message, optional, tag = "1")]
    pub header: Option<RequestHeader>,
    #[prost(bytes = "bytes", tag = "2")]
    pub service_id: Bytes,
    #[prost(int64, tag = "3")]
    pub ttl: i64,
    #[prost(uint64, tag = "4")]
    pub safe_point: u64,
}

/// The lowest hold of any service. The request was refused if this is above what it asked for.
#[derive(Clone, PartialEq, Message)]
pub struct UpdateServiceGCSafePointResponse {
    #[prost(message, optional, tag = "1")]
    pub header: Option<ResponseHeader>,
    #[prost(bytes = "bytes", tag = "2")]
    pub service_id: Bytes,
    #[prost(int64, tag = "3")]
    pub ttl: i64,
    #[prost(uint64, tag = "4")]
    pub min_safe_point: u64,
}

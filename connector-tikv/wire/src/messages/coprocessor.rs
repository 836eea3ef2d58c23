//! The envelope of a coprocessor call. Its payloads are in [`dag`](crate::dag).

use bytes::Bytes;
use prost::Message;

use crate::{kv, region_error};

/// The [`Request::tp`] whose `data` is a [`DAGRequest`](crate::dag::DAGRequest).
pub const REQUEST_TYPE_DAG: i64 = 103;
/// The [`Request::tp`] that takes no `data`, and is answered with a [`ChecksumResponse`].
pub const REQUEST_TYPE_CHECKSUM: i64 = 105;

/// Raw keys from `start` up to, but not including, `end`.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct KeyRange {
    #[prost(bytes = "bytes", tag = "1")]
    pub start: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
}

/// Runs a plan over ascending, disjoint ranges of one region. A `paging_size` of 0 turns paging off.
#[derive(Clone, PartialEq, Message)]
pub struct Request {
    #[prost(message, optional, tag = "1")]
    pub context: Option<kv::Context>,
    #[prost(int64, tag = "2")]
    pub tp: i64,
    #[prost(bytes = "bytes", tag = "3")]
    pub data: Bytes,
    #[prost(message, repeated, tag = "4")]
    pub ranges: Vec<KeyRange>,
    #[prost(uint64, tag = "7")]
    pub start_ts: u64,
    #[prost(uint64, tag = "10")]
    pub paging_size: u64,
}

/// One page. `range` is what was scanned, and is missing on the last page.
#[derive(Clone, PartialEq, Message)]
pub struct Response {
    #[prost(bytes = "bytes", tag = "1")]
    pub data: Bytes,
    #[prost(message, optional, tag = "2")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "3")]
    pub locked: Option<kv::LockInfo>,
    #[prost(string, tag = "4")]
    pub other_error: String,
    #[prost(message, optional, tag = "5")]
    pub range: Option<KeyRange>,
}

/// Of the pairs in some ranges: the XOR of the CRC-64/XZ of each key followed by its value.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct ChecksumResponse {
    #[prost(uint64, tag = "1")]
    pub checksum: u64,
    #[prost(uint64, tag = "2")]
    pub total_kvs: u64,
    #[prost(uint64, tag = "3")]
    pub total_bytes: u64,
}

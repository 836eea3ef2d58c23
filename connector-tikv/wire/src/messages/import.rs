//! SST import: every replica builds a file of committed pairs, and the leader then has all take it in.

use bytes::Bytes;
use prost::Message;

use crate::{kv, meta, region_error};

/// The first and the last key of a file, both in their memcomparable form.
#[derive(Clone, PartialEq, Message)]
pub struct Range {
    #[prost(bytes = "bytes", tag = "1")]
    pub start: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub end: Bytes,
}

/// Names a file. A store answers with one for each column family that got pairs.
#[derive(Clone, PartialEq, Message)]
pub struct SstMeta {
    #[prost(bytes = "bytes", tag = "1")]
    pub uuid: Bytes,
    #[prost(message, optional, tag = "2")]
    pub range: Option<Range>,
    #[prost(uint32, tag = "3")]
    pub crc32: u32,
    #[prost(uint64, tag = "4")]
    pub length: u64,
    #[prost(string, tag = "5")]
    pub cf_name: String,
    #[prost(uint64, tag = "6")]
    pub region_id: u64,
    #[prost(message, optional, tag = "7")]
    pub region_epoch: Option<meta::RegionEpoch>,
}

/// A raw key and its value.
#[derive(Clone, PartialEq, Message)]
pub struct Pair {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

/// Pairs that strictly ascend, from one batch to the next too.
#[derive(Clone, PartialEq, Message)]
pub struct WriteBatch {
    #[prost(uint64, tag = "1")]
    pub commit_ts: u64,
    #[prost(message, repeated, tag = "2")]
    pub pairs: Vec<Pair>,
}

/// One message of a file's stream. The first has only `meta`, and the others only `batch`.
#[derive(Clone, PartialEq, Message)]
pub struct WriteRequest {
    #[prost(message, optional, tag = "1")]
    pub meta: Option<SstMeta>,
    #[prost(message, optional, tag = "2")]
    pub batch: Option<WriteBatch>,
}

/// The files that were made. Some versions report a failure here, and others as a status.
#[derive(Clone, PartialEq, Message)]
pub struct WriteResponse {
    #[prost(message, optional, tag = "1")]
    pub error: Option<Error>,
    #[prost(message, repeated, tag = "2")]
    pub metas: Vec<SstMeta>,
}

/// Why a file was not made.
#[derive(Clone, PartialEq, Message)]
pub struct Error {
    #[prost(string, tag = "1")]
    pub message: String,
}

/// Has a region take in files. A replica that lacks one of them crashes.
#[derive(Clone, PartialEq, Message)]
pub struct MultiIngestRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<kv::Context>,
    #[prost(message, repeated, tag = "2")]
    pub ssts: Vec<SstMeta>,
}

/// Files that were taken in already are gone, which is reported as a stale command.
#[derive(Clone, PartialEq, Message)]
pub struct IngestResponse {
    #[prost(message, optional, tag = "1")]
    pub error: Option<region_error::Error>,
}

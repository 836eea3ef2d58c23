//! Snapshot reads.

use bytes::Bytes;
use prost::Message;

use super::{Context, KeyError};
use crate::region_error;

/// Reads one key at a timestamp.
#[derive(Clone, PartialEq, Message)]
pub struct GetRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(bytes = "bytes", tag = "2")]
    pub key: Bytes,
    #[prost(uint64, tag = "3")]
    pub version: u64,
}

/// The key's value.
#[derive(Clone, PartialEq, Message)]
pub struct GetResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "2")]
    pub error: Option<KeyError>,
    #[prost(bytes = "bytes", tag = "3")]
    pub value: Bytes,
    #[prost(bool, tag = "4")]
    pub not_found: bool,
}

/// Reads several keys of one region.
#[derive(Clone, PartialEq, Message)]
pub struct BatchGetRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub keys: Vec<Bytes>,
    #[prost(uint64, tag = "3")]
    pub version: u64,
}

/// The keys that exist or are locked.
#[derive(Clone, PartialEq, Message)]
pub struct BatchGetResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, repeated, tag = "2")]
    pub pairs: Vec<KvPair>,
    #[prost(message, optional, tag = "5")]
    pub error: Option<KeyError>,
}

/// Reads up to `limit` pairs. In `reverse`, `start_key` is the exclusive upper bound and `end_key` the lower.
#[derive(Clone, PartialEq, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(bytes = "bytes", tag = "2")]
    pub start_key: Bytes,
    #[prost(uint32, tag = "3")]
    pub limit: u32,
    #[prost(uint64, tag = "4")]
    pub version: u64,
    #[prost(bool, tag = "5")]
    pub key_only: bool,
    #[prost(bool, tag = "6")]
    pub reverse: bool,
    #[prost(bytes = "bytes", tag = "7")]
    pub end_key: Bytes,
}

/// The pairs found, with locked keys among them.
#[derive(Clone, PartialEq, Message)]
pub struct ScanResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, repeated, tag = "2")]
    pub pairs: Vec<KvPair>,
    #[prost(message, optional, tag = "3")]
    pub error: Option<KeyError>,
}

/// A key and its value, or the error that reading it met.
#[derive(Clone, PartialEq, Message)]
pub struct KvPair {
    /// Boxed, or it would be nine tenths of every pair.
    #[prost(message, optional, boxed, tag = "1")]
    pub error: Option<Box<KeyError>>,
    #[prost(bytes = "bytes", tag = "2")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub value: Bytes,
}

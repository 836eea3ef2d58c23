//! Splitting a region.

use bytes::Bytes;
use prost::Message;

use super::Context;
use crate::{meta, region_error};

/// Splits a region at raw keys.
#[derive(Clone, PartialEq, Message)]
pub struct SplitRegionRequest {
    #[prost(message, optional, tag = "1")]
    pub context: Option<Context>,
    #[prost(bytes = "bytes", tag = "2")]
    pub split_key: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub split_keys: Vec<Bytes>,
}

/// The resulting regions. `left` and `right` are set only when there are two.
#[derive(Clone, PartialEq, Message)]
pub struct SplitRegionResponse {
    #[prost(message, optional, tag = "1")]
    pub region_error: Option<region_error::Error>,
    #[prost(message, optional, tag = "2")]
    pub left: Option<meta::Region>,
    #[prost(message, optional, tag = "3")]
    pub right: Option<meta::Region>,
    #[prost(message, repeated, tag = "4")]
    pub regions: Vec<meta::Region>,
}

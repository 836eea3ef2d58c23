//! A plan and its result.

use bytes::Bytes;
use prost::{Enumeration, Message};

use super::Executor;

/// A scan and the executors above it. Only the columns in `output_offsets` are returned.
#[derive(Clone, PartialEq, Message)]
pub struct DAGRequest {
    #[prost(message, repeated, tag = "2")]
    pub executors: Vec<Executor>,
    #[prost(int64, optional, tag = "3")]
    pub time_zone_offset: Option<i64>,
    #[prost(uint64, optional, tag = "4")]
    pub flags: Option<u64>,
    #[prost(uint32, repeated, packed = "false", tag = "5")]
    pub output_offsets: Vec<u32>,
    #[prost(enumeration = "EncodeType", optional, tag = "8")]
    pub encode_type: Option<i32>,
    #[prost(uint64, optional, tag = "9")]
    pub sql_mode: Option<u64>,
    #[prost(string, optional, tag = "11")]
    pub time_zone_name: Option<String>,
    #[prost(bool, optional, tag = "12")]
    pub collect_execution_summaries: Option<bool>,
    #[prost(uint32, optional, tag = "19")]
    pub div_precision_increment: Option<u32>,
}

/// How rows are laid out: as flagged datums, or a column at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum EncodeType {
    TypeDefault = 0,
    TypeChunk = 1,
}

/// A page of rows. Its `encode_type` may differ from the one asked for.
#[derive(Clone, PartialEq, Message)]
pub struct SelectResponse {
    #[prost(message, optional, tag = "1")]
    pub error: Option<Error>,
    #[prost(message, repeated, tag = "3")]
    pub chunks: Vec<Chunk>,
    #[prost(message, repeated, tag = "4")]
    pub warnings: Vec<Error>,
    #[prost(int64, tag = "6")]
    pub warning_count: i64,
    #[prost(message, repeated, tag = "8")]
    pub execution_summaries: Vec<ExecutorExecutionSummary>,
    #[prost(enumeration = "EncodeType", tag = "9")]
    pub encode_type: i32,
}

/// What one executor did for a page. They come in the plan's order, if they were asked for.
#[derive(Clone, PartialEq, Message)]
pub struct ExecutorExecutionSummary {
    #[prost(uint64, tag = "2")]
    pub num_produced_rows: u64,
}

/// One batch of rows.
#[derive(Clone, PartialEq, Message)]
pub struct Chunk {
    #[prost(bytes = "bytes", tag = "3")]
    pub rows_data: Bytes,
}

/// A MySQL error or warning.
#[derive(Clone, PartialEq, Message)]
pub struct Error {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(string, tag = "2")]
    pub msg: String,
}

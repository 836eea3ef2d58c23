//! The steps of a plan.

use bytes::Bytes;
use prost::{Enumeration, Message};

use super::{ByItem, Expr};

/// One step. `tp` says which of the other fields is set.
#[derive(Clone, PartialEq, Message)]
pub struct Executor {
    #[prost(enumeration = "ExecType", tag = "1")]
    pub tp: i32,
    #[prost(message, optional, tag = "2")]
    pub tbl_scan: Option<TableScan>,
    #[prost(message, optional, tag = "3")]
    pub idx_scan: Option<IndexScan>,
    #[prost(message, optional, tag = "4")]
    pub selection: Option<Selection>,
    #[prost(message, optional, tag = "5")]
    pub aggregation: Option<Aggregation>,
    #[prost(message, optional, tag = "6")]
    pub top_n: Option<TopN>,
    #[prost(message, optional, tag = "7")]
    pub limit: Option<Limit>,
    #[prost(message, optional, tag = "13")]
    pub projection: Option<Projection>,
}

/// The kind of an [`Executor`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub enum ExecType {
    TypeTableScan = 0,
    TypeIndexScan = 1,
    TypeSelection = 2,
    TypeAggregation = 3,
    TypeTopN = 4,
    TypeLimit = 5,
    TypeStreamAgg = 6,
    TypeProjection = 11,
}

/// Reads rows. A common handle needs `primary_column_ids`, in key order.
#[derive(Clone, PartialEq, Message)]
pub struct TableScan {
    #[prost(int64, tag = "1")]
    pub table_id: i64,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnInfo>,
    #[prost(bool, tag = "3")]
    pub desc: bool,
    #[prost(int64, repeated, packed = "false", tag = "4")]
    pub primary_column_ids: Vec<i64>,
    #[prost(int64, repeated, packed = "false", tag = "7")]
    pub primary_prefix_column_ids: Vec<i64>,
}

/// Reads an index: its columns in order, then the handle's.
#[derive(Clone, PartialEq, Message)]
pub struct IndexScan {
    #[prost(int64, tag = "1")]
    pub table_id: i64,
    #[prost(int64, tag = "2")]
    pub index_id: i64,
    #[prost(message, repeated, tag = "3")]
    pub columns: Vec<ColumnInfo>,
    #[prost(bool, tag = "4")]
    pub desc: bool,
    #[prost(bool, tag = "5")]
    pub unique: bool,
    #[prost(int64, repeated, packed = "false", tag = "6")]
    pub primary_column_ids: Vec<i64>,
}

/// A scanned column. `default_val` is the flagged datum for rows that lack it.
#[derive(Clone, PartialEq, Message)]
pub struct ColumnInfo {
    #[prost(int64, tag = "1")]
    pub column_id: i64,
    #[prost(int32, tag = "2")]
    pub tp: i32,
    #[prost(int32, tag = "3")]
    pub collation: i32,
    #[prost(int32, tag = "4")]
    pub column_len: i32,
    #[prost(int32, tag = "5")]
    pub decimal: i32,
    #[prost(int32, tag = "6")]
    pub flag: i32,
    #[prost(string, repeated, tag = "7")]
    pub elems: Vec<String>,
    #[prost(bytes = "bytes", tag = "8")]
    pub default_val: Bytes,
    #[prost(bool, tag = "21")]
    pub pk_handle: bool,
}

/// Keeps the rows for which every condition is true.
#[derive(Clone, PartialEq, Message)]
pub struct Selection {
    #[prost(message, repeated, tag = "1")]
    pub conditions: Vec<Expr>,
}

/// Computes new columns.
#[derive(Clone, PartialEq, Message)]
pub struct Projection {
    #[prost(message, repeated, tag = "1")]
    pub exprs: Vec<Expr>,
}

/// Groups rows. The output has the aggregates first and the groups last.
#[derive(Clone, PartialEq, Message)]
pub struct Aggregation {
    #[prost(message, repeated, tag = "1")]
    pub group_by: Vec<Expr>,
    #[prost(message, repeated, tag = "2")]
    pub agg_func: Vec<Expr>,
    #[prost(bool, tag = "3")]
    pub streamed: bool,
}

/// Keeps the first rows of an order.
#[derive(Clone, PartialEq, Message)]
pub struct TopN {
    #[prost(message, repeated, tag = "1")]
    pub order_by: Vec<ByItem>,
    #[prost(uint64, tag = "2")]
    pub limit: u64,
}

/// Keeps the first rows.
#[derive(Clone, PartialEq, Message)]
pub struct Limit {
    #[prost(uint64, tag = "1")]
    pub limit: u64,
}

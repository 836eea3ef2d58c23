//! Index definitions.

use serde::{Deserialize, Serialize};

use super::{Name, Opaque, SchemaState, null_as_empty};

/// The definition of an index. A common handle has one too, but no entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IndexInfo {
    /// What keys know the index by. It is never reused in a table.
    pub id: i64,
    /// The index's name; `PRIMARY` for a primary key.
    #[serde(rename = "idx_name")]
    pub name: Name,
    /// Its columns, in key order.
    #[serde(rename = "idx_cols", deserialize_with = "null_as_empty")]
    pub columns: Vec<IndexColumn>,
    /// Whether it is in use yet, or still.
    pub state: SchemaState,
    /// Not 0 while ADD INDEX sends writes to a temporary index.
    pub backfill_state: u8,
    /// Its COMMENT.
    pub comment: String,
    /// What USING said, such as [`Self::BTREE`]. It does not change the encoding.
    pub index_type: i32,
    /// Whether two rows may not share a value.
    pub is_unique: bool,
    /// Whether this is the primary key.
    pub is_primary: bool,
    /// Whether queries must not use it. Writers still maintain it.
    pub is_invisible: bool,
    /// Whether one index covers all partitions.
    pub is_global: bool,
    /// Not 0 if a global index has a layout from after TiDB 8.5.
    #[serde(skip_serializing_if = "super::is_zero")]
    pub global_index_version: i64,
    /// Whether it has an entry for each element of a JSON array.
    pub mv_index: bool,
    /// Present for a vector index, which has no entries in TiKV.
    pub vector_index: Opaque,
    /// Present for an inverted index, which has no entries in TiKV.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inverted_index: Opaque,
    /// Present for a full-text index, which has no entries in TiKV.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub full_text_index: Opaque,
    /// The WHERE clause of a partial index, or nothing.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub condition_expr_string: String,
}

impl IndexInfo {
    /// The usual [`index_type`](Self::index_type).
    pub const BTREE: i32 = 1;
    /// The name of every primary key.
    pub const PRIMARY: &str = "PRIMARY";

    /// Whether the index lives in TiFlash.
    pub fn is_columnar(&self) -> bool {
        self.vector_index.is_some()
            || self.inverted_index.is_some()
            || self.full_text_index.is_some()
    }
}

/// One column of an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexColumn {
    /// The column's name.
    pub name: Name,
    /// Its position among the table's columns.
    pub offset: usize,
    /// See [`Self::prefix`]; [`UNSPECIFIED`](super::UNSPECIFIED) for the whole value.
    pub length: i32,
}

impl IndexColumn {
    /// How many characters are indexed (bytes, of a binary string), or `None` for all.
    pub fn prefix(&self) -> Option<usize> {
        usize::try_from(self.length).ok()
    }
}

//! Table definitions.

use serde::{Deserialize, Serialize};

use super::{
    ColumnInfo, IndexColumn, IndexInfo, Name, Opaque, PartitionInfo, SchemaState, null_as_empty,
};
use crate::{Error, Result};

/// The column id that stands for `_tidb_rowid`.
pub const ROW_ID_COLUMN: i64 = -1;

/// The definition of a table, view or sequence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableInfo {
    /// Unique in the cluster. TRUNCATE changes it.
    pub id: i64,
    /// The table's name.
    pub name: Name,
    /// The character set of columns that name none.
    pub charset: String,
    /// The collation of columns that name none.
    pub collate: String,
    /// Every column, in any state.
    #[serde(rename = "cols", deserialize_with = "null_as_empty")]
    pub columns: Vec<ColumnInfo>,
    /// Every index, in any state. An integer handle has none.
    #[serde(rename = "index_info", deserialize_with = "null_as_empty")]
    pub indexes: Vec<IndexInfo>,
    /// CHECK constraints.
    #[serde(deserialize_with = "null_as_empty")]
    pub constraint_info: Vec<CheckConstraint>,
    /// Foreign keys from this table to others.
    #[serde(deserialize_with = "null_as_empty")]
    pub fk_info: Vec<ForeignKey>,
    /// Whether it is in use yet, or still.
    pub state: SchemaState,
    /// Whether an integer primary key is the handle.
    pub pk_is_handle: bool,
    /// Whether any other primary key is the handle.
    pub is_common_handle: bool,
    /// The layout of index values beside a common handle: 1 since TiDB 5.0.
    pub common_handle_version: u16,
    /// Its COMMENT.
    pub comment: String,
    /// The AUTO_INCREMENT option: the first value to give, or 0.
    pub auto_inc_id: i64,
    /// How many ids a TiDB server reserves at a time, or 0 for the default.
    pub auto_id_cache: i64,
    /// The greatest column id ever given.
    pub max_col_id: i64,
    /// The greatest index id ever given.
    pub max_idx_id: i64,
    /// The greatest id ever given to a CHECK constraint.
    pub max_cst_id: i64,
    /// The AUTO_RANDOM_BASE option: the first number to give, or 0.
    pub auto_rand_id: i64,
    /// When the definition last changed. Not every change sets it.
    pub update_timestamp: u64,
    /// The database that the table was renamed out of, or 0. It may still hold the counters.
    #[serde(skip_serializing_if = "super::is_zero")]
    pub old_schema_id: i64,
    /// How many high bits of a new row id are scattered.
    #[serde(rename = "ShardRowIDBits")]
    pub shard_row_id_bits: u64,
    /// The most that `shard_row_id_bits` has ever been.
    pub max_shard_row_id_bits: u64,
    /// The shard bits of an AUTO_RANDOM key, or 0.
    pub auto_random_bits: u64,
    /// The width of an AUTO_RANDOM key.
    pub auto_random_range_bits: u64,
    /// The PRE_SPLIT_REGIONS option.
    pub pre_split_regions: u64,
    /// How the table is partitioned. See [`Self::partitioning`].
    pub partition: Option<PartitionInfo>,
    /// The COMPRESSION option, which has no effect.
    pub compression: String,
    /// Present for a view.
    pub view: Opaque,
    /// Present for a sequence.
    pub sequence: Opaque,
    /// Present under LOCK TABLES.
    #[serde(rename = "Lock")]
    pub lock: Opaque,
    /// The version of this structure.
    pub version: u16,
    /// Present if TiFlash keeps a copy.
    pub tiflash_replica: Opaque,
    /// Not 0 for a temporary table, whose rows never reach TiKV.
    pub temp_table_type: u8,
    /// Not 0 if TiDB servers cache the rows.
    pub cache_table_status: i32,
    /// Present under a placement policy.
    pub policy_ref_info: Opaque,
    /// Present during EXCHANGE PARTITION.
    pub exchange_partition_info: Opaque,
    /// Present if rows expire.
    pub ttl_info: Option<TimeToLive>,
    /// Not 0 while an import or a restore owns the table.
    #[serde(skip_serializing_if = "super::is_zero")]
    pub mode: i64,
}

/// A CHECK constraint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckConstraint {
    /// Unique in its table.
    pub id: i64,
    /// The constraint's name.
    #[serde(rename = "constraint_name")]
    pub name: Name,
    /// Its table's name.
    pub tbl_name: Name,
    /// The columns that it reads.
    #[serde(deserialize_with = "null_as_empty")]
    pub constraint_cols: Vec<Name>,
    /// Whether it was written as an option of a column.
    pub in_column: bool,
    /// Whether writers must check it.
    pub enforced: bool,
    /// The condition, as SQL.
    pub expr_string: String,
    /// Whether it is in use yet, or still.
    pub state: SchemaState,
}

/// A foreign key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ForeignKey {
    /// The key's name.
    #[serde(rename = "fk_name")]
    pub name: Name,
    /// The database of the table referred to.
    pub ref_schema: Name,
    /// The table referred to.
    pub ref_table: Name,
    /// The columns referred to.
    #[serde(deserialize_with = "null_as_empty")]
    pub ref_cols: Vec<Name>,
    /// The columns that refer to them.
    #[serde(deserialize_with = "null_as_empty")]
    pub cols: Vec<Name>,
    /// The ON DELETE action, from 1: RESTRICT, CASCADE, SET NULL, NO ACTION, SET DEFAULT.
    pub on_delete: usize,
    /// The ON UPDATE action.
    pub on_update: usize,
    /// Whether it is in use yet, or still.
    pub state: SchemaState,
    /// 0 for a key from before TiDB 6.6, which is not enforced.
    pub version: i32,
}

/// When TiDB deletes a table's old rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimeToLive {
    /// The time that a row's age counts from.
    pub column: Name,
    /// How many units it lives, as SQL.
    pub interval_expr: String,
    /// The unit, from 1: MICROSECOND, SECOND and so on up to YEAR, then the compound ones.
    pub interval_time_unit: usize,
    /// Whether rows are deleted.
    pub enable: bool,
    /// How often they are.
    pub job_interval: String,
}

/// What a table's record keys are made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HandleKind<'a> {
    /// The hidden `_tidb_rowid`.
    RowId,
    /// This integer primary key.
    Int(&'a ColumnInfo),
    /// The columns of this primary key.
    Common(&'a IndexInfo),
}

impl TableInfo {
    /// The [`version`](Self::version) of the tables that TiDB makes today.
    pub const CURRENT_VERSION: u16 = 5;

    /// Parses a stored definition.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        super::from_json(json, "table")
    }

    /// The definition as it is stored. Only for tables made here: see the [module](super).
    pub fn to_json(&self) -> Result<Vec<u8>> {
        super::to_json(self)
    }

    /// The columns that `SELECT *` gives, in order.
    pub fn public_columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.columns.iter().filter(|column| column.state.is_public() && !column.hidden)
    }

    /// The indexes in full use, a common handle's included.
    pub fn public_indexes(&self) -> impl Iterator<Item = &IndexInfo> {
        self.indexes.iter().filter(|index| index.state.is_public())
    }

    /// The public indexes that have entries of their own in TiKV.
    pub fn stored_indexes(&self) -> impl Iterator<Item = &IndexInfo> {
        self.public_indexes()
            .filter(|index| !(index.is_columnar() || index.is_primary && self.is_common_handle))
    }

    /// The public column of this name, in any case.
    pub fn column(&self, name: &str) -> Option<&ColumnInfo> {
        self.public_columns().find(|column| column.name.matches(name))
    }

    /// The column with this id, in any state.
    pub fn column_by_id(&self, id: i64) -> Option<&ColumnInfo> {
        self.columns.iter().find(|column| column.id == id)
    }

    /// The column that a part of one of this table's indexes refers to.
    pub fn indexed_column(&self, part: &IndexColumn) -> Result<&ColumnInfo> {
        self.columns.get(part.offset).ok_or_else(|| self.lacks("a column that an index names"))
    }

    /// The partitioning, if any is in force.
    pub fn partitioning(&self) -> Option<&PartitionInfo> {
        self.partition.as_ref().filter(|partition| partition.enable)
    }

    /// The ids that the rows are stored under: the partitions', or else the table's.
    pub fn physical_ids(&self) -> Vec<i64> {
        match self.partitioning() {
            Some(partition) => partition.definitions.iter().map(|each| each.id).collect(),
            None => vec![self.id],
        }
    }

    /// The ids that an index's entries are stored under.
    pub fn index_owners(&self, index: &IndexInfo) -> Vec<i64> {
        if index.is_global { vec![self.id] } else { self.physical_ids() }
    }

    /// Whether rows are keyed by `_tidb_rowid`, for want of a clustered primary key.
    pub fn has_row_id(&self) -> bool {
        !self.pk_is_handle && !self.is_common_handle
    }

    /// What the record keys are made of.
    pub fn handle_kind(&self) -> Result<HandleKind<'_>> {
        let kind = if self.pk_is_handle {
            self.columns.iter().find(|column| column.is_in_primary_key()).map(HandleKind::Int)
        } else if self.is_common_handle {
            self.indexes.iter().find(|index| index.is_primary).map(HandleKind::Common)
        } else {
            Some(HandleKind::RowId)
        };
        kind.ok_or_else(|| self.lacks("its clustered primary key"))
    }

    /// The columns of the clustered primary key in key order, each with its prefix length if it is
    /// cut to one. Empty if rows are keyed by `_tidb_rowid`.
    pub fn handle_columns(&self) -> Result<Vec<(&ColumnInfo, Option<usize>)>> {
        match self.handle_kind()? {
            HandleKind::RowId => Ok(Vec::new()),
            HandleKind::Int(column) => Ok(vec![(column, None)]),
            HandleKind::Common(index) => self.index_columns(index),
        }
    }

    /// The columns of an index in key order, each with its prefix length if it is cut to one.
    pub fn index_columns(&self, index: &IndexInfo) -> Result<Vec<(&ColumnInfo, Option<usize>)>> {
        index.columns.iter().map(|part| Ok((self.indexed_column(part)?, part.prefix()))).collect()
    }

    /// Whether AUTO_INCREMENT has a counter of its own, rather than sharing the row ids'.
    pub fn has_separate_auto_increment(&self) -> bool {
        self.version >= 5 && self.auto_id_cache == 1
    }

    /// The AUTO_RANDOM column, which is the first of the primary key.
    pub fn auto_random_column(&self) -> Option<&ColumnInfo> {
        let first = || Some(self.handle_columns().ok()?.first()?.0);
        (self.auto_random_bits > 0).then(first).flatten()
    }

    fn lacks(&self, what: &str) -> Error {
        Error::corrupt(format_args!("the definition of table `{}` lacks {what}", self.name))
    }
}

//! Partitioning.

use serde::{Deserialize, Serialize};

use super::{Name, Opaque, SchemaState, null_as_empty};

/// How a table is partitioned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PartitionInfo {
    /// [`Self::RANGE`] and so on, or 0 while partitioning is being added.
    #[serde(rename = "type")]
    pub kind: i32,
    /// The partitioning expression, or nothing if there are `columns`.
    pub expr: String,
    /// The columns of RANGE COLUMNS, LIST COLUMNS or KEY.
    #[serde(deserialize_with = "null_as_empty")]
    pub columns: Vec<Name>,
    /// Whether KEY named no columns, and so took the primary key's.
    pub is_empty_columns: bool,
    /// Whether the partitioning is in force. If not, rows are under the table's own id.
    pub enable: bool,
    /// The partitions.
    #[serde(deserialize_with = "null_as_empty")]
    pub definitions: Vec<PartitionDefinition>,
    /// Partitions that a running change is adding.
    #[serde(deserialize_with = "null_as_empty")]
    pub adding_definitions: Vec<PartitionDefinition>,
    /// Partitions that a running change is dropping.
    #[serde(deserialize_with = "null_as_empty")]
    pub dropping_definitions: Vec<PartitionDefinition>,
    /// The number of HASH or KEY partitions.
    pub num: u64,
    /// The step of a running change, or [`SchemaState::NONE`].
    pub ddl_state: SchemaState,
}

impl PartitionInfo {
    /// The [`kind`](Self::kind) of RANGE and RANGE COLUMNS.
    pub const RANGE: i32 = 1;
    /// That of HASH.
    pub const HASH: i32 = 2;
    /// That of LIST and LIST COLUMNS.
    pub const LIST: i32 = 3;
    /// That of KEY.
    pub const KEY: i32 = 4;

    /// Whether DDL is adding, dropping or reorganizing partitions.
    pub fn is_changing(&self) -> bool {
        self.ddl_state != SchemaState::NONE
            || !self.adding_definitions.is_empty()
            || !self.dropping_definitions.is_empty()
    }
}

/// One partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PartitionDefinition {
    /// The id that its keys carry in place of the table's.
    pub id: i64,
    /// The partition's name.
    pub name: Name,
    /// The upper bound of a RANGE partition, as SQL.
    #[serde(deserialize_with = "null_as_empty")]
    pub less_than: Vec<String>,
    /// The members of a LIST partition, as SQL.
    #[serde(deserialize_with = "null_as_empty")]
    pub in_values: Vec<Vec<String>>,
    /// Its COMMENT.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub comment: String,
    /// Present under a placement policy.
    pub policy_ref_info: Opaque,
}

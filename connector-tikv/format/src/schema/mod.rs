//! The definitions that TiDB keeps as JSON under its [meta keys](crate::key::meta).
//!
//! These types hold what a reader needs and what a writer must honour or refuse on. Other fields
//! are dropped, so a definition that TiDB wrote must not be written back from them.

mod collation;
mod column;
mod database;
mod field_type;
mod index;
mod name;
mod partition;
mod state;
mod table;
mod type_code;
mod weights;

pub use collation::{Collation, SortKey};
pub use column::{CURRENT_DATE, CURRENT_TIMESTAMP, ColumnDefault, ColumnInfo};
pub use database::DbInfo;
pub use field_type::{FieldType, UNSPECIFIED, flags};
pub use index::{IndexColumn, IndexInfo};
pub use name::Name;
pub use partition::{PartitionDefinition, PartitionInfo};
pub use state::SchemaState;
pub use table::{CheckConstraint, ForeignKey, HandleKind, ROW_ID_COLUMN, TableInfo, TimeToLive};
pub use type_code::TypeCode;
pub use weights::Weights;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};

/// A part of a definition that matters here only by being present.
pub type Opaque = Option<serde_json::Value>;

/// Go writes an empty list as `null`.
fn null_as_empty<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn is_zero(value: &i64) -> bool {
    *value == 0
}

fn from_json<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::corrupt(format_args!("unreadable {what} definition: {error}")))
}

fn to_json(definition: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(definition).map_err(Error::invalid)
}

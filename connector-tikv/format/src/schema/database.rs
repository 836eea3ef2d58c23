//! Database definitions.

use serde::{Deserialize, Serialize};

use super::{Collation, Name, SchemaState};
use crate::Result;

/// The definition of a database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DbInfo {
    /// Unique in the cluster.
    pub id: i64,
    /// The database's name.
    #[serde(rename = "db_name")]
    pub name: Name,
    /// The character set of tables that name none.
    #[serde(default)]
    pub charset: String,
    /// The collation of tables that name none.
    #[serde(default)]
    pub collate: String,
    /// Whether it is in use yet, or still.
    pub state: SchemaState,
}

impl DbInfo {
    /// A public database with TiDB's default character set and collation.
    pub fn new(id: i64, name: &str) -> Self {
        Self {
            id,
            name: Name::new(name),
            charset: Collation::DEFAULT.charset.into(),
            collate: Collation::DEFAULT.name.into(),
            state: SchemaState::PUBLIC,
        }
    }

    /// Parses a stored definition.
    pub fn from_json(json: &[u8]) -> Result<Self> {
        super::from_json(json, "database")
    }

    /// The definition as it is stored.
    pub fn to_json(&self) -> Result<Vec<u8>> {
        super::to_json(self)
    }
}

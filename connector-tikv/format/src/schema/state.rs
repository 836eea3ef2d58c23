//! The steps of an online schema change.

use serde::{Deserialize, Serialize};

/// How far a database, table, column or index has come in being added or dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SchemaState(pub u8);

impl SchemaState {
    /// Absent.
    pub const NONE: Self = Self(0);
    /// Being filled in for the rows that there are.
    pub const REORGANIZING: Self = Self(3);
    /// In full use.
    pub const PUBLIC: Self = Self(5);

    /// Whether statements can see it.
    pub fn is_public(self) -> bool {
        self == Self::PUBLIC
    }
}

//! The steps of an online schema change.

use serde::{Deserialize, Serialize};

/// How far a database, table, column or index has come in being added or dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SchemaState(pub u8);

impl SchemaState {
    /// Absent.
    pub const NONE: Self = Self(0);
    /// Writers remove its entries and add none.
    pub const DELETE_ONLY: Self = Self(1);
    /// Writers maintain it; readers do not see it.
    pub const WRITE_ONLY: Self = Self(2);
    /// Being filled in for existing rows.
    pub const WRITE_REORGANIZATION: Self = Self(3);
    /// Being removed from existing rows.
    pub const DELETE_REORGANIZATION: Self = Self(4);
    /// In full use.
    pub const PUBLIC: Self = Self(5);

    /// Whether statements can see it.
    pub fn is_public(self) -> bool {
        self == Self::PUBLIC
    }
}

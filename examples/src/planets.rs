//! The smallest source: a struct, and a function that lists its rows.

use std::sync::Arc;

use connector_sdk::{Result, Table, rows, table_from_rows};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Planet {
    name: &'static str,
    radius_km: u32,
    moon: Option<&'static str>,
}

/// The inner planets, each with its largest moon.
pub fn table() -> Result<Arc<dyn Table>> {
    Ok(table_from_rows(rows::schema_of::<Planet>()?, || {
        [
            Ok(Planet { name: "Mercury", radius_km: 2440, moon: None }),
            Ok(Planet { name: "Venus", radius_km: 6052, moon: None }),
            Ok(Planet { name: "Earth", radius_km: 6371, moon: Some("Moon") }),
            Ok(Planet { name: "Mars", radius_km: 3390, moon: Some("Phobos") }),
        ]
    }))
}

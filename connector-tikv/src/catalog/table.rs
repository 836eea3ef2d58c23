//! A table at a snapshot.

use std::fmt;
use std::sync::Arc;

use connector_sdk::arrow::datatypes::{Field, Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{Assignment, BatchWrites};
use connector_sdk::{Error, Result, Table};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::schema::{ColumnInfo, HandleKind, TableInfo};
use serde::{Deserialize, Serialize};

use super::columns;
use crate::write::Pending;

/// All that decides how a table's rows are stored. It displays as `database.table`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub database_id: i64,
    pub database: String,
    pub info: TableInfo,
    pub new_collations: bool,
}

impl Definition {
    pub fn column(&self, name: &str) -> Result<&ColumnInfo> {
        self.info
            .column(name)
            .ok_or_else(|| Error::not_found(format!("table {self} has no column {name}")))
    }
}

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.info.name)
    }
}

#[derive(Clone)]
pub(crate) struct TikvTable {
    pub definition: Arc<Definition>,
    pub zero_dates: ZeroDates,
    /// The transaction: its timestamp, its hold on GC, and what it has written.
    pub transaction: Pending,
    schema: SchemaRef,
}

impl TikvTable {
    pub(super) fn new(definition: Definition, zero_dates: ZeroDates, transaction: Pending) -> Self {
        let visible = definition.info.public_columns().filter(|column| !column.hidden);
        let fields: Vec<_> = visible
            .map(|column| columns::field(column, definition.new_collations, zero_dates))
            .collect();
        Self {
            schema: Arc::new(Schema::new(fields)),
            definition: Arc::new(definition),
            zero_dates,
            transaction,
        }
    }
}

impl Table for TikvTable {
    fn name(&self) -> String {
        self.definition.to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn primary_key(&self) -> Vec<String> {
        let info = &self.definition.info;
        if let Ok(HandleKind::Int(column)) = info.handle_kind() {
            return vec![column.name.to_string()];
        }
        let parts =
            info.public_indexes().filter(|index| index.is_primary).flat_map(|index| &index.columns);
        parts.filter_map(|part| Some(info.indexed_column(part).ok()?.name.to_string())).collect()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }

    fn assignment(&self, field: &Field) -> Assignment {
        match self.definition.column(field.name()) {
            Ok(column) => columns::assignment(column, field),
            Err(_) => Assignment::standard(field),
        }
    }
}

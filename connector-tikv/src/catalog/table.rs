//! A table at a snapshot.

use std::fmt;
use std::sync::{Arc, LazyLock};

use connector_sdk::arrow::datatypes::{Field, Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{Assignment, BatchWrites};
use connector_sdk::{Error, Result, Table};
use connector_tikv_format::schema::{
    ColumnInfo, FieldType, HandleKind, Name, ROW_ID_COLUMN, TableInfo, TypeCode, flags,
};
use serde::{Deserialize, Serialize};

use super::{Settings, TikvTransaction, columns};
use crate::error::FromFormat;

/// The handle of a table with no clustered key, as if it were a column.
static ROW_ID: LazyLock<ColumnInfo> = LazyLock::new(|| ColumnInfo {
    id: ROW_ID_COLUMN,
    name: Name::new("_tidb_rowid"),
    field_type: FieldType { flags: flags::NOT_NULL, ..FieldType::new(TypeCode::BIGINT) },
    ..ColumnInfo::default()
});

/// All that decides how a table's rows are stored. It displays as `database.table`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub database_id: i64,
    pub database: String,
    pub info: Arc<TableInfo>,
    pub new_collations: bool,
}

impl Definition {
    pub fn column(&self, name: &str) -> Result<&ColumnInfo> {
        let row_id = || Some(&*ROW_ID).filter(|id| self.info.has_row_id() && id.name.matches(name));
        self.info
            .column(name)
            .or_else(row_id)
            .ok_or_else(|| Error::not_found(format!("table {self} has no column {name}")))
    }

    /// The columns of the record keys, each with its prefix length if it is cut to one.
    pub fn handle(&self) -> Result<Vec<KeyPart<'_>>> {
        if self.info.has_row_id() {
            Ok(vec![(&ROW_ID, None)])
        } else {
            self.info.handle_columns().sdk()
        }
    }
}

pub(crate) type KeyPart<'a> = (&'a ColumnInfo, Option<usize>);

impl fmt::Display for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.info.name)
    }
}

#[derive(Clone)]
pub(crate) struct TikvTable {
    pub definition: Arc<Definition>,
    pub transaction: TikvTransaction,
    pub schema: SchemaRef,
    shows_row_id: bool,
}

impl TikvTable {
    pub(super) fn new(definition: Definition, transaction: TikvTransaction) -> Self {
        let field =
            |column| columns::field(column, definition.new_collations, &transaction.settings);
        let schema =
            Arc::new(Schema::new(definition.info.public_columns().map(field).collect::<Vec<_>>()));
        Self { schema, definition: Arc::new(definition), transaction, shows_row_id: false }
    }

    pub fn settings(&self) -> &Settings {
        &self.transaction.settings
    }

    /// The field of any column, a hidden one too.
    pub fn field(&self, column: &ColumnInfo) -> Field {
        columns::field(column, self.definition.new_collations, self.settings())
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

    fn with_hidden_columns(&self) -> Option<Arc<dyn Table>> {
        if !self.definition.info.has_row_id() || self.shows_row_id {
            return None;
        }
        let fields = [&self.schema.fields()[..], &[self.field(&ROW_ID).into()]].concat();
        Some(Arc::new(Self {
            schema: Schema::new(fields).into(),
            shows_row_id: true,
            ..self.clone()
        }))
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        (!self.shows_row_id).then_some(self)
    }

    fn assignment(&self, field: &Field) -> Assignment {
        match self.definition.column(field.name()) {
            Ok(column) => columns::assignment(column, field),
            Err(_) => Assignment::standard(field),
        }
    }
}

//! A table at a snapshot.

use std::fmt;
use std::sync::{Arc, LazyLock};

use connector_sdk::arrow::array::ArrayRef;
use connector_sdk::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{Absent, Assignment, BatchWrites, Casts, RowChanges, StreamingWrite};
use connector_sdk::{Checks, Error, Result, Scalar, Table, TableName};
use connector_tikv_format::schema::{
    ColumnDefault, ColumnInfo, FieldType, HandleKind, Name, ROW_ID_COLUMN, TableInfo, TypeCode,
    flags,
};
use serde::{Deserialize, Serialize};

use super::{Settings, TikvTransaction, columns, grammar};
use crate::error::FromFormat;
use crate::rows::Generated;
use crate::rows::cast::{self, Target};
use crate::rows::defaults::{self, Clock};

/// The handle of a table with no clustered key, as if it were a column.
pub(crate) static ROW_ID: LazyLock<ColumnInfo> = LazyLock::new(|| ColumnInfo {
    id: ROW_ID_COLUMN,
    name: Name::new("_tidb_rowid"),
    field_type: FieldType { flags: flags::NOT_NULL, ..FieldType::new(TypeCode::BIGINT) },
    ..ColumnInfo::default()
});

/// The id of a row's partition. To a scan it is a virtual column, which the reader fills in.
pub(crate) static PARTITION_ID: LazyLock<ColumnInfo> = LazyLock::new(|| ColumnInfo {
    id: -3,
    name: Name::new("_tidb_partition_id"),
    offset: usize::MAX,
    generated_expr_string: "0".into(),
    ..ROW_ID.clone()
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
    pub fn name(&self) -> TableName {
        TableName::new(&self.database, self.info.name.as_str())
    }

    /// Its name in SQL.
    pub fn quoted(&self) -> String {
        grammar::quote_table(&self.name())
    }

    /// The columns that only a statement which names them gets.
    fn hidden_columns(&self) -> impl Iterator<Item = &'static ColumnInfo> {
        let all = [
            (self.info.has_row_id(), &*ROW_ID),
            (self.info.partitioning().is_some(), &*PARTITION_ID),
        ];
        all.into_iter()
            .filter(|(has, it)| *has && self.info.column(it.name.as_str()).is_none())
            .map(|it| it.1)
    }

    pub fn column(&self, name: &str) -> Result<&ColumnInfo> {
        self.info
            .column(name)
            .or_else(|| self.hidden_columns().find(|column| column.name.matches(name)))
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
    shows_hidden: bool,
}

impl TikvTable {
    pub(super) fn new(definition: Definition, transaction: TikvTransaction) -> Self {
        let field =
            |column| columns::field(column, definition.new_collations, &transaction.settings);
        let schema =
            Arc::new(Schema::new(definition.info.public_columns().map(field).collect::<Vec<_>>()));
        Self { schema, definition: Arc::new(definition), transaction, shows_hidden: false }
    }

    /// The same table in another transaction.
    pub fn within(&self, transaction: TikvTransaction) -> Self {
        Self { transaction, ..self.clone() }
    }

    /// How to compute a virtual column, or why that cannot be done.
    pub fn generated(&self, column: &ColumnInfo) -> Result<Generated> {
        Generated::new(column, self.field(column), &self.schema, self.definition.new_collations)
    }

    fn target<'a>(&'a self, field: &'a Field) -> Result<Target<'a>> {
        let (field_type, new_collations) =
            (&self.definition.column(field.name())?.field_type, self.definition.new_collations);
        Ok(Target { field_type, data_type: field.data_type(), new_collations })
    }

    fn is_automatic(&self, column: &ColumnInfo) -> bool {
        column.is_auto_increment() || self.definition.info.auto_random_column() == Some(column)
    }

    pub fn settings(&self) -> &Settings {
        &self.transaction.settings
    }

    /// Like [`TikvTable::field`], and with no copy if the schema has it.
    pub fn shared_field(&self, column: &ColumnInfo) -> FieldRef {
        let known = self.schema.fields().get(column.offset);
        let known = known.filter(|field| field.name() == column.name.as_str()).cloned();
        known.unwrap_or_else(|| self.field(column).into())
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
        let hidden: Vec<_> =
            self.definition.hidden_columns().map(|it| self.field(it).into()).collect();
        if hidden.is_empty() || self.shows_hidden {
            return None;
        }
        let fields = [&self.schema.fields()[..], &hidden].concat();
        Some(Arc::new(Self {
            schema: Schema::new(fields).into(),
            shows_hidden: true,
            ..self.clone()
        }))
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        (!self.shows_hidden).then_some(self)
    }

    fn streaming_writes(&self) -> Option<&dyn StreamingWrite> {
        (!self.shows_hidden).then_some(self)
    }

    fn row_changes(&self) -> Option<&dyn RowChanges> {
        (!self.shows_hidden).then_some(self)
    }

    fn checks(&self) -> Option<&dyn Checks> {
        Some(self)
    }

    fn assignment(&self, field: &Field) -> Assignment {
        let Ok(column) = self.definition.column(field.name()) else {
            return Assignment::standard(field);
        };
        // NULL and 0 ask for an id there, so the driver must not refuse them.
        if self.is_automatic(column) || column.is_generated() {
            return Assignment { absent: Absent::Computed, casts: Casts::Own };
        }
        let constant = defaults::constant(column).ok().flatten();
        let constant =
            constant.and_then(|it| Scalar::at(&self.cast(field, it.array()).ok()?, 0).ok());
        let absent = match (constant, column.current_default()) {
            (Some(constant), _) => Absent::Default(constant),
            (None, Ok(ColumnDefault::Missing)) => Absent::Refused,
            // The write refuses by name a default that it cannot compute.
            _ => Absent::Computed,
        };
        Assignment {
            absent,
            casts: if cast::is_own(&column.field_type) { Casts::Own } else { Casts::Strict },
        }
    }

    fn cast(&self, field: &Field, values: &ArrayRef) -> Result<ArrayRef> {
        self.target(field)?.convert(values)
    }

    fn default_value(&self, field: &Field) -> Result<Scalar> {
        let column = self.definition.column(field.name())?;
        if self.is_automatic(column) || column.is_generated() {
            return Ok(Scalar::null(field.data_type()));
        }
        Scalar::at(&defaults::values(column, &Clock::now(self.settings().zone.clone()), 1)?, 0)
    }
}

//! Tables, as SQLite's pragmas describe them.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{Absent, Assignment, BatchWrites};
use connector_sdk::{Error, FieldExt, Result, Table, TableName, Transaction, async_trait};
use rusqlite::{Connection, Row};

use super::{MAIN, Snapshot, failed, values};

fn check_namespace(name: &str) -> Result<()> {
    match name.eq_ignore_ascii_case(MAIN) {
        true => Ok(()),
        false => Err(Error::not_found(format!("database {name} does not exist; there is {MAIN}"))),
    }
}

/// Each table's name, and whether it is STRICT.
fn list_tables(connection: &Connection) -> Result<Vec<(String, bool)>> {
    let sql = "SELECT name, strict FROM pragma_table_list
               WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name";
    let mut query = connection.prepare(sql).map_err(failed)?;
    query.query_map([], |row| row.try_into()).and_then(Iterator::collect).map_err(failed)
}

pub(super) fn find_table(
    connection: &Connection,
    name: &TableName,
) -> Result<Option<(String, bool)>> {
    check_namespace(&name.namespace)?;
    let mut tables = list_tables(connection)?;
    // SQLite itself ignores the case of ASCII letters only, so two names may match.
    tables.retain(|(found, _)| found.to_lowercase() == name.table.to_lowercase());
    Ok(tables.into_iter().max_by_key(|(found, _)| *found == name.table))
}

#[async_trait]
impl Transaction for Snapshot {
    async fn namespaces(&self) -> Result<Vec<String>> {
        Ok(vec![MAIN.into()])
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        check_namespace(namespace)?;
        Ok(self.call(list_tables).await?.into_iter().map(|(name, _)| name).collect())
    }

    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let (snapshot, name) = (self.clone(), name.clone());
        Ok(Arc::new(
            self.call(move |connection| SqliteTable::load(snapshot, connection, &name)).await?,
        ))
    }
}

#[derive(Clone)]
pub(super) struct SqliteTable {
    pub snapshot: Snapshot,
    pub name: String,
    pub schema: SchemaRef,
    pub columns: Arc<[Column]>,
}

impl SqliteTable {
    fn load(snapshot: Snapshot, connection: &Connection, name: &TableName) -> Result<Self> {
        let (name, is_strict) = find_table(connection, name)?.ok_or_else(|| name.not_found())?;
        // A primary key that needs no index of its own is the row id.
        let sql = "SELECT name, upper(type), \"notnull\", pk, dflt_value IS NOT NULL OR hidden,
                          pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
                   FROM pragma_table_xinfo(?1) ORDER BY cid";
        let mut query = connection.prepare(sql).map_err(failed)?;
        let columns = query.query_map([&name], |row| Column::read(row, is_strict));
        let columns: Arc<[Column]> = columns.and_then(Iterator::collect).map_err(failed)?;
        let fields: Vec<_> = columns.iter().map(|column| column.field.clone()).collect();
        Ok(Self { snapshot, name, schema: Arc::new(Schema::new(fields)), columns })
    }
}

pub(super) struct Column {
    pub field: Field,
    /// What SQLite calls its values' kind. `None` if it may hold any.
    pub kind: Option<&'static str>,
    /// Whether SQLite itself keeps its values to that kind.
    pub is_enforced: bool,
    /// Whether SQLite fills it in when a write leaves it out.
    is_computed: bool,
    /// Its place in the primary key, from 1.
    key_place: u16,
}

impl Column {
    fn read(row: &Row, is_strict: bool) -> rusqlite::Result<Self> {
        let (name, declared, not_null, key_place, has_default, is_row_id): (
            String,
            String,
            bool,
            _,
            bool,
            bool,
        ) = row.try_into()?;
        let affinity = values::affinity(&declared);
        let kind = affinity.as_ref().and_then(values::storage);
        let field = Field::new(name, affinity.unwrap_or(DataType::Utf8), !not_null && !is_row_id);
        // No collation of this name is registered, so that 9.5 is never found greater than 10.
        let field =
            if kind.is_some() { field } else { field.with_collation("sqlite_text_or_number") };
        Ok(Self {
            field: field.with_native_type(declared),
            kind,
            is_enforced: is_strict || is_row_id,
            is_computed: has_default || is_row_id,
            key_place,
        })
    }

    pub fn among<'a>(columns: &'a [Self], field: &Field) -> Option<&'a Self> {
        columns.iter().find(|column| column.field.name() == field.name())
    }
}

impl Table for SqliteTable {
    fn name(&self) -> String {
        format!("{MAIN}.{}", self.name)
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn primary_key(&self) -> Vec<String> {
        let mut key: Vec<_> = self.columns.iter().filter(|column| column.key_place > 0).collect();
        key.sort_by_key(|column| column.key_place);
        // An old kind of primary key takes NULLs, and so does not tell rows apart.
        let is_key = key.iter().all(|column| !column.field.is_nullable());
        key.iter().filter(|_| is_key).map(|column| column.field.name().clone()).collect()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }

    fn assignment(&self, column: &Field) -> Assignment {
        match Column::among(&self.columns, column).is_some_and(|column| column.is_computed) {
            true => Assignment { absent: Absent::Computed, ..Assignment::standard(column) },
            false => Assignment::standard(column),
        }
    }
}

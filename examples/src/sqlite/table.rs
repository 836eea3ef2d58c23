//! Tables, as SQLite's pragmas describe them.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{Absent, Assignment, BatchWrites};
use connector_sdk::{Error, FieldExt, Result, Table, TableName, Transaction, async_trait};
use rusqlite::Connection;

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
    primary_key: Vec<String>,
    /// Whether SQLite itself keeps each value to its column's type.
    pub is_strict: bool,
    /// The column that stands for the row id, if one does.
    pub row_id: Option<String>,
    /// The columns that SQLite fills in when a write leaves them out.
    computed: Vec<String>,
}

impl SqliteTable {
    fn load(snapshot: Snapshot, connection: &Connection, name: &TableName) -> Result<Self> {
        let (name, is_strict) = find_table(connection, name)?.ok_or_else(|| name.not_found())?;
        // A primary key that needs no index of its own is the row id.
        let sql = "SELECT name, upper(type), \"notnull\", pk, dflt_value IS NOT NULL OR hidden,
                          pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
                   FROM pragma_table_xinfo(?1) ORDER BY cid";
        let mut query = connection.prepare(sql).map_err(failed)?;
        let columns: Vec<(String, String, bool, i64, bool, bool)> = query
            .query_map([&name], |row| row.try_into())
            .and_then(Iterator::collect)
            .map_err(failed)?;
        let (mut fields, mut key, mut row_id, mut computed) = (vec![], vec![], None, vec![]);
        for (column, declared, not_null, key_place, is_computed, is_row_id) in columns {
            let data_type = values::affinity(&declared).unwrap_or(DataType::Utf8);
            let field = Field::new(&column, data_type, !not_null && !is_row_id);
            key.extend((key_place > 0).then(|| (key_place, column.clone(), field.is_nullable())));
            computed.extend((is_computed || is_row_id).then(|| column.clone()));
            row_id = row_id.or(is_row_id.then_some(column));
            fields.push(field.with_native_type(declared));
        }
        key.sort();
        // An old kind of primary key takes NULLs, and so does not tell rows apart.
        let is_key = key.iter().all(|(.., nullable)| !nullable);
        let primary_key = key.into_iter().filter(|_| is_key).map(|(_, column, _)| column).collect();
        let schema = Arc::new(Schema::new(fields));
        Ok(Self { snapshot, name, schema, primary_key, is_strict, row_id, computed })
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
        self.primary_key.clone()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }

    fn assignment(&self, column: &Field) -> Assignment {
        match self.computed.contains(column.name()) {
            true => Assignment { absent: Absent::Computed, ..Assignment::standard(column) },
            false => Assignment::standard(column),
        }
    }
}

//! CREATE and DROP. New tables are STRICT.

use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::sql::Syntax;
use connector_sdk::{
    Ddl, Error, ErrorKind, FieldExt, Result, TableDefinition, TableName, async_trait, find_column,
};
use rusqlite::Connection;

use super::scan::Meanings;
use super::table::find_table;
use super::values::storage;
use super::{Database, failed};

pub(super) fn quoted(name: &str) -> String {
    Meanings::default().quote(name)
}

impl Database {
    /// Runs the statement that `write` makes, given the table's stored name if it exists.
    async fn change(
        &self,
        name: &TableName,
        write: impl FnOnce(&Connection, &TableName, Option<String>) -> Result<String> + Send + 'static,
    ) -> Result<()> {
        let (database, name) = (self.clone(), name.clone());
        let change = move || {
            let connection = database.begin_writing()?;
            let statement =
                write(&connection, &name, find_table(&connection, &name)?.map(|(found, _)| found))?;
            connection
                .execute(&statement, [])
                .and_then(|_| connection.execute_batch("COMMIT"))
                .map_err(failed)
        };
        tokio::task::spawn_blocking(change).await?
    }
}

#[async_trait]
impl Ddl for Database {
    async fn create_namespace(&self, _name: &str) -> Result<()> {
        Err(Error::unsupported("an SQLite file has just one database"))
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        self.create_namespace(name).await
    }

    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<()> {
        let body = body(definition)?;
        self.change(name, move |_, name, found| match found {
            Some(_) => {
                Err(Error::new(ErrorKind::AlreadyExists, format!("table {name} already exists")))
            }
            None => Ok(format!("CREATE TABLE {} ({body}) STRICT", quoted(&name.table))),
        })
        .await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        let statement = |connection: &Connection, name: &TableName, found: Option<String>| {
            let found = found.ok_or_else(|| name.not_found())?;
            // SQLite would first delete its rows, and by their foreign keys those of other tables.
            let sql = "SELECT min(t.name) FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
                       WHERE t.type = 'table' AND t.name <> ?1 AND k.\"table\" = ?1 COLLATE NOCASE";
            match connection
                .query_row(sql, [&found], |row| row.get::<_, Option<String>>(0))
                .map_err(failed)?
            {
                Some(child) => {
                    Err(Error::invalid(format!("a foreign key of {child} refers to {name}")))
                }
                None => Ok(format!("DROP TABLE {}", quoted(&found))),
            }
        };
        self.change(name, statement).await
    }
}

fn body(definition: &TableDefinition) -> Result<String> {
    let refuse =
        |what: String| Err(Error::unsupported(format!("an SQLite table cannot have {what}")));
    if let Some(property) = definition.properties.keys().next() {
        return refuse(format!("the property {property}"));
    }
    let mut parts = Vec::new();
    for field in &definition.columns {
        let (name, not_null) =
            (quoted(field.name()), if field.is_nullable() { "" } else { " NOT NULL" });
        match (storage(field.data_type()), field.collation()) {
            (Some(kind), None) => parts.push(format!("{name} {kind}{not_null}")),
            (None, _) => return refuse(format!("column {name} of {}", field.data_type())),
            (_, Some(collation)) => return refuse(format!("column {name} under {collation}")),
        }
    }
    if let Some(key) = definition.keys.iter().find(|key| !key.unique) {
        return refuse(format!("a key on {} that is not unique", key.columns.join(", ")));
    }
    let schema = Schema::new(definition.columns.clone());
    let unique = definition.keys.iter().map(|key| ("UNIQUE", &key.columns));
    for (kind, columns) in unique.chain([("PRIMARY KEY", &definition.primary_key)]) {
        let names = columns.iter().map(|name| Ok(quoted(find_column(&schema, name)?.1.name())));
        let names = names.collect::<Result<Vec<_>>>()?;
        parts.extend((!names.is_empty()).then(|| format!("{kind} ({})", names.join(", "))));
    }
    Ok(parts.join(", "))
}

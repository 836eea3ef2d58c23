//! An append is one SQLite transaction, which its one task fills and the coordinator ends.

use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::write::*;
use connector_sdk::{Error, ErrorKind, FieldExt, Result, Table, Value, async_trait};
use futures::TryStreamExt;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::task::spawn_blocking;

use super::ddl::quoted;
use super::table::SqliteTable;
use super::values::{survives_as_number, to_sql};
use super::{failed, pragma};

#[async_trait]
impl BatchWrites for SqliteTable {
    async fn build(&self, request: WriteRequest) -> Result<Write> {
        let columns: Vec<_> =
            request.schema.fields().iter().map(|field| quoted(field.name())).collect();
        let (table, places) = (quoted(&self.name), vec!["?"; columns.len()].join(", "));
        let (name, sql) = (
            self.name.clone(),
            "SELECT sql LIKE '%CONFLICT%' FROM sqlite_schema WHERE type = 'table' AND name = ?",
        );
        let has_clause = move |connection: &Connection| {
            connection.query_row(sql, [name], |row| row.get(0)).map_err(failed)
        };
        // A table's own ON CONFLICT could drop or replace rows. But OR ABORT overrules triggers too.
        let verb = if self.snapshot.call(has_clause).await? { "INSERT OR ABORT" } else { "INSERT" };
        let insert = format!("{verb} INTO {table} ({}) VALUES ({places})", columns.join(", "));
        Ok(Write::new(Append { table: self.clone(), insert, open: Arc::default() }))
    }
}

/// The coordinator and the writer, which share the connection and so stay in one process.
#[derive(Clone)]
struct Append {
    table: SqliteTable,
    insert: String,
    open: Arc<Mutex<Option<Connection>>>,
}

impl Append {
    fn begin_writing(&self) -> Result<Connection> {
        let connection = self.table.snapshot.database.begin_writing()?;
        if pragma::<i64>(&connection, "schema_version")? != self.table.snapshot.schema_version {
            let message = format!("tables were changed since {} was loaded", self.table.name());
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok(connection)
    }
}

fn insert(connection: &Connection, insert: &str, batch: &RecordBatch) -> Result<()> {
    let mut insert = connection.prepare(insert).map_err(failed)?;
    for row in 0..batch.num_rows() {
        for (at, column) in batch.columns().iter().enumerate() {
            let value = match Value::at(column, row) {
                // Only the columns of no one kind have a collation.
                Value::Text(text)
                    if batch.schema_ref().field(at).collation().is_some()
                        && !survives_as_number(text) =>
                {
                    Err(Error::invalid(format!("SQLite would not keep '{text}' as it is written")))
                }
                value => to_sql(value),
            };
            let value =
                value.map_err(|error| error.context(batch.schema_ref().field(at).name()))?;
            insert.raw_bind_parameter(at + 1, value).map_err(failed)?;
        }
        if insert.raw_execute().map_err(failed)? != 1 {
            return Err(Error::invalid("a trigger kept a row out"));
        }
    }
    Ok(())
}

#[async_trait]
impl DataWriter for Append {
    type Spec = ();
    type Message = ();

    /// If this fails or is dropped, so is the connection, which rolls back.
    async fn write(&self, (): (), mut task: Task) -> Result<()> {
        let write = self.clone();
        let mut connection = spawn_blocking(move || write.begin_writing()).await??;
        while let Some(batch) = task.input.try_next().await? {
            let sql = self.insert.clone();
            let insert = move || insert(&connection, &sql, &batch).map(|()| connection);
            connection = spawn_blocking(insert).await??;
        }
        *self.open.lock() = Some(connection);
        Ok(())
    }
}

#[async_trait]
impl BatchWrite for Append {
    type Writer = Self;

    fn writer(&self) -> Self {
        self.clone()
    }

    /// SQLite has one writer. The host gathers all rows first, so the lock is held briefly.
    fn stages(&self) -> Vec<Stage> {
        vec![Stage::new("insert").distributed(Distribution::Clustered(Vec::new()))]
    }

    async fn plan(&mut self, _input: &StageInput) -> Result<()> {
        Ok(())
    }

    async fn commit(self, _messages: Vec<()>) -> Outcome<Self> {
        let Some(connection) = self.open.lock().take() else {
            return Outcome::Unknown(Error::internal("SQLite's COMMIT failed midway"), self);
        };
        let commit = move || {
            (connection.execute_batch("COMMIT").map_err(failed), connection.is_autocommit())
        };
        match spawn_blocking(commit).await {
            Ok((Ok(()), _)) => Outcome::Committed(None),
            // The transaction was still open, as after a deferred foreign key fails.
            Ok((Err(error), false)) => Outcome::Rejected(error, self),
            Ok((Err(error), true)) => Outcome::Unknown(error, self),
            Err(panic) => Outcome::Unknown(panic.into(), self),
        }
    }

    async fn abort(self, _messages: Vec<()>) -> Result<()> {
        Ok(spawn_blocking(move || drop(self.open.lock().take())).await?)
    }
}

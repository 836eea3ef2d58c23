//! Each example passes the testkit. Between them, the fixtures show the three kinds of tables.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use connector_examples::parquet_folder::ParquetFolder;
use connector_examples::sqlite::Sqlite;
use connector_examples::tickets::mock::{Mock, TOKEN};
use connector_examples::tickets::{Ticket, Tickets};
use connector_sdk::arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::{
    Connector, Error, Opened, Registry, Result, TableDefinition, TableName, async_trait, rows,
};
use connector_testkit::Claim::*;
use connector_testkit::{Claims, Fault, Fixture, conformance};
use serde_json::json;
use tempfile::{TempDir, tempdir};

conformance! {
    planets => Planets::new()?,
    tickets => OnMock(Mock::start().await?),
    parquet_folder => InFolder(tempdir()?),
    sqlite => InFile(tempdir()?),
}

async fn open<C: Connector>(connector: C, options: serde_json::Value) -> Result<Opened> {
    Registry::default().with(connector).open(C::NAME, options).await
}

/// Read-only, with known rows.
struct Planets(RecordBatch);

impl Planets {
    fn new() -> Result<Self> {
        let columns: [(_, ArrayRef); 3] = [
            ("name", Arc::new(StringArray::from(vec!["Earth", "Mars", "Mercury", "Venus"]))),
            ("radius_km", Arc::new(UInt32Array::from(vec![6371, 3390, 2440, 6052]))),
            ("moon", Arc::new(StringArray::from(vec![Some("Moon"), Some("Phobos"), None, None]))),
        ];
        Ok(Self(RecordBatch::try_from_iter(columns)?))
    }
}

#[async_trait]
impl Fixture for Planets {
    fn claims(&self) -> Claims {
        Claims::known_rows(self.0.clone()).with([Read])
    }

    async fn open(&self) -> Result<Opened> {
        connector_examples::planets::table().map(Opened::Table)
    }
}

/// One table, which the fixture fills behind the connector's back.
struct OnMock(Mock);

impl OnMock {
    fn options(&self) -> serde_json::Value {
        json!({ "url": self.0.url, "token": TOKEN })
    }
}

#[async_trait]
impl Fixture for OnMock {
    fn claims(&self) -> Claims {
        Claims::one_table()
            .with([Read, Filters, Limit, Ordering, PrimaryKeys])
            .secret(TOKEN)
            .workers(Tickets, self.options())
    }

    async fn open(&self) -> Result<Opened> {
        open(Tickets, self.options()).await
    }

    async fn load(&self, _table: &TableName, batch: &RecordBatch) -> Result<bool> {
        let tickets: Vec<Ticket> = rows::from_batch(batch)?;
        if tickets.iter().filter_map(|ticket| ticket.hours).any(|hours| !hours.is_finite()) {
            return Err(Error::invalid("JSON has only finite numbers"));
        }
        self.0.desk.lock().tickets.extend(tickets.into_iter().map(|ticket| (ticket.id, ticket)));
        Ok(true)
    }

    async fn inject(&self, fault: Fault) -> Result<bool> {
        self.0.desk.lock().expires_a_cursor = fault == Fault::ReadFails;
        Ok(fault == Fault::ReadFails)
    }
}

/// Any table, which the fixture creates.
struct InFolder(TempDir);

impl InFolder {
    fn entries(&self, inner: impl AsRef<std::path::Path>) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.0.path().join(inner)).into_iter().flatten();
        entries.flatten().map(|entry| entry.path()).collect()
    }

    fn staged(&self) -> Vec<PathBuf> {
        self.entries("_data").iter().flat_map(|write| self.entries(write)).collect()
    }
}

#[async_trait]
impl Fixture for InFolder {
    fn claims(&self) -> Claims {
        Claims::tables_of(|_| true)
            .with([Read, Filters, Columns, Statistics, Append, Overwrite, Streaming, Retries])
            .with([Snapshot, Atomic, ExactlyOnce, CloseEstimates])
            .workers(ParquetFolder, json!({ "folder": self.0.path() }))
    }

    async fn open(&self) -> Result<Opened> {
        open(ParquetFolder, json!({ "folder": self.0.path() })).await
    }

    async fn create(&self, _table: &TableName, definition: &TableDefinition) -> Result<bool> {
        let schema = Arc::new(Schema::new(definition.columns.clone()));
        ParquetFolder::create(self.0.path(), schema).map(|()| true)
    }

    async fn leftovers(&self) -> Result<Option<Vec<String>>> {
        let commits: String =
            self.entries("_commits").iter().flat_map(fs::read_to_string).collect();
        let names = self
            .staged()
            .into_iter()
            .filter_map(|file| Some(file.file_name()?.to_str()?.to_owned()));
        Ok(Some(names.filter(|name| !commits.contains(name)).collect()))
    }

    async fn inject(&self, fault: Fault) -> Result<bool> {
        let cut = self.staged().pop().filter(|_| fault == Fault::ReadFails);
        Ok(cut.map(|file| fs::write(file, "PAR1")).transpose()?.is_some())
    }
}

/// Any table, which the connector creates.
struct InFile(TempDir);

impl InFile {
    fn path(&self) -> PathBuf {
        self.0.path().join("test.db")
    }
}

#[async_trait]
impl Fixture for InFile {
    fn claims(&self) -> Claims {
        use DataType::{Boolean, UInt64};
        Claims::tables_of(|it| {
            *it != UInt64
                && (it.is_integer()
                    || it.is_floating()
                    || it.is_string()
                    || it.is_binary()
                    || *it == Boolean)
        })
        .with([Read, Filters, Columns, Limit, Aggregate, TopN, Ordering])
        .with([Append, Ddl, PrimaryKeys, UniqueKeys, Snapshot, Atomic])
    }

    async fn open(&self) -> Result<Opened> {
        open(Sqlite, json!({ "path": self.path(), "create": true })).await
    }

    async fn leftovers(&self) -> Result<Option<Vec<String>>> {
        let other = rusqlite::Connection::open(self.path()).map_err(Error::internal)?;
        let locked = other.execute_batch("PRAGMA busy_timeout = 0; BEGIN IMMEDIATE").err();
        Ok(Some(locked.into_iter().map(|error| error.to_string()).collect()))
    }
}

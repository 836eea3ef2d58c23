//! An SQLite file as a catalog, with all five pushdowns, DDL, and atomic appends.
//!
//! - Its one namespace is `main`. Views and virtual tables are not listed.
//! - Columns are Int64, Float64, text or binary, by their affinity. A value of another kind than its
//!   column's is an error, and outside STRICT tables that check keeps SQLite from using an index.
//! - Any other column, such as a DECIMAL or a DATE, may hold numbers and text alike. It reads as
//!   text, and must be cast to be compared. Text that SQLite would store as another number is refused.
//! - Writing needs the WAL journal. Without it, an open snapshot also blocks other programs' writes.
//! - An index under an application's own collation may fail a query that SQLite would use it for.

mod ddl;
mod functions;
mod scan;
mod snapshot;
mod table;
mod values;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use connector_sdk::{
    Catalog, Connector, Context, Ddl, Error, ErrorKind, Opened, Result, Transaction, async_trait,
};
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use snapshot::Snapshot;

const MAIN: &str = "main";

/// The connector.
pub struct Sqlite;

/// Which file to open.
#[derive(Clone, Debug, Deserialize)]
pub struct Options {
    /// The database.
    pub path: PathBuf,
    /// Whether to make it if it is not there.
    #[serde(default)]
    pub create: bool,
}

#[async_trait]
impl Connector for Sqlite {
    const NAME: &'static str = "sqlite";
    type Options = Options;

    async fn open(&self, Options { path, create }: Options) -> Result<Opened> {
        let database = Database(path.into());
        let opened = database.clone();
        spawn_blocking(move || {
            if create && !opened.0.exists() {
                let new =
                    Connection::open_with_flags(&opened.0, FLAGS | OpenFlags::SQLITE_OPEN_CREATE);
                new.and_then(|new| new.pragma_update(None, "journal_mode", "wal"))
                    .map_err(failed)?;
            }
            opened.connect().map(drop)
        })
        .await??;
        Ok(Opened::Catalog(Arc::new(database)))
    }
}

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

fn failed(error: rusqlite::Error) -> Error {
    let kind = match error.sqlite_error_code().zip(error.sqlite_extended_error_code()) {
        Some((_, ffi::SQLITE_CONSTRAINT_PRIMARYKEY | ffi::SQLITE_CONSTRAINT_UNIQUE)) => {
            ErrorKind::Duplicate
        }
        Some((ErrorCode::DatabaseBusy, _)) => ErrorKind::Conflict,
        Some((ErrorCode::CannotOpen, _)) => ErrorKind::NotFound,
        _ => ErrorKind::Invalid,
    };
    Error::new(kind, error)
}

fn pragma<T: rusqlite::types::FromSql>(connection: &Connection, name: &str) -> Result<T> {
    connection.pragma_query_value(None, name, |row| row.get(0)).map_err(failed)
}

#[derive(Clone)]
struct Database(Arc<Path>);

impl Database {
    fn connect(&self) -> Result<Connection> {
        let connection = Connection::open_with_flags(&self.0, FLAGS).map_err(failed)?;
        let encoding: String =
            pragma(&connection, "encoding").map_err(|it| it.context(self.0.display()))?;
        if encoding != "UTF-8" {
            return Err(Error::unsupported(format!("{} is in {encoding}", self.0.display())));
        }
        Ok(connection)
    }

    /// A connection that holds the write lock, in a transaction that dropping it rolls back.
    fn begin_writing(&self) -> Result<Connection> {
        let connection = self.connect()?;
        if pragma::<String>(&connection, "journal_mode")? != "wal" {
            let advice = "run PRAGMA journal_mode = WAL on it once";
            return Err(Error::unsupported(format!("to write {}, {advice}", self.0.display())));
        }
        connection.execute_batch("PRAGMA foreign_keys = ON; BEGIN IMMEDIATE").map_err(failed)?;
        Ok(connection)
    }
}

#[async_trait]
impl Catalog for Database {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        if context.as_of.is_some() {
            return Err(Error::unsupported("SQLite keeps no past versions"));
        }
        Ok(Arc::new(Snapshot::take(self.clone()).await?))
    }

    fn ddl(&self) -> Option<&dyn Ddl> {
        Some(self)
    }
}

//! Namespaces of tables, and the transactions through which they are seen.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::write::JointWrites;
use crate::{BulkLoads, Ddl, Dialect, Error, Result, Table};

/// A table's place in a catalog. Names are kept as typed, and catalogs match them ignoring case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TableName {
    /// The namespace, which SQL calls a database.
    pub namespace: String,
    /// The table within it.
    pub table: String,
}

impl TableName {
    /// `namespace.table`.
    pub fn new(namespace: impl Into<String>, table: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), table: table.into() }
    }

    /// The form in which two spellings of one name are equal.
    #[must_use]
    pub fn to_lowercase(&self) -> Self {
        Self::new(self.namespace.to_lowercase(), self.table.to_lowercase())
    }

    /// The error for a table that is not there.
    pub fn not_found(&self) -> Error {
        Error::not_found(format!("table {self} does not exist"))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace, self.table)
    }
}

/// Who a transaction runs for, and how. A catalog refuses a field that it cannot honour.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Context {
    /// The user whose rights the catalog's [`Authorizer`] checks. `None` checks nothing.
    pub user: Option<String>,
    /// The name of a [`Zone`](crate::Zone). `None` is UTC.
    pub time_zone: Option<String>,
    /// Read the data and definitions of this past time.
    pub as_of: Option<SystemTime>,
    /// Settings that [`Catalog::check_setting`] accepted.
    pub settings: BTreeMap<String, String>,
}

impl Context {
    /// The setting that takes the place of [`Context::as_of`] for a number of the system's own,
    /// such as a commit's timestamp. A host opens only the catalogs that accept it.
    pub const AS_OF: &str = "as_of";
}

/// An open connection to namespaces of tables.
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Starts the scope of one statement, or of several that commit together.
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>>;

    /// Creating and dropping, from definitions that any connector understands.
    fn ddl(&self) -> Option<&dyn Ddl> {
        None
    }

    /// Creating and showing tables in the system's own SQL.
    fn dialect(&self) -> Option<&dyn Dialect> {
        None
    }

    /// Creating tables together with their rows.
    fn bulk_loads(&self) -> Option<&dyn BulkLoads> {
        None
    }

    /// Commits that take effect once, however often they are run.
    fn jobs(&self) -> Option<&dyn Jobs> {
        None
    }

    /// The system's own grants.
    fn authorizer(&self) -> Option<&dyn Authorizer> {
        None
    }

    /// Whether `name` is one of this catalog's [`Context::settings`]. If it is, a bad `value` is an
    /// error.
    fn check_setting(&self, _name: &str, _value: &str) -> Result<bool> {
        Ok(false)
    }
}

/// A catalog that remembers its commits by ids that their users give them.
#[async_trait]
pub trait Jobs: Send + Sync {
    /// Like [`Catalog::begin`], for a transaction that stores `id` with its one commit, even if it
    /// writes no rows. If `id` is stored already, its writes change nothing and end as
    /// `AlreadyCommitted`. Of two that run at once, one at most commits.
    async fn begin_job(&self, context: &Context, id: &str) -> Result<Arc<dyn Transaction>>;

    /// Whether `id` is stored. After `OutcomeUnknown`, `false` is not final: a commit that is still
    /// on its way may yet arrive. Running the job again is safe either way.
    async fn is_committed(&self, id: &str) -> Result<bool>;

    /// Stores `id` by itself, after work that is outside any transaction, such as DDL.
    async fn record(&self, id: &str) -> Result<()>;
}

/// The scope of a statement. It owns the snapshot and whatever must be held while a job runs.
///
/// A host loads all of a statement's tables through one transaction for each catalog. Tables, scans
/// and writes keep alive what they need of it, so the handle may be dropped before them. Once a
/// write has committed or failed, begin a new one.
#[async_trait]
pub trait Transaction: Send + Sync {
    /// The namespaces, sorted.
    async fn namespaces(&self) -> Result<Vec<String>>;

    /// The tables of a namespace, sorted. An unknown namespace is a `NotFound` error.
    async fn tables(&self, namespace: &str) -> Result<Vec<String>>;

    /// Loads a table. An unknown one is a `NotFound` error.
    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>>;

    /// One commit for writes to several tables.
    fn joint_writes(&self) -> Option<&dyn JointWrites> {
        None
    }
}

/// What a statement does to a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Scans it.
    Read,
    /// Adds rows.
    Insert,
    /// Changes rows.
    Update,
    /// Removes rows.
    Delete,
    /// Creates or drops it. For a namespace itself, the table's name is empty.
    Define,
}

/// Decides what a user may do. A host asks before it touches a table for a [`Context::user`].
#[async_trait]
pub trait Authorizer: Send + Sync {
    /// Fails with `Denied` unless `user` has the right. Rights that cannot be read are denied.
    /// The name is in lower case.
    async fn check(&self, user: &str, table: &TableName, access: Access) -> Result<()>;
}

//! Creating, changing and dropping namespaces and tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use async_trait::async_trait;

use crate::{Context, Error, Result, Table, TableName};

/// A table to create, in terms that every connector understands.
///
/// A connector refuses by name any part that it cannot honour.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableDefinition {
    /// The columns. [`FieldExt`](crate::FieldExt) may ask for a native type and a collation.
    pub columns: Vec<FieldRef>,
    /// The primary key's columns, or none.
    pub primary_key: Vec<String>,
    /// Secondary keys.
    pub keys: Vec<Key>,
    /// Options particular to the connector.
    pub properties: BTreeMap<String, String>,
}

/// A secondary key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    /// Its name. The connector picks one if there is none.
    pub name: Option<String>,
    /// Its columns, in order.
    pub columns: Vec<String>,
    /// Whether two rows may not share its values, NULLs apart.
    pub unique: bool,
}

/// A change to a table's definition, in terms that every connector understands.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Alteration {
    /// Adds a column after the others.
    AddColumn(FieldRef),
    /// Drops a column and its values.
    DropColumn(String),
    /// Adds a key. If it is unique and the rows repeat it, that is a `Duplicate` error.
    AddKey(Key),
    /// Drops the key of this name.
    DropKey(String),
}

/// Changes to a catalog. Each takes effect at once, whole or not at all, outside any transaction.
///
/// A name that is taken is an `AlreadyExists` error and a missing one `NotFound`. Hosts build
/// `IF EXISTS` on those kinds.
#[async_trait]
pub trait Ddl: Send + Sync {
    /// Creates an empty namespace.
    async fn create_namespace(&self, name: &str) -> Result<()>;

    /// Drops a namespace and all its tables.
    async fn drop_namespace(&self, name: &str) -> Result<()>;

    /// Creates an empty table.
    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<()>;

    /// Drops a table. A write to it that is still open must fail.
    async fn drop_table(&self, name: &TableName) -> Result<()>;

    /// Gives a table another name, perhaps in another namespace.
    async fn rename_table(&self, _name: &TableName, _to: &TableName) -> Result<()> {
        Err(Error::unsupported("this catalog cannot rename a table"))
    }

    /// Whether it has [`Ddl::rename_table`]. A host then fills a new table under another name first.
    fn renames(&self) -> bool {
        false
    }

    /// Makes the changes in order, all or none. A write to the table that is still open must fail.
    async fn alter_table(&self, _name: &TableName, _changes: &[Alteration]) -> Result<()> {
        Err(Error::unsupported("this catalog cannot alter a table"))
    }

    /// Makes a table as it was when it was created. `false` if the catalog has no way of its own
    /// to do that, and a host is to overwrite the table with no rows.
    async fn truncate_table(&self, _name: &TableName) -> Result<bool> {
        Ok(false)
    }
}

/// The system's own way to describe a table. A host prefers it to [`Ddl::create_table`].
#[async_trait]
pub trait Dialect: Send + Sync {
    /// Creates a table from `body`, the text of a CREATE TABLE statement after the table's name.
    /// Errors are as for [`Ddl`].
    async fn create_table_from(&self, name: &TableName, body: &str) -> Result<()>;

    /// The same, with times read as in `context`. The table also gets those of the `more` columns
    /// that `body` does not define. `body` may then have no list of columns.
    async fn create_table_in(
        &self,
        _context: &Context,
        name: &TableName,
        body: &str,
        more: &[FieldRef],
    ) -> Result<()> {
        if !more.is_empty() {
            return Err(Error::unsupported("this catalog cannot add a query's columns to a table"));
        }
        self.create_table_from(name, body).await
    }

    /// `body`, with a name for each part that would otherwise be named after its table. It is for a
    /// table that is created under one name, and will be renamed to `name`.
    fn named_after(&self, _name: &TableName, body: &str) -> Result<String> {
        Ok(body.into())
    }

    /// Runs the text of an ALTER TABLE statement after the table's name, but for its RENAME TO.
    async fn alter_table_in(&self, _: &Context, _name: &TableName, _body: &str) -> Result<()> {
        Err(Error::unsupported("this catalog cannot alter a table"))
    }

    /// Creates a namespace with the `options` that follow its name in CREATE DATABASE.
    async fn create_namespace_from(&self, _name: &str, _options: &str) -> Result<()> {
        Err(Error::unsupported("this catalog takes no options for a database"))
    }

    /// The statement that would create the table as it is.
    async fn show_create_table(&self, name: &TableName) -> Result<String>;

    /// The same, as a transaction with `context` sees the table.
    async fn show_create_table_in(&self, context: &Context, name: &TableName) -> Result<String> {
        if context.as_of.is_some() || context.settings.contains_key(Context::AS_OF) {
            return Err(Error::unsupported("this catalog cannot show a past definition"));
        }
        self.show_create_table(name).await
    }
}

/// Making a full table by a way that is quicker than a write, and that the system's own replication
/// may miss. A host uses it only when its user asks for it by name.
#[async_trait]
pub trait BulkLoads: Send + Sync {
    /// A table that is not yet under `name`, defined as for [`Dialect::create_table_in`].
    ///
    /// It takes one append, whose commit makes it appear with all its rows. If that fails, or the
    /// table is dropped unwritten, it never does. A name that is taken is an `AlreadyExists` error.
    async fn stage(
        &self,
        context: &Context,
        name: &TableName,
        body: &str,
        more: &[FieldRef],
    ) -> Result<Arc<dyn Table>>;
}

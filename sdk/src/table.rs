//! A table, and what it offers.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, SchemaRef};
use async_trait::async_trait;

use crate::scan::{Query, Reads};
use crate::write::{Absent, Assignment, BatchWrites, RowChanges, StreamingWrite, WriteBuilder};
use crate::{Error, Result, Scalar, eval};

/// Rows with a schema, as one transaction sees them. Only the schema is required.
///
/// A type that wraps another table must forward every accessor, or it silently offers less.
pub trait Table: Send + Sync {
    /// The name to use in plans and errors.
    fn name(&self) -> String {
        "table".into()
    }

    /// The columns. No two names may differ only in case.
    fn schema(&self) -> SchemaRef;

    /// The columns that identify a row, or none.
    fn primary_key(&self) -> Vec<String> {
        Vec::new()
    }

    /// The same table with more columns after its own: those that are read only when asked for by
    /// name, such as a row's id.
    fn with_hidden_columns(&self) -> Option<Arc<dyn Table>> {
        None
    }

    /// Scanning.
    fn reads(&self) -> Option<&dyn Reads> {
        None
    }

    /// Writing a bounded input.
    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        None
    }

    /// Writing an endless input, epoch by epoch.
    fn streaming_writes(&self) -> Option<&dyn StreamingWrite> {
        None
    }

    /// Updating and deleting single rows.
    fn row_changes(&self) -> Option<&dyn RowChanges> {
        None
    }

    /// How a write gives `column` its values. By default the SDK casts strictly, and a column may
    /// be left out if it is nullable.
    fn assignment(&self, column: &Field) -> Assignment {
        Assignment::standard(column)
    }

    /// Converts values to the type of `column`, as a write would. A host calls it where one column
    /// gets values of several types, as in a VALUES list. Converting twice must change nothing more.
    fn cast(&self, column: &Field, values: &ArrayRef) -> Result<ArrayRef> {
        eval::cast(values, column.data_type())
    }

    /// What DEFAULT stands for in one row of a VALUES list whose other rows give `column` values.
    fn default_value(&self, column: &Field) -> Result<Scalar> {
        match self.assignment(column).absent {
            Absent::Default(value) => Ok(value),
            Absent::Refused => Err(Error::invalid("it has no default")),
            Absent::Computed => {
                Err(Error::unsupported("its DEFAULT is computed, so all rows must use it or none"))
            }
        }
    }

    /// Checking what is stored.
    fn checks(&self) -> Option<&dyn Checks> {
        None
    }
}

/// A table that can compare its rows with what is derived from them, such as indexes.
#[async_trait]
pub trait Checks: Send + Sync {
    /// Reads all of the table at its transaction's snapshot, and gives each part that it looked at.
    async fn check(&self) -> Result<Vec<Checked>>;
}

/// One part of a table, as [`Checks::check`] found it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checked {
    /// Its name, such as an index's.
    pub part: String,
    /// How many rows or entries it has.
    pub entries: u64,
    /// What is wrong with it, if anything is.
    pub problem: Option<String>,
}

/// What a table offers. It is derived from the accessors, so the two cannot disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capabilities {
    /// [`Table::reads`].
    pub read: bool,
    /// [`Table::batch_writes`].
    pub batch_write: bool,
    /// [`Table::streaming_writes`].
    pub streaming_write: bool,
    /// [`Table::row_changes`].
    pub row_changes: bool,
}

/// Using a table with no engine.
pub trait TableExt {
    /// What the table offers.
    fn capabilities(&self) -> Capabilities;

    /// Starts a query for all rows and columns.
    fn scan(&self) -> Query;

    /// Starts a write.
    fn write(&self) -> WriteBuilder;
}

impl TableExt for Arc<dyn Table> {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            read: self.reads().is_some(),
            batch_write: self.batch_writes().is_some(),
            streaming_write: self.streaming_writes().is_some(),
            row_changes: self.row_changes().is_some(),
        }
    }

    fn scan(&self) -> Query {
        Query::new(self.clone())
    }

    fn write(&self) -> WriteBuilder {
        WriteBuilder::new(self.clone())
    }
}

//! The SDK's work as the coprocessor's, wherever the two mean exactly the same.
//!
//! TiKV casts nothing by itself, evaluates every operand whether or not it is needed, and stops
//! altogether on some inputs. So each operator is listed with the types that it is safe for.

mod arithmetic;
mod expr;
mod functions;
mod node;
mod request;
mod steps;

use connector_tikv_format::schema::ColumnInfo;
use connector_tikv_wire::dag;

pub(super) use request::{Source, Steps, handle_as_stored, request};

use crate::catalog::TikvTable;

/// The coprocessor's form, or the reason to decline.
pub(super) type Pushed<T = dag::Expr> = Result<T, String>;

/// Translates expressions, and gathers the columns that they read.
pub(super) struct Translator<'a> {
    table: &'a TikvTable,
    /// An expression refers to a column by its place here.
    pub columns: Vec<ColumnInfo>,
}

impl<'a> Translator<'a> {
    /// For a scan that gives `columns` first.
    pub fn new(table: &'a TikvTable, columns: Vec<ColumnInfo>) -> Self {
        Self { table, columns }
    }

    pub fn offset_of(&mut self, column: &ColumnInfo) -> usize {
        self.columns.iter().position(|known| known.id == column.id).unwrap_or_else(|| {
            self.columns.push(column.clone());
            self.columns.len() - 1
        })
    }

    fn info(&self, name: &str) -> Pushed<&'a ColumnInfo> {
        self.table.definition.column(name).map_err(|error| error.to_string())
    }
}

//! The statements that add and merge rows.

use connector_sdk::write::Change;
use datafusion::dataframe::DataFrame;
use datafusion::sql::sqlparser::ast::{Expr, ObjectName, TableFactor};

use super::{Name, Query, name_parts};

/// Columns, each with the value that it is to get.
pub(crate) type Sets = Vec<(String, Expr)>;

pub(crate) struct Insert {
    pub table: Name,
    /// None is all of them.
    pub columns: Vec<String>,
    pub existing: Existing,
    /// The column that settles which of the rows with one key is written.
    pub greatest: Option<String>,
    pub source: Source,
}

/// What happens to the table's rows: the SDK's mode, with its expressions still to be planned.
pub(crate) enum Existing {
    Append,
    Upsert,
    Replace,
    Ignore,
    Overwrite(Option<Box<Expr>>),
    Update(OnDuplicate),
}

pub(crate) struct OnDuplicate {
    pub sets: Sets,
    /// What the statement calls the new row, and its columns.
    pub alias: Option<String>,
    pub column_aliases: Vec<String>,
}

pub(crate) enum Source {
    Values(Vec<Vec<Expr>>),
    /// Its columns go into the table's by position.
    Query(Query),
    /// Its columns go into the table's by name.
    Named(Query),
    /// So do these.
    Frame(Box<DataFrame>),
}

pub(crate) struct Merge {
    pub target: TableFactor,
    pub source: TableFactor,
    pub on: Expr,
    pub clauses: Vec<When>,
}

pub(crate) struct When {
    pub side: Side,
    pub condition: Option<Expr>,
    pub change: Change,
    /// `None` is `*`. An INSERT with no list of columns has empty names.
    pub sets: Option<Sets>,
}

/// Where a row of a MERGE's join is found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Both,
    Source,
    Target,
}

/// Whether the value is the word DEFAULT.
pub(crate) fn is_default(value: &Expr) -> bool {
    matches!(value, Expr::Identifier(word) if word.quote_style.is_none() && word.value == "default")
}

/// The column in `column` or `table.column`, if that is the table that is `called` so.
pub(crate) fn own_column(name: &ObjectName, called: &str) -> Result<String, String> {
    let mut parts = name_parts(name);
    let column = parts.pop().unwrap_or_default();
    match parts.pop() {
        Some(table) if table != called => Err(format!("{name} is not a column of {called}")),
        _ => Ok(column),
    }
}

/// What a statement calls a table in its FROM.
pub(crate) fn called(table: &TableFactor) -> String {
    match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. } => alias.name.value.clone(),
        TableFactor::Table { name, .. } => name_parts(name).pop().unwrap_or_default(),
        _ => "$source".into(),
    }
}

/// The table, if it is one whose columns have their own names.
pub(crate) fn changed_table(table: &TableFactor) -> Option<Name> {
    match table {
        TableFactor::Table { name, alias, .. }
            if alias.as_ref().is_none_or(|it| it.columns.is_empty()) =>
        {
            Some(name_parts(name))
        }
        _ => None,
    }
}

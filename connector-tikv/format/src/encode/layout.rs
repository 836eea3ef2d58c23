//! Decides, from a table's definition, what goes into each of its keys and values.

use super::KeyColumn;
use super::datums::DatumReader;
use super::row_columns::{Kept, RowColumn, RowColumns};
use crate::schema::{ColumnInfo, HandleKind, IndexInfo, Name, SortKey, TableInfo};
use crate::{Error, Result};

/// A column of a key, and the length of its prefix if it is cut to one.
type Part<'a> = (&'a ColumnInfo, Option<usize>);

/// Columns are known by their offset, which is also their place among the input arrays.
#[derive(Clone, Debug)]
pub(super) struct TableLayout {
    /// Each column's name, and whether it may be NULL.
    pub columns: Vec<(Name, bool)>,
    pub handle: HandleLayout,
    pub record_value: RowColumns,
    pub indexes: Vec<IndexLayout>,
}

#[derive(Clone, Debug)]
pub(super) enum HandleLayout {
    RowId,
    Int(usize, DatumReader),
    Common(Vec<(usize, KeyColumn)>),
}

#[derive(Clone, Debug)]
pub(super) struct IndexLayout {
    pub id: i64,
    /// The table's id, if one index covers all its partitions.
    pub global: Option<i64>,
    /// The column whose every element gets an entry.
    pub multi_valued: Option<usize>,
    pub unique: bool,
    pub key_columns: Vec<(usize, KeyColumn)>,
    pub restore_data: RowColumns,
}

impl TableLayout {
    pub fn new(table: &TableInfo, new_collations: bool) -> Result<Self> {
        check_supported(table)?;
        let planner = Planner { table, handle_parts: table.handle_columns()?, new_collations };
        let column = |column: &ColumnInfo| (column.name.clone(), column.is_nullable());
        Ok(Self {
            columns: table.columns.iter().map(column).collect(),
            record_value: planner.record_value()?,
            handle: planner.handle()?,
            indexes: table.stored_indexes().map(|i| planner.index(i)).collect::<Result<_>>()?,
        })
    }
}

fn check_supported(table: &TableInfo) -> Result<()> {
    let refuse = |what: &str| Error::unsupported(format_args!("writing {what} is not supported"));
    if table.view.is_some() || table.sequence.is_some() {
        return Err(refuse("to a view or a sequence"));
    }
    if table.temp_table_type != 0 {
        return Err(refuse("to a temporary table"));
    }
    if table.partition.as_ref().is_some_and(|partition| partition.is_changing()) {
        return Err(refuse("to partitions that are being changed"));
    }
    if table.is_common_handle && table.common_handle_version != 1 {
        return Err(refuse(&format!("common handle version {}", table.common_handle_version)));
    }
    for index in &table.indexes {
        let refusals = [
            (!index.state.is_public(), "an index that is being added or dropped"),
            (index.global_index_version != 0, "this version of a global index"),
            (!index.condition_expr_string.is_empty(), "a partial index"),
        ];
        if let Some((_, what)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(refuse(what).context(format_args!("index `{}`", index.name)));
        }
    }
    for (offset, column) in table.columns.iter().enumerate() {
        let error = if !column.state.is_public() {
            refuse("a column that is being added, changed or dropped")
        } else if !column.field_type.element_type().is_convertible() {
            refuse(&format!("type {}", column.field_type))
        } else if column.offset != offset {
            Error::corrupt("its offset is not its position")
        } else {
            continue;
        };
        return Err(error.in_column(&column.name));
    }
    Ok(())
}

struct Planner<'a> {
    table: &'a TableInfo,
    handle_parts: Vec<Part<'a>>,
    new_collations: bool,
}

impl Planner<'_> {
    fn handle(&self) -> Result<HandleLayout> {
        Ok(match self.table.handle_kind()? {
            HandleKind::RowId => HandleLayout::RowId,
            HandleKind::Int(column) => {
                HandleLayout::Int(column.offset, DatumReader::new(column, None)?)
            }
            HandleKind::Common(_) => HandleLayout::Common(self.key_columns(&self.handle_parts)?),
        })
    }

    /// A record's value holds every column that its key does not give back whole.
    fn record_value(&self) -> Result<RowColumns> {
        let mut columns = Vec::new();
        for column in self.table.columns.iter().filter(|column| !column.is_virtual()) {
            if find(&self.handle_parts, column) == Some(None) && !self.is_lossy(column) {
                continue;
            }
            let has_default = column.default.is_some() || column.origin_default.is_some();
            let kept = if has_default { Kept::Value } else { Kept::ValueUnlessNull };
            columns.push(RowColumn::new(column, None, kept)?);
        }
        Ok(RowColumns::new(columns))
    }

    fn index(&self, index: &IndexInfo) -> Result<IndexLayout> {
        let parts = self.table.index_columns(index)?;
        let in_index = |error: Error| error.context(format_args!("index `{}`", index.name));
        let restored = if self.table.is_common_handle {
            self.restored_beside_common_handle(&parts)?
        } else {
            self.restored_beside_int_handle(&parts)?
        };
        Ok(IndexLayout {
            id: index.id,
            global: index.is_global.then_some(self.table.id),
            multi_valued: parts.iter().find(|(it, _)| it.field_type.array).map(|(it, _)| it.offset),
            unique: index.is_unique,
            key_columns: self.key_columns(&parts).map_err(in_index)?,
            restore_data: RowColumns::new(restored),
        })
    }

    /// If any indexed column is lossy, all of them are kept.
    fn restored_beside_int_handle(&self, parts: &[Part<'_>]) -> Result<Vec<RowColumn>> {
        if !parts.iter().any(|(column, _)| self.is_lossy(column)) {
            return Ok(Vec::new());
        }
        parts.iter().map(|&(column, prefix)| RowColumn::new(column, prefix, Kept::Value)).collect()
    }

    /// Only the lossy columns are kept, of the index and of the primary key. Of a column
    /// that loses nothing but trailing spaces, their number is enough.
    fn restored_beside_common_handle(&self, parts: &[Part<'_>]) -> Result<Vec<RowColumn>> {
        let mut columns = Vec::new();
        for column in self.table.columns.iter().filter(|column| self.is_lossy(column)) {
            let (prefix, kept) = match (find(&self.handle_parts, column), find(parts, column)) {
                (None, None) => continue,
                (None, Some(prefix)) => (prefix, Kept::UnsignedSpaceCount),
                (Some(prefix), None) => (prefix, Kept::SignedSpaceCount),
                (Some(in_handle), Some(in_index)) => {
                    let longer = in_handle.zip(in_index).map(|(a, b)| a.max(b));
                    (longer, Kept::SignedSpaceCount)
                }
            };
            let loses_only_spaces = column.field_type.sort_key(true)? == SortKey::TrimmedBytes;
            columns.push(RowColumn::new(
                column,
                prefix,
                if loses_only_spaces { kept } else { Kept::Value },
            )?);
        }
        Ok(columns)
    }

    fn key_columns(&self, parts: &[Part<'_>]) -> Result<Vec<(usize, KeyColumn)>> {
        let key_column = |&(column, prefix): &Part<'_>| {
            Ok((column.offset, KeyColumn::new(column, prefix, self.new_collations)?))
        };
        parts.iter().map(key_column).collect()
    }

    fn is_lossy(&self, column: &ColumnInfo) -> bool {
        column.field_type.needs_restore_data(self.new_collations)
    }
}

/// The prefix length of `column` among `parts`, if it is one of them.
fn find(parts: &[Part<'_>], column: &ColumnInfo) -> Option<Option<usize>> {
    parts.iter().find(|(part, _)| part.id == column.id).map(|&(_, prefix)| prefix)
}

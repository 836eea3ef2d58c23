//! Reading a table's rows.

use bytes::Bytes;
use connector_tikv_format::codec::number;
use connector_tikv_format::row::{Cell, Row};
use connector_tikv_wire::dag;

use super::{PHYSICAL_TABLE_ID_COLUMN, Scan, after_mark, physical_table_id};
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::{Slot, Type};

enum Source {
    IntHandle,
    PhysicalTableId,
    /// The row, or else this position in a common handle.
    Row {
        id: i64,
        in_handle: Option<usize>,
    },
    /// Of the columns that repeat an id, only the last is read.
    Shadowed,
}

struct Column {
    source: Source,
    of_type: Type,
    default: Bytes,
    /// Where the previous row kept it.
    position: usize,
}

pub struct TableScan {
    columns: Vec<Column>,
    /// Rows are not read at all if the types claim that the key has everything. With a wrong
    /// collation that yields sort keys for values.
    key_only: bool,
}

impl TableScan {
    pub fn new(scan: &dag::TableScan, types: &[Type]) -> Self {
        let mut key_only = true;
        let mut columns = Vec::new();
        for (index, (column, of_type)) in scan.columns.iter().zip(types).enumerate() {
            let id = column.column_id;
            let in_handle = scan.primary_column_ids.iter().position(|&primary| primary == id);
            let is_whole_in_key = in_handle.is_some()
                && !scan.primary_prefix_column_ids.contains(&id)
                && !of_type.needs_restoring();
            key_only &= column.pk_handle || is_whole_in_key;
            let later = &scan.columns[index + 1..];
            let source = match id {
                _ if column.pk_handle => Source::IntHandle,
                _ if later.iter().any(|c| c.column_id == id && !c.pk_handle) => Source::Shadowed,
                PHYSICAL_TABLE_ID_COLUMN => Source::PhysicalTableId,
                _ => Source::Row { id, in_handle },
            };
            let (of_type, default) = (of_type.clone(), column.default_val.clone());
            columns.push(Column { source, of_type, default, position: 0 });
        }
        Self { columns, key_only }
    }
}

impl Scan for TableScan {
    fn decode(&mut self, key: &[u8], value: &[u8], row: &mut [Slot]) -> Eval<()> {
        let handle = after_mark(key, b"_r")?;
        let stored = Row::parse(if self.key_only { &[] } else { value })?;
        for (offset, (column, slot)) in self.columns.iter_mut().zip(row).enumerate() {
            let cell = match column.source {
                Source::IntHandle => Some(Cell::Handle(number::decode_i64(&mut { handle })?)),
                Source::PhysicalTableId => Some(physical_table_id(key)?),
                Source::Row { id, in_handle } => {
                    match (stored.get_near(id, &mut column.position)?, in_handle) {
                        (None, Some(position)) => Some(handle_part(handle, position)?),
                        (cell, _) => cell,
                    }
                }
                Source::Shadowed => None,
            };
            let cell = match cell {
                Some(cell) => cell,
                None if !column.default.is_empty() => Cell::cut(&mut &column.default[..])?,
                None if !column.of_type.not_null => Cell::Null,
                None => return Err(Halt::corrupt(format!("a row lacks NOT NULL column {offset}"))),
            };
            column.of_type.read(cell, slot)?;
        }
        Ok(())
    }
}

fn handle_part(mut handle: &[u8], position: usize) -> Eval<Cell<'_>> {
    for _ in 0..position {
        Cell::cut(&mut handle)?;
    }
    Ok(Cell::cut(&mut handle)?)
}

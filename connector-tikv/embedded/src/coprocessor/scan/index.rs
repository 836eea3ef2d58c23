//! Reading an index's entries.

use connector_tikv_format::codec::number;
use connector_tikv_format::key::Handle;
use connector_tikv_format::row::{Cell, IndexValue, Row};
use connector_tikv_wire::dag;

use super::{PARTITION_ID_COLUMN, PHYSICAL_TABLE_ID_COLUMN, Scan, after_mark, physical_table_id};
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::{Slot, Type};

/// No CHAR or VARCHAR is longer, so a greater count of trailing spaces is damage.
const MAX_PADDING: u64 = 1 << 16;

/// The index's columns come first, then the handle's, and then the partition's and table's ids.
pub struct IndexScan {
    columns: Vec<(i64, Type)>,
    index_columns: usize,
    handle_columns: usize,
    has_common_handle: bool,
}

impl IndexScan {
    pub fn new(scan: &dag::IndexScan, types: &[Type]) -> Eval<Self> {
        let mut stored = scan.columns.as_slice();
        for id in [PHYSICAL_TABLE_ID_COLUMN, PARTITION_ID_COLUMN] {
            if stored.last().is_some_and(|last| last.column_id == id) {
                stored.split_off_last();
            }
        }
        let last = stored.last().ok_or_else(|| Halt::crash("an index scan with no columns"))?;
        let has_common_handle = !scan.primary_column_ids.is_empty();
        if last.pk_handle && has_common_handle {
            return Err(Halt::refused("an index scan has both kinds of handle"));
        }
        let handle_columns = scan.primary_column_ids.len() + usize::from(last.pk_handle);
        let index_columns = (stored.len().checked_sub(handle_columns))
            .ok_or_else(|| Halt::refused("an index scan has fewer columns than its handle"))?;
        let ids = scan.columns.iter().map(|column| column.column_id);
        let columns = ids.zip(types.iter().cloned()).collect();
        Ok(Self { columns, index_columns, handle_columns, has_common_handle })
    }
}

impl Scan for IndexScan {
    fn decode(&mut self, key: &[u8], value: &[u8], row: &mut [Slot]) -> Eval<()> {
        let mut datums = after_mark(key, b"_i")?;
        number::decode_i64(&mut datums)?;
        let entry = IndexValue::parse(value)?;
        if entry.partition_id.is_some() && self.has_common_handle {
            return Err(Halt::crash("a scan of a clustered table's global index"));
        }
        let restore_data = Some(entry.restore_data).filter(|data| !data.is_empty());
        let restored = restore_data.map(Row::parse).transpose()?;

        for (position, ((id, of_type), slot)) in self.columns.iter().zip(row).enumerate() {
            let is_indexed = position < self.index_columns;
            let mut cell = match entry.handle {
                _ if position >= self.index_columns + self.handle_columns => match *id {
                    PHYSICAL_TABLE_ID_COLUMN => physical_table_id(key)?,
                    _ => Cell::Handle(entry.partition_id.ok_or_else(|| lacks("its partition"))?),
                },
                Some(Handle::Int(handle)) if !is_indexed && !self.has_common_handle => {
                    Cell::Handle(handle)
                }
                Some(Handle::Common(handle)) if position == self.index_columns => {
                    datums = handle;
                    Cell::cut(&mut datums)?
                }
                _ => Cell::cut(&mut datums)?,
            };
            // The older restore data repeats every indexed column. The newer has only what the key
            // lost, which for a `_bin` collation is a count of spaces.
            let is_restored = match entry.common_handle_v1 {
                false => is_indexed,
                true => of_type.needs_restoring() && cell != Cell::Null,
            };
            let mut spaces = 0;
            if let Some(restored) = restored.filter(|_| is_restored) {
                let original = restored.get(*id)?.ok_or_else(|| lacks("its restore data"))?;
                if entry.common_handle_v1 && of_type.is_padded_bin() {
                    spaces = original.uint()?.min(MAX_PADDING) as usize;
                } else {
                    cell = original;
                }
            }
            of_type.read(cell, slot)?;
            if let Some(string) = slot.string_mut() {
                string.resize(string.len() + spaces, b' ');
            }
        }
        Ok(())
    }
}

fn lacks(what: &str) -> Halt {
    Halt::corrupt(format!("an index entry lacks {what}"))
}

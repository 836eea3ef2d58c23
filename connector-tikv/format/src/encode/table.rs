//! Puts a batch's record and index entries together.

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;

use super::KeyColumn;
use super::byte_list::ByteList;
use super::layout::{HandleLayout, IndexLayout, TableLayout};
use crate::codec::Datum;
use crate::key::{self, Handle};
use crate::row::IndexValue;
use crate::schema::TableInfo;
use crate::{Error, Result};

/// Encodes rows into the entries that TiDB would write for them, byte for byte.
#[derive(Clone, Debug)]
pub struct TableEncoder {
    layout: TableLayout,
}

/// The entries of a batch: its records in row order, then each index's entries in row order.
#[derive(Clone, Debug, PartialEq)]
pub struct Entries {
    /// The raw keys.
    pub keys: BinaryArray,
    /// The value of each key.
    pub values: BinaryArray,
    /// Whether the key enforces uniqueness: a record's does, and a unique index's with no NULL.
    pub unique: BooleanArray,
}

impl TableEncoder {
    /// An encoder for `table`, or an error that names what in it cannot be encoded.
    ///
    /// This judges the encoding alone. Constraints, caches and locks are the writer's to honour.
    pub fn new(table: &TableInfo, new_collations: bool) -> Result<Self> {
        let in_table = |error: Error| error.context(format_args!("table `{}`", table.name));
        Ok(Self { layout: TableLayout::new(table, new_collations).map_err(in_table)? })
    }

    /// How many entries each row gives.
    pub fn entries_per_row(&self) -> usize {
        1 + self.layout.indexes.len()
    }

    /// Encodes a batch: one array for each public column, of that column's Arrow type.
    ///
    /// Values must already be as the column stores them: within its range and length, rounded to
    /// its fraction digits, a CHAR without trailing spaces, a BINARY padded. `row_ids` has one id
    /// for each row if the table [has row ids](TableInfo::has_row_id), and is otherwise ignored.
    pub fn encode(&self, columns: &[ArrayRef], row_ids: &[i64]) -> Result<Entries> {
        let rows = self.check(columns)?;
        let handles = self.handles(columns, row_ids, rows)?;
        let entries = rows * self.entries_per_row();
        let mut out = EntryList {
            keys: ByteList::with_capacity(entries, 0),
            values: ByteList::with_capacity(entries, 0),
            unique: BooleanBufferBuilder::new(entries),
        };
        self.write_records(columns, &handles, rows, &mut out)?;
        for index in &self.layout.indexes {
            write_index(index, columns, &handles, rows, &mut out)?;
        }
        Ok(Entries {
            keys: out.keys.into_array(),
            values: out.values.into_array(),
            unique: out.unique.finish().into(),
        })
    }

    /// Checks the batch's shape, and gives its number of rows.
    fn check(&self, columns: &[ArrayRef]) -> Result<usize> {
        let expected = self.layout.columns.len();
        let rows = columns.first().map_or(0, |array| array.len());
        if columns.len() != expected || columns.iter().any(|array| array.len() != rows) {
            return Err(Error::invalid(format_args!("expected {expected} arrays of one length")));
        }
        for ((name, nullable), array) in self.layout.columns.iter().zip(columns) {
            if !nullable && array.null_count() > 0 {
                return Err(Error::invalid("it cannot be NULL").in_column(name));
            }
        }
        Ok(rows)
    }

    fn handles(&self, columns: &[ArrayRef], row_ids: &[i64], rows: usize) -> Result<Handles> {
        match &self.layout.handle {
            HandleLayout::RowId if row_ids.len() == rows => Ok(Handles::Int(row_ids.to_vec())),
            HandleLayout::RowId => Err(Error::invalid("expected one row id for each row")),
            HandleLayout::Int(offset, reader) => {
                let mut handles = Vec::with_capacity(rows);
                reader.for_each(&columns[*offset], 0..rows, |datum| {
                    handles.push(match datum {
                        Datum::Int(value) => value,
                        Datum::UInt(value) => value.cast_signed(),
                        _ => return Err(Error::invalid("a handle must be an integer")),
                    });
                    Ok(())
                })?;
                Ok(Handles::Int(handles))
            }
            HandleLayout::Common(key_columns) => {
                let parts = KeyParts::encode(key_columns, columns)?;
                let mut handles = ByteList::with_capacity(rows, parts.size());
                for row in 0..rows {
                    let start = handles.bytes.len();
                    parts.write(row, &mut handles.bytes);
                    key::pad_common_handle(&mut handles.bytes, start);
                    handles.end_item()?;
                }
                Ok(Handles::Common(handles))
            }
        }
    }

    fn write_records(
        &self,
        columns: &[ArrayRef],
        handles: &Handles,
        rows: usize,
        out: &mut EntryList,
    ) -> Result<()> {
        let prefix = &self.layout.record_prefix;
        let mut values = self.layout.record_value.encode(columns)?;
        out.keys.bytes.reserve(rows * prefix.len() + handles.size());
        out.values.bytes.reserve(values.size_hint(rows));
        for row in 0..rows {
            out.keys.bytes.extend_from_slice(prefix);
            handles.get(row).encode(&mut out.keys.bytes);
            values.write(row, &mut out.values.bytes)?;
            out.end_entry(true)?;
        }
        Ok(())
    }
}

fn write_index(
    index: &IndexLayout,
    columns: &[ArrayRef],
    handles: &Handles,
    rows: usize,
    out: &mut EntryList,
) -> Result<()> {
    let parts = KeyParts::encode(&index.key_columns, columns)?;
    let nulls = index.key_columns.iter().fold(None, |nulls: Option<NullBuffer>, (offset, _)| {
        NullBuffer::union(nulls.as_ref(), columns[*offset].nulls())
    });
    let mut restored = index.restore_data.encode(columns)?;
    let mut restore_data = Vec::new();
    for row in 0..rows {
        let distinct = index.unique && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let handle = handles.get(row);

        let key = &mut out.keys.bytes;
        key.extend_from_slice(&index.prefix);
        parts.write(row, key);
        match handle {
            _ if distinct => {}
            Handle::Int(handle) => Datum::Int(handle).encode_key(key)?,
            Handle::Common(datums) => key.extend_from_slice(datums),
        }

        if !index.restore_data.is_empty() {
            restore_data.clear();
            restored.write(row, &mut restore_data)?;
        }
        let value = IndexValue {
            common_handle_v1: matches!(handle, Handle::Common(_)),
            handle: distinct.then_some(handle),
            partition_id: None,
            restore_data: &restore_data,
        };
        value.encode(&mut out.values.bytes)?;
        out.end_entry(distinct)?;
    }
    Ok(())
}

/// Every row's handle.
enum Handles {
    Int(Vec<i64>),
    Common(ByteList),
}

impl Handles {
    #[inline]
    fn get(&self, row: usize) -> Handle<'_> {
        match self {
            Self::Int(handles) => Handle::Int(handles[row]),
            Self::Common(handles) => Handle::Common(handles.get(row)),
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Int(handles) => size_of_val(handles.as_slice()),
            Self::Common(handles) => handles.bytes.len(),
        }
    }
}

/// Every row's key datums, column by column.
struct KeyParts(Vec<ByteList>);

impl KeyParts {
    fn encode(key_columns: &[(usize, KeyColumn)], arrays: &[ArrayRef]) -> Result<Self> {
        let parts = key_columns.iter().map(|(offset, column)| column.encode_all(&arrays[*offset]));
        parts.collect::<Result<_>>().map(Self)
    }

    #[inline]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        for part in &self.0 {
            out.extend_from_slice(part.get(row));
        }
    }

    fn size(&self) -> usize {
        self.0.iter().map(|part| part.bytes.len()).sum()
    }
}

/// [`Entries`] in the making.
struct EntryList {
    keys: ByteList,
    values: ByteList,
    unique: BooleanBufferBuilder,
}

impl EntryList {
    #[inline]
    fn end_entry(&mut self, unique: bool) -> Result<()> {
        self.unique.append(unique);
        self.keys.end_item()?;
        self.values.end_item()
    }
}

//! Puts a batch's record and index entries together.

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder};

use super::KeyColumn;
use super::byte_list::ByteList;
use super::index::IndexBatch;
use super::layout::{HandleLayout, TableLayout};
use crate::codec::Datum;
use crate::key::{self, Handle, Prefixes};
use crate::schema::TableInfo;
use crate::{Error, Result};

/// Encodes rows into the entries that TiDB would write for them, byte for byte.
#[derive(Clone, Debug)]
pub struct TableEncoder {
    layout: TableLayout,
}

/// A batch of one table's rows.
///
/// Values must already be as their columns store them: within range and length, rounded to the
/// fraction digits, a CHAR without trailing spaces, a BINARY padded.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// One [raw](crate::raw) array for each of the table's columns, hidden ones included. That of
    /// a virtual column in no index is not looked at. A multi-valued index's lists have no repeats.
    pub columns: Vec<ArrayRef>,
    /// The id that each row is stored under: its partition's, or else the table's.
    pub partitions: Vec<i64>,
    /// Each row's id, if the table [has row ids](TableInfo::has_row_id).
    pub row_ids: Vec<i64>,
}

impl Rows {
    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.partitions.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }
}

/// A batch's records, or its entries in one index, in the order of the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Entries {
    /// The raw keys.
    pub keys: BinaryArray,
    /// The value of each key.
    pub values: BinaryArray,
    /// Whether the key enforces uniqueness: a record's does, and a unique index's with no NULL.
    pub unique: BooleanArray,
    /// The row that each entry is of.
    pub rows: Vec<u32>,
}

impl TableEncoder {
    /// An encoder for `table`, or an error that names what in it cannot be encoded.
    ///
    /// This judges the encoding alone. Constraints, caches and locks are the writer's to honour.
    pub fn new(table: &TableInfo, new_collations: bool) -> Result<Self> {
        let in_table = |error: Error| error.context(format_args!("table `{}`", table.name));
        Ok(Self { layout: TableLayout::new(table, new_collations).map_err(in_table)? })
    }

    /// The records, and then the entries of each [stored index](TableInfo::stored_indexes).
    pub fn encode(&self, rows: &Rows) -> Result<Vec<Entries>> {
        self.check_shape(rows)?;
        for ((name, nullable), array) in self.layout.columns.iter().zip(&rows.columns) {
            if !nullable && array.null_count() > 0 {
                return Err(Error::invalid("it cannot be NULL").in_column(name));
            }
        }
        let handles = self.handles(&rows.columns, &rows.row_ids, rows.len())?;
        let indexes = self.layout.indexes.iter();
        let indexes = indexes.map(|index| IndexBatch::new(index, rows)?.entries(&handles));
        [self.records(rows, &handles, true)].into_iter().chain(indexes).collect()
    }

    /// With no values, the keys by which rows can collide: those of a unique index, or with `None`
    /// of the records. Only that key's columns are looked at.
    pub fn unique_keys(&self, index_id: Option<i64>, rows: &Rows) -> Result<Entries> {
        self.check_shape(rows)?;
        let Some(id) = index_id else {
            let handles = self.handles(&rows.columns, &rows.row_ids, rows.len())?;
            return self.records(rows, &handles, false);
        };
        let index = self.layout.indexes.iter().find(|index| index.id == id);
        IndexBatch::new(index.ok_or_else(|| Error::invalid("no such index"))?, rows)?.unique_keys()
    }

    fn check_shape(&self, rows: &Rows) -> Result<()> {
        let (expected, columns) = (self.layout.columns.len(), &rows.columns);
        if columns.len() != expected || columns.iter().any(|array| array.len() != rows.len()) {
            return Err(Error::invalid(format_args!("expected {expected} arrays of one length")));
        }
        Ok(())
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

    fn records(&self, rows: &Rows, handles: &Handles, with_values: bool) -> Result<Entries> {
        let values = with_values.then(|| self.layout.record_value.encode(&rows.columns));
        let (mut values, mut prefixes) = (values.transpose()?, Prefixes::of_records());
        let mut out = EntryList::new(rows.len());
        out.keys.bytes.reserve(rows.len() * prefixes.of(0).len() + handles.size());
        out.values.bytes.reserve(values.as_ref().map_or(0, |it| it.size_hint(rows.len())));
        for (row, partition) in rows.partitions.iter().enumerate() {
            out.keys.bytes.extend_from_slice(prefixes.of(*partition));
            handles.get(row).encode(&mut out.keys.bytes);
            if let Some(values) = &mut values {
                values.write(row, &mut out.values.bytes)?;
            }
            out.end_entry(true, row)?;
        }
        Ok(out.finish())
    }
}

/// Every row's handle.
pub(super) enum Handles {
    Int(Vec<i64>),
    Common(ByteList),
}

impl Handles {
    #[inline]
    pub fn get(&self, row: usize) -> Handle<'_> {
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
pub(super) struct KeyParts(Vec<ByteList>);

impl KeyParts {
    pub fn encode(key_columns: &[(usize, KeyColumn)], arrays: &[ArrayRef]) -> Result<Self> {
        let parts = key_columns.iter().map(|(offset, column)| column.encode_all(&arrays[*offset]));
        parts.collect::<Result<_>>().map(Self)
    }

    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        for part in &self.0 {
            out.extend_from_slice(part.get(row));
        }
    }

    fn size(&self) -> usize {
        self.0.iter().map(|part| part.bytes.len()).sum()
    }
}

/// [`Entries`] in the making.
pub(super) struct EntryList {
    pub keys: ByteList,
    pub values: ByteList,
    unique: BooleanBufferBuilder,
    rows: Vec<u32>,
}

impl EntryList {
    pub fn new(entries: usize) -> Self {
        Self {
            keys: ByteList::with_capacity(entries, 0),
            values: ByteList::with_capacity(entries, 0),
            unique: BooleanBufferBuilder::new(entries),
            rows: Vec::with_capacity(entries),
        }
    }

    #[inline]
    pub fn end_entry(&mut self, unique: bool, row: usize) -> Result<()> {
        self.unique.append(unique);
        self.rows.push(row as u32);
        self.keys.end_item()?;
        self.values.end_item()
    }

    pub fn finish(mut self) -> Entries {
        let (keys, values) = (self.keys.into_array(), self.values.into_array());
        Entries { keys, values, unique: self.unique.finish().into(), rows: self.rows }
    }
}

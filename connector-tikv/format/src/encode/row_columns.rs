//! The columns of a format 2 row: a record's value, or an index entry's restore data.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;

use super::byte_list::ByteList;
use super::datums::DatumReader;
use crate::codec::Datum;
use crate::row::RowWriter;
use crate::schema::{ColumnInfo, SortKey};
use crate::{Error, Result};

/// What a row keeps of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kept {
    /// Its value, or that it is NULL.
    Value,
    /// Its value. NULL goes unmentioned.
    ValueUnlessNull,
    /// The number of trailing spaces, which is all that its sort key lacks.
    UnsignedSpaceCount,
    /// The same, as TiDB writes it for a column of the primary key.
    SignedSpaceCount,
}

#[derive(Clone, Debug)]
pub(super) struct RowColumn {
    id: u32,
    offset: usize,
    reader: DatumReader,
    kept: Kept,
}

impl RowColumn {
    pub fn new(column: &ColumnInfo, prefix: Option<usize>, kept: Kept) -> Result<Self> {
        let id = u32::try_from(column.id)
            .map_err(|_| Error::corrupt("the id is out of range").in_column(&column.name))?;
        Ok(Self { id, offset: column.offset, reader: DatumReader::new(column, prefix)?, kept })
    }

    fn encode<'a>(&self, array: &'a dyn Array) -> Result<EncodedColumn<'a>> {
        let (values, nulls) = match self.kept {
            Kept::Value | Kept::ValueUnlessNull => {
                (self.reader.encode_all(array, |datum, out| datum.encode_bare(out))?, array.nulls())
            }
            Kept::UnsignedSpaceCount => {
                (self.count_spaces(array, |n| Datum::UInt(n as u64))?, None)
            }
            Kept::SignedSpaceCount => (self.count_spaces(array, |n| Datum::Int(n as i64))?, None),
        };
        Ok(EncodedColumn { id: self.id, values, nulls, mentions_null: self.kept == Kept::Value })
    }

    fn count_spaces(
        &self,
        array: &dyn Array,
        as_datum: fn(usize) -> Datum<'static>,
    ) -> Result<ByteList> {
        self.reader.encode_all(array, |datum, out| {
            let count = match &datum {
                Datum::Bytes(text) => text.len() - SortKey::TrimmedBytes.of(text).len(),
                _ => 0,
            };
            as_datum(count).encode_bare(out)
        })
    }
}

/// The columns of one kind of row, in order of id.
#[derive(Clone, Debug)]
pub(super) struct RowColumns(Vec<RowColumn>);

impl RowColumns {
    pub fn new(mut columns: Vec<RowColumn>) -> Self {
        columns.sort_by_key(|column| column.id);
        Self(columns)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn encode<'a>(&self, arrays: &'a [ArrayRef]) -> Result<EncodedRows<'a>> {
        let columns = self.0.iter().map(|column| column.encode(&arrays[column.offset]));
        Ok(EncodedRows { columns: columns.collect::<Result<_>>()?, writer: RowWriter::default() })
    }
}

struct EncodedColumn<'a> {
    id: u32,
    values: ByteList,
    nulls: Option<&'a NullBuffer>,
    mentions_null: bool,
}

/// A batch whose values are encoded, ready to be put together row by row.
pub(super) struct EncodedRows<'a> {
    columns: Vec<EncodedColumn<'a>>,
    writer: RowWriter,
}

impl EncodedRows<'_> {
    /// About how many bytes the rows take.
    pub fn size_hint(&self, rows: usize) -> usize {
        const HEADER: usize = 6;
        const ID_AND_OFFSET: usize = 3;
        let values: usize = self.columns.iter().map(|column| column.values.bytes.len()).sum();
        values + rows * (HEADER + ID_AND_OFFSET * self.columns.len())
    }

    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        for column in &self.columns {
            if column.nulls.is_none_or(|nulls| nulls.is_valid(row)) {
                self.writer.push(column.id, Some(column.values.get(row)));
            } else if column.mentions_null {
                self.writer.push(column.id, None);
            }
        }
        self.writer.finish(out)
    }
}

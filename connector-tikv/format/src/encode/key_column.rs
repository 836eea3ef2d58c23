//! Values as they stand in keys.

use arrow::array::Array;

use super::byte_list::ByteList;
use super::datums::DatumReader;
use crate::codec::Datum;
use crate::schema::{ColumnInfo, SortKey, Weights};
use crate::{Error, Result};

/// Encodes one column's values as they stand in a common handle or an index key.
///
/// The bytes sort as the values do, NULL first. Values that the column's collation holds equal, or
/// that share the prefix, give the same bytes.
#[derive(Clone, Debug)]
pub struct KeyColumn {
    reader: DatumReader,
    sort_key: SortKey,
}

impl KeyColumn {
    /// An encoder for `column`, cut to `prefix` characters (bytes, if binary) if that is given.
    pub fn new(column: &ColumnInfo, prefix: Option<usize>, new_collations: bool) -> Result<Self> {
        let reader = DatumReader::new(column, prefix)?;
        let sort_key = column.field_type.element_type().stored_type().sort_key(new_collations);
        Ok(Self { reader, sort_key: sort_key.map_err(|error| error.in_column(&column.name))? })
    }

    /// Appends the key form of one value. `array` must have the Arrow type of the column's
    /// [stored type](crate::schema::FieldType::stored_type), or be [raw](crate::raw).
    ///
    /// A value that no column of the type can hold, such as NaN, is an invalid-input error.
    pub fn append(&self, array: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<()> {
        self.reader.for_each(array, row..row.saturating_add(1), |datum| self.encode(datum, out))
    }

    pub(super) fn encode_all(&self, array: &dyn Array) -> Result<ByteList> {
        self.reader.encode_all(array, |datum, out| self.encode(datum, out))
    }

    #[inline]
    fn encode(&self, datum: Datum<'_>, out: &mut Vec<u8>) -> Result<()> {
        match &datum {
            Datum::Bytes(string) if self.sort_key.is_fatal_for(string) => {
                Err(Error::invalid(format_args!(
                    "TiDB cannot keep U+{:X} in a key under this collation",
                    u32::from(Weights::FATAL)
                )))
            }
            Datum::Bytes(string) => Datum::Bytes(self.sort_key.of(string)).encode_key(out),
            _ => datum.encode_key(out),
        }
    }
}

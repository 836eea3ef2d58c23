//! The coprocessor's chunk format.
//!
//! A chunk holds one column after another, little-endian and unaligned:
//!
//! ```text
//! <row count: u32> <NULL count: u32> [<validity bitmap>] [<row count + 1 offsets: i64>] <data>
//! ```
//!
//! The bitmap is there only if there are NULLs, and the offsets only for strings. A NULL of fixed
//! width still takes its slot, zeroed.

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, i256};

use super::array::EncodedColumn;
use super::{Form, ZeroDates};
use crate::codec::{DateTime, decimal, take, take_array};
use crate::{Error, Result};

const OFFSET_WIDTH: usize = 8;

/// Decodes coprocessor replies whose encoding is `TypeChunk`.
#[derive(Clone, Debug)]
pub struct ChunkDecoder {
    columns: Vec<(String, Form)>,
    zero_dates: ZeroDates,
}

impl ChunkDecoder {
    /// A decoder for replies with these columns, in order. The names are for errors.
    ///
    /// A chunk does not say what its columns are. For a table's column, pass [`Form::of`] its
    /// type. Any integer can be read at any width that holds it, and any decimal at any scale.
    pub fn new(
        columns: impl IntoIterator<Item = (String, impl Into<Form>)>,
        zero_dates: ZeroDates,
    ) -> Result<Self> {
        let columns = columns.into_iter().map(|(name, form)| (name, form.into())).collect();
        let decoder = Self { columns, zero_dates };
        // An empty reply finds any unsupported type before a request is sent.
        decoder.decode([])?;
        Ok(decoder)
    }

    /// Decodes the `rows_data` of all chunks of one reply into one array for each column.
    ///
    /// The arrays share no memory with the reply.
    pub fn decode<'a>(&self, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let mut columns = vec![ChunkedColumn::default(); self.columns.len()];
        for mut chunk in chunks.into_iter().filter(|chunk| !chunk.is_empty()) {
            for (column, (name, form)) in columns.iter_mut().zip(&self.columns) {
                let piece = Piece::cut(&mut chunk, form.stored()).map_err(|e| e.in_column(name))?;
                column.rows += piece.rows;
                column.pieces.push(piece);
            }
            if !chunk.is_empty() || columns.iter().any(|column| column.rows != columns[0].rows) {
                return Err(Error::corrupt("a chunk does not have the columns asked for"));
            }
        }
        let build = |(column, (name, form)): (&ChunkedColumn<'_>, &(String, Form))| {
            form.build(column, self.zero_dates).map_err(|e| e.in_column(name))
        };
        columns.iter().zip(&self.columns).map(build).collect()
    }
}

/// One column of one chunk. Its slices have been checked against its row count.
#[derive(Clone, Copy)]
struct Piece<'a> {
    rows: usize,
    validity: Option<&'a [u8]>,
    /// Where each string ends in `data`.
    ends: &'a [[u8; OFFSET_WIDTH]],
    data: &'a [u8],
}

impl<'a> Piece<'a> {
    fn cut(chunk: &mut &'a [u8], data_type: &DataType) -> Result<Self> {
        let rows = u32::from_le_bytes(take_array(chunk)?) as usize;
        let has_nulls = take_array(chunk)? != [0; 4];
        let validity = has_nulls.then(|| take(chunk, rows.div_ceil(8))).transpose()?;
        let (ends, length) = match slot_width(data_type) {
            Some(width) => (&[][..], rows.saturating_mul(width)),
            None => cut_offsets(chunk, rows)?,
        };
        Ok(Self { rows, validity, ends, data: take(chunk, length)? })
    }
}

/// The bytes that each value takes, or `None` for strings.
fn slot_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Utf8View | DataType::BinaryView => None,
        DataType::Decimal128(..) | DataType::Decimal256(..) => Some(decimal::CHUNK_WIDTH),
        DataType::Float32 => Some(4),
        _ => Some(8),
    }
}

/// Cuts off a string column's offsets. Gives all but the first, and the length of the data.
fn cut_offsets<'a>(chunk: &mut &'a [u8], rows: usize) -> Result<(&'a [[u8; OFFSET_WIDTH]], usize)> {
    let first = u64::from_le_bytes(take_array(chunk)?);
    let (ends, _) = take(chunk, rows.saturating_mul(OFFSET_WIDTH))?.as_chunks();
    if first != 0 || !ends.iter().map(|&end| u64::from_le_bytes(end)).is_sorted() {
        return Err(Error::corrupt("a chunk's offsets are out of order"));
    }
    let length = ends.last().map_or(0, |&end| u64::from_le_bytes(end));
    Ok((ends, usize::try_from(length).unwrap_or(usize::MAX)))
}

/// One column of a whole reply.
#[derive(Clone, Default)]
struct ChunkedColumn<'a> {
    rows: usize,
    pieces: Vec<Piece<'a>>,
}

impl ChunkedColumn<'_> {
    fn map<const WIDTH: usize, T>(&self, mut read: impl FnMut(&[u8; WIDTH]) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.rows);
        for piece in &self.pieces {
            values.extend(piece.data.as_chunks().0.iter().map(&mut read));
        }
        values
    }

    fn try_map<const WIDTH: usize, T>(
        &self,
        read: impl Fn(&[u8; WIDTH]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.rows);
        for piece in &self.pieces {
            for slot in piece.data.as_chunks().0 {
                values.push(read(slot)?);
            }
        }
        Ok(values)
    }
}

impl EncodedColumn for ChunkedColumn<'_> {
    fn nulls(&self) -> Option<NullBuffer> {
        self.pieces.iter().find(|piece| piece.validity.is_some())?;
        let mut validity = BooleanBufferBuilder::new(self.rows);
        for piece in &self.pieces {
            match piece.validity {
                Some(bitmap) => validity.append_packed_range(0..piece.rows, bitmap),
                None => validity.append_n(piece.rows, true),
            }
        }
        Some(validity.finish().into())
    }

    fn signed<T>(&self, mut convert: impl FnMut(i64) -> T) -> Result<Vec<T>> {
        Ok(self.map(|&slot| convert(i64::from_le_bytes(slot))))
    }

    fn unsigned<T>(&self, mut convert: impl FnMut(u64) -> T) -> Result<Vec<T>> {
        Ok(self.map(|&slot| convert(u64::from_le_bytes(slot))))
    }

    fn floats(&self) -> Result<Vec<f32>> {
        Ok(self.map(|&slot| f32::from_le_bytes(slot)))
    }

    fn doubles(&self) -> Result<Vec<f64>> {
        Ok(self.map(|&slot| f64::from_le_bytes(slot)))
    }

    fn decimals(&self, scale: u8) -> Result<Vec<i128>> {
        self.try_map(|slot| decimal::chunk_to_i128(slot, scale))
    }

    fn wide_decimals(&self, scale: u8) -> Result<Vec<i256>> {
        self.try_map(|slot| decimal::chunk_to_i256(slot, scale))
    }

    fn times<T: Default>(&self, mut convert: impl FnMut(DateTime) -> T) -> Result<Vec<T>> {
        self.unsigned(|bits| convert(DateTime::from_chunk(bits)))
    }

    fn strings(&self) -> Result<(Vec<i64>, Vec<u8>)> {
        let mut offsets = Vec::with_capacity(self.rows + 1);
        let mut bytes = Vec::with_capacity(self.pieces.iter().map(|piece| piece.data.len()).sum());
        offsets.push(0);
        for piece in &self.pieces {
            let base = bytes.len() as i64;
            offsets.extend(piece.ends.iter().map(|&end| base + i64::from_le_bytes(end)));
            bytes.extend_from_slice(piece.data);
        }
        Ok((offsets, bytes))
    }
}

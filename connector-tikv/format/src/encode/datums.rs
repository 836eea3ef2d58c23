//! Reads an Arrow array as the datums of a column.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::{Array, ArrayAccessor, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, DurationMicrosecondType, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type, i256,
};

use super::byte_list::ByteList;
use crate::codec::{DateTime, Datum, Decimal};
use crate::schema::{ColumnInfo, Name, TypeCode};
use crate::{Error, Result};

/// How to read one column's values, each cut to a prefix if an index wants only that.
#[derive(Clone, Debug)]
pub(super) struct DatumReader {
    name: Name,
    /// The Arrow type of the column's stored type, and its raw type. An array may have either.
    data_types: [DataType; 2],
    prefix: Option<usize>,
    counts_characters: bool,
}

impl DatumReader {
    pub fn new(column: &ColumnInfo, prefix: Option<usize>) -> Result<Self> {
        let field_type = column.field_type.element_type();
        if !field_type.is_convertible() {
            return Err(field_type.unsupported().in_column(&column.name));
        }
        let stored = match field_type.code {
            TypeCode::JSON | TypeCode::VECTOR => field_type.raw_type(),
            _ => field_type.stored_type().arrow_type(),
        };
        Ok(Self {
            name: column.name.clone(),
            data_types: [stored, field_type.raw_type()],
            prefix,
            counts_characters: field_type.is_text() && field_type.charset != "ascii",
        })
    }

    fn cut<'a>(&self, bytes: &'a [u8]) -> Datum<'a> {
        Datum::Bytes(match self.prefix {
            Some(length) if bytes.len() > length && self.counts_characters => {
                first_characters(bytes, length)
            }
            Some(length) => bytes.get(..length).unwrap_or(bytes).into(),
            None => bytes.into(),
        })
    }

    /// Makes one item of each row, with `encode`.
    pub fn encode_all(
        &self,
        array: &dyn Array,
        encode: impl Fn(Datum<'_>, &mut Vec<u8>) -> Result<()>,
    ) -> Result<ByteList> {
        let mut list = ByteList::with_capacity(array.len(), array.len() * 9);
        self.for_each(array, 0..array.len(), |datum| {
            encode(datum, &mut list.bytes)?;
            list.end_item()
        })?;
        Ok(list)
    }

    /// Visits the given rows. The type is matched once, so each type gets a loop of its own.
    pub fn for_each(
        &self,
        array: &dyn Array,
        rows: Range<usize>,
        visit: impl FnMut(Datum<'_>) -> Result<()>,
    ) -> Result<()> {
        let visited = if !self.data_types.contains(array.data_type()) {
            let (expected, given) = (&self.data_types[0], array.data_type());
            Err(Error::invalid(format_args!("expected an array of {expected}, not of {given}")))
        } else if rows.end > array.len() {
            Err(Error::invalid("the array has too few rows"))
        } else {
            self.dispatch(array, Visitor { rows, visit })
        };
        visited.map_err(|error| error.in_column(&self.name))
    }

    fn dispatch(
        &self,
        array: &dyn Array,
        visitor: Visitor<impl FnMut(Datum<'_>) -> Result<()>>,
    ) -> Result<()> {
        match *array.data_type() {
            DataType::Int8 => visitor.run(array.as_primitive::<Int8Type>(), signed),
            DataType::Int16 => visitor.run(array.as_primitive::<Int16Type>(), signed),
            DataType::Int32 => visitor.run(array.as_primitive::<Int32Type>(), signed),
            DataType::Int64 => visitor.run(array.as_primitive::<Int64Type>(), signed),
            DataType::UInt8 => visitor.run(array.as_primitive::<UInt8Type>(), unsigned),
            DataType::UInt16 => visitor.run(array.as_primitive::<UInt16Type>(), unsigned),
            DataType::UInt32 => visitor.run(array.as_primitive::<UInt32Type>(), unsigned),
            DataType::UInt64 => visitor.run(array.as_primitive::<UInt64Type>(), unsigned),
            DataType::Float32 => visitor.run(array.as_primitive::<Float32Type>(), float),
            DataType::Float64 => visitor.run(array.as_primitive::<Float64Type>(), float),
            DataType::Decimal128(precision, scale) => {
                let convert = |value| decimal(i256::from_i128(value), precision, scale);
                visitor.run(array.as_primitive::<Decimal128Type>(), convert)
            }
            DataType::Decimal256(precision, scale) => {
                let convert = |value| decimal(value, precision, scale);
                visitor.run(array.as_primitive::<Decimal256Type>(), convert)
            }
            DataType::Date32 => {
                let convert = |days| time(DateTime::from_days(days));
                visitor.run(array.as_primitive::<Date32Type>(), convert)
            }
            DataType::Timestamp(..) => {
                let convert = |micros| time(DateTime::from_micros(micros));
                visitor.run(array.as_primitive::<TimestampMicrosecondType>(), convert)
            }
            DataType::Duration(_) => {
                let convert = |micros: i64| {
                    let nanos = micros.checked_mul(1000);
                    nanos
                        .map(Datum::Duration)
                        .ok_or_else(|| Error::invalid("a duration is too long"))
                };
                visitor.run(array.as_primitive::<DurationMicrosecondType>(), convert)
            }
            DataType::Utf8View => {
                visitor.run(array.as_string_view(), |text| Ok(self.cut(text.as_bytes())))
            }
            DataType::BinaryView => visitor.run(array.as_binary_view(), |it| Ok(self.cut(it))),
            _ => Err(Error::unsupported(format_args!("cannot encode {}", array.data_type()))),
        }
    }
}

/// Where TiDB cuts text that is not UTF-8, it puts U+FFFD for each stray byte.
fn first_characters(bytes: &[u8], count: usize) -> Cow<'_, [u8]> {
    if let Ok(text) = str::from_utf8(bytes) {
        return bytes[..text.char_indices().nth(count).map_or(bytes.len(), |(at, _)| at)].into();
    }
    let mut characters = bytes.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().chain(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER))
    });
    let first: String = characters.by_ref().take(count).collect();
    characters.next().map_or(bytes.into(), |_| first.into_bytes().into())
}

struct Visitor<F> {
    rows: Range<usize>,
    visit: F,
}

impl<F: FnMut(Datum<'_>) -> Result<()>> Visitor<F> {
    fn run<'a, A: ArrayAccessor>(
        mut self,
        array: A,
        convert: impl Fn(A::Item) -> Result<Datum<'a>>,
    ) -> Result<()> {
        for row in self.rows {
            if array.is_null(row) {
                (self.visit)(Datum::Null)?;
            } else {
                (self.visit)(convert(array.value(row))?)?;
            }
        }
        Ok(())
    }
}

fn signed(value: impl Into<i64>) -> Result<Datum<'static>> {
    Ok(Datum::Int(value.into()))
}

fn unsigned(value: impl Into<u64>) -> Result<Datum<'static>> {
    Ok(Datum::UInt(value.into()))
}

fn float(value: impl Into<f64>) -> Result<Datum<'static>> {
    match value.into() {
        value if value.is_finite() => Ok(Datum::Float(value)),
        value => Err(Error::invalid(format_args!("TiDB cannot store {value}"))),
    }
}

#[inline]
fn decimal(unscaled: i256, precision: u8, scale: i8) -> Result<Datum<'static>> {
    Ok(Datum::Decimal(Decimal { unscaled, precision, scale: scale.cast_unsigned() }))
}

#[inline]
fn time(time: Option<DateTime>) -> Result<Datum<'static>> {
    let time = time.ok_or_else(|| Error::invalid("a date lies outside the years 0 to 9999"))?;
    Ok(Datum::UInt(time.to_packed()))
}

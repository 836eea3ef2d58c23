//! Builds an Arrow array from one column's encoded values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowNativeTypeOp, BinaryViewArray, LargeBinaryArray, LargeStringArray,
    PrimitiveArray, StringViewArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type,
    DurationMicrosecondType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimeUnit, TimestampMicrosecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type, i256,
};

use super::ZeroDates;
use crate::codec::DateTime;
use crate::{Error, Result};

/// One column's values in some encoding. Each method reads all of them, with a zero for NULL.
pub(super) trait EncodedColumn {
    fn nulls(&self) -> Option<NullBuffer>;
    fn signed<T: Default>(&self, convert: impl FnMut(i64) -> T) -> Result<Vec<T>>;
    fn unsigned<T: Default>(&self, convert: impl FnMut(u64) -> T) -> Result<Vec<T>>;
    fn floats(&self) -> Result<Vec<f32>>;
    fn doubles(&self) -> Result<Vec<f64>>;
    fn decimals(&self, scale: u8) -> Result<Vec<i128>>;
    fn wide_decimals(&self, scale: u8) -> Result<Vec<i256>>;
    fn times<T: Default>(&self, convert: impl FnMut(DateTime) -> T) -> Result<Vec<T>>;
    /// Offsets that rise from 0, and the bytes that they divide.
    fn strings(&self) -> Result<(Vec<i64>, Vec<u8>)>;
}

pub(super) fn build(
    column: &impl EncodedColumn,
    data_type: &DataType,
    zero_dates: ZeroDates,
) -> Result<ArrayRef> {
    match *data_type {
        DataType::Int8 => signed::<Int8Type>(column),
        DataType::Int16 => signed::<Int16Type>(column),
        DataType::Int32 => signed::<Int32Type>(column),
        DataType::Int64 => signed::<Int64Type>(column),
        DataType::UInt8 => unsigned::<UInt8Type>(column),
        DataType::UInt16 => unsigned::<UInt16Type>(column),
        DataType::UInt32 => unsigned::<UInt32Type>(column),
        DataType::UInt64 => unsigned::<UInt64Type>(column),
        DataType::Float32 => primitive::<Float32Type>(column.floats()?, column.nulls(), data_type),
        DataType::Float64 => primitive::<Float64Type>(column.doubles()?, column.nulls(), data_type),
        DataType::Decimal128(_, scale @ 0..) => {
            let values = column.decimals(scale.cast_unsigned())?;
            primitive::<Decimal128Type>(values, column.nulls(), data_type)
        }
        DataType::Decimal256(_, scale @ 0..) => {
            let values = column.wide_decimals(scale.cast_unsigned())?;
            primitive::<Decimal256Type>(values, column.nulls(), data_type)
        }
        DataType::Date32 => times::<Date32Type>(column, DateTime::to_days, zero_dates, data_type),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            times::<TimestampMicrosecondType>(column, DateTime::to_micros, zero_dates, data_type)
        }
        DataType::Duration(TimeUnit::Microsecond) => {
            let micros = column.signed(|nanos| nanos / 1000)?;
            primitive::<DurationMicrosecondType>(micros, column.nulls(), data_type)
        }
        DataType::BinaryView => Ok(Arc::new(BinaryViewArray::from(&binary(column)?))),
        DataType::Utf8View => {
            // An array with offsets is checked in one pass; one with views, value by value.
            let text = LargeStringArray::try_from_binary(binary(column)?)
                .map_err(|_| Error::invalid("a stored string is not valid UTF-8"))?;
            Ok(Arc::new(StringViewArray::from(&text)))
        }
        _ => Err(Error::unsupported(format_args!("cannot decode to {data_type}"))),
    }
}

fn signed<T>(column: &impl EncodedColumn) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: TryFrom<i64>>,
{
    let mut all_fit = true;
    let values = column.signed(|value| narrow(value, &mut all_fit))?;
    integers::<T>(values, column.nulls(), all_fit)
}

fn unsigned<T>(column: &impl EncodedColumn) -> Result<ArrayRef>
where
    T: ArrowPrimitiveType<Native: TryFrom<u64>>,
{
    let mut all_fit = true;
    let values = column.unsigned(|value| narrow(value, &mut all_fit))?;
    integers::<T>(values, column.nulls(), all_fit)
}

/// Notes a misfit rather than stopping at it, which lets the compiler vectorize the loop.
#[inline]
fn narrow<Wide, Narrow: TryFrom<Wide> + Default>(value: Wide, all_fit: &mut bool) -> Narrow {
    let narrowed = Narrow::try_from(value).ok();
    *all_fit &= narrowed.is_some();
    narrowed.unwrap_or_default()
}

fn integers<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
    all_fit: bool,
) -> Result<ArrayRef> {
    if !all_fit {
        return Err(Error::corrupt(format_args!("a stored value does not fit {}", T::DATA_TYPE)));
    }
    primitive::<T>(values, nulls, &T::DATA_TYPE)
}

fn times<T: ArrowPrimitiveType>(
    column: &impl EncodedColumn,
    convert: impl Fn(DateTime) -> Option<T::Native>,
    zero_dates: ZeroDates,
    data_type: &DataType,
) -> Result<ArrayRef> {
    // No real date is this early.
    let no_date = T::Native::MIN_TOTAL_ORDER;
    let mut values = column.times(|time| convert(time).unwrap_or(no_date))?;
    let mut nulls = column.nulls();
    if values.contains(&no_date) {
        let dated = BooleanBuffer::collect_bool(values.len(), |row| values[row] != no_date);
        let widened = NullBuffer::union(nulls.as_ref(), Some(&dated.into()));
        let count = |nulls: &Option<NullBuffer>| nulls.as_ref().map_or(0, NullBuffer::null_count);
        if zero_dates == ZeroDates::Error && count(&widened) > count(&nulls) {
            return Err(Error::invalid(
                "a zero or invalid date has no Arrow value; \
                 the setting zero_dates = 'null' reads it as NULL",
            ));
        }
        nulls = widened;
        for value in values.iter_mut().filter(|value| **value == no_date) {
            *value = T::Native::ZERO;
        }
    }
    primitive::<T>(values, nulls, data_type)
}

fn primitive<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    let array = PrimitiveArray::<T>::try_new(values.into(), nulls).map_err(Error::corrupt)?;
    Ok(Arc::new(array.with_data_type(data_type.clone())))
}

fn binary(column: &impl EncodedColumn) -> Result<LargeBinaryArray> {
    let (offsets, bytes) = column.strings()?;
    LargeBinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), column.nulls())
        .map_err(Error::corrupt)
}

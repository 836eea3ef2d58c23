//! Converting values to a column's type, where MySQL has rules of its own for that type.

use std::collections::HashMap;
use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::buffer::OffsetBuffer;
use connector_sdk::arrow::compute;
use connector_sdk::arrow::datatypes::{DataType, Field, Float32Type, Float64Type, TimeUnit};
use connector_sdk::{Error, Result, Value, eval};
use connector_tikv_format::codec::DateTime;
use connector_tikv_format::schema::{FieldType, TypeCode};
use connector_tikv_format::{Form, raw};

use super::limits::{misfit, within};
use crate::error::FromFormat;

const MOST_DIMENSIONS: usize = 16_383;

/// Whether the SDK's cast to the column's Arrow type would give other values than TiDB stores.
pub(crate) fn is_own(field_type: &FieldType) -> bool {
    use TypeCode as T;
    let has_fixed_digits =
        matches!(field_type.code, T::FLOAT | T::DOUBLE) && field_type.decimals >= 0;
    has_fixed_digits
        || matches!(
            field_type.code,
            T::BIT | T::YEAR | T::ENUM | T::SET | T::JSON | T::VECTOR | T::TIME
        )
}

/// A column's type, with what its conversions depend on.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub field_type: &'a FieldType,
    /// Its Arrow type, which for a TIMESTAMP has the zone that times are read in.
    pub data_type: &'a DataType,
    pub new_collations: bool,
}

impl Target<'_> {
    /// The values that the column would hold, in its Arrow type.
    pub fn convert(self, values: &ArrayRef) -> Result<ArrayRef> {
        let (field_type, from) = (self.field_type, values.data_type());
        match (field_type.code, from) {
            (_, DataType::Null) => Ok(new_null_array(self.data_type, values.len())),
            (_, DataType::Dictionary(_, inner)) => self.convert(&compute::cast(values, inner)?),
            (TypeCode::ENUM | TypeCode::SET, _) => {
                Form::of(field_type).finish(self.members(values)?).sdk()
            }
            (TypeCode::BIT, _) => self.bits(values),
            (TypeCode::YEAR, _) => self.years(values),
            (TypeCode::JSON, _) if from.is_string() => eval::cast(values, self.data_type),
            (TypeCode::JSON, _) => self.each::<StringViewArray, _>(values, json),
            (TypeCode::VECTOR, _) => self.vectors(values),
            // As a number, 101112 is 10:11:12.
            (TypeCode::TIME, _) if from.is_numeric() || *from == DataType::Boolean => {
                self.convert(&eval::cast(values, &DataType::Utf8View)?)
            }
            (TypeCode::TIME, DataType::Time32(_) | DataType::Time64(_)) => {
                let micros = compute::cast(values, &DataType::Time64(TimeUnit::Microsecond))?;
                self.convert(&compute::cast(
                    &compute::cast(&micros, &DataType::Int64)?,
                    self.data_type,
                )?)
            }
            (TypeCode::FLOAT | TypeCode::DOUBLE, _) if is_own(field_type) => {
                within(field_type, &eval::cast(&self.fixed_digits(values)?, self.data_type)?)
            }
            _ => within(field_type, &eval::cast(values, self.data_type)?),
        }
    }

    /// The same values as a [`raw`] array, unless one is NULL and may not be.
    pub fn store(self, values: &ArrayRef) -> Result<ArrayRef> {
        let values = match values.data_type() {
            DataType::Dictionary(_, inner) => return self.store(&compute::cast(values, inner)?),
            _ if self.field_type.has_members() => self.members(values)?,
            _ => self.convert(values)?,
        };
        if !self.field_type.is_nullable() && values.null_count() > 0 {
            return Err(Error::invalid("cannot be NULL"));
        }
        raw::from_arrow(self.field_type, &values).sdk()
    }

    fn each<'v, A, T>(
        self,
        values: &'v ArrayRef,
        mut convert: impl FnMut(Value<'v>) -> Option<T>,
    ) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<T>> + 'static,
    {
        let converted = (0..values.len()).map(|row| match Value::at(values, row) {
            Value::Null => Ok(None),
            value => convert(value).map(Some).ok_or_else(|| misfit(value, self.field_type)),
        });
        Ok(Arc::new(converted.collect::<Result<Vec<_>>>()?.into_iter().collect::<A>()))
    }

    /// An ENUM's or a SET's numbers. Text that names no member may be such a number.
    fn members(self, values: &ArrayRef) -> Result<ArrayRef> {
        let (field_type, count) = (self.field_type, self.field_type.elements.len() as u64);
        let is_set = field_type.code == TypeCode::SET;
        let valid = |number: u64| match is_set {
            true => (number.checked_shr(count as u32).unwrap_or(0) == 0).then_some(number),
            false => (1..=count).contains(&number).then_some(number),
        };
        if !is_string(values) {
            return self.each::<UInt64Array, _>(&self.whole(values)?, |it| valid(integer(it)?));
        }
        let named = |text: &'_ str| match is_set {
            true if text.is_empty() => Some(0),
            true => text.split(',').try_fold(0, |bits, name| {
                Some(bits | 1 << field_type.member(name, self.new_collations)?)
            }),
            false => field_type.member(text, self.new_collations).map(|place| place as u64 + 1),
        };
        let mut known = HashMap::new();
        self.each::<UInt64Array, _>(&eval::cast(values, &DataType::Utf8View)?, |value| {
            let Value::Text(text) = value else { return None };
            *known.entry(text).or_insert_with(|| named(text).or_else(|| valid(text.parse().ok()?)))
        })
    }

    /// Text is taken for its bytes.
    fn bits(self, values: &ArrayRef) -> Result<ArrayRef> {
        let values = if is_string(values) { values.clone() } else { self.whole(values)? };
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .try_fold(0_u64, |bits, byte| Some(bits.checked_mul(256)? | u64::from(*byte)))
        };
        self.each::<UInt64Array, _>(&values, |value| {
            let bits = match value {
                Value::Text(text) => number(text.as_bytes()),
                Value::Bytes(bytes) => number(bytes),
                other => integer(other),
            };
            bits.filter(|bits| {
                bits.checked_shr(self.field_type.length.max(1) as u32).unwrap_or(0) == 0
            })
        })
    }

    /// The number 0 and the text `0000` are the year 0, but the text `0` is 2000.
    fn years(self, values: &ArrayRef) -> Result<ArrayRef> {
        let numbers: ArrayRef = match values.data_type() {
            DataType::Date32 | DataType::Timestamp(..) => {
                let days = eval::cast(values, &DataType::Date32)?;
                self.each::<UInt16Array, _>(&days, |value| {
                    let Value::Date(days) = value else { return None };
                    Some(DateTime::from_days(days)?.year).filter(|year| *year > 1900)
                })?
            }
            _ => self.whole(values)?,
        };
        let mut given =
            (0..values.len()).map(|row| Value::at(values, row)).filter(|it| !it.is_null());
        self.each::<UInt16Array, _>(&numbers, |value| match (integer(value)?, given.next()?) {
            (0, Value::Text(text)) if text.len() != 4 => Some(2000),
            (short @ 1..70, _) => Some(2000 + short as u16),
            (short @ 70..100, _) => Some(1900 + short as u16),
            (year @ (0 | 1901..=2155), _) => Some(year as u16),
            _ => None,
        })
    }

    fn fixed_digits(self, values: &ArrayRef) -> Result<ArrayRef> {
        let FieldType { length, decimals, .. } = *self.field_type;
        let unit = 10_f64.powi(decimals);
        let greatest = 10_f64.powi(length as i32 - decimals) - 1.0 / unit;
        let doubles = eval::cast(values, &DataType::Float64)?;
        let rounded =
            doubles.as_primitive::<Float64Type>().try_unary::<_, Float64Type, _>(|value| {
                let rounded = Some((value * unit).round_ties_even() / unit);
                rounded
                    .filter(|it| it.abs() <= greatest)
                    .ok_or_else(|| misfit(value, self.field_type))
            });
        Ok(Arc::new(rounded?))
    }

    fn vectors(self, values: &ArrayRef) -> Result<ArrayRef> {
        let values = match is_string(values) {
            true => eval::cast(values, &DataType::Utf8View)?,
            false => eval::cast(values, &DataType::new_list(DataType::Float32, true))?,
        };
        let (mut lengths, mut floats) = (Vec::new(), Vec::new());
        for row in 0..values.len() {
            let value = Value::at(&values, row);
            let vector: Option<Vec<f32>> = match value {
                Value::Null => Some(Vec::new()),
                Value::Text(text) => serde_json::from_str(text).ok(),
                _ => values
                    .as_list::<i32>()
                    .value(row)
                    .as_primitive::<Float32Type>()
                    .iter()
                    .collect(),
            };
            let wanted = usize::try_from(self.field_type.length).ok().filter(|_| !value.is_null());
            let fits = |vector: &Vec<f32>| {
                wanted.map_or(vector.len() <= MOST_DIMENSIONS, |wanted| vector.len() == wanted)
                    && vector.iter().all(|float| float.is_finite())
            };
            let vector = vector.filter(fits).ok_or_else(|| misfit(value, self.field_type))?;
            lengths.push(vector.len());
            floats.extend(vector);
        }
        let item = Arc::new(Field::new_list_field(DataType::Float32, false));
        let (offsets, floats) = (OffsetBuffer::from_lengths(lengths), Float32Array::from(floats));
        Ok(Arc::new(ListArray::try_new(item, offsets, Arc::new(floats), values.nulls().cloned())?))
    }

    fn whole(self, values: &ArrayRef) -> Result<ArrayRef> {
        eval::cast(values, &DataType::UInt64).map_err(|error| error.context(self.field_type))
    }
}

fn is_string(values: &ArrayRef) -> bool {
    values.data_type().is_string() || values.data_type().is_binary()
}

fn integer(value: Value) -> Option<u64> {
    if let Value::Integer(whole) = value { whole.try_into().ok() } else { None }
}

/// The JSON text of a value that is not text.
fn json(value: Value) -> Option<String> {
    match value {
        Value::Boolean(truth) => Some(u8::from(truth).to_string()),
        Value::Integer(whole) => Some(whole.to_string()),
        Value::Float(float) => json(Value::Double(float.into())),
        Value::Double(_) | Value::Decimal(..) => {
            Some(format!("{:?}", value.to_string().parse::<f64>().ok()?))
        }
        _ => None,
    }
}

//! Conversions, as MySQL's strict mode makes them when it stores a value.

use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType::*;
use arrow::datatypes::*;

use super::types::DATETIME;
use super::{decimal_type, is_lossless, parse};
use crate::{Error, Result, Value, Zone};

const MICROS_A_DAY: i64 = 86_400_000_000;

/// Converts each value, or fails with an error that shows the first one that does not fit.
///
/// Digits after the point are rounded: half away from zero, or to even from a float. Text must be
/// a number or a date in full, spaces around it apart. A time in text becomes a date once it is rounded to
/// the second, and a float becomes text with no exponent. NULL stays NULL, and nothing else becomes NULL.
///
/// A timestamp with a [`Zone`] converts, in either direction, by that zone's clocks. Of two
/// instants at which they show the same time it is the earlier, and a time that they skip is an error.
pub fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = values.data_type();
    let by_arrow =
        || cast_with_options(values, to, &CastOptions { safe: false, ..Default::default() });
    let arrow_agrees = is_lossless(from, to)
        || (from.is_integer() && (to.is_numeric() || *to == Boolean))
        || (from.is_decimal() && to.is_decimal())
        || (from.is_string() && to.is_binary());
    match (from, to) {
        _ if from == to => return Ok(values.clone()),
        (Null, _) => return Ok(new_null_array(to, values.len())),
        (Dictionary(_, inner), _) => return cast(&arrow::compute::cast(values, inner)?, to),
        (Decimal128(_, a), Decimal256(_, b)) if a == b && is_lossless(from, to) => {
            let wide =
                values.as_primitive::<Decimal128Type>().unary::<_, Decimal256Type>(i256::from_i128);
            return Ok(Arc::new(wide.with_data_type(to.clone())));
        }
        // When Arrow fails, the slow path below finds the value to name.
        _ if arrow_agrees && let Ok(converted) = by_arrow() => return Ok(converted),
        _ => {}
    }
    let is_zoned = |data_type: &DataType| matches!(data_type, Timestamp(_, Some(_)));
    if !is_zoned(to)
        && let Some(zone) = Zone::of(from)?
    {
        let clocks = each::<TimestampMicrosecondArray, _>(values, &DATETIME, |value| {
            Some(zone.clock(micros(value)?))
        })?;
        return cast(&clocks, to);
    }
    if !is_zoned(from)
        && let Some(zone) = Zone::of(to)?
    {
        let instants = each::<TimestampMicrosecondArray, _>(values, to, |value| match value {
            Value::Text(text) if parse::has_offset(text) => micros(value),
            _ => zone.instants(micros(value)?).earliest(),
        })?;
        let instants = instants.as_primitive::<TimestampMicrosecondType>().clone();
        return cast(&(Arc::new(instants.with_timezone(zone.name())) as ArrayRef), to);
    }
    match *to {
        Duration(TimeUnit::Microsecond)
            if from.is_string() || matches!(from, Timestamp(..) | Date32) =>
        {
            each::<DurationMicrosecondArray, _>(values, to, |value| match value {
                Value::Text(text) if let Some(micros) = parse::duration(text) => Some(micros),
                Value::Text(date) if !date.contains(':') && date.contains('-') => None,
                time => Some(micros(time)?.rem_euclid(MICROS_A_DAY)),
            })
        }
        _ if matches!(from, Duration(_))
            && (to.is_numeric() || matches!(to, Timestamp(..) | Date32)) =>
        {
            Err(Error::unsupported(format!("converting a duration to {to} is not supported")))
        }
        Boolean => each::<BooleanArray, _>(values, to, |value| Some(double(value)? != 0.0)),
        Int8 => integers::<Int8Type>(values),
        Int16 => integers::<Int16Type>(values),
        Int32 => integers::<Int32Type>(values),
        Int64 => integers::<Int64Type>(values),
        UInt8 => integers::<UInt8Type>(values),
        UInt16 => integers::<UInt16Type>(values),
        UInt32 => integers::<UInt32Type>(values),
        UInt64 => integers::<UInt64Type>(values),
        Float32 => each::<Float32Array, _>(values, to, |value| {
            let wide = double(value)?;
            ((wide as f32).is_finite() || !wide.is_finite()).then_some(wide as f32)
        }),
        Float64 => each::<Float64Array, _>(values, to, double),
        Decimal128(digits, scale) => {
            decimals::<Decimal128Type>(values, digits, scale, i256::to_i128)
        }
        Decimal256(digits, scale) => decimals::<Decimal256Type>(values, digits, scale, Some),
        Date32 => each::<Date32Array, _>(values, to, |value| {
            let rounding = if matches!(value, Value::Text(_)) { 500_000 } else { 0 };
            micros(value)?.checked_add(rounding)?.div_euclid(MICROS_A_DAY).try_into().ok()
        }),
        Timestamp(TimeUnit::Nanosecond, _) => {
            let times = match values.as_primitive_opt::<TimestampNanosecondType>() {
                Some(_) => values.clone(),
                None => each::<TimestampNanosecondArray, _>(values, to, nanos)?,
            };
            Ok(Arc::new(
                times.as_primitive::<TimestampNanosecondType>().clone().with_data_type(to.clone()),
            ))
        }
        Timestamp(..) => {
            let times = each::<TimestampMicrosecondArray, _>(values, to, micros)?;
            let times = times.as_primitive::<TimestampMicrosecondType>().clone();
            let zone = if let Timestamp(_, zone) = to { zone.clone() } else { None };
            let options = CastOptions { safe: false, ..Default::default() };
            Ok(cast_with_options(&times.with_timezone_opt(zone), to, &options)?)
        }
        _ if to.is_string() || (to.is_binary() && !from.is_binary()) => {
            let texts = each::<StringViewArray, _>(values, to, |value| match value {
                Value::Bytes(bytes) => String::from_utf8(bytes.to_vec()).ok(),
                Value::Float(float) => Some(float.to_string()),
                Value::Double(float) => Some(float.to_string()),
                other => Some(other.to_string()),
            })?;
            Ok(arrow::compute::cast(&texts, to)?)
        }
        _ => Ok(by_arrow()?),
    }
}

fn each<A, T>(
    values: &ArrayRef,
    to: &DataType,
    convert: impl Fn(Value) -> Option<T>,
) -> Result<ArrayRef>
where
    A: Array + FromIterator<Option<T>> + 'static,
{
    let converted = (0..values.len()).map(|row| match Value::at(values, row) {
        Value::Null => Ok(None),
        value => convert(value).map(Some).ok_or_else(|| misfit(value, to)),
    });
    Ok(Arc::new(converted.collect::<Result<Vec<_>>>()?.into_iter().collect::<A>()))
}

fn misfit(value: Value, to: &DataType) -> Error {
    let shown: String = value.to_string().chars().take(80).collect();
    let to = match to {
        Date32 => "a date (year-month-day)".into(),
        Timestamp(_, Some(zone)) => format!("a time in {zone} (year-month-day hour:minute:second)"),
        Duration(_) => "a duration (hours:minutes:seconds)".into(),
        Timestamp(..) => "a time (year-month-day hour:minute:second)".into(),
        _ if to.is_string() => "UTF-8 text".into(),
        _ => to.to_string(),
    };
    Error::invalid(format!("value '{shown}' does not fit {to}"))
}

fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(values: &ArrayRef) -> Result<ArrayRef>
where
    PrimitiveArray<T>: FromIterator<Option<T::Native>>,
{
    each::<PrimitiveArray<T>, _>(values, &T::DATA_TYPE, |value| {
        let rounded = |float: f64| float.is_finite().then(|| float.round_ties_even() as i128);
        let whole = match value {
            Value::Float(float) => rounded(float.into())?,
            Value::Double(float) => rounded(float)?,
            other => scaled(other, 0)?.to_i128()?,
        };
        T::Native::try_from(whole).ok()
    })
}

fn decimals<T: DecimalType>(
    values: &ArrayRef,
    digits: u8,
    scale: i8,
    narrow: fn(i256) -> Option<T::Native>,
) -> Result<ArrayRef>
where
    PrimitiveArray<T>: FromIterator<Option<T::Native>>,
{
    let to = T::TYPE_CONSTRUCTOR(digits, scale);
    let converted = each::<PrimitiveArray<T>, _>(values, &to, |value| {
        narrow(scaled(value, scale)?).filter(|n| T::is_valid_decimal_precision(*n, digits))
    })?;
    Ok(Arc::new(converted.as_primitive::<T>().clone().with_data_type(to)))
}

/// A number's digits, with `scale` of them after the point.
fn scaled(value: Value, scale: i8) -> Option<i256> {
    let (digits, own_scale) = match value {
        Value::Boolean(truth) => (i256::from_i128(truth.into()), 0),
        Value::Integer(whole) => (i256::from_i128(whole), 0),
        Value::Decimal(digits, scale) => (digits, scale.into()),
        // The shortest text is the number that was meant: 0.1, not 0.1000000000000000055.
        Value::Double(_) => parse::number(&value.to_string())?,
        Value::Float(float) => return scaled(Value::Double(float.into()), scale),
        Value::Text(text) => parse::number(text)?,
        _ => return None,
    };
    rescale(digits, own_scale, scale.into())
}

fn double(value: Value) -> Option<f64> {
    match value {
        Value::Boolean(truth) => Some(truth.into()),
        Value::Integer(whole) => Some(whole as f64),
        Value::Float(float) => Some(float.into()),
        Value::Double(float) => Some(float),
        Value::Decimal(digits, scale) => match digits.to_i128() {
            // Both are exact as doubles, so one division rounds correctly.
            Some(small) if small.unsigned_abs() < 1 << 53 && (0..=22).contains(&scale) => {
                Some(small as f64 / 10_i128.pow(scale as u32) as f64)
            }
            _ => value.to_string().parse().ok(),
        },
        Value::Text(text) => text.trim().parse().ok().filter(|float: &f64| float.is_finite()),
        _ => None,
    }
}

fn micros(value: Value) -> Option<i64> {
    match value {
        Value::Date(days) => i64::from(days).checked_mul(MICROS_A_DAY),
        Value::Timestamp(micros) => Some(micros),
        Value::Integer(_) => parse::time(&value.to_string()),
        Value::Text(text) => parse::time(text),
        _ => None,
    }
}

fn nanos(value: Value) -> Option<i64> {
    match value {
        Value::Text(text) => parse::nanos(text)?.try_into().ok(),
        other => micros(other)?.checked_mul(1000),
    }
}

pub(super) fn power_of_ten(exponent: u32) -> Option<i256> {
    match 10_i128.checked_pow(exponent) {
        Some(small) => Some(i256::from_i128(small)),
        None => i256::from_i128(10).checked_pow(exponent),
    }
}

/// Moves the point, rounding half away from zero. `None` is overflow.
pub(super) fn rescale(digits: i256, from: i32, to: i32) -> Option<i256> {
    if from == to || digits == i256::ZERO {
        return Some(digits);
    }
    match power_of_ten(from.abs_diff(to)) {
        factor if from < to => digits.checked_mul(factor?),
        Some(divisor) => divide_rounding(digits, divisor),
        None => Some(i256::ZERO),
    }
}

pub(super) fn divide_rounding(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    let rest = dividend.wrapping_sub(quotient.wrapping_mul(divisor)).checked_abs()?;
    if rest < divisor.checked_abs()?.wrapping_sub(rest) {
        return Some(quotient);
    }
    quotient.checked_add(dividend.signum().wrapping_mul(divisor.signum()))
}

/// One decimal with just the digits that `text` has.
pub(crate) fn decimal_from_text(text: &str) -> Result<ArrayRef> {
    let not_a_number = || Error::invalid(format!("'{text}' is not a number of at most 76 digits"));
    let (digits, scale) = parse::number(text).ok_or_else(not_a_number)?;
    let length = digits.wrapping_abs().to_string().len() as i32;
    let (whole, scale) = ((length - scale).max(0), scale.max(0));
    if whole + scale > DECIMAL256_MAX_PRECISION.into() {
        return Err(not_a_number());
    }
    let text: ArrayRef = Arc::new(StringArray::from(vec![text]));
    cast(&text, &decimal_type(whole as u8, scale as u8))
}

//! The types that operations give, and the types that their operands are widened to.

use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, TimeUnit};

use super::parse;
use crate::expr::Arithmetic;
use crate::{Error, Result, Scalar, Value, Zone};

/// MySQL keeps no more digits after the point.
const MAX_SCALE: u8 = 30;
const DIVISION_DIGITS: u8 = 4;
const SUM_DIGITS: u8 = 22;
pub(super) const DATETIME: DataType = Timestamp(TimeUnit::Microsecond, None);

/// One side of an operation, as far as choosing its type goes.
#[derive(Clone, Debug)]
pub enum Operand {
    /// A constant, which takes the other side's type if that loses nothing.
    Constant(Scalar),
    /// Anything else.
    Varying(DataType),
}

impl Operand {
    /// Its own type.
    pub fn data_type(&self) -> &DataType {
        match self {
            Self::Constant(value) => value.data_type(),
            Self::Varying(data_type) => data_type,
        }
    }
}

/// The digits before and after the point that an integer or decimal type can need.
pub fn exact_digits(data_type: &DataType) -> Option<(u8, u8)> {
    Some(match *data_type {
        Null | Boolean => (1, 0),
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits, scale) => {
            let scale = u8::try_from(scale).ok()?;
            (digits.saturating_sub(scale), scale)
        }
        _ => return None,
    })
}

/// The narrowest decimal type with these digits before and after the point, up to 76 in all.
pub fn decimal_type(whole: u8, scale: u8) -> DataType {
    match whole.saturating_add(scale).clamp(1, DECIMAL256_MAX_PRECISION) {
        digits @ ..=DECIMAL128_MAX_PRECISION => Decimal128(digits, scale as i8),
        digits => Decimal256(digits, scale as i8),
    }
}

fn is_whole(data_type: &DataType) -> bool {
    data_type.is_integer() || matches!(data_type, Null | Boolean)
}

/// `None` for a type that is computed as a double, as text is.
fn number_digits(data_type: &DataType) -> Result<Option<(u8, u8)>> {
    match exact_digits(data_type) {
        None if !data_type.is_floating() && !data_type.is_string() => {
            Err(Error::invalid(format!("expected a number, but got {data_type}")))
        }
        digits => Ok(digits),
    }
}

/// The type of `left op right`.
///
/// Two integers give Int64, or UInt64 if either is unsigned. A float or text gives Float64.
/// Otherwise it is a decimal that holds the exact result, and for `/` has four more digits after
/// the point than `left`.
pub fn arithmetic_type(op: Arithmetic, left: &DataType, right: &DataType) -> Result<DataType> {
    use Arithmetic::*;
    let unsigned = left.is_unsigned_integer() || (right.is_unsigned_integer() && op != Remainder);
    let digits = number_digits(left)?.zip(number_digits(right)?);
    if op == IntegerDivide || (is_whole(left) && is_whole(right) && op != Divide) {
        return Ok(if unsigned { UInt64 } else { Int64 });
    }
    let Some(((left_whole, left_scale), (right_whole, right_scale))) = digits else {
        return Ok(Float64);
    };
    let (whole, scale) = (left_whole.max(right_whole), left_scale.max(right_scale));
    let capped = |wanted: u8| wanted.min(MAX_SCALE.max(scale));
    Ok(match op {
        Add | Subtract => decimal_type(whole + 1, scale),
        Multiply => decimal_type(left_whole + right_whole, capped(left_scale + right_scale)),
        Divide => decimal_type(left_whole + right_scale, capped(left_scale + DIVISION_DIGITS)),
        IntegerDivide | Remainder => decimal_type(whole, scale),
    })
}

/// The types to give the sides of arithmetic. An integer constant beside a decimal gets only the
/// digits that it has, so that `1 - discount` stays narrow.
pub fn operand_types(left: &Operand, right: &Operand) -> (DataType, DataType) {
    let narrowed = |side: &Operand, other: &Operand| match side {
        Operand::Constant(value) if other.data_type().is_decimal() => own_digits(value),
        _ => side.data_type().clone(),
    };
    (narrowed(left, right), narrowed(right, left))
}

fn own_digits(constant: &Scalar) -> DataType {
    match constant.value() {
        Value::Integer(n) => {
            decimal_type(n.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1, 0)
        }
        _ => constant.data_type().clone(),
    }
}

/// The type of SUM: a decimal 22 digits wider than an exact argument, or else Float64.
pub fn sum_type(argument: &DataType) -> Result<DataType> {
    let digits = number_digits(argument)?;
    Ok(digits.map_or(Float64, |(whole, scale)| decimal_type(whole + SUM_DIGITS, scale)))
}

/// The type of AVG: a decimal with four more digits after the point, or else Float64.
pub fn average_type(argument: &DataType) -> Result<DataType> {
    Ok(number_digits(argument)?.map_or(Float64, |(whole, scale)| {
        decimal_type(whole, (scale + DIVISION_DIGITS).min(MAX_SCALE.max(scale)))
    }))
}

/// Whether every value of `from` is the same value as `to`, so that order and equality survive.
pub fn is_lossless(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (Float32, Float64) | (Date32, Timestamp(TimeUnit::Microsecond, None)) => true,
        (Timestamp(from, Some(_)), Timestamp(to, Some(_))) => from == to,
        _ if from.is_string() => to.is_string(),
        _ if from.is_binary() => to.is_binary(),
        _ if from.is_integer() && to.is_integer() => {
            from.primitive_width() < to.primitive_width()
                && (to.is_signed_integer() || from.is_unsigned_integer())
        }
        _ if to.is_decimal() && *from != Boolean => exact_digits(from)
            .zip(exact_digits(to))
            .is_some_and(|(from, to)| from.0 <= to.0 && from.1 <= to.1),
        _ => false,
    }
}

/// The type in which all `operands` are compared.
///
/// A constant takes the other sides' type if it fits exactly, and text is first read as the number
/// or time that they are. Otherwise the sides widen: DATE to DATETIME, signed and unsigned to a
/// type that holds both, and anything beside a float to Float64.
pub fn comparison_type(operands: &[Operand]) -> Result<DataType> {
    let is_text = |operand: &&Operand| match operand {
        Operand::Constant(value) => value.data_type().is_string(),
        Operand::Varying(_) => false,
    };
    let mut ordered: Vec<_> = operands.iter().collect();
    ordered.sort_by_key(|operand| (matches!(operand, Operand::Constant(_)), is_text(operand)));
    ordered.into_iter().try_fold(Null, |common, operand| match operand {
        Operand::Varying(data_type) => widen(&common, data_type),
        Operand::Constant(value) => {
            let value = read_text_as(value, &common)?;
            match fits(&value, &common) {
                true => Ok(common),
                false if common.is_decimal() => widen(&common, &own_digits(&value)),
                false => widen(&common, value.data_type()),
            }
        }
    })
}

fn read_text_as(value: &Scalar, wanted: &DataType) -> Result<Scalar> {
    match value.value() {
        Value::Text(text) if wanted.is_numeric() && parse::number(text).is_some() => {
            Scalar::decimal(text)
        }
        Value::Text(_) if wanted.is_numeric() => value.cast(&Float64),
        Value::Text(_) if matches!(wanted, Timestamp(TimeUnit::Nanosecond, _)) => {
            value.cast(wanted).or_else(|_| value.cast(&DATETIME))
        }
        Value::Text(text) if matches!(wanted, Timestamp(_, Some(_))) && parse::has_offset(text) => {
            value.cast(&Timestamp(TimeUnit::Microsecond, Some(Zone::UTC.into())))
        }
        Value::Text(_) if matches!(wanted, Duration(_)) => {
            value.cast(&Duration(TimeUnit::Microsecond))
        }
        Value::Text(_) | Value::Integer(_) if matches!(wanted, Date32 | Timestamp(..)) => {
            value.cast(&DATETIME)
        }
        _ => Ok(value.clone()),
    }
}

fn fits(value: &Scalar, common: &DataType) -> bool {
    let own = value.data_type();
    let is_duration = |data_type: &DataType| matches!(data_type, Duration(_));
    let same_family = (exact_digits(own).is_some()
        && exact_digits(common).is_some()
        && *common != Null)
        || (own.is_temporal() && common.is_temporal() && is_duration(own) == is_duration(common))
        || (own.is_string() && common.is_string());
    let survives = || value.cast(common).and_then(|cast| cast.cast(own)).is_ok_and(|v| v == *value);
    (value.value().is_null() && *common != Null)
        || (same_family && survives() && !is_shown_twice(value, common))
}

/// Whether the clocks of the zone of `common` show the time `value` twice.
fn is_shown_twice(value: &Scalar, common: &DataType) -> bool {
    let is_instant = matches!(value.data_type(), Timestamp(_, Some(_)));
    match (value.cast(&DATETIME).as_ref().map(Scalar::value), Zone::of(common)) {
        (Ok(Value::Timestamp(clock)), Ok(Some(zone))) if !is_instant => {
            zone.instants(clock).single().is_none()
        }
        _ => false,
    }
}

fn widen(left: &DataType, right: &DataType) -> Result<DataType> {
    let either = |test: fn(&DataType) -> bool| test(left) || test(right);
    let both = |test: fn(&DataType) -> bool| test(left) && test(right);
    Ok(match (left, right) {
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => widen(values, other)?,
        _ if is_lossless(right, left) => left.clone(),
        _ if is_lossless(left, right) => right.clone(),
        _ if both(is_whole) && !either(|side| *side == UInt64) => Int64,
        _ if both(|side| side.is_string() || side.is_binary()) => BinaryView,
        _ if both(|side| side.is_string() || matches!(side, Date32 | Date64 | Timestamp(..))) => {
            DATETIME
        }
        (Duration(TimeUnit::Microsecond), text) | (text, Duration(TimeUnit::Microsecond))
            if text.is_string() =>
        {
            Duration(TimeUnit::Microsecond)
        }
        _ => match (number_digits(left), number_digits(right)) {
            (Ok(Some(left)), Ok(Some(right))) => {
                decimal_type(left.0.max(right.0), left.1.max(right.1))
            }
            (Ok(_), Ok(_)) => Float64,
            _ => return Err(Error::invalid(format!("cannot compare {left} with {right}"))),
        },
    })
}

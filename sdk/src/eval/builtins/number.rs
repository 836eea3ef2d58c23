//! Functions of numbers. Rounding keeps integers and decimals exact.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Decimal256Array, Float64Array, UInt64Array, new_null_array,
};
use arrow::datatypes::{DataType, Decimal256Type, Float64Type, i256};

use super::Takes::{Any, Double, Integer, Text};
use super::{Body, Builtin, Row, function};
use crate::{Error, Members, Result, Value, eval};

/// The number of an ENUM's or a SET's value, from the value and [`Members::to_text`].
pub const NUMBER_OF: &str = "number of";
/// A division of exact numbers, with the digits that MySQL carries within an expression.
pub const QUOTIENT: &str = "quotient of";

macro_rules! of_a_double {
    ($name:literal, $compute:expr) => {
        function(&[$name], 1..=1, &[Double], Body::Double(|row| row.double(0).map($compute)))
    };
}

macro_rules! bitwise {
    ($name:literal, $compute:expr) => {
        function(
            &[$name],
            2..=2,
            &[Integer],
            Body::Bits(|row| Some($compute(row.integer(0)? as u64, row.integer(1)? as u64))),
        )
    };
}

pub(super) const ALL: &[Builtin] = &[
    function(&["abs"], 1..=1, &[Any], Body::Whole(|types, _| rounded_type(&types[0], None), abs)),
    function(
        &["round"],
        1..=2,
        &[Any, Integer],
        Body::Whole(type_with_digits, |arguments, to| round(arguments, to, Rounding::Nearest)),
    ),
    function(
        &["truncate"],
        2..=2,
        &[Any, Integer],
        Body::Whole(type_with_digits, |arguments, to| round(arguments, to, Rounding::ToZero)),
    ),
    function(
        &["floor"],
        1..=1,
        &[Any],
        Body::Whole(type_with_digits, |arguments, to| round(arguments, to, Rounding::Down)),
    ),
    function(
        &["ceil", "ceiling"],
        1..=1,
        &[Any],
        Body::Whole(type_with_digits, |arguments, to| round(arguments, to, Rounding::Up)),
    ),
    function(
        &["sign"],
        1..=1,
        &[Double],
        Body::Integer(|row| Some(row.double(0)?.partial_cmp(&0.0)? as i64)),
    ),
    function(
        &["pow", "power"],
        2..=2,
        &[Double],
        Body::Double(|row| Some(row.double(0)?.powf(row.double(1)?))),
    ),
    function(&["log", "ln"], 1..=2, &[Double], Body::Double(log)),
    function(&["log2"], 1..=1, &[Double], Body::Double(|row| Some(positive(row, 0)?.log2()))),
    function(&["log10"], 1..=1, &[Double], Body::Double(|row| Some(positive(row, 0)?.log10()))),
    function(&[NUMBER_OF], 2..=2, &[Text], Body::Whole(|_, _| Ok(DataType::UInt64), number_of)),
    function(
        &[QUOTIENT],
        2..=2,
        &[Any],
        Body::Whole(
            |types, _| Ok(quotient_type(&types[0], &types[1])),
            |sides, to| eval::divide_truncating(&sides[0], &sides[1], to),
        ),
    ),
    of_a_double!("sqrt", f64::sqrt),
    of_a_double!("exp", f64::exp),
    of_a_double!("sin", f64::sin),
    of_a_double!("cos", f64::cos),
    of_a_double!("tan", f64::tan),
    of_a_double!("asin", f64::asin),
    of_a_double!("acos", f64::acos),
    of_a_double!("atan", f64::atan),
    bitwise!("&", |a, b| a & b),
    bitwise!("|", |a, b| a | b),
    bitwise!("^", |a, b| a ^ b),
    bitwise!("<<", |a, by| if by < 64 { a << by } else { 0 }),
    bitwise!(">>", |a, by| if by < 64 { a >> by } else { 0 }),
];

fn quotient_type(left: &DataType, right: &DataType) -> DataType {
    let digits = |data_type| eval::exact_digits(data_type).unwrap_or_default();
    let ((whole, left), (_, right)) = (digits(left), digits(right));
    let scale = (left + right + 4)
        .max(left.next_multiple_of(9) + right.next_multiple_of(9))
        .next_multiple_of(9);
    // TiDB's decimals run out of words here too.
    eval::decimal_type(
        whole + right,
        scale.min(36).min(76_u8.saturating_sub(whole + right).max(left + 4)),
    )
}

fn number_of(arguments: &[ArrayRef], to: &DataType) -> Result<ArrayRef> {
    let Some(members) = arguments[1].as_string_view().iter().flatten().next() else {
        return Ok(new_null_array(to, arguments[0].len()));
    };
    let members = Members::from_text(members).ok_or_else(|| Error::invalid("it needs members"))?;
    let number = members.numbering();
    Ok(Arc::new(UInt64Array::from_unary(arguments[0].as_string_view(), number)))
}

fn positive(row: &Row, argument: usize) -> Option<f64> {
    row.double(argument).filter(|float| *float > 0.0)
}

/// `LOG(x)`, or `LOG(base, x)`.
fn log(row: &Row) -> Option<f64> {
    let first = positive(row, 0)?.ln();
    if row.len() == 1 {
        Some(first)
    } else {
        Some(positive(row, 1)?.ln() / first).filter(|_| first != 0.0)
    }
}

fn type_with_digits(types: &[DataType], digits: Option<i64>) -> Result<DataType> {
    match (types, digits) {
        ([value], _) => rounded_type(value, Some(0)),
        ([value, _], None) if value.is_decimal() => {
            Err(Error::unsupported("a decimal's digits must be a constant"))
        }
        _ => rounded_type(&types[0], digits),
    }
}

/// A decimal gets `digits` after the point, or keeps its own, and room for a carry.
fn rounded_type(value: &DataType, digits: Option<i64>) -> Result<DataType> {
    Ok(match eval::exact_digits(value) {
        Some((whole, scale)) if value.is_decimal() => {
            eval::decimal_type(whole + 1, digits.map_or(scale, |digits| digits.clamp(0, 30) as u8))
        }
        Some(_) if value.is_unsigned_integer() => DataType::UInt64,
        Some(_) => DataType::Int64,
        None if value.is_floating() || value.is_string() => DataType::Float64,
        None => return Err(Error::invalid(format!("expected a number, but got {value}"))),
    })
}

/// An exact number's digits at its own scale, and that scale.
fn exact(values: &ArrayRef) -> Result<Option<(Decimal256Array, u8)>> {
    let Some((_, scale)) = eval::exact_digits(values.data_type()) else { return Ok(None) };
    Ok(Some((
        eval::cast(values, &DataType::Decimal256(76, scale as i8))?.as_primitive().clone(),
        scale,
    )))
}

fn doubles(values: &ArrayRef) -> Result<Float64Array> {
    Ok(eval::cast(values, &DataType::Float64)?.as_primitive().clone())
}

fn abs(arguments: &[ArrayRef], to: &DataType) -> Result<ArrayRef> {
    let results: ArrayRef = match exact(&arguments[0])? {
        Some((digits, _)) => Arc::new(
            digits
                .unary::<_, Decimal256Type>(i256::wrapping_abs)
                .with_data_type(digits.data_type().clone()),
        ),
        None => Arc::new(doubles(&arguments[0])?.unary::<_, Float64Type>(f64::abs)),
    };
    eval::cast(&results, to)
}

#[derive(Clone, Copy)]
enum Rounding {
    /// Half away from zero, or for a double to even.
    Nearest,
    ToZero,
    Down,
    Up,
}

fn round(arguments: &[ArrayRef], to: &DataType, rounding: Rounding) -> Result<ArrayRef> {
    let kept = |row: usize| match arguments.get(1).map(|digits| Value::at(digits, row)) {
        None => Some(0),
        Some(Value::Integer(digits)) => Some(digits.clamp(-400, 400) as i32),
        Some(_) => None,
    };
    let Some((values, scale)) = exact(&arguments[0])? else {
        let results = doubles(&arguments[0])?
            .iter()
            .enumerate()
            .map(|(row, value)| Some(round_double(value?, kept(row)?, rounding)))
            .collect::<Float64Array>();
        return Ok(Arc::new(results));
    };
    let results = values
        .iter()
        .enumerate()
        .map(|(row, value)| Some(round_digits(value?, i32::from(scale) - kept(row)?, rounding)));
    eval::cast(
        &(Arc::new(results.collect::<Decimal256Array>().with_data_type(values.data_type().clone()))
            as ArrayRef),
        to,
    )
}

/// Makes the last `dropped` digits zero.
fn round_digits(value: i256, dropped: i32, rounding: Rounding) -> i256 {
    let unit = i256::from(10).wrapping_pow(dropped.clamp(0, 76) as u32);
    let rest = value.wrapping_rem(unit);
    let goes_outwards = match rounding {
        Rounding::Nearest => rest.wrapping_abs() >= unit - rest.wrapping_abs(),
        Rounding::ToZero => false,
        Rounding::Down => rest.is_negative(),
        Rounding::Up => rest.is_positive(),
    };
    value - rest + if goes_outwards { unit * rest.signum() } else { i256::ZERO }
}

fn round_double(value: f64, kept: i32, rounding: Rounding) -> f64 {
    let shift = 10_f64.powi(kept);
    let whole = match rounding {
        Rounding::Nearest => f64::round_ties_even,
        Rounding::ToZero => f64::trunc,
        Rounding::Down => f64::floor,
        Rounding::Up => f64::ceil,
    };
    match value * shift {
        shifted if !shifted.is_finite() => value,
        _ if shift == 0.0 => 0.0,
        shifted => whole(shifted) / shift,
    }
}

//! Arithmetic, with TiKV's overflow errors.

use super::Warnings;
use crate::coprocessor::halt::{Eval, Halt};
use crate::coprocessor::value::{Number, Type, Value};

#[derive(Clone, Copy)]
pub enum Operator {
    Plus,
    Minus,
    Multiply,
}

impl Operator {
    /// The result of integers is `unsigned` if either of them is.
    #[inline]
    pub fn apply(self, a: Value<'_>, b: Value<'_>, unsigned: bool) -> Eval<Value<'static>> {
        let (result, type_name) = match (a, b) {
            (Value::Int(a), Value::Int(b)) if unsigned => {
                let result = self.integers(a, b).filter(|&n| u64::try_from(n).is_ok());
                (result.map(Value::Int), "BIGINT UNSIGNED")
            }
            (Value::Int(a), Value::Int(b)) => (
                self.integers(a, b).filter(|&n| i64::try_from(n).is_ok()).map(Value::Int),
                "BIGINT",
            ),
            (Value::Real(a), Value::Real(b)) => {
                (Some(self.reals(a, b)).filter(|n| n.is_finite()).map(Value::Real), "DOUBLE")
            }
            (Value::Decimal(a), Value::Decimal(b)) => {
                (self.decimals(a, b).map(Value::Decimal), "DECIMAL")
            }
            _ => return Ok(Value::Null),
        };
        result.ok_or_else(|| Halt::overflow(type_name, format_args!("{a} {} {b}", self.symbol())))
    }

    #[inline]
    fn integers(self, a: i128, b: i128) -> Option<i128> {
        match self {
            Self::Plus => Some(a + b),
            Self::Minus => Some(a - b),
            Self::Multiply => a.checked_mul(b),
        }
    }

    #[inline]
    fn reals(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Plus => a + b,
            Self::Minus => a - b,
            Self::Multiply => a * b,
        }
    }

    #[inline]
    fn decimals(self, a: Number, b: Number) -> Option<Number> {
        match self {
            Self::Plus => a.add(b),
            Self::Minus => a.add(b.negate()),
            Self::Multiply => a.multiply(b),
        }
    }

    fn symbol(self) -> char {
        match self {
            Self::Plus => '+',
            Self::Minus => '-',
            Self::Multiply => '*',
        }
    }
}

pub fn divide(
    a: Value<'_>,
    b: Value<'_>,
    extra_digits: u8,
    warnings: &Warnings,
) -> Eval<Value<'static>> {
    let (Value::Decimal(dividend), Value::Decimal(divisor)) = (a, b) else {
        return Ok(Value::Null);
    };
    if divisor.is_zero() {
        warnings.set(warnings.get() + 1);
        return Ok(Value::Null);
    }
    let quotient = dividend.divide(divisor, extra_digits).map(Value::Decimal);
    quotient.ok_or_else(|| Halt::overflow("DECIMAL", format_args!("{a} / {b}")))
}

pub fn negate(value: Value<'_>) -> Eval<Value<'static>> {
    Ok(match value {
        Value::Int(value) if i64::try_from(-value).is_err() => {
            return Err(Halt::overflow("BIGINT", format_args!("-{value}")));
        }
        Value::Int(value) => Value::Int(-value),
        Value::Real(value) => Value::Real(-value),
        Value::Decimal(value) => Value::Decimal(value.negate()),
        Value::Null | Value::Bytes(_) => Value::Null,
    })
}

/// The target's precision and scale apply only if both are given.
pub fn int_to_decimal(value: i128, to: &Type) -> Eval<Value<'static>> {
    let number = Number::new(value, 0);
    let (Ok(precision), Ok(scale)) = (u8::try_from(to.length), u8::try_from(to.decimals)) else {
        return Ok(Value::Decimal(number));
    };
    let fits = |number: &Number| value == 0 || number.to_stored().precision <= precision;
    let cast = number.widen(scale).filter(fits).map(Value::Decimal);
    cast.ok_or_else(|| Halt::overflow("DECIMAL", format_args!("{precision}, {scale}")))
}

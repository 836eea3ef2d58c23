//! Arithmetic that is exact or an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use arrow::compute::binary;
use arrow::datatypes::*;

use super::cast::{divide_rounding, power_of_ten, rescale};
use super::{arithmetic_type, broadcast_len, cast, exact_digits};
use crate::expr::Arithmetic::{self, *};
use crate::{Error, Result, Value};

/// `left op right`, as [`arithmetic_type`]. An array of one value stands for every row.
///
/// A result that does not fit is an error. Dividing by zero gives NULL. Decimal digits beyond the
/// result's scale round half away from zero.
pub fn arithmetic(op: Arithmetic, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
    let to = arithmetic_type(op, left.data_type(), right.data_type())?;
    let sides = Sides { op, left, right, to: &to };
    let digits = exact_digits(left.data_type()).zip(exact_digits(right.data_type()));
    let Some(((_, left_scale), (_, right_scale))) = digits else {
        return cast(&sides.floats()?, &to);
    };
    let scales = (left_scale, right_scale);
    let signed = left.data_type().is_signed_integer() && right.data_type().is_signed_integer();
    match to {
        DataType::Int64 if signed => sides.integers(),
        DataType::Decimal128(_, scale) if is_total(op, scales, scale) => {
            sides.total::<Decimal128Type>(scales)
        }
        DataType::Decimal256(..DECIMAL256_MAX_PRECISION, scale) if is_total(op, scales, scale) => {
            sides.total::<Decimal256Type>(scales)
        }
        _ => sides.checked(scales, divide_rounding),
    }
}

/// `left / right` for exact numbers, cut and not rounded to the digits of the decimal type `to`.
pub fn divide_truncating(left: &ArrayRef, right: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let scale = |side: &ArrayRef| exact_digits(side.data_type()).map_or(0, |(_, scale)| scale);
    Sides { op: Divide, left, right, to }.checked((scale(left), scale(right)), i256::checked_div)
}

/// Whether the result's type holds every result, with no rounding and no NULL.
fn is_total(op: Arithmetic, (left, right): (u8, u8), scale: i8) -> bool {
    matches!(op, Add | Subtract) || (op == Multiply && left + right == scale as u8)
}

/// A step's answer: a value, NULL, or overflow.
type Step<T> = std::result::Result<Option<T>, Overflow>;
struct Overflow;

fn fitted<T>(value: Option<T>) -> Step<T> {
    value.map(Some).ok_or(Overflow)
}

struct Sides<'a> {
    op: Arithmetic,
    left: &'a ArrayRef,
    right: &'a ArrayRef,
    to: &'a DataType,
}

impl Sides<'_> {
    fn floats(&self) -> Result<ArrayRef> {
        let double = |side| Ok::<_, Error>(cast(side, &DataType::Float64)?.as_primitive().clone());
        let results =
            self.zip::<Float64Type>(&double(self.left)?, &double(self.right)?, |a, b| {
                let result = match self.op {
                    Divide | IntegerDivide | Remainder if b == 0.0 => return Ok(None),
                    Add => a + b,
                    Subtract => a - b,
                    Multiply => a * b,
                    Divide => a / b,
                    IntegerDivide => (a / b).trunc(),
                    Remainder => a % b,
                };
                fitted((result.is_finite() || !a.is_finite() || !b.is_finite()).then_some(result))
            })?;
        Ok(Arc::new(results))
    }

    fn integers(&self) -> Result<ArrayRef> {
        let wide = |side| Ok::<_, Error>(cast(side, &DataType::Int64)?.as_primitive().clone());
        let results =
            self.zip::<Int64Type>(&wide(self.left)?, &wide(self.right)?, |a, b| match self.op {
                Add => fitted(a.checked_add(b)),
                Subtract => fitted(a.checked_sub(b)),
                Multiply => fitted(a.checked_mul(b)),
                _ if b == 0 => Ok(None),
                Divide | IntegerDivide => fitted(a.checked_div(b)),
                Remainder => Ok(Some(a.wrapping_rem(b))),
            })?;
        Ok(Arc::new(results))
    }

    /// The fast path, for sums and products whose type leaves no room for overflow.
    fn total<T: DecimalType>(&self, scales: (u8, u8)) -> Result<ArrayRef> {
        let common = scales.0.max(scales.1);
        let scales = if self.op == Multiply { scales } else { (common, common) };
        let (left, right) = (digits::<T>(self.left, scales.0)?, digits::<T>(self.right, scales.1)?);
        let results = match self.op {
            Add => zip_all(&left, &right, |a, b| a.add_wrapping(b)),
            Subtract => zip_all(&left, &right, |a, b| a.sub_wrapping(b)),
            _ => zip_all(&left, &right, |a, b| a.mul_wrapping(b)),
        }?;
        Ok(Arc::new(results.with_data_type(self.to.clone())))
    }

    /// Everything else that is exact, in 256 bits with each step checked.
    fn checked(
        &self,
        (left_scale, right_scale): (u8, u8),
        divide: fn(i256, i256) -> Option<i256>,
    ) -> Result<ArrayRef> {
        let left = digits::<Decimal256Type>(self.left, left_scale)?;
        let right = digits::<Decimal256Type>(self.right, right_scale)?;
        let (whole, scale) = exact_digits(self.to).unwrap_or_default();
        let (left_scale, right_scale) = (i32::from(left_scale), i32::from(right_scale));
        let common = left_scale.max(right_scale);
        let aligned = |a, b| rescale(a, left_scale, common).zip(rescale(b, right_scale, common));
        let range = match self.to {
            DataType::Int64 => i256::from(i64::MIN)..=i256::from(i64::MAX),
            DataType::UInt64 => i256::ZERO..=i256::from_i128(u64::MAX.into()),
            _ => {
                let greatest =
                    power_of_ten((whole + scale).into()).unwrap_or(i256::MAX) - i256::ONE;
                -greatest..=greatest
            }
        };
        let results = self.zip(&left, &right, |a, b| {
            let result = match self.op {
                Add => aligned(a, b).and_then(|(a, b)| a.checked_add(b)),
                Subtract => aligned(a, b).and_then(|(a, b)| a.checked_sub(b)),
                Multiply => a
                    .checked_mul(b)
                    .and_then(|product| rescale(product, left_scale + right_scale, scale.into())),
                _ if b == i256::ZERO => return Ok(None),
                Divide => rescale(a, left_scale, i32::from(scale) + right_scale)
                    .and_then(|a| divide(a, b)),
                IntegerDivide => aligned(a, b).and_then(|(a, b)| a.checked_div(b)),
                Remainder => aligned(a, b).and_then(|(a, b)| a.checked_rem(b)),
            };
            fitted(result.filter(|result| range.contains(result)))
        })?;
        let wide = DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale as i8);
        cast(&(Arc::new(results.with_data_type(wide)) as ArrayRef), self.to)
    }

    fn zip<T: ArrowPrimitiveType>(
        &self,
        left: &PrimitiveArray<T>,
        right: &PrimitiveArray<T>,
        step: impl Fn(T::Native, T::Native) -> Step<T::Native>,
    ) -> Result<PrimitiveArray<T>> {
        let rows = broadcast_len(left, right);
        let mut results = PrimitiveArray::<T>::builder(rows);
        for row in 0..rows {
            let (i, j) = (row.min(left.len() - 1), row.min(right.len() - 1));
            if left.is_null(i) || right.is_null(j) {
                results.append_null();
                continue;
            }
            results.append_option(step(left.value(i), right.value(j)).map_err(|Overflow| {
                let (a, b) = (Value::at(self.left, i), Value::at(self.right, j));
                Error::invalid(format!("{a} {} {b} is out of range for {}", self.op, self.to))
            })?);
        }
        Ok(results.finish())
    }
}

fn zip_all<T: ArrowPrimitiveType>(
    left: &PrimitiveArray<T>,
    right: &PrimitiveArray<T>,
    step: impl Fn(T::Native, T::Native) -> T::Native,
) -> Result<PrimitiveArray<T>> {
    let constant = |side: &PrimitiveArray<T>| side.is_valid(0).then(|| side.value(0));
    let nulls = || PrimitiveArray::new_null(broadcast_len(left, right));
    Ok(match (left.len(), right.len()) {
        (1, _) => constant(left).map_or_else(nulls, |a| right.unary(|b| step(a, b))),
        (_, 1) => constant(right).map_or_else(nulls, |b| left.unary(|a| step(a, b))),
        _ => binary(left, right, step)?,
    })
}

/// An exact number's digits, with `scale` of them after the point.
fn digits<T: DecimalType>(values: &ArrayRef, scale: u8) -> Result<PrimitiveArray<T>> {
    let wide = T::TYPE_CONSTRUCTOR(T::MAX_PRECISION, scale as i8);
    Ok(cast(values, &wide)?.as_primitive().clone())
}

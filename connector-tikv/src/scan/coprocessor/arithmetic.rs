//! Arithmetic.

use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::expr::Arithmetic::{self, *};
use connector_sdk::expr::Expr;
use connector_sdk::{Value, eval};
use connector_tikv_wire::dag::{self, ScalarFuncSig as Sig};

use super::node::*;
use super::{Pushed, Translator};

impl Translator<'_> {
    pub(super) fn arithmetic(
        &mut self,
        op: Arithmetic,
        left: &Expr,
        right: &Expr,
        to: &DataType,
    ) -> Pushed<(Sig, Vec<dag::Expr>)> {
        let (left_type, right_type) = (type_of(left)?, type_of(right)?);
        let refusal = || Err(format!("TiKV's {left_type} {op} {right_type} differs"));
        if *to == DataType::Float64 {
            let sig = match op {
                Add => Sig::PlusReal,
                Subtract => Sig::MinusReal,
                Multiply => Sig::MultiplyReal,
                Divide => Sig::DivideReal,
                Remainder => Sig::ModReal,
                IntegerDivide => return refusal(),
            };
            let mut double =
                |side: &Expr| self.node(&Expr::Cast(side.clone().into(), DataType::Float64));
            return Ok((sig, vec![double(left)?, double(right)?]));
        }
        if to.is_decimal() {
            let digits = |data_type| eval::exact_digits(data_type).unwrap_or_default();
            let ((whole, scale), scales) =
                (digits(to), digits(&left_type).1 + digits(&right_type).1);
            let is_cut = op == Multiply
                && (scales > scale || words(&left_type) + words(&right_type) > DECIMAL_WORDS);
            let sig = match op {
                _ if is_cut || scale > MAX_SCALE || whole + scale > MAX_DIGITS => {
                    return Err("TiKV would cut the result's digits".into());
                }
                Add => Sig::PlusDecimal,
                Subtract => Sig::MinusDecimal,
                Multiply => Sig::MultiplyDecimal,
                _ => return Err("TiKV divides decimals to other digits".into()),
            };
            return Ok((sig, vec![self.decimal(left)?, self.decimal(right)?]));
        }
        let is_signed = *to == DataType::Int64 && !right_type.is_unsigned_integer();
        let sig = match op {
            _ if Class::of(&left_type)? != Class::Int || Class::of(&right_type)? != Class::Int => {
                return refusal();
            }
            Add => Sig::PlusInt,
            Subtract => Sig::MinusInt,
            Multiply if is_signed => Sig::MultiplyInt,
            IntegerDivide if is_signed => Sig::IntDivideInt,
            Remainder if is_signed && left_type == DataType::Int64 && may_be_minus_one(right) => {
                return Err("the least BIGINT % -1 would crash TiKV".into());
            }
            Remainder if is_signed => Sig::ModInt,
            _ => return refusal(),
        };
        Ok((sig, vec![self.node(left)?, self.node(right)?]))
    }

    /// An exact number, as a decimal.
    pub(super) fn decimal(&mut self, value: &Expr) -> Pushed {
        let (pushed, from) = (self.node(value)?, type_of(value)?);
        match Class::of(&from)? {
            Class::Decimal => Ok(pushed),
            Class::Int => Ok(function(
                Sig::CastIntAsDecimal,
                vec![pushed],
                plain_type(&eval::decimal_type(20, 0))?,
            )),
            _ => Err(format!("TiKV's cast from {from} differs")),
        }
    }
}

fn may_be_minus_one(divisor: &Expr) -> bool {
    !matches!(divisor, Expr::Literal(constant) if !matches!(constant.value(), Value::Integer(-1)))
}

/// Whether some row could make it an error. A decimal's type has room for every result.
#[recursive::recursive]
pub(super) fn may_overflow(value: &Expr) -> bool {
    // Two of these cannot leave 64 bits.
    let is_small = |side: &Expr| match side {
        Expr::Literal(constant) => {
            matches!(constant.value(), Value::Integer(n) if i32::try_from(n).is_ok())
        }
        _ => matches!(type_of(side), Ok(DataType::Int8 | DataType::Int16 | DataType::Int32)),
    };
    let fails_itself = matches!(value, Expr::Arithmetic(op, left, right)
        if !(*op == Remainder || (is_small(left) && is_small(right)) || type_of(value).is_ok_and(|it| it.is_decimal())));
    fails_itself || value.operands().into_iter().any(may_overflow)
}

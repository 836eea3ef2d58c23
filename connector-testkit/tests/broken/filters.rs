//! Filter bugs, each as the filter that the system would in fact apply.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::expr::Comparison::*;
use connector_sdk::expr::{Arithmetic, Comparison, Expr};
use connector_sdk::{FieldExt, Scalar, Value};
use connector_testkit::memory::NO_CASE;

use crate::Bug::{self, *};

fn compare(op: Comparison, value: &Expr, constant: impl Into<Scalar>) -> Expr {
    Expr::Compare(op, value.clone().into(), Expr::Literal(constant.into()).into())
}

fn and(left: Expr, right: Expr) -> Expr {
    Expr::And(left.into(), right.into())
}

fn or(left: Expr, right: Expr) -> Expr {
    Expr::Or(left.into(), right.into())
}

pub fn not_null(value: &Expr) -> Expr {
    Expr::Not(Expr::IsNull(value.clone().into()).into())
}

pub fn as_applied(bug: Bug, key: &[String], filter: &Expr) -> Expr {
    let again = |inner: &Expr| as_applied(bug, key, inner);
    match (bug, filter) {
        (NotOfNullIsTrue, Expr::Not(inner)) => {
            Expr::Not(compare(NullSafeEq, &again(inner), true).into())
        }
        (_, Expr::Not(inner)) => Expr::Not(again(inner).into()),
        (_, Expr::And(left, right)) => and(again(left), again(right)),
        (_, Expr::Or(left, right)) => or(again(left), again(right)),
        (NotInIgnoresNull, Expr::In(value, list)) => Expr::In(
            value.clone(),
            list.iter().filter(|it| !it.value().is_null()).cloned().collect(),
        ),
        (UnescapedLike, Expr::Like(text, pattern)) => {
            Expr::Like(text.clone(), pattern.replace('\\', "\\\\"))
        }
        (LikeIgnoresCase, Expr::Like(text, pattern)) => {
            let folded =
                Expr::Column(Arc::new(text.field().unwrap().with_collation(NO_CASE.name())));
            Expr::Like(folded.into(), pattern.clone())
        }
        (ConstantOnTheLeftNotFlipped, Expr::Compare(op, left, right))
            if left.columns().is_empty() =>
        {
            Expr::Compare(*op, right.clone(), left.clone())
        }
        (_, Expr::Compare(op, value, right)) if let Expr::Literal(constant) = &**right => {
            comparison(bug, key, *op, value, constant).unwrap_or_else(|| filter.clone())
        }
        _ => filter.clone(),
    }
}

fn comparison(
    bug: Bug,
    key: &[String],
    op: Comparison,
    value: &Expr,
    constant: &Scalar,
) -> Option<Expr> {
    let with = |op| compare(op, value, constant.clone());
    let data_type = value.data_type().ok()?;
    Some(match (bug, op, value) {
        (NotEqualKeepsNull, NotEq, _) => or(with(op), Expr::IsNull(value.clone().into())),
        (EqualsNullMatchesNull, Eq, _) if constant.value().is_null() => with(NullSafeEq),
        (RangeLosesItsStart, GtEq, _) => with(Gt),
        (RangeLosesItsEnd, LtEq, _) => with(Lt),
        (CollationIgnored, _, Expr::Column(field)) => {
            let plain = field.as_ref().clone().with_metadata(Default::default());
            compare(op, &Expr::Column(plain.into()), constant.clone())
        }
        (UnsignedComparedAsSigned, Gt | GtEq, _) if data_type == DataType::UInt64 => {
            and(with(op), compare(Lt, value, 1_u64 << 63))
        }
        (IntegersComparedAsDoubles, ..) if data_type.is_integer() => {
            let double = Expr::Cast(value.clone().into(), DataType::Float64);
            compare(op, &double, constant.cast(&DataType::Float64).ok()?)
        }
        (ConstantRoundedToTheColumn, _, Expr::Cast(column, _)) => {
            compare(op, column, constant.cast(&column.data_type().ok()?).ok()?)
        }
        (NanIsNotGreatest, Gt | GtEq, _) if data_type == DataType::Float64 => {
            and(with(op), compare(NotEq, value, f64::NAN))
        }
        (TextKeyRangeHasItsStart, Gt, Expr::Column(field))
            if data_type.is_string() && key.contains(field.name()) =>
        {
            with(GtEq)
        }
        (ArithmeticWraps, Lt, Expr::Arithmetic(Arithmetic::Add, column, added))
            if data_type == DataType::Int64 =>
        {
            let Expr::Literal(added) = &**added else { return None };
            let (Value::Integer(added), Value::Integer(bound)) = (added.value(), constant.value())
            else {
                return None;
            };
            or(
                compare(Lt, column, (bound - added) as i64),
                compare(Gt, column, i64::MAX - added as i64),
            )
        }
        _ => return None,
    })
}

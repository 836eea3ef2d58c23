//! The evaluator at its edges.

use connector_sdk::arrow::array::{ArrayRef, Float64Array, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::expr::{Arithmetic, Expr, Unbound, col, lit};
use connector_sdk::{Scalar, Value, eval};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::support::text;

fn value(expr: Unbound) -> String {
    let row = eval::batch_of(Schema::empty().into(), vec![], 1).unwrap();
    match expr.bind(row.schema_ref()).and_then(|expr| eval::evaluate(&expr, &row)) {
        Ok(values) => Value::at(&values, 0).to_string(),
        Err(error) => error.to_string(),
    }
}

fn decimal(text: &str) -> Unbound {
    lit(Scalar::decimal(text).unwrap())
}

#[test]
fn constants_give_mysqls_answers() {
    let null = || lit(Scalar::null(&DataType::Null));
    let nines = "9".repeat(40);
    let cases = [
        (lit(i64::MIN) % lit(-1), "0"),
        (
            Expr::Arithmetic(Arithmetic::IntegerDivide, lit(i64::MIN).into(), lit(-1).into()),
            "-9223372036854775808 DIV -1 is out of range for Int64",
        ),
        (lit(u64::MAX) + lit(-1), "18446744073709551614"),
        (decimal("-0.00005") / lit(10_000), "-0.000000005"),
        (decimal("1.5") % decimal("0.4"), "0.3"),
        (
            decimal(&nines) * decimal(&nines),
            &format!("{nines} * {nines} is out of range for Decimal256(76, 0)"),
        ),
        (lit(1.5) / lit(0), "NULL"),
        (lit(1) + null(), "NULL"),
        (lit(-1).lt(lit(u64::MAX)), "1"),
        (lit(9_007_199_254_740_993_i64).gt(decimal("9007199254740992.5")), "1"),
        (lit(f64::NAN).gt(lit(f64::INFINITY)), "1"),
        (lit(-0.0).eq(lit(0.0)), "1"),
        (null().and(lit(false)), "0"),
        (null().or(lit(false)), "NULL"),
        (null().null_safe_eq(null()), "1"),
        (lit(1).is_in([Scalar::from(2), Scalar::null(&DataType::Null)]), "NULL"),
        (lit("a%b\n").like("a\\%__"), "1"),
        (lit(1).and(lit(true)), "1 is Int32, not true or false"),
    ];
    for (expr, expected) in cases {
        assert_eq!(value(expr.clone()), expected, "{expr:?}");
    }
}

#[test]
fn floats_sort_with_one_zero_and_one_nan() {
    let floats = Float64Array::from(vec![
        Some(-f64::NAN),
        Some(0.0),
        None,
        Some(-0.0),
        Some(f64::INFINITY),
        Some(-1.0),
    ]);
    let batch =
        RecordBatch::try_from_iter([("x", std::sync::Arc::new(floats) as ArrayRef)]).unwrap();
    let sorted =
        eval::sort(&[col("x").asc().bind(batch.schema_ref()).unwrap()], None, &batch).unwrap();
    assert_eq!(text(&sorted), "NULL; -1; 0; -0; inf; NaN");
}

#[test]
fn decimal_arithmetic_agrees_with_integers() {
    let cents = |cents: i64| lit(Scalar::decimal(&format!("{cents}e-2")).unwrap());
    let check = |(a, b): (i64, i64)| {
        let (wide_a, wide_b) = (i128::from(a), i128::from(b));
        let exactly = |digits: i128, scale: u8| {
            Scalar::decimal(&format!("{digits}e-{scale}")).unwrap().to_string()
        };
        prop_assert_eq!(value(cents(a) - cents(b)), exactly(wide_a - wide_b, 2));
        prop_assert_eq!(value(cents(a) * cents(b)), exactly(wide_a * wide_b, 4));
        let tenths = (wide_a * 10_000_000).checked_div(wide_b);
        let rounded =
            tenths.map_or("NULL".into(), |tenths| exactly((tenths + 5 * tenths.signum()) / 10, 6));
        prop_assert_eq!(value(cents(a) / cents(b)), rounded);
        Ok(())
    };
    let number = || prop_oneof![any::<i64>(), -300..300_i64];
    TestRunner::deterministic().run(&(number(), number()), check).unwrap();
}

#[test]
fn any_text_casts_or_fails_without_a_panic() {
    let types = [DataType::Int8, DataType::Decimal256(65, 30), DataType::Float32, DataType::Date32];
    let check = |text: String| {
        for to in &types {
            if let Ok(cast) = Scalar::from(text.as_str()).cast(to) {
                prop_assert_eq!(Scalar::from(cast.value().to_string()).cast(to).unwrap(), cast);
            }
        }
        Ok(())
    };
    let texts = "[-+ ]?[0-9]{0,4}([-.eE/][0-9]{0,3}){0,2}([ T][0-9:.+Zé-]{0,14})?";
    TestRunner::deterministic().run(&texts, check).unwrap();
}

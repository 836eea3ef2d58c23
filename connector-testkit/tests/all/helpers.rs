//! What the SDK gives connectors so that they need not repeat it: ranges, SQL, rows and retries.

use std::sync::Arc;
use std::time::Duration;

use connector_sdk::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use connector_sdk::expr::{Aggregation, Comparison, Expr, Function, Measure, Unbound, col, lit};
use connector_sdk::scan::*;
use connector_sdk::sql::{Select, Syntax};
use connector_sdk::{
    Error, ErrorKind, Retry, Scalar, TableExt, eval, rows, table_from_fn, table_from_rows,
};
use proptest::prelude::*;
use serde::Serialize;
use tokio::time::Instant;

use crate::support::text;

const KEYS: [i64; 7] = [i64::MIN, -1, 0, 1, 2, 3, i64::MAX];

fn constant() -> impl Strategy<Value = Scalar> {
    proptest::option::weighted(0.9, proptest::sample::select(&KEYS[..]))
        .prop_map(|key| key.map_or(Scalar::null(&DataType::Int64), Scalar::from))
}

fn condition() -> impl Strategy<Value = Unbound> {
    use Comparison::*;
    let op = || proptest::sample::select(vec![Eq, NotEq, Lt, LtEq, Gt, GtEq, NullSafeEq]);
    let leaf = prop_oneof![
        4 => (op(), constant()).prop_map(|(op, it)| Expr::Compare(op, col("k").into(), lit(it).into())),
        2 => (op(), constant()).prop_map(|(op, it)| Expr::Compare(op, lit(it).into(), col("k").into())),
        2 => proptest::collection::vec(constant(), 0..4).prop_map(|list| col("k").is_in(list)),
        1 => Just(col("k").is_null()),
        1 => Just(col("other").gt(lit(0))),
    ];
    leaf.prop_recursive(3, 12, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|it| !it),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| a.and(b)),
            (inner.clone(), inner).prop_map(|(a, b)| a.or(b)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn key_ranges_hold_every_passing_row_and_if_exact_no_other(condition in condition()) {
        let keys = KEYS.map(Some).into_iter().chain([None, Some(9)]);
        let pairs: Vec<_> = keys.flat_map(|key| [None, Some(0), Some(1)].map(|other| (key, other))).collect();
        let table = RecordBatch::try_from_iter([
            ("k", Arc::new(pairs.iter().map(|pair| pair.0).collect::<Int64Array>()) as ArrayRef),
            ("other", Arc::new(pairs.iter().map(|pair| pair.1).collect::<Int64Array>())),
        ])?;
        let filter = condition.bind(&table.schema())?;
        let ranges = KeyRanges::of_integers("k", std::slice::from_ref(&filter));
        prop_assert_eq!(ranges.is_exact(), filter.columns().iter().all(|it| it.name() == "k"));
        prop_assert!(ranges.spans().windows(2).all(|pair| pair[0].end < pair[1].start));
        let closed = ranges.clone().without_holes();
        prop_assert!(ranges.spans().iter().all(|span| closed.within(span.clone()) == [span.clone()]));
        prop_assert!(!closed.is_exact() || closed == ranges);
        for ((key, _), passes) in pairs.iter().zip(eval::evaluate(&filter, &table)?.as_boolean()) {
            let is_within = key.map_or(ranges.has_null(), |key| ranges.overlaps(key, key));
            let is_listed = key.map(|key| ranges.inclusive().iter().any(|it| it.contains(&key)));
            prop_assert_eq!(is_listed.unwrap_or(is_within), is_within);
            prop_assert!(is_within == (passes == Some(true)) || (is_within && !ranges.is_exact()), "{key:?}");
        }
    }
}

#[tokio::test]
async fn a_long_chain_of_ors_fits_an_ordinary_stack() {
    let chain = (0..1000).map(|n| col("k").eq(lit(2 * n))).reduce(Unbound::or).unwrap();
    let keys = Arc::new(Int64Array::from_iter_values(0..10)) as ArrayRef;
    let rows = RecordBatch::try_from_iter([("k", keys)]).unwrap();
    let bound = chain.bind(&rows.schema()).unwrap();
    assert_eq!(KeyRanges::of_integers("k", &[bound]).spans().len(), 1000);
    let others = (!chain.clone()).bind(&rows.schema()).unwrap();
    assert_eq!(KeyRanges::of_integers("k", &[others]).without_holes().spans().len(), 1);
    let table = table_from_fn(rows.schema(), move || [Ok(rows.clone())]);
    assert_eq!(text(&table.scan().filter(chain).collect().await.unwrap()), "0; 2; 4; 6; 8");
}

struct Numbered;

impl Syntax for Numbered {
    fn compares(&self, data_type: &DataType) -> bool {
        data_type.is_signed_integer() || data_type.is_string()
    }

    fn placeholder(&self, number: usize) -> String {
        format!("${number}")
    }

    fn most_parameters(&self) -> usize {
        3
    }
}

#[test]
fn a_select_keeps_text_as_text_and_declines_what_its_syntax_does_not_vouch_for() {
    let fields = [("a\"b", DataType::Utf8), ("n", DataType::Int32), ("day", DataType::Date32)];
    let schema =
        Arc::new(Schema::new(fields.map(|(name, it)| Field::new(name, it, true)).to_vec()));
    let mut select = Select::new(Numbered, &["db", "t\"; DROP"], schema.clone());
    let mut offer = |filter: Unbound| match select.push_filter(&filter.bind(&schema).unwrap()) {
        FilterVerdict::Declined(reason) => reason,
        taken => format!("{taken:?}"),
    };
    assert_eq!(offer(col("a\"b").eq(lit("' OR 1 --"))), "Exact");
    assert_eq!(offer(col("n").lt(lit(1_i64 << 40))), "Exact");
    assert_eq!(offer(col("day").gt(lit("2020-01-01"))), "Date32 compares differently there");
    assert_eq!(offer((col("n") + lit(1)).gt(lit(2))), "n + 1 may mean something else there");
    assert_eq!(offer(col("a\"b").like("x%")), "a\"b LIKE 'x%' may mean something else there");
    assert_eq!(offer(col("n").is_in([1, 2])), "it needs more than 3 parameters");
    let deep = (0..300).fold(col("n").is_null(), |inner, _| !inner);
    assert_eq!(offer(deep), "conditions are more than 200 deep");

    let of = |function| Aggregation {
        groups: vec![lit(7).bind(&schema).unwrap()],
        measures: vec![Measure::new(function, col("n")).bind(&schema).unwrap()],
    };
    let declined = Verdict::Declined("sum(n) would not be exact".into());
    assert_eq!(select.push_aggregate(&of(Function::Sum)), declined);
    assert_eq!(select.push_aggregate(&of(Function::Max)), Verdict::Complete);
    let key = col("max(n)").desc().bind(&of(Function::Max).schema().unwrap()).unwrap();
    assert_eq!(select.push_top_n(&[key], 5), Verdict::Complete);
    let statement = select.statement().unwrap();
    assert_eq!(
        statement.text,
        r#"SELECT $1, MAX("n") FROM "db"."t""; DROP" WHERE ("a""b" = $2) AND ("n" < $3) GROUP BY 1 ORDER BY 2 DESC NULLS LAST LIMIT 5"#
    );
    let parameters: Vec<_> = statement.parameters.iter().map(|it| it.value().to_string()).collect();
    assert_eq!(parameters, ["7", "' OR 1 --", "1099511627776"]);
}

#[test]
fn rows_become_their_columns_types_or_an_error_that_names_the_column() {
    let fields = [
        ("day", DataType::Date32),
        ("price", DataType::Decimal128(4, 2)),
        ("n", DataType::Int8),
        ("size", DataType::Float32),
    ];
    let schema =
        Arc::new(Schema::new(fields.map(|(name, it)| Field::new(name, it, true)).to_vec()));
    let convert = |row| rows::to_batch(&schema, &[row]).map(|batch| text(&batch));
    let row = serde_json::json!({ "n": 5, "price": "1.239", "day": "2024-02-29", "more": [] });
    assert_eq!(convert(row).unwrap(), "2024-02-29 1.24 5 NULL");
    assert_eq!(convert(serde_json::json!({ "price": 0.1 })).unwrap(), "NULL 0.10 NULL NULL");
    for (column, value) in
        [("day", "\"2023-02-29\""), ("price", "100"), ("n", "300"), ("n", "1.5"), ("size", "1e300")]
    {
        let error = convert(serde_json::from_str(&format!("{{\"{column}\": {value}}}")).unwrap());
        let error = error.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Invalid && error.to_string().contains(column),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_table_of_rows_spans_batches_and_passes_on_an_error() {
    #[derive(Serialize, serde::Deserialize)]
    struct Row {
        n: u32,
    }
    let table = |fails_at| {
        let row =
            move |n| if n == fails_at { Err(Error::invalid("bad row")) } else { Ok(Row { n }) };
        table_from_rows(rows::schema_of::<Row>().unwrap(), move || (1..=20_000).map(row))
    };
    let sum =
        |fails_at| table(fails_at).scan().aggregate([], [Measure::new(Function::Sum, col("n"))]);
    assert_eq!(text(&sum(0).collect().await.unwrap()), "200010000");
    assert_eq!(sum(19_999).collect().await.unwrap_err().to_string(), "bad row");
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_as_asked_and_gives_up_when_that_would_pass_its_budget() {
    let run = async |error: Error| {
        let (start, mut tries) = (Instant::now(), 0);
        let attempt = || {
            tries += 1;
            std::future::ready(Err::<(), _>(error.clone()))
        };
        let ended = Retry::new(Duration::from_secs(10)).run(attempt).await;
        (tries, start.elapsed().as_secs(), ended.unwrap_err().to_string())
    };
    let busy = |seconds| Error::unavailable("busy").retry_after(Duration::from_secs(seconds));
    assert_eq!(run(Error::invalid("wrong")).await, (1, 0, "wrong".into()));
    assert_eq!(run(busy(4)).await, (3, 8, "busy (tried for 8.0s, told to wait 4s)".into()));
    assert_eq!(run(busy(u64::MAX).context("api")).await.0, 1);
    assert!(matches!(run(busy(0)).await, (20..60, 10, _)));
}

#[tokio::test]
async fn a_column_of_nanoseconds_keeps_them_and_is_compared_by_them() {
    let nanoseconds = DataType::Timestamp(TimeUnit::Nanosecond, None);
    let fields = vec![Field::new("n", DataType::Int8, false), Field::new("at", nanoseconds, false)];
    let at = |fraction| format!("2024-01-01 00:00:00.{fraction}");
    let row = move |(n, fraction)| Ok(serde_json::json!({ "n": n, "at": at(fraction) }));
    let table = table_from_rows(Schema::new(fields).into(), move || {
        [(1, 123456789), (2, 123456999)].map(row)
    });
    for (filter, expected) in [
        (col("at").eq(lit(at(123456789))), "1"),
        (col("at").gt(lit(at(123456789))), "2"),
        (col("at").lt(lit("9999-12-31")), "1; 2"),
    ] {
        assert_eq!(
            text(&table.scan().filter(filter).select(["n"]).collect().await.unwrap()),
            expected
        );
    }
}

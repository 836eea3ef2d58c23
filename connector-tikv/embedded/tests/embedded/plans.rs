//! What the recordings do not show of the coprocessor: paging traps, and crashes.

use connector_tikv_embedded::Cluster;
use connector_tikv_format::codec::{Datum, Decimal};
use connector_tikv_format::key::{prefix_successor, record_prefix};
use connector_tikv_wire::coprocessor::{KeyRange, REQUEST_TYPE_DAG, Request};
use connector_tikv_wire::dag::{self, ExecType, Executor, Expr, ExprType, ScalarFuncSig as Sig};
use prost::Message;

use crate::client::{Client, TABLE, key, put, start};

const BIGINT: i32 = 8;
const DECIMAL: i32 = 246;
const ROWS: i64 = 3000;

/// A table of `id`, `id % 300` and `id / 100`.
async fn table() -> (Cluster, Client) {
    let (cluster, client) = start().await;
    let row = |id: i64| {
        let price = format!("{}.{:02}", id / 100, id % 100).parse::<Decimal>().unwrap();
        let mut value = Vec::new();
        for datum in [Datum::Int(2), Datum::Int(id % 300), Datum::Int(3), Datum::Decimal(price)] {
            datum.encode_value(&mut value).unwrap();
        }
        put(key(id), value)
    };
    client.commit((0..ROWS).map(row).collect()).await;
    (cluster, client)
}

fn scan_of(types: [i32; 3]) -> Executor {
    let columns = (1..).zip(types).map(|(column_id, tp)| dag::ColumnInfo {
        column_id,
        tp,
        column_len: -1,
        pk_handle: column_id == 1,
        ..Default::default()
    });
    let scan = dag::TableScan { table_id: TABLE, columns: columns.collect(), ..Default::default() };
    Executor { tbl_scan: Some(scan), ..Default::default() }
}

fn scan() -> Executor {
    scan_of([BIGINT, BIGINT, DECIMAL])
}

fn node(kind: ExprType, tp: i32, children: Vec<Expr>) -> Expr {
    let field_type = Some(dag::FieldType { tp, flen: -1, decimal: -1, ..Default::default() });
    Expr { tp: kind.into(), children, field_type, ..Default::default() }
}

fn int(value: i64) -> Expr {
    let val = (value ^ i64::MIN).to_be_bytes().to_vec().into();
    Expr { val, ..node(ExprType::Int64, BIGINT, vec![]) }
}

fn column(offset: i64, tp: i32) -> Expr {
    Expr { val: int(offset).val, ..node(ExprType::ColumnRef, tp, vec![]) }
}

fn call(sig: Sig, tp: i32, children: Vec<Expr>) -> Expr {
    Expr { sig: sig.into(), ..node(ExprType::ScalarFunc, tp, children) }
}

fn filter(condition: Expr) -> Executor {
    let selection = Some(dag::Selection { conditions: vec![condition] });
    Executor { tp: ExecType::TypeSelection.into(), selection, ..Default::default() }
}

fn aggregate(agg_func: Vec<Expr>, group_by: Vec<Expr>) -> Executor {
    let aggregation = Some(dag::Aggregation { agg_func, group_by, streamed: false });
    Executor { tp: ExecType::TypeAggregation.into(), aggregation, ..Default::default() }
}

fn greatest_ids(limit: u64) -> Executor {
    let order_by = vec![dag::ByItem { expr: Some(column(0, BIGINT)), desc: true }];
    let top_n = Some(dag::TopN { order_by, limit });
    Executor { tp: ExecType::TypeTopN.into(), top_n, ..Default::default() }
}

fn request(executors: Vec<Executor>, columns: u32, encoding: dag::EncodeType) -> Request {
    let (output_offsets, encode_type) = ((0..columns).collect(), Some(encoding.into()));
    let plan = dag::DAGRequest { executors, output_offsets, encode_type, ..Default::default() };
    Request {
        tp: REQUEST_TYPE_DAG,
        data: plan.encode_to_vec().into(),
        start_ts: u64::MAX,
        ranges: vec![KeyRange { start: key(0), end: key(ROWS) }],
        ..Default::default()
    }
}

/// The values of each page, as text.
async fn pages_of(client: &Client, mut request: Request) -> Vec<Vec<String>> {
    let mut pages = Vec::new();
    loop {
        let reply = client.send(&key(0), request.clone()).await.unwrap();
        assert_eq!(reply.other_error, "");
        let page = dag::SelectResponse::decode(reply.data).unwrap();
        let mut values = Vec::from_iter(page.error.map(|error| format!("error {}", error.code)));
        for mut bytes in page.chunks.iter().map(|chunk| &chunk.rows_data[..]) {
            while !bytes.is_empty() {
                values.push(match Datum::decode(&mut bytes).unwrap() {
                    Datum::Int(value) => value.to_string(),
                    Datum::UInt(value) => value.to_string(),
                    Datum::Decimal(value) => value.to_string(),
                    other => format!("{other:?}"),
                });
            }
        }
        pages.push(values);
        let Some(scanned) = reply.range else { return pages };
        request.ranges[0].start = scanned.end;
    }
}

async fn pages(client: &Client, plan: Vec<Executor>, paging_size: u64) -> Vec<Vec<String>> {
    pages_of(client, Request { paging_size, ..request(plan, 1, dag::EncodeType::TypeDefault) })
        .await
}

async fn values(client: &Client, plan: Vec<Executor>, columns: u32) -> Vec<String> {
    pages_of(client, request(plan, columns, dag::EncodeType::TypeDefault)).await.concat()
}

fn sizes(pages: &[Vec<String>]) -> Vec<usize> {
    pages.iter().map(Vec::len).collect()
}

#[tokio::test]
async fn pages_overshoot_and_count_only_output_rows() {
    let (_cluster, client) = table().await;
    let all = pages(&client, vec![scan()], 1000).await;
    assert_eq!(sizes(&all), [2016, 984]);
    assert_eq!(all.concat(), (0..ROWS).map(|id| id.to_string()).collect::<Vec<_>>());
    let rare = filter(call(Sig::EQInt, BIGINT, vec![column(1, BIGINT), int(7)]));
    assert_eq!(sizes(&pages(&client, vec![scan(), rare], 100).await), [10]);
}

#[tokio::test]
async fn paging_repeats_groups_restarts_limits_and_skips_a_large_top_n() {
    let (_cluster, client) = table().await;
    let groups = vec![scan(), aggregate(vec![], vec![column(1, BIGINT)])];
    assert_eq!(sizes(&pages(&client, groups.clone(), 100).await), [300, 300, 300]);
    assert_eq!(sizes(&pages(&client, groups, 0).await), [300]);

    let limit = Some(dag::Limit { limit: 1000 });
    let limit = Executor { tp: ExecType::TypeLimit.into(), limit, ..Default::default() };
    assert_eq!(pages(&client, vec![scan(), limit.clone()], 100).await.concat().len(), 3000);
    assert_eq!(sizes(&pages(&client, vec![scan(), limit], 0).await), [1000]);

    assert_eq!(pages(&client, vec![scan(), greatest_ids(3)], 3).await, [["2999", "2998", "2997"]]);
    assert_eq!(pages(&client, vec![scan(), greatest_ids(3)], 2).await[0][..3], ["0", "1", "2"]);
}

#[tokio::test]
async fn a_range_over_one_prefix_is_read_as_one_key() {
    let (_cluster, client) = table().await;
    let prefix = record_prefix(TABLE);
    let ranges = vec![KeyRange { end: prefix_successor(&prefix).into(), start: prefix.into() }];
    let whole_table = Request { ranges, ..request(vec![scan()], 1, dag::EncodeType::TypeDefault) };
    assert_eq!(sizes(&pages_of(&client, whole_table).await), [0]);
}

#[tokio::test]
async fn aggregates_are_exact_and_absent_without_rows() {
    let (_cluster, client) = table().await;
    let price = || column(2, DECIMAL);
    let one = call(Sig::CastIntAsDecimal, DECIMAL, vec![int(1)]);
    let rest = call(Sig::MinusDecimal, DECIMAL, vec![one, price()]);
    let functions = vec![
        node(
            ExprType::Sum,
            DECIMAL,
            vec![call(Sig::MultiplyDecimal, DECIMAL, vec![price(), rest])],
        ),
        node(ExprType::Avg, DECIMAL, vec![column(0, BIGINT)]),
        node(ExprType::First, DECIMAL, vec![price()]),
    ];
    let totals = aggregate(functions, vec![]);
    let expected = ["-854565.0500", "3000", "4498500", "0.00"];
    assert_eq!(values(&client, vec![scan(), totals.clone()], 4).await, expected);
    assert!(values(&client, vec![scan(), filter(int(0)), totals], 4).await.is_empty());
}

#[tokio::test]
async fn functions_follow_sql_on_null_and_tikv_on_overflow() {
    let (_cluster, client) = table().await;
    let null = || node(ExprType::Null, BIGINT, vec![]);
    let of = |sig, children| call(sig, BIGINT, children);
    let mut unsigned = int(-1);
    unsigned.field_type.as_mut().unwrap().flag = 32;
    let overflow = of(Sig::MultiplyInt, vec![int(i64::MAX), int(2)]);
    for (expression, expected) in [
        (of(Sig::InInt, vec![int(2), int(3), null(), int(2)]), "1"),
        (of(Sig::InInt, vec![int(2), int(3), null()]), "Null"),
        (of(Sig::InInt, vec![int(2), int(3), column(0, BIGINT)]), "0"),
        (of(Sig::InInt, vec![null(), null()]), "Null"),
        (of(Sig::NullEQInt, vec![null(), null()]), "1"),
        (of(Sig::NullEQInt, vec![null(), int(0)]), "0"),
        (of(Sig::LogicalAnd, vec![null(), int(0)]), "0"),
        (of(Sig::LogicalAnd, vec![int(1), null()]), "Null"),
        (of(Sig::LogicalOr, vec![null(), int(5)]), "1"),
        (of(Sig::UnaryNotInt, vec![null()]), "Null"),
        (of(Sig::GTInt, vec![unsigned, int(i64::MAX)]), "1"),
        (of(Sig::UnaryMinusInt, vec![int(i64::MIN)]), "error 1690"),
        (of(Sig::CaseWhenInt, vec![null(), int(1), int(2)]), "2"),
        (of(Sig::CaseWhenInt, vec![int(1), int(1), overflow]), "error 1690"),
    ] {
        let projection = Some(dag::Projection { exprs: vec![expression.clone()] });
        let project =
            Executor { tp: ExecType::TypeProjection.into(), projection, ..Default::default() };
        assert_eq!(values(&client, vec![scan(), project], 1).await[0], expected, "{expression:?}");
    }
}

#[tokio::test]
async fn plans_that_would_crash_a_store_are_refused_and_counted() {
    let (cluster, client) = table().await;
    let (bit, enumeration) = (16, 247);
    let plans = [
        vec![scan_of([BIGINT, enumeration, DECIMAL])],
        vec![scan_of([BIGINT, bit, DECIMAL])],
        vec![scan(), aggregate(vec![node(ExprType::Count, BIGINT, vec![])], vec![])],
        vec![scan(), filter(call(Sig::IntIsNull, BIGINT, vec![column(2, BIGINT)]))],
    ];
    for plan in plans {
        let error = client.send(&key(0), request(plan, 2, dag::EncodeType::TypeChunk)).await;
        assert!(error.unwrap_err().message().contains("would crash"));
    }
    assert_eq!(cluster.counters().crashes, 4);
}

#[tokio::test]
async fn malformed_plans_get_other_error() {
    let (_cluster, client) = table().await;
    let plans = [
        vec![],
        vec![filter(int(1))],
        vec![scan(), scan()],
        vec![scan(), filter(column(9, BIGINT))],
        vec![scan(), filter(call(Sig::EQInt, BIGINT, vec![int(1)]))],
        vec![scan(), filter(call(Sig::EQInt, BIGINT, vec![int(1), column(2, DECIMAL)]))],
        vec![scan(), aggregate(vec![node(ExprType::Sum, BIGINT, vec![int(1)])], vec![])],
    ];
    for plan in plans {
        let reply =
            client.send(&key(0), request(plan.clone(), 1, dag::EncodeType::TypeChunk)).await;
        assert_ne!(reply.unwrap().other_error, "", "{plan:?}");
    }
}

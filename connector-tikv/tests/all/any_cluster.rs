//! What holds on any cluster, real or embedded.

use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use connector_sdk::arrow::datatypes::{DataType, Field, Int64Type};
use connector_sdk::expr::{Function, Measure, col, lit};
use connector_sdk::scan::{Metrics, Verdict};
use connector_sdk::write::{self, JointWrite, LocalHost, LocalRows, Mode};
use connector_sdk::{
    Catalog, Context, Ddl, ErrorKind, FieldExt, Key, TableDefinition, TableExt, Value,
};
use connector_tikv::TikvCatalog;
use connector_tikv_format::key::{self, Handle};
use connector_tikv_format::row::Row;
use futures::future::join_all;
use futures::{StreamExt, stream};

use crate::support::{Fixture, definition, ids, pairs, put, rows};

#[tokio::test]
async fn tikv_client_reads_what_we_committed() {
    let fixture = Fixture::any().await;
    fixture.append(1..301).await.unwrap();
    let (_, table) = definition(&fixture.other, &fixture.database, "t").await;
    let records = pairs(&fixture.other, key::record_prefix(table.id)).await;
    assert_eq!(records.len(), 300);
    for (id, (key, value)) in (1..).zip(&records) {
        assert_eq!(*key, key::record_key(table.id, Handle::Int(id)));
        assert_eq!(Row::parse(value).unwrap().get(2).unwrap().unwrap().int().unwrap(), -id);
    }
    assert_eq!(pairs(&fixture.other, key::index_prefix(table.id, 1)).await.len(), 300);
    fixture.close().await;
}

#[tokio::test]
async fn a_table_keeps_its_snapshot_and_can_be_written_again() {
    let fixture = Fixture::any().await;
    fixture.append(0..2).await.unwrap();
    let before = fixture.table("t").await;
    before.write().append([rows(2..3)]).await.unwrap();
    before.write().append([rows(3..4)]).await.unwrap();
    assert_eq!(ids(&before).await.unwrap(), [0, 1]);
    assert_eq!(fixture.ids().await, [0, 1, 2, 3]);
    fixture.close().await;
}

#[tokio::test]
async fn a_key_committed_after_our_snapshot_is_a_conflict() {
    let fixture = Fixture::any().await;
    let table = fixture.table("t").await;
    put(&fixture.other, fixture.record_key(900).await, vec![0x80, 0, 0, 0, 0, 0]).await;
    let error = table.write().append([rows(1..1001)]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
    assert!(error.is_retryable() && error.to_string().contains("'900'"), "{error}");
    assert_eq!(fixture.ids().await, [900]);
    fixture.close().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_writers_get_distinct_ids() {
    let fixture = Fixture::any().await;
    fixture.create("counted", "(id BIGINT AUTO_INCREMENT PRIMARY KEY, v BIGINT)").await;
    fixture.create("keyless", "(v BIGINT)").await;
    let values = rows(0..1000).project(&[1]).unwrap();
    for table in ["counted", "keyless"] {
        let write = async || {
            let own = TikvCatalog::connect(fixture.options.clone()).await.unwrap();
            own.table(&fixture.database, table)
                .await
                .unwrap()
                .write()
                .append(vec![values.clone(); 10])
                .await
                .unwrap()
                .rows
        };
        assert_eq!(join_all([write(), write(), write(), write()]).await, [10_000; 4]);
        let counted = fixture.table(table).await.scan().select([""; 0]).collect().await.unwrap();
        assert_eq!(counted.num_rows(), 40_000);
    }
    fixture.close().await;
}

/// Enough data for several ranges, in random order.
#[tokio::test(flavor = "multi_thread")]
async fn a_large_write_splits_regions_and_reads_back_by_every_path() {
    const ROWS: i64 = 20_011;
    let fixture = Fixture::any().await;
    fixture
        .create(
            "wide",
            "(id BIGINT PRIMARY KEY, v BIGINT, a INT, b INT, body TEXT, UNIQUE KEY (v))",
        )
        .await;
    let batch = |first: i64| {
        let keys = rows((first..ROWS.min(first + 1000)).map(|n| n * 7919 % ROWS));
        let body = StringArray::from(vec!["x".repeat(4000); keys.num_rows()]);
        RecordBatch::try_from_iter([
            ("id", keys.column(0).clone()),
            ("v", keys.column(1).clone()),
            ("body", Arc::new(body) as ArrayRef),
        ])
        .unwrap()
    };
    fixture.table("wide").await.write().append((0..ROWS).step_by(1000).map(batch)).await.unwrap();

    let table = fixture.table("wide").await;
    let scan = table.reads().unwrap().scan_builder().build().await.unwrap();
    assert!(scan.batch().await.unwrap().partitions.len() >= 3);
    assert_eq!(table.scan().collect().await.unwrap().num_rows(), ROWS as usize);
    assert_eq!(ids(&table).await.unwrap(), (0..ROWS).collect::<Vec<_>>());
    let groups =
        table.scan().aggregate([col("v")], [Measure::count_rows()]).collect().await.unwrap();
    assert_eq!(
        groups.column(1).as_primitive::<Int64Type>(),
        &Int64Array::from(vec![1; ROWS as usize])
    );
    let mean = table
        .scan()
        .aggregate([], [Measure::new(Function::Average, col("id"))])
        .collect()
        .await
        .unwrap();
    assert_eq!(Value::at(mean.column(0), 0).to_string(), "10005.0000");
    let last =
        table.scan().order_by([col("v").asc()]).limit(700).select(["id"]).collect().await.unwrap();
    assert_eq!(
        last.column(0).as_primitive::<Int64Type>().values().to_vec(),
        (ROWS - 700..ROWS).rev().collect::<Vec<_>>()
    );
    assert_eq!(table.scan().limit(3000).collect().await.unwrap().num_rows(), 3000);

    let metrics = Metrics::default();
    let one = table.scan().filter(col("id").eq(lit(77))).metrics(&metrics).collect().await.unwrap();
    assert_eq!((one.num_rows(), metrics.get(Metrics::REQUESTS)), (1, 1));

    // The duplicate is in the last range, so the others have locks to roll back.
    let fresh = (-20..0).map(|thousands| {
        let columns = [
            ("id", rows(thousands * 1000..thousands * 1000 + 1000).column(0).clone()),
            ("body", batch(0).column(2).clone()),
        ];
        RecordBatch::try_from_iter(columns).unwrap()
    });
    let again = batch(0).project(&[0, 2]).unwrap().slice(0, 1);
    let error = table.write().append(fresh.chain([again])).await.unwrap_err();
    assert_eq!(error.to_string(), "Duplicate entry '0' for key 'wide.PRIMARY'");
    assert_eq!(ids(&fixture.table("wide").await).await.unwrap().len(), ROWS as usize);
    fixture.close().await;
}

#[tokio::test]
async fn readers_pass_a_joint_write_until_it_commits() {
    let fixture = Fixture::any().await;
    fixture.create("u", "(id BIGINT, v BIGINT)").await;
    let (host, transaction) =
        (LocalHost::default(), fixture.tikv.begin(&Context::default()).await.unwrap());
    let mut joint = JointWrite::new(transaction.joint_writes().unwrap()).unwrap();
    assert!(JointWrite::<LocalHost>::new(transaction.joint_writes().unwrap()).is_err());
    let input = rows(0..3);
    for name in ["t", "u"] {
        let table = transaction.table(&fixture.name(name)).await.unwrap();
        let (write, assigner) =
            write::plan(table.as_ref(), &input.schema(), Mode::Append, true).await.unwrap();
        let rows = LocalRows::new([assigner.apply(stream::iter([Ok(input.clone())]).boxed())]);
        joint = joint.add(&host, write, rows).await.unwrap().0;
        let twice = write::plan(table.as_ref(), &input.schema(), Mode::Append, true).await;
        assert_eq!(twice.err().unwrap().kind(), ErrorKind::Unsupported);
    }
    let during = fixture.table("u").await;
    assert!(ids(&during).await.unwrap().is_empty() && fixture.ids().await.is_empty());
    assert_eq!(joint.commit(&host).await.unwrap().rows, 6);
    assert!(ids(&during).await.unwrap().is_empty());
    assert_eq!(
        (fixture.ids().await, ids(&fixture.table("u").await).await.unwrap()),
        (vec![0, 1, 2], vec![0, 1, 2])
    );
    fixture.close().await;
}

#[tokio::test]
async fn a_neutral_definition_makes_a_table() {
    let fixture = Fixture::any().await;
    let mut definition = TableDefinition {
        columns: vec![
            Field::new("a`b", DataType::Utf8, false).into(),
            Field::new("d", DataType::Decimal128(9, 2), true).into(),
        ],
        primary_key: vec!["a`b".into()],
        keys: vec![Key { name: None, columns: vec!["d".into()], unique: true }],
        ..Default::default()
    };
    fixture.tikv.create_table(&fixture.name("made"), &definition).await.unwrap();
    let table = fixture.table("MADE").await;
    let types: Vec<_> = table
        .schema()
        .fields()
        .iter()
        .map(|field| field.native_type().unwrap().to_string())
        .collect();
    assert_eq!(
        (types, table.primary_key()),
        (vec!["varchar(255)".to_string(), "decimal(9,2)".into()], vec!["a`b".to_string()])
    );
    let taken = fixture.tikv.create_table(&fixture.name("Made"), &definition).await.unwrap_err();
    assert_eq!(taken.kind(), ErrorKind::AlreadyExists);

    definition
        .columns
        .push(Field::new("c", DataType::Int32, true).with_native_type("int, other int").into());
    let smuggled =
        fixture.tikv.create_table(&fixture.name("other"), &definition).await.unwrap_err();
    assert_eq!(smuggled.kind(), ErrorKind::Invalid);
    fixture.close().await;
}

#[tokio::test]
async fn a_long_chain_of_ors_is_a_lookup_by_key() {
    let fixture = Fixture::any().await;
    fixture.append(0..1000).await.unwrap();
    let pairs = (0..200).map(|id| col("id").eq(lit(id * 5)).and(col("v").eq(lit(id * -5))));
    let query =
        fixture.table("t").await.scan().filter(pairs.reduce(|all, next| all.or(next)).unwrap());
    assert_eq!(query.explain().unwrap()[0].verdict, Verdict::Complete);
    assert_eq!(query.collect().await.unwrap().num_rows(), 200);
    fixture.close().await;
}

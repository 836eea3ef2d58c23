//! On the recorded snapshot of a cluster that TiDB owns.

use std::path::Path;
use std::sync::Arc;

use connector_sdk::arrow::array::{Array, RecordBatch};
use connector_sdk::expr::{col, lit};
use connector_sdk::{Catalog, Context, ErrorKind, Scalar, Table, TableExt, TableName};
use connector_tikv::{Options, TikvCatalog};
use connector_tikv_embedded::Cluster;
use connector_tikv_format::key::{self, Handle, meta};
use connector_tikv_format::row::RowWriter;
use tikv_client::TransactionClient;

use crate::support::{definition, pairs, put};

async fn loaded() -> (Cluster, TikvCatalog, TransactionClient) {
    let cluster = Cluster::start().await.unwrap();
    cluster
        .load_snapshot(Path::new(env!("CARGO_MANIFEST_DIR")).join("recorded/snapshot.txt.gz"))
        .unwrap();
    let tikv = TikvCatalog::connect(Options::new([cluster.pd_address()])).await.unwrap();
    let other = TransactionClient::new(vec![cluster.pd_address()]).await.unwrap();
    (cluster, tikv, other)
}

fn row(column: &str, value: i64) -> RecordBatch {
    RecordBatch::try_from_iter([(column, Scalar::from(value).array().clone())]).unwrap()
}

async fn count(table: Arc<dyn Table>) -> usize {
    table.scan().select([""; 0]).collect().await.unwrap().num_rows()
}

#[tokio::test]
async fn row_ids_come_from_above_the_block_that_tidb_has_cached() {
    let (_cluster, tikv, other) = loaded().await;
    let (database, table) = definition(&other, "basic", "no_key").await;
    let counter = async || {
        String::from_utf8(pairs(&other, meta::row_id_counter(database, table.id)).await.remove(0).1)
            .unwrap()
    };
    assert_eq!(counter().await, "30000");
    tikv.table("basic", "no_key").await.unwrap().write().append([row("n", 5)]).await.unwrap();
    let last = pairs(&other, key::record_prefix(table.id)).await.pop().unwrap().0;
    assert_eq!(
        (counter().await.as_str(), last),
        ("30001", key::record_key(table.id, Handle::Int(30_001)))
    );
}

#[tokio::test]
async fn what_we_cannot_keep_right_is_refused_by_name() {
    let (cluster, tikv, _) = loaded().await;
    let refused = [
        ("special", "child", "foreign key"),
        ("special", "parent", "foreign key"),
        ("special", "cached", "cached"),
        ("special", "adding_index", "being added"),
        ("special", "adding_column", "being added"),
        ("special", "scratch", "temporary"),
    ];
    for (database, name, cause) in refused {
        let table = tikv.table(database, name).await.unwrap();
        let rows = table.scan().collect().await.unwrap();
        let error = table.write().append([rows]).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Unsupported && error.to_string().contains(cause),
            "{name}: {error}"
        );
    }
    assert_eq!(cluster.counters().calls("KvPrewrite"), 0);
}

#[tokio::test]
async fn ddl_that_starts_during_a_write_rejects_it() {
    let (_cluster, _, other) = loaded().await;
    let (database, table) = definition(&other, "basic", "no_rows").await;
    let mut altered = table.clone();
    altered.columns[1].name = connector_tikv_format::schema::Name::new("renamed");

    let jobs = definition(&other, "mysql", "tidb_ddl_job").await.1;
    let (mut job, mut job_row) = (RowWriter::default(), Vec::new());
    job.push(
        jobs.column("table_ids").unwrap().id as u32,
        Some(format!("7,{}", table.id).as_bytes()),
    );
    job.finish(&mut job_row).unwrap();

    let changes = [
        (meta::table(database, table.id), altered.to_json().unwrap(), "was altered"),
        (key::record_key(jobs.id, Handle::Int(9999)), job_row, "DDL job under way"),
    ];
    for (key, value, cause) in changes {
        // These changes raise no schema version, so a catalog that has seen one would be stale.
        let (cluster, tikv, other) = loaded().await;
        let target = tikv.table("basic", "no_rows").await.unwrap();
        cluster.before("KvPrewrite", async move { put(&other, key, value).await });
        let error = target.write().append([row("id", 1)]).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Conflict && error.to_string().contains(cause),
            "{error}"
        );
        let left = count(tikv.table("basic", "no_rows").await.unwrap()).await;
        assert_eq!((left, cluster.lock_count()), (0, 0));
    }
}

#[tokio::test]
async fn a_zero_date_is_an_error_or_on_request_null() {
    let (_cluster, tikv, _) = loaded().await;
    let error = tikv
        .table("types", "zero_dates")
        .await
        .unwrap()
        .scan()
        .select(["day"])
        .collect()
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains("day") && error.contains("zero_dates = 'null'"), "{error}");

    let mut context = Context::default();
    context.settings.insert("zero_dates".into(), "null".into());
    let table = tikv
        .begin(&context)
        .await
        .unwrap()
        .table(&TableName::new("types", "zero_dates"))
        .await
        .unwrap();
    assert_eq!(table.scan().select(["day"]).collect().await.unwrap().column(0).null_count(), 2);
    let early = table
        .scan()
        .filter(col("day").lt(lit("2021-01-01")))
        .select(["id"])
        .collect()
        .await
        .unwrap();
    assert_eq!(early.num_rows(), 1);
}

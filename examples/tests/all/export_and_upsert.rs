//! The application that exports and upserts, on an embedded cluster.

use std::sync::Arc;

use connector_examples::export_and_upsert::{Address, export, upsert};
use connector_sdk::write::WriteBuilder;
use connector_sdk::{Table, Value};
use connector_tikv::{Options, TikvCatalog};
use connector_tikv_embedded::Cluster;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

#[tokio::test]
async fn an_upsert_keeps_the_columns_that_it_leaves_out_and_the_export_has_them() {
    let cluster = Cluster::start().await.unwrap();
    connector_examples::no_engine::run(cluster.pd_address()).await.unwrap();
    let tikv = TikvCatalog::connect(Options::new([cluster.pd_address()])).await.unwrap();
    let addresses = [(2, "Quito"), (3, "Oslo"), (5, "Bern")]
        .map(|(id, city)| Address { id, city: city.into() });
    let shared = tikv.clone();
    let written = tokio::spawn(async move { upsert(&shared, &addresses).await }).await.unwrap();
    assert_eq!(written.unwrap().counts.unwrap().to_string(), "1 inserted, 1 updated, 1 unchanged");

    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(export(&tikv, 20, file.path()).await.unwrap(), 2);
    let mut batches = ParquetRecordBatchReader::try_new(file.reopen().unwrap(), 10).unwrap();
    let batch = batches.next().unwrap().unwrap();
    let row =
        |row| batch.columns().iter().map(|it| Value::at(it, row).to_string()).collect::<Vec<_>>();
    let mut rows = [row(0), row(1)];
    rows.sort();
    assert_eq!(rows, [["2", "Quito", "40.00"], ["3", "Oslo", "30.25"]]);
}

/// Handles can be shared between tasks. The compiler checks this.
const _: fn() = || {
    fn shared<T: Clone + Send + Sync>() {}
    fn sent<T: Send + Sync>() {}
    shared::<TikvCatalog>();
    shared::<Arc<dyn Table>>();
    sent::<WriteBuilder>();
};

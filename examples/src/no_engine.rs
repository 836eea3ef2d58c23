//! An application that writes and queries TiKV with no SQL engine.

use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use connector_sdk::expr::{Function, Measure, col, lit};
use connector_sdk::{Dialect, Result, TableExt, TableName};
use connector_tikv::{Options, TikvCatalog};

/// Makes `test.orders` on the cluster at `pd`, fills it, and totals the larger orders by city.
pub async fn run(pd: String) -> Result<RecordBatch> {
    let tikv = TikvCatalog::connect(Options::new([pd])).await?;
    let columns = "(id BIGINT PRIMARY KEY, city VARCHAR(20), total DECIMAL(9,2), KEY (city))";
    tikv.create_table_from(&TableName::new("test", "orders"), columns).await?;

    // Values are cast to their columns' types, and all rows commit together.
    let orders = RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(vec![1, 2, 3, 4])) as ArrayRef),
        ("city", Arc::new(StringArray::from(vec!["Oslo", "Lima", "Oslo", "Lima"]))),
        ("total", Arc::new(StringArray::from(vec!["12.50", "40", "30.25", "2"]))),
    ])?;
    tikv.table("test", "orders").await?.write().append([orders]).await?;

    // A table is a snapshot, so it is loaded again. TiKV filters and sums; only groups come back.
    let totals = (tikv.table("test", "orders").await?.scan())
        .filter(col("total").gt(lit(10)))
        .aggregate([col("city")], [Measure::new(Function::Sum, col("total"))])
        .order_by([col("city").asc()])
        .collect()
        .await?;
    tikv.close().await?;
    Ok(totals)
}

//! An application with no engine: it exports part of a table to Parquet, and upserts its own structs.

use std::fs::File;
use std::path::Path;

use connector_sdk::expr::{col, lit};
use connector_sdk::write::Written;
use connector_sdk::{Error, Result, TableExt, rows};
use connector_tikv::TikvCatalog;
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use serde::{Deserialize, Serialize};

/// Streams the orders above `least` into a file, and counts them. TiKV applies the filter.
pub async fn export(tikv: &TikvCatalog, least: i64, path: &Path) -> Result<usize> {
    let orders = tikv.table("test", "orders").await?.scan().filter(col("total").gt(lit(least)));
    let file = File::create(path).map_err(Error::invalid)?;
    let mut parquet = ArrowWriter::try_new(file, orders.schema()?, None).map_err(Error::invalid)?;
    let (mut batches, mut count) = (orders.stream().await?, 0);
    while let Some(batch) = batches.try_next().await? {
        parquet.write(&batch).map_err(Error::invalid)?;
        count += batch.num_rows();
    }
    parquet.close().map_err(Error::invalid)?;
    Ok(count)
}

/// Where an order is to go.
#[derive(Serialize, Deserialize)]
pub struct Address {
    /// The order's key.
    pub id: i64,
    /// Its city.
    pub city: String,
}

/// Adds the orders that are new. The others get their city, and keep their total.
pub async fn upsert(tikv: &TikvCatalog, addresses: &[Address]) -> Result<Written> {
    let batch = rows::to_batch(&rows::schema_of::<Address>()?, addresses)?;
    tikv.table("test", "orders").await?.write().upsert([batch]).await
}

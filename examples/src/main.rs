//! Runs each example on an embedded cluster, and prints what it returns.

use std::error::Error;

use connector_engine::{TextFormat, TextWriter};
use connector_examples::{no_engine, squares};
use connector_tikv_embedded::Cluster;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let cluster = Cluster::start().await?;
    let totals = no_engine::run(cluster.pd_address()).await?;
    let sum =
        squares::run("SELECT SUM(square) FROM (SELECT * FROM squares LIMIT 10) first").await?;
    for batch in [totals].into_iter().chain(sum) {
        TextWriter::new(TextFormat::Csv, batch.schema_ref(), std::io::stdout())?.write(&batch)?;
    }
    Ok(())
}

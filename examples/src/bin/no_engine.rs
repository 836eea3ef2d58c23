//! Runs the application in `no_engine.rs` on an embedded cluster, and prints its answer.

use connector_sdk::Value;
use connector_tikv_embedded::Cluster;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cluster = Cluster::start().await?;
    let totals = connector_examples::no_engine::run(cluster.pd_address()).await?;
    for row in 0..totals.num_rows() {
        println!("{}: {}", Value::at(totals.column(0), row), Value::at(totals.column(1), row));
    }
    Ok(())
}

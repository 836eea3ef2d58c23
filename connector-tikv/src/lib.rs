//! Reads and writes TiDB's tables straight from TiKV, as Arrow.
//!
//! ```no_run
//! use connector_sdk::TableExt;
//! use connector_sdk::expr::{col, lit};
//! use connector_tikv::{Options, TikvCatalog};
//!
//! # async fn example() -> connector_sdk::Result<()> {
//! let tikv = TikvCatalog::connect(Options::new(["127.0.0.1:2379"])).await?;
//! let orders = tikv.table("shop", "orders").await?;
//! let large = orders.scan().filter(col("total").gt(lit(1000))).collect().await?;
//! tikv.table("shop", "large_orders").await?.write().append([large]).await?;
//! # Ok(()) }
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `cluster` | Keys and values: PD, regions, retries, locks, snapshots and two-phase commit |
//! | `catalog` | TiDB's definitions and counters, and DDL |
//! | `scan` | Pushdown, access paths, and reading regions |
//! | `rows` | What a definition demands of rows: casts, defaults, generated columns and partitions |
//! | `write` | Encoding and committing rows |
//! | `check` | Comparing rows with indexes |

mod catalog;
mod check;
mod cluster;
mod error;
mod options;
mod rows;
mod scan;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::{Connector, Opened, Result, Workers};

pub use catalog::TikvCatalog;
pub use connector_sdk as sdk;
pub use options::{Options, Tls};
pub use tikv_client::{Config, Timestamp};

/// The connector, for a [`Registry`](connector_sdk::Registry).
#[derive(Clone, Copy, Debug, Default)]
pub struct Tikv;

#[async_trait]
impl Connector for Tikv {
    const NAME: &'static str = "tikv";
    type Options = Options;

    async fn open(&self, options: Options) -> Result<Opened> {
        Ok(Opened::Catalog(Arc::new(TikvCatalog::connect(options).await?)))
    }

    async fn workers(&self, options: Options) -> Result<Workers> {
        catalog::register_collations();
        let cluster = cluster::Cluster::connect(&options).await?;
        let workers = Workers::default().with_reader(scan::TikvReader(cluster.clone()));
        Ok(workers.with_writer(write::TikvWriter::new(cluster)))
    }
}

//! TiDB's catalog, read from its keys in TiKV.

mod backfill;
mod bare;
mod bookkeeping;
mod cache;
mod collations;
mod columns;
mod ddl;
mod draft;
mod grammar;
mod histogram;
mod ids;
mod meta;
mod replication;
mod settings;
mod statistics;
mod system;
mod table;
mod tidb;
mod transaction;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::{
    BulkLoads, Catalog, Context, Ddl, Dialect, Error, Jobs, Result, Table, TableName, Transaction,
};
use tikv_client::{Timestamp, TimestampExt};
use tokio::sync::{OnceCell, watch};

pub(crate) use bookkeeping::{Book, Note};
pub(crate) use collations::register as register_collations;
pub(crate) use columns::field as field_of;
pub(crate) use draft::Draft;
pub(crate) use grammar::{Volatile, is_json, parse_expression};
pub(crate) use histogram::Histogram;
pub(crate) use ids::Counter;
pub(crate) use settings::{AccessPath, Settings};
pub(crate) use statistics::{Statistics, Subject};
pub(crate) use system::System;
pub(crate) use table::{Definition, KeyPart, PARTITION_ID, ROW_ID, TikvTable};
pub(crate) use tidb::RowDelta;
pub(crate) use transaction::TikvTransaction;

use crate::Options;
use crate::cluster::Cluster;

/// An ANALYZE that follows a write at once would have these rows added to its own count.
const MOST_ROWS_TOLD_LATER: u64 = 16;

/// A connection to a cluster. Clones share it.
#[derive(Clone)]
pub struct TikvCatalog {
    cluster: Arc<Cluster>,
    tidb: Option<Arc<tidb::Tidb>>,
    max_transaction_size: u64,
    /// Set once TiDB is seen to own the cluster, which it then does for good.
    system: Arc<OnceCell<Arc<System>>>,
    cache: Arc<cache::Cache>,
    statistics: Arc<statistics::StatisticsCache>,
    /// Work that may have a draft to drop holds a receiver of it.
    cleaning: watch::Sender<()>,
}

impl TikvCatalog {
    /// Connects to PD. A wrong address fails here, within a few seconds.
    pub async fn connect(options: Options) -> Result<Self> {
        register_collations();
        let tidb = options.tidb.as_ref().map(tidb::Tidb::at).transpose()?.map(Arc::new);
        Ok(Self {
            cluster: Cluster::connect(&options).await?,
            tidb,
            max_transaction_size: options.max_transaction_size,
            system: Arc::default(),
            cache: Arc::default(),
            statistics: Arc::default(),
            cleaning: watch::Sender::default(),
        })
    }

    /// A table as it is now. It keeps reading that snapshot, and holds GC back until it is dropped,
    /// so load it anew to see later writes. [`Catalog::begin`] gives several tables one snapshot.
    pub async fn table(&self, database: &str, table: &str) -> Result<Arc<dyn Table>> {
        self.begin(&Context::default()).await?.table(&TableName::new(database, table)).await
    }

    /// A fresh timestamp from PD.
    pub async fn current_timestamp(&self) -> Result<Timestamp> {
        Ok(Timestamp::from_version(self.cluster.timestamp().await?))
    }

    /// Call it before the program ends. It lets garbage collection pass the snapshots that have been
    /// dropped, which otherwise takes ten seconds, or two minutes once the process has gone. It
    /// also waits until TiDB's statistics have been told of the rows that were written, and until
    /// each bulk load has ended or been removed.
    pub async fn close(self) -> Result<()> {
        self.cleaning.closed().await;
        if let Some(tidb) = &self.tidb {
            tidb.send_counts(&self.cluster).await;
        }
        self.cluster.release_holds().await
    }

    pub(crate) fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    /// [`TikvCatalog::close`] waits until this is dropped.
    pub(crate) fn delay_closing(&self) -> watch::Receiver<()> {
        self.cleaning.subscribe()
    }

    /// For work that a `Drop` starts.
    fn in_background(&self, work: impl Future<Output = Result<()>> + Send + 'static) {
        let cleaning = self.delay_closing();
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        runtime.spawn(async move {
            if let Err(error) = work.await {
                tracing::warn!(%error, "cleaning up failed");
            }
            drop(cleaning);
        });
    }

    /// TiDB's SQL port, or an error that says `why` it is needed.
    pub(crate) fn tidb(&self, why: &str) -> Result<&tidb::Tidb> {
        let refusal =
            || Error::unsupported(format!("{why}; give its address with the tidb option"));
        self.tidb.as_deref().ok_or_else(refusal)
    }

    /// Has TiDB's statistics learn what a commit did to each table's partitions.
    pub(crate) async fn count_rows(&self, tables: Vec<(i64, &BTreeMap<i64, RowDelta>)>) {
        let Some(tidb) = self.tidb.clone() else { return };
        let rows = tables.iter().flat_map(|(_, partitions)| partitions.values());
        let is_large = rows.map(|delta| delta.modified).sum::<u64>() > MOST_ROWS_TOLD_LATER;
        let (is_first, cluster) = (tidb.count(tables.into_iter()), self.cluster.clone());
        if is_large {
            tidb.send_counts(&cluster).await;
        } else if is_first {
            tokio::spawn(async move { tidb.send_counts_soon(&cluster).await });
        }
    }
}

#[async_trait]
impl Catalog for TikvCatalog {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        Ok(Arc::new(TikvTransaction::begin(self, Settings::of(context)?, None).await?))
    }

    fn jobs(&self) -> Option<&dyn Jobs> {
        Some(self)
    }

    fn ddl(&self) -> Option<&dyn Ddl> {
        Some(self)
    }

    fn bulk_loads(&self) -> Option<&dyn BulkLoads> {
        Some(self)
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<bool> {
        Settings::default().set(name, value)
    }
}

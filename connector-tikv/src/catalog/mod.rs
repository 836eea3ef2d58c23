//! TiDB's catalog, read from its keys in TiKV.

mod bare;
mod cache;
mod collations;
mod columns;
mod ddl;
mod generated;
mod grammar;
mod histogram;
mod ids;
mod meta;
mod settings;
mod statistics;
mod system;
mod table;
mod tidb;
mod transaction;

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::{
    Catalog, Context, Ddl, Dialect, Result, Secret, Table, TableName, Transaction,
};
use tikv_client::{Timestamp, TimestampExt};
use tokio::sync::OnceCell;

pub(crate) use collations::register as register_collations;
pub(crate) use generated::Generated;
pub(crate) use grammar::parse_expression;
pub(crate) use histogram::Histogram;
pub(crate) use ids::Counter;
pub(crate) use settings::{AccessPath, Settings};
pub(crate) use statistics::{Statistics, Subject};
pub(crate) use system::System;
pub(crate) use table::{Definition, KeyPart, TikvTable};
pub(crate) use transaction::TikvTransaction;

use crate::Options;
use crate::cluster::Cluster;

/// A connection to a cluster. Clones share it.
#[derive(Clone)]
pub struct TikvCatalog {
    cluster: Arc<Cluster>,
    tidb: Option<Secret>,
    /// Set once TiDB is seen to own the cluster, which it then does for good.
    system: Arc<OnceCell<Arc<System>>>,
    cache: Arc<cache::Cache>,
    statistics: Arc<statistics::StatisticsCache>,
}

impl TikvCatalog {
    /// Connects to PD. A wrong address fails here, within a few seconds.
    pub async fn connect(options: Options) -> Result<Self> {
        register_collations();
        options.tidb.as_ref().map(tidb::parse_url).transpose()?;
        Ok(Self {
            cluster: Cluster::connect(&options).await?,
            tidb: options.tidb,
            system: Arc::default(),
            cache: Arc::default(),
            statistics: Arc::default(),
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
    /// dropped, which otherwise takes ten seconds, or two minutes once the process has gone.
    pub async fn close(self) -> Result<()> {
        self.cluster.release_holds().await
    }
}

#[async_trait]
impl Catalog for TikvCatalog {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        Ok(Arc::new(TikvTransaction::begin(self, Settings::of(context)?).await?))
    }

    fn ddl(&self) -> Option<&dyn Ddl> {
        Some(self)
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<bool> {
        Settings::default().set(name, value)
    }
}

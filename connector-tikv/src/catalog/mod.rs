//! TiDB's catalog, read from its keys in TiKV.

mod bare;
mod columns;
mod ddl;
mod grammar;
mod ids;
mod meta;
mod system;
mod table;
mod tidb;
mod transaction;

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::{
    Catalog, Context, Ddl, Dialect, Error, Result, Secret, Table, TableName, Transaction,
};
use connector_tikv_format::ZeroDates;
use tikv_client::{Timestamp, TimestampExt};
use tokio::sync::OnceCell;

pub(crate) use ids::Counter;
pub(crate) use system::System;
pub(crate) use table::{Definition, TikvTable};
use transaction::TikvTransaction;

use crate::Options;
use crate::cluster::Cluster;

const ZERO_DATES: &str = "zero_dates";

/// A connection to a cluster. Clones share it.
#[derive(Clone)]
pub struct TikvCatalog {
    cluster: Arc<Cluster>,
    tidb: Option<Secret>,
    /// Set once TiDB is seen to own the cluster, which it then does for good.
    system: Arc<OnceCell<Arc<System>>>,
}

impl TikvCatalog {
    /// Connects to PD. A wrong address fails here, within a few seconds.
    pub async fn connect(options: Options) -> Result<Self> {
        columns::register_collations();
        options.tidb.as_ref().map(tidb::parse_url).transpose()?;
        Ok(Self {
            cluster: Cluster::connect(&options).await?,
            tidb: options.tidb,
            system: Arc::default(),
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

fn zero_dates(value: &str) -> Result<ZeroDates> {
    match value.to_lowercase().as_str() {
        "error" => Ok(ZeroDates::Error),
        "null" => Ok(ZeroDates::Null),
        _ => Err(Error::invalid(format!("{ZERO_DATES} is 'error' or 'null', not '{value}'"))),
    }
}

#[async_trait]
impl Catalog for TikvCatalog {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        let is_utc = |zone: &String| ["utc", "+00:00"].contains(&zone.to_lowercase().as_str());
        let refusals = [
            (context.as_of.is_some(), "reading as of a past time"),
            (!context.time_zone.iter().all(is_utc), "a time zone other than UTC"),
            (context.user.is_some(), "checking a user's rights"),
        ];
        if let Some((_, what)) = refusals.iter().find(|(asked, _)| *asked) {
            return Err(Error::unsupported(format!("{what} is not supported on TiKV")));
        }
        let zero_dates = context
            .settings
            .get(ZERO_DATES)
            .map_or(Ok(ZeroDates::Error), |value| zero_dates(value))?;
        Ok(Arc::new(TikvTransaction::begin(self, zero_dates).await?))
    }

    fn ddl(&self) -> Option<&dyn Ddl> {
        Some(self)
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<bool> {
        if name == ZERO_DATES { zero_dates(value).map(|_| true) } else { Ok(false) }
    }
}

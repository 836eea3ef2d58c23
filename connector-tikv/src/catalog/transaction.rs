//! One timestamp, for a statement's definitions, its reads and its writes.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::write::JointWrites;
use connector_sdk::{Error, Result, Table, TableName, Transaction};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::schema::{DbInfo, TableInfo};
use parking_lot::Mutex;

use super::meta::{self, Listed};
use super::{Definition, System, TikvCatalog, TikvTable};
use crate::cluster::Snapshot;
use crate::write::Pending;

pub(super) struct TikvTransaction {
    snapshot: Snapshot,
    system: Option<Arc<System>>,
    zero_dates: ZeroDates,
    databases: Vec<DbInfo>,
    tables: Mutex<HashMap<i64, Arc<Vec<Listed>>>>,
    pending: Pending,
}

impl TikvTransaction {
    pub async fn begin(catalog: &TikvCatalog, zero_dates: ZeroDates) -> Result<Self> {
        let snapshot = Snapshot::new(catalog.cluster.clone(), catalog.cluster.timestamp().await?);
        let (hold, system, databases) = tokio::try_join!(
            catalog.cluster.hold(snapshot.ts),
            catalog.system(&snapshot),
            meta::databases(&snapshot)
        )?;
        let pending =
            Pending::new(catalog.cluster.clone(), snapshot.ts, hold.into(), system.clone());
        Ok(Self { snapshot, system, zero_dates, databases, tables: Mutex::default(), pending })
    }

    async fn listing(&self, database: &DbInfo) -> Result<Arc<Vec<Listed>>> {
        if let Some(tables) = self.tables.lock().get(&database.id) {
            return Ok(tables.clone());
        }
        let tables = Arc::new(meta::tables(&self.snapshot, database).await?);
        self.tables.lock().insert(database.id, tables.clone());
        Ok(tables)
    }

    pub async fn find(&self, name: &TableName) -> Result<(&DbInfo, TableInfo)> {
        let database = meta::find_database(&self.databases, &name.namespace);
        let database = database.map_err(|error| error.context(format!("table {name}")))?;
        Ok((database, meta::find_table(&self.listing(database).await?, name)?))
    }
}

impl TikvCatalog {
    /// `None` on a bare cluster.
    pub(super) async fn system(&self, snapshot: &Snapshot) -> Result<Option<Arc<System>>> {
        if !self.system.initialized() && !System::is_present(snapshot).await? {
            return Ok(None);
        }
        Ok(Some(
            self.system
                .get_or_try_init(|| async { System::load(snapshot).await.map(Arc::new) })
                .await?
                .clone(),
        ))
    }
}

fn sorted(names: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names
}

#[async_trait]
impl Transaction for TikvTransaction {
    async fn namespaces(&self) -> Result<Vec<String>> {
        Ok(sorted(self.databases.iter().map(|database| database.name.to_string())))
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        let tables = self.listing(meta::find_database(&self.databases, namespace)?).await?;
        Ok(sorted(tables.iter().map(|table| table.name.to_string())))
    }

    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let (database, info) = self.find(name).await?;
        let kinds = [
            (info.view.is_some(), "a view"),
            (info.sequence.is_some(), "a sequence"),
            (info.temp_table_type != 0, "a temporary table"),
        ];
        if let Some((_, kind)) = kinds.iter().find(|(is, _)| *is) {
            return Err(Error::unsupported(format!("{name} is {kind}, which has no rows in TiKV")));
        }
        let definition = Definition {
            database_id: database.id,
            database: database.name.to_string(),
            info,
            new_collations: self.system.as_ref().is_none_or(|system| system.new_collations),
        };
        Ok(Arc::new(TikvTable::new(definition, self.zero_dates, self.pending.clone())))
    }

    fn joint_writes(&self) -> Option<&dyn JointWrites> {
        Some(&self.pending)
    }
}

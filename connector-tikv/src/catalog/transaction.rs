//! One timestamp, for a statement's definitions, its reads and its writes.

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::write::JointWrites;
use connector_sdk::{Error, ErrorKind, Result, Table, TableName, Transaction};

use super::cache::Definitions;
use super::{Book, Definition, Settings, System, TikvCatalog, TikvTable};
use crate::cluster::{Cluster, Hold, Snapshot, describe_timestamp};
use crate::write::Pending;

/// Clones share the transaction.
#[derive(Clone)]
pub(crate) struct TikvTransaction {
    pub catalog: TikvCatalog,
    pub settings: Settings,
    /// Its hold on GC, and what it has written.
    pub pending: Pending,
    snapshot: Arc<Snapshot>,
    system: Option<Arc<System>>,
    definitions: Arc<Definitions>,
}

impl TikvTransaction {
    /// A `job` has its id stored with the commit.
    pub(super) async fn begin(
        catalog: &TikvCatalog,
        settings: Settings,
        job: Option<(Book, &str)>,
    ) -> Result<Self> {
        let cluster = &catalog.cluster;
        let now = Snapshot::new(cluster.clone(), cluster.timestamp().await?);
        let hold = match settings.as_of {
            Some(past) => hold_past(cluster, past, now.ts).await?,
            None => cluster.hold(now.ts).await?,
        };
        let snapshot = Arc::new(Snapshot::new(cluster.clone(), settings.as_of.unwrap_or(now.ts)));
        let (system, definitions) =
            tokio::try_join!(catalog.system(&now), catalog.cache.at(&snapshot))?;
        let note = match job {
            Some((book, id)) => Some(book.job(&now, id).await?),
            None => None,
        };
        let pending = Pending::new(catalog.clone(), snapshot.ts, hold.into(), system.clone(), note);
        Ok(Self { catalog: catalog.clone(), settings, pending, snapshot, system, definitions })
    }

    /// The transaction of one write, which may have begun later than this one.
    pub fn of(&self, pending: Pending) -> Self {
        let snapshot = Arc::new(Snapshot::new(self.cluster().clone(), pending.start_ts()));
        Self { pending, snapshot, ..self.clone() }
    }

    pub fn size_limit(&self) -> u64 {
        self.settings.max_transaction_size.unwrap_or(self.catalog.max_transaction_size)
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.catalog.cluster
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn is_beside_tidb(&self) -> bool {
        self.system.is_some()
    }

    pub(super) async fn definition(&self, name: &TableName) -> Result<Definition> {
        let (database, info) = self.definitions.table(&self.snapshot, name).await?;
        Ok(Definition {
            database_id: database.id,
            database: database.name.to_string(),
            info,
            new_collations: self.system.as_ref().is_none_or(|system| system.new_collations),
        })
    }
}

/// A read in the future would make TiKV delay other clients' commits, or stop. One behind the safe
/// point would get what GC has left, with no error.
async fn hold_past(cluster: &Cluster, past: u64, now: u64) -> Result<Hold> {
    let refusal = |reason: String| {
        Error::invalid(format!("cannot read as of {}: {reason}", describe_timestamp(past)))
    };
    if past > now {
        return Err(refusal(format!(
            "that is in the future; it is now {}",
            describe_timestamp(now)
        )));
    }
    let hold = cluster.hold(past).await;
    let safe_point = cluster.gc_safe_point().await?;
    match hold {
        _ if past < safe_point => {
            Err(refusal(format!("the GC safe point is at {}", describe_timestamp(safe_point))))
        }
        Err(error) if error.kind() == ErrorKind::Conflict => {
            Err(refusal("that is behind the GC safe point".into()))
        }
        hold => hold,
    }
}

impl TikvCatalog {
    /// A table with a foreign key that refers to `table`, if there is any at `snapshot`.
    pub(crate) async fn referrer(
        &self,
        snapshot: &Snapshot,
        table: &Definition,
    ) -> Result<Option<TableName>> {
        self.cache.at(snapshot).await?.referrer(snapshot, &table.name()).await
    }

    /// `None` on a bare cluster.
    pub(super) async fn system(&self, snapshot: &Snapshot) -> Result<Option<Arc<System>>> {
        if !self.system.initialized() && !System::is_present(snapshot).await? {
            return Ok(None);
        }
        let load = || async {
            System::load(snapshot, &*self.cache.at(snapshot).await?).await.map(Arc::new)
        };
        Ok(Some(self.system.get_or_try_init(load).await?.clone()))
    }
}

fn sorted(mut names: Vec<String>) -> Vec<String> {
    names.sort();
    names
}

#[async_trait]
impl Transaction for TikvTransaction {
    async fn namespaces(&self) -> Result<Vec<String>> {
        Ok(sorted(
            self.definitions.databases.iter().map(|database| database.name.to_string()).collect(),
        ))
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        self.definitions
            .names(&self.snapshot, self.definitions.database(namespace)?)
            .await
            .map(sorted)
    }

    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let definition = self.definition(name).await?;
        let info = &definition.info;
        let kinds = [(info.view.is_some(), "a view"), (info.sequence.is_some(), "a sequence")];
        if let Some((_, kind)) = kinds.iter().find(|(is, _)| *is) {
            return Err(Error::unsupported(format!("{name} is {kind}, which has no rows in TiKV")));
        }
        Ok(Arc::new(TikvTable::new(definition, self.clone())))
    }

    fn joint_writes(&self) -> Option<&dyn JointWrites> {
        Some(&self.pending)
    }
}

//! A table under a passing name, while a bulk load fills it.
//!
//! The name holds the timestamp of a lock that its loader keeps alive. A draft whose lock has expired
//! was left by a crash, and the next load drops it. Whichever comes first of that drop and the
//! loader's rename makes the other fail.

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::datatypes::FieldRef;
use connector_sdk::{
    BulkLoads, Context, Ddl, Dialect, Error, ErrorKind, Result, Table, TableName, Transaction,
};
use parking_lot::Mutex;

use super::{Settings, TikvCatalog, TikvTable, TikvTransaction, bare, replication};
use crate::cluster::{Hold, Primary};
use crate::error::renamed;
use crate::write::{Staged, spare_key};

const PREFIX: &str = "_bulk_load_";
/// Drafts are locked before they have an id, and no table has this one.
const NO_TABLE: i64 = 0;
/// A name with a smaller number is one that a user chose.
const LEAST_TIMESTAMP: u64 = 1 << 58;

/// Dropping it discards the table, unless that was published.
pub(crate) struct Draft {
    catalog: TikvCatalog,
    /// The name that it is to have.
    pub name: TableName,
    passing: TableName,
    /// `None` once it is published, discarded or left.
    lock: Mutex<Option<Primary>>,
    /// TiDB's garbage collection rolls back the locks that it passes, alive or not.
    _hold: Hold,
}

impl Draft {
    /// The table is yet to be created.
    async fn lock(catalog: &TikvCatalog, name: TableName) -> Result<Self> {
        let (catalog, ts) = (catalog.clone(), catalog.cluster.timestamp().await?);
        let _hold = catalog.cluster.hold(ts).await?;
        let lock = Primary::new(catalog.cluster.clone(), ts, spare_key(NO_TABLE, ts)).await?;
        lock.lock().await?;
        let passing = TableName::new(&name.namespace, format!("{PREFIX}{ts}"));
        Ok(Self { catalog, name, passing, lock: Some(lock).into(), _hold })
    }

    /// Discards it. The error that led here matters more than one from that.
    pub async fn fail(&self, error: Error) -> Error {
        let _ = self.discard().await;
        self.named(error)
    }

    pub fn named(&self, error: Error) -> Error {
        renamed(error, &self.passing.table, &self.name.table)
    }

    /// Gives the table its name. A reply may be lost, so what counts is which table has that name.
    pub async fn publish(&self, table_id: i64) -> Result<()> {
        let rename = async {
            replication::refuse(&self.catalog.cluster).await?;
            self.catalog.rename_table(&self.passing, &self.name).await
        };
        if let Err(error) = rename.await {
            let now = async { self.catalog.now().await?.definition(&self.name).await };
            if !now.await.is_ok_and(|table| table.info.id == table_id) {
                return Err(error);
            }
        }
        self.leave().await;
        Ok(())
    }

    /// Gives up the table without dropping it. If it is still a draft, a later load does that.
    pub async fn leave(&self) {
        let lock = self.lock.lock().take();
        release(lock).await;
    }

    pub fn discard(&self) -> impl Future<Output = Result<()>> + use<> {
        let (catalog, name, lock) =
            (self.catalog.clone(), self.passing.clone(), self.lock.lock().take());
        async move {
            let dropped = if lock.is_some() { catalog.drop_draft(&name).await } else { Ok(()) };
            release(lock).await;
            dropped
        }
    }
}

/// If this fails, the lock expires.
async fn release(lock: Option<Primary>) {
    if let Some(lock) = lock {
        let _ = lock.roll_back(Vec::new()).await;
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.lock.get_mut().is_some() {
            self.catalog.in_background(self.discard());
        }
    }
}

#[async_trait]
impl BulkLoads for TikvCatalog {
    async fn stage(
        &self,
        context: &Context,
        name: &TableName,
        body: &str,
        more: &[FieldRef],
    ) -> Result<Arc<dyn Table>> {
        let settings = Settings { max_transaction_size: Some(u64::MAX), ..Settings::of(context)? };
        if settings.as_of.is_some() {
            return Err(Error::invalid(format!("table {name} cannot be loaded as of a past time")));
        }
        let before = self.now().await?;
        if let Err(error) = self.drop_dead_drafts(&before).await {
            tracing::warn!(%error, "what an earlier bulk load left was not dropped");
        }
        let tables = before.tables(&name.namespace).await?;
        if tables.iter().any(|known| known.to_lowercase() == name.table.to_lowercase()) {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format!("table {name} already exists"),
            ));
        }
        bare::check_name(&name.table)?;
        replication::refuse(&self.cluster).await?;

        // On a task of its own: if the caller is dropped, the DROP must not overtake the CREATE.
        let (catalog, context, cleaning) = (self.clone(), context.clone(), self.delay_closing());
        let (name, body, more) = (name.clone(), self.named_after(name, body)?, more.to_vec());
        let staging = async move {
            let draft = Draft::lock(&catalog, name).await?;
            let created = async {
                catalog.create_table_in(&context, &draft.passing, &body, &more).await?;
                let transaction = TikvTransaction::begin(&catalog, settings, None).await?;
                let table = transaction.definition(&draft.passing).await?;
                let has_ttl = table.info.ttl_info.as_ref().is_some_and(|ttl| ttl.enable);
                if has_ttl && transaction.is_beside_tidb() {
                    return Err(Error::unsupported(format!(
                        "table {table}: its TTL would delete rows during a bulk load; \
                         load it with TTL_ENABLE = 'OFF', and turn that on afterwards"
                    )));
                }
                Ok(TikvTable::new(table, transaction))
            };
            let staged = match created.await {
                Ok(table) => Ok(Arc::new(Staged::new(table, draft)) as Arc<dyn Table>),
                Err(error) => Err(draft.fail(error).await),
            };
            Ok::<_, Error>((staged?, cleaning))
        };
        Ok(tokio::spawn(staging).await??.0)
    }
}

impl TikvCatalog {
    /// Starts a bulk load: a table that appears under this name, whole, when one append to it has
    /// been committed. `definition` is what would follow the name in CREATE TABLE.
    ///
    /// ```no_run
    /// # use connector_sdk::TableExt;
    /// # async fn example(tikv: connector_tikv::TikvCatalog, batches: Vec<connector_sdk::arrow::array::RecordBatch>) -> connector_sdk::Result<()> {
    /// let orders = tikv.bulk_load("shop", "orders", "(id BIGINT PRIMARY KEY, total INT)").await?;
    /// orders.write().append(batches).await?;
    /// # Ok(()) }
    /// ```
    pub async fn bulk_load(
        &self,
        database: &str,
        table: &str,
        definition: &str,
    ) -> Result<Arc<dyn Table>> {
        self.stage(&Context::default(), &TableName::new(database, table), definition, &[]).await
    }

    async fn now(&self) -> Result<TikvTransaction> {
        TikvTransaction::begin(self, Settings::default(), None).await
    }

    async fn drop_dead_drafts(&self, now: &TikvTransaction) -> Result<()> {
        for database in now.namespaces().await? {
            for table in now.tables(&database).await? {
                if let Some(ts) = table.strip_prefix(PREFIX).and_then(|ts| ts.parse().ok())
                    && (LEAST_TIMESTAMP..now.snapshot().ts).contains(&ts)
                    && self.cluster.has_ended(spare_key(NO_TABLE, ts), ts).await?
                    && let Err(error) = self.drop_draft(&TableName::new(&database, &table)).await
                {
                    tracing::warn!(%error, database, table, "a dead draft was not dropped");
                }
            }
        }
        Ok(())
    }

    async fn drop_draft(&self, name: &TableName) -> Result<()> {
        match self.drop_table(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            dropped => dropped,
        }
    }
}

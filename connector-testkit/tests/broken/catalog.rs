//! The wrapper's fixture, catalog and tables, with the bugs that those can have.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use connector_sdk::arrow::datatypes::{Field, Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{Absent, Assignment, BatchWrites, Committer, Outcome, StreamingWrite};
use connector_sdk::{
    Access, Catalog, Context, Envelope, Error, ErrorKind, FieldExt, Opened, Result, Table,
    TableDefinition, TableName, Transaction, async_trait,
};
use connector_testkit::Claim::*;
use connector_testkit::memory::{Memory, MemoryCatalog, NO_CASE, Options};
use connector_testkit::{Claims, Fault, Fixture};
use parking_lot::Mutex;

use crate::Bug;
use crate::write::Staging;

pub const TOKEN: &str = "open-sesame";

/// What all connections to one system share.
#[derive(Default)]
pub struct System {
    pub memory: Memory,
    pub staging: Staging,
    pub commit_fault: Mutex<Option<Fault>>,
    pub last_scan: Mutex<Vec<Envelope>>,
    /// Which scan the open cursors belong to.
    pub reading: Mutex<usize>,
    pub open_cursors: AtomicUsize,
    created: Mutex<Vec<TableName>>,
    /// What was asked for, of the tables that were made otherwise.
    defined: Mutex<HashMap<TableName, TableDefinition>>,
}

#[derive(Clone)]
pub struct Broken {
    pub bug: Bug,
    pub system: Arc<System>,
    pub connection: u64,
    /// Whether its text columns are marked as trimmed.
    pub is_trimmed: bool,
    has_namespaces: bool,
}

impl Broken {
    pub fn new(bug: Bug, is_trimmed: bool, has_namespaces: bool) -> Self {
        Self { bug, system: Arc::default(), connection: 0, is_trimmed, has_namespaces }
    }

    /// Some bugs take complete answers, or rows in one order, and so one partition.
    pub fn has_one_partition(&self) -> bool {
        use Bug::*;
        matches!(
            self.bug,
            LimitZeroMeansAll | DistinctIgnored | NoRowForEmptyInput | SnapshotHidesOnlyNewRows
        )
    }

    fn inner(&self) -> Arc<MemoryCatalog> {
        self.system
            .memory
            .catalog(Options { partitions: if self.has_one_partition() { 1 } else { 3 } })
    }

    pub async fn latest(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        self.inner().begin(&Context::default()).await?.table(name).await
    }
}

#[async_trait]
impl Fixture for Broken {
    fn claims(&self) -> Claims {
        Claims::tables_of(|_| true)
            .collation(NO_CASE.name())
            .secret(TOKEN)
            .with([Read, Filters, Columns, Aggregate, TopN, Statistics, Ordering])
            .with([Append, Upsert, Replace, Overwrite, OverwriteWhere, RowChanges, Streaming])
            .with(self.has_namespaces.then_some(Namespaces))
            .with([JointWrites, Retries, Authorizer, Ddl, PrimaryKeys, UniqueKeys])
            .with([Snapshot, Atomic, ExactlyOnce, CloseEstimates])
            .with((self.bug != Bug::LimitNotClaimed).then_some(Limit))
    }

    async fn open(&self) -> Result<Opened> {
        Ok(Opened::Catalog(Arc::new(Self { connection: fastrand::u64(..), ..self.clone() })))
    }

    async fn leftovers(&self) -> Result<Option<Vec<String>>> {
        Ok(Some(self.system.staging.names()))
    }

    async fn inject(&self, fault: Fault) -> Result<bool> {
        match fault {
            Fault::ReadFails => self.system.memory.inject(fault),
            _ => *self.system.commit_fault.lock() = Some(fault),
        }
        Ok(true)
    }
}

#[async_trait]
impl Catalog for Broken {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        let context =
            if self.bug == Bug::AsOfReadsThePresent { &Context::default() } else { context };
        Ok(Arc::new(BrokenTransaction(self.clone(), self.inner().begin(context).await?)))
    }

    fn ddl(&self) -> Option<&dyn connector_sdk::Ddl> {
        Some(self)
    }

    fn authorizer(&self) -> Option<&dyn connector_sdk::Authorizer> {
        Some(self)
    }

    fn check_setting(&self, _name: &str, _value: &str) -> Result<bool> {
        Ok(self.bug == Bug::EverySettingAccepted)
    }
}

#[async_trait]
impl connector_sdk::Authorizer for Broken {
    async fn check(&self, user: &str, _table: &TableName, _access: Access) -> Result<()> {
        match self.bug {
            Bug::UnknownUserHasEveryRight => Ok(()),
            _ => Err(Error::new(ErrorKind::Denied, format!("there is no user {user}"))),
        }
    }
}

#[async_trait]
impl connector_sdk::Ddl for Broken {
    async fn create_namespace(&self, name: &str) -> Result<()> {
        if self.has_namespaces {
            return self.inner().create_namespace(name).await;
        }
        let kind = if self.bug == Bug::RefusalIsInternal {
            ErrorKind::Internal
        } else {
            ErrorKind::Unsupported
        };
        Err(Error::new(kind, "there is one namespace"))
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        let tables = self.inner().begin(&Context::default()).await?.tables(name).await?;
        if self.bug == Bug::NamespaceWithTablesStays && !tables.is_empty() {
            return Ok(());
        }
        self.inner().drop_namespace(name).await
    }

    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<()> {
        let mut definition = definition.clone();
        for field in definition.columns.iter_mut().filter(|field| field.data_type().is_string()) {
            if self.is_trimmed {
                *field = field.as_ref().clone().trimmed().into();
            }
        }
        match self.bug {
            Bug::CreateReplacesTheTable => drop(self.inner().drop_table(name).await),
            Bug::UniqueKeysNotEnforced => definition.keys.clear(),
            Bug::PropertiesIgnored => definition.properties.clear(),
            Bug::NotNullForgotten => {
                for field in &mut definition.columns {
                    Arc::make_mut(field).set_nullable(true);
                }
            }
            Bug::TextKeysIgnoreCase | Bug::OnlyLastKeyColumnCounts => {
                self.system.defined.lock().insert(name.clone(), definition.clone());
                if self.bug == Bug::OnlyLastKeyColumnCounts {
                    definition.primary_key.drain(..definition.primary_key.len() - 1);
                }
                for field in
                    definition.columns.iter_mut().filter(|field| field.data_type().is_string())
                {
                    if self.bug == Bug::TextKeysIgnoreCase {
                        *field = field.as_ref().clone().with_collation(NO_CASE.name()).into();
                    }
                }
            }
            Bug::NamesPastedIntoCommands if name.table.contains('"') => {
                return Err(Error::internal(format!("syntax error near \"{}\"", name.table)));
            }
            _ => {}
        }
        self.inner().create_table(name, &definition).await?;
        self.system.created.lock().push(name.clone());
        Ok(())
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.inner().drop_table(name).await
    }
}

struct BrokenTransaction(Broken, Arc<dyn Transaction>);

#[async_trait]
impl Transaction for BrokenTransaction {
    async fn namespaces(&self) -> Result<Vec<String>> {
        self.1.namespaces().await
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        if self.0.bug == Bug::ListingInOrderOfAge {
            return Ok(self
                .0
                .system
                .created
                .lock()
                .iter()
                .map(|name| name.table.clone())
                .collect());
        }
        self.1.tables(namespace).await
    }

    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let Self(broken, inner) = self;
        let inner = match broken.bug {
            Bug::NamesKeepCase if !broken.system.created.lock().contains(name) => {
                Err(name.not_found())
            }
            Bug::MissingTableIsInternal => inner.table(name).await.map_err(Error::internal),
            Bug::EachTableHasItsOwnSnapshot => broken.latest(name).await,
            _ => inner.table(name).await,
        }?;
        Ok(Arc::new(BrokenTable { broken: broken.clone(), name: name.clone(), inner }))
    }

    fn joint_writes(&self) -> Option<&dyn connector_sdk::write::JointWrites> {
        if self.0.bug == Bug::JointWritesCommitOneByOne {
            Some(&NothingLeft)
        } else {
            self.1.joint_writes()
        }
    }
}

/// Ends joint writes that have each committed already.
struct NothingLeft;

impl connector_sdk::write::JointWrites for NothingLeft {
    fn committer(&self) -> Result<Box<dyn Committer>> {
        Ok(Box::new(Self))
    }
}

#[async_trait]
impl Committer for NothingLeft {
    async fn commit(self: Box<Self>, _messages: Vec<Envelope>) -> Outcome<Box<dyn Committer>> {
        Outcome::Committed(None)
    }

    async fn abort(self: Box<Self>, _messages: Vec<Envelope>) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
pub struct BrokenTable {
    pub broken: Broken,
    pub name: TableName,
    pub inner: Arc<dyn Table>,
}

impl BrokenTable {
    pub fn has_serial_ids(&self) -> bool {
        matches!(self.broken.bug, Bug::Control | Bug::IdsStartAgainInEachWrite)
    }

    fn defined(&self) -> Option<TableDefinition> {
        self.broken.system.defined.lock().get(&self.name).cloned()
    }
}

impl Table for BrokenTable {
    fn schema(&self) -> SchemaRef {
        if self.broken.bug == Bug::SchemaNamesAColumnTwice {
            return self.inner.schema().project(&[0, 1, 1]).unwrap().into();
        }
        self.defined().map_or(self.inner.schema(), |asked| Schema::new(asked.columns).into())
    }

    fn primary_key(&self) -> Vec<String> {
        self.defined().map_or(self.inner.primary_key(), |asked| asked.primary_key)
    }

    fn assignment(&self, column: &Field) -> Assignment {
        match column.name() == "id" && self.has_serial_ids() {
            true => Assignment { absent: Absent::Computed, ..Assignment::standard(column) },
            false => Assignment::standard(column),
        }
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }

    fn streaming_writes(&self) -> Option<&dyn StreamingWrite> {
        Some(self)
    }

    fn row_changes(&self) -> Option<&dyn connector_sdk::write::RowChanges> {
        self.inner.row_changes().map(|_| self as _)
    }
}

//! The catalog, its transactions and its tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::scan::Reads;
use connector_sdk::write::{BatchWrites, Committer, JointWrites, RowChanges, StreamingWrite};
use connector_sdk::{
    Alteration, Catalog, Context, Ddl, Error, ErrorKind, Result, Table, TableDefinition, TableName,
    Transaction,
};

use super::Options;
use super::define::{altered, define};
use super::store::{Store, Stored, Version, no_namespace};
use super::write::Pending;

/// A catalog of tables in memory, from [`Memory::catalog`](super::Memory::catalog).
pub struct MemoryCatalog {
    pub(super) store: Arc<Store>,
    pub(super) options: Options,
}

#[async_trait]
impl Catalog for MemoryCatalog {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        if context.as_of.is_some() {
            return Err(Error::unsupported("a memory catalog keeps no past versions"));
        }
        Ok(Arc::new(MemoryTransaction {
            store: self.store.clone(),
            options: self.options,
            version: self.store.snapshot(),
            joint: Pending::new(self.store.clone()),
        }))
    }

    fn ddl(&self) -> Option<&dyn Ddl> {
        Some(self)
    }
}

fn taken(what: String) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{what} already exists"))
}

#[async_trait]
impl Ddl for MemoryCatalog {
    async fn create_namespace(&self, name: &str) -> Result<()> {
        self.store.commit(|next| {
            match next.namespaces.insert(name.to_lowercase(), BTreeMap::new()) {
                Some(_) => Err(taken(format!("database {name}"))),
                None => Ok(()),
            }
        })
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        let drop = |next: &mut Version| next.namespaces.remove(&name.to_lowercase()).map(drop);
        self.store.commit(|next| drop(next).ok_or_else(|| no_namespace(name)))
    }

    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<()> {
        let stored = define(self.store.next_id(), definition)?;
        self.store.commit(|next| {
            match next.namespace_mut(&name.namespace)?.insert(name.table.to_lowercase(), stored) {
                Some(_) => Err(taken(format!("table {name}"))),
                None => Ok(()),
            }
        })
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.store.commit(|next| {
            let dropped = next.namespace_mut(&name.namespace)?.remove(&name.table.to_lowercase());
            dropped.map(drop).ok_or_else(|| name.not_found())
        })
    }

    fn renames(&self) -> bool {
        true
    }

    async fn rename_table(&self, name: &TableName, to: &TableName) -> Result<()> {
        self.store.commit(|next| {
            let stored = next.namespace_mut(&name.namespace)?.remove(&name.table.to_lowercase());
            let stored = stored.ok_or_else(|| name.not_found())?;
            match next.namespace_mut(&to.namespace)?.insert(to.table.to_lowercase(), stored) {
                Some(_) => Err(taken(format!("table {to}"))),
                None => Ok(()),
            }
        })
    }

    async fn alter_table(&self, name: &TableName, changes: &[Alteration]) -> Result<()> {
        self.store.commit(|next| {
            let alter = |table: Stored, change| altered(self.store.next_id(), &table, change);
            let stored = changes.iter().try_fold(next.table(name)?.clone(), alter)?;
            next.namespace_mut(&name.namespace)?.insert(name.table.to_lowercase(), stored);
            Ok(())
        })
    }
}

#[derive(Clone)]
pub(super) struct MemoryTransaction {
    pub store: Arc<Store>,
    pub options: Options,
    pub version: Arc<Version>,
    /// The writes that commit together.
    pub joint: Pending,
}

#[async_trait]
impl Transaction for MemoryTransaction {
    async fn namespaces(&self) -> Result<Vec<String>> {
        Ok(self.version.namespaces.keys().cloned().collect())
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        Ok(self.version.namespace(namespace)?.keys().cloned().collect())
    }

    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let stored = self.version.table(name)?.clone();
        Ok(Arc::new(MemoryTable { transaction: self.clone(), name: name.to_lowercase(), stored }))
    }

    fn joint_writes(&self) -> Option<&dyn JointWrites> {
        Some(self)
    }
}

impl JointWrites for MemoryTransaction {
    fn committer(&self) -> Result<Box<dyn Committer>> {
        Ok(Box::new(self.joint.clone()))
    }
}

#[derive(Clone)]
pub(super) struct MemoryTable {
    pub transaction: MemoryTransaction,
    pub name: TableName,
    pub stored: Stored,
}

impl Table for MemoryTable {
    fn name(&self) -> String {
        self.name.to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.stored.rows.schema()
    }

    fn primary_key(&self) -> Vec<String> {
        self.stored.primary_key.clone()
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

    fn row_changes(&self) -> Option<&dyn RowChanges> {
        (!self.stored.primary_key.is_empty()).then_some(self)
    }
}

//! The catalog, its transactions and its tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::{Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{BatchWrites, Committer, JointWrites, RowChanges, StreamingWrite};
use connector_sdk::{
    Catalog, Collation, Context, Ddl, Error, ErrorKind, FieldExt, Result, Table, TableDefinition,
    TableName, Transaction, find_column,
};

use super::Options;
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
}

fn define(id: u64, definition: &TableDefinition) -> Result<Stored> {
    if let Some(property) = definition.properties.keys().next() {
        return Err(Error::unsupported(format!("a memory table has no property {property}")));
    }
    let schema = Schema::new(definition.columns.clone());
    for (position, column) in schema.fields().iter().enumerate() {
        column.collation().map(Collation::named).transpose()?;
        let name = column.name().to_lowercase();
        if schema.fields()[..position].iter().any(|other| other.name().to_lowercase() == name) {
            return Err(Error::invalid(format!("two columns are named {name}")));
        }
    }
    let spelled = |names: &Vec<String>| -> Result<Vec<String>> {
        names.iter().map(|name| Ok(find_column(&schema, name)?.1.name().clone())).collect()
    };
    let unique = definition.keys.iter().filter(|key| key.unique).map(|key| &key.columns);
    let unique = unique.chain([&definition.primary_key]).filter(|columns| !columns.is_empty());
    let primary_key = spelled(&definition.primary_key)?;
    let fields = schema.fields().iter().map(|field| {
        let nullable = field.is_nullable() && !primary_key.contains(field.name());
        field.as_ref().clone().with_nullable(nullable)
    });
    Ok(Stored {
        id,
        changed: 0,
        unique_keys: unique.map(spelled).collect::<Result<_>>()?,
        rows: RecordBatch::new_empty(Arc::new(Schema::new(fields.collect::<Vec<_>>()))),
        primary_key,
        markers: Default::default(),
    })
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

//! Ready-made tables and catalogs, for sources too small to need their own.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use futures::{StreamExt, stream};
use serde::Serialize;

use crate::scan::{Batch, Metrics, Reader, Reads, Scan, ScanBuilder};
use crate::{BatchStream, Catalog, Context, Error, Result, Table, TableName, Transaction, rows};

const BATCH_ROWS: usize = 8192;

/// A read-only table of the batches that `rows` returns. Each scan calls it once.
///
/// The iterator runs on an async thread, so it should compute and not wait. A source that waits
/// implements [`Reader`].
pub fn table_from_fn<F, I>(schema: SchemaRef, rows: F) -> Arc<dyn Table>
where
    F: Fn() -> I + Send + Sync + 'static,
    I: IntoIterator<Item = Result<RecordBatch>, IntoIter: Send + 'static>,
{
    Arc::new(FnTable { schema, rows: Arc::new(move || stream::iter(rows()).boxed()) })
}

/// Like [`table_from_fn`], for serde rows. They become batches by [`rows::to_batch`].
pub fn table_from_rows<F, I, T>(schema: SchemaRef, rows: F) -> Arc<dyn Table>
where
    F: Fn() -> I + Send + Sync + 'static,
    I: IntoIterator<Item = Result<T>, IntoIter: Send + 'static>,
    T: Serialize,
{
    table_from_fn(schema.clone(), move || {
        let (schema, mut rows) = (schema.clone(), rows().into_iter().fuse());
        std::iter::from_fn(move || {
            match rows.by_ref().take(BATCH_ROWS).collect::<Result<Vec<_>>>() {
                Ok(some) if some.is_empty() => None,
                some => Some(some.and_then(|some| rows::to_batch(&schema, &some))),
            }
        })
    })
}

#[derive(Clone)]
struct FnTable {
    schema: SchemaRef,
    rows: Arc<dyn Fn() -> BatchStream + Send + Sync>,
}

impl Table for FnTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }
}

impl Reads for FnTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl ScanBuilder for FnTable {
    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        Ok(Box::new(Batch::new(*self, [()])?))
    }
}

#[async_trait]
impl Reader for FnTable {
    type Partition = ();

    async fn read(&self, _partition: (), _metrics: Metrics) -> Result<BatchStream> {
        Ok((self.rows)())
    }
}

/// A catalog of tables that are known in advance. It has no snapshot and no DDL.
#[derive(Clone, Default)]
pub struct FixedCatalog {
    tables: BTreeMap<TableName, Arc<dyn Table>>,
}

impl FixedCatalog {
    /// Adds a table.
    #[must_use]
    pub fn with(mut self, name: TableName, table: Arc<dyn Table>) -> Self {
        self.tables.insert(name.to_lowercase(), table);
        self
    }
}

#[async_trait]
impl Catalog for FixedCatalog {
    async fn begin(&self, context: &Context) -> Result<Arc<dyn Transaction>> {
        if context.as_of.is_some() {
            return Err(Error::unsupported("this catalog cannot read as of a past time"));
        }
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Transaction for FixedCatalog {
    async fn namespaces(&self) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.tables.keys().map(|name| name.namespace.clone()).collect();
        names.dedup();
        Ok(names)
    }

    async fn tables(&self, namespace: &str) -> Result<Vec<String>> {
        let wanted = namespace.to_lowercase();
        let within = self.tables.keys().filter(|name| name.namespace == wanted);
        let names: Vec<_> = within.map(|name| name.table.clone()).collect();
        if names.is_empty() {
            return Err(Error::not_found(format!("database {namespace} does not exist")));
        }
        Ok(names)
    }

    async fn table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        self.tables.get(&name.to_lowercase()).cloned().ok_or_else(|| name.not_found())
    }
}

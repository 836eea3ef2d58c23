//! A connector that keeps its tables in memory.
//!
//! Each commit makes a new immutable version of the whole catalog, and a transaction reads the
//! version that it began with. Changes to existing rows conflict by table, not by row.

mod apply;
mod catalog;
mod define;
mod scan;
mod store;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::{Collation, Connector, Opened, Result, Workers};
use serde::Deserialize;

pub use catalog::MemoryCatalog;

use crate::Fault;

/// A collation that ignores case.
pub static NO_CASE: Collation =
    Collation::new("memory_no_case", |text, key| key.extend(text.to_lowercase().bytes()));

/// How a [`MemoryCatalog`] behaves.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default)]
pub struct Options {
    /// How many partitions a scan has. With one, every pushdown is complete. With more, aggregates,
    /// top-N and limits are partial.
    pub partitions: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { partitions: 3 }
    }
}

/// The connector. Catalogs and workers opened from one value, or its clones, share their tables.
#[derive(Clone, Default)]
pub struct Memory {
    store: Arc<store::Store>,
}

impl Memory {
    /// A catalog of this connector's tables. It starts with the empty namespace `test`.
    pub fn catalog(&self, options: Options) -> Arc<MemoryCatalog> {
        NO_CASE.register();
        Arc::new(MemoryCatalog { store: self.store.clone(), options })
    }

    /// Has the next read of a partition, or the next commit, fail in this way.
    pub fn inject(&self, fault: Fault) {
        *self.store.fault.lock() = Some(fault);
    }

    /// How many batches writers have staged that no commit or abort has removed.
    pub fn staged_batches(&self) -> usize {
        self.store.staged.lock().len()
    }
}

#[async_trait]
impl Connector for Memory {
    const NAME: &'static str = "memory";
    type Options = Options;

    async fn open(&self, options: Options) -> Result<Opened> {
        Ok(Opened::Catalog(self.catalog(options)))
    }

    async fn workers(&self, _options: Options) -> Result<Workers> {
        NO_CASE.register();
        let workers = Workers::default().with_reader(scan::MemoryReader(self.store.clone()));
        Ok(workers.with_writer(write::MemoryWriter(self.store.clone())))
    }
}

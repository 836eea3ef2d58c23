//! Partitions, and the reader that turns them into rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Scan;
use crate::{BatchStream, Envelope, Payload, Result};

/// Reads partitions. It holds the clients and secrets that partitions must not.
#[async_trait]
pub trait Reader: Send + Sync + 'static {
    /// All that is needed to read one piece of a scan: the snapshot, the range, the pushed work.
    type Partition: Payload;

    /// Streams every row of `partition`, or ends with an error: never with fewer rows.
    ///
    /// Partitions are read in any order, at the same time, and perhaps again. Dropping the stream
    /// must stop the work.
    async fn read(&self, partition: Self::Partition, metrics: Metrics) -> Result<BatchStream>;
}

/// A [`Reader`] as hosts see it.
#[async_trait]
pub trait AnyReader: Send + Sync {
    /// Opens the envelope and reads the partition in it.
    async fn read_any(&self, partition: &Envelope, metrics: Metrics) -> Result<BatchStream>;
}

#[async_trait]
impl<R: Reader> AnyReader for R {
    async fn read_any(&self, partition: &Envelope, metrics: Metrics) -> Result<BatchStream> {
        self.read(partition.open()?, metrics).await
    }
}

/// A bounded scan, divided into partitions that between them hold each row once.
#[derive(Clone)]
#[non_exhaustive]
pub struct Batch {
    /// The partitions. There may be none.
    pub partitions: Vec<Envelope>,
    /// Their reader in this process. Others get one from [`Workers`](crate::Workers).
    pub reader: Arc<dyn AnyReader>,
}

impl Batch {
    /// Seals `partitions`, for `reader` to read.
    pub fn new<R: Reader>(
        reader: R,
        partitions: impl IntoIterator<Item = R::Partition>,
    ) -> Result<Self> {
        let partitions = partitions.into_iter().map(|partition| Envelope::seal(&partition));
        Ok(Self { partitions: partitions.collect::<Result<_>>()?, reader: Arc::new(reader) })
    }
}

#[async_trait]
impl Scan for Batch {
    async fn batch(&self) -> Result<Batch> {
        Ok(self.clone())
    }
}

/// Counters that readers add to and hosts show. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<Mutex<BTreeMap<&'static str, u64>>>, Option<Arc<Self>>);

impl Metrics {
    /// The counter of bytes that came from the system.
    pub const BYTES: &'static str = "bytes";
    /// The counter of requests sent to it.
    pub const REQUESTS: &'static str = "requests";
    /// The counter of rows and index entries that it read to answer them.
    pub const ROWS_READ: &'static str = "rows read";

    /// New counters, whose additions count here too.
    #[must_use]
    pub fn part(&self) -> Self {
        Self(Arc::default(), Some(Arc::new(self.clone())))
    }

    /// Adds to a counter.
    pub fn add(&self, name: &'static str, amount: u64) {
        *self.0.lock().entry(name).or_default() += amount;
        self.1.iter().for_each(|whole| whole.add(name, amount));
    }

    /// A counter's value so far.
    pub fn get(&self, name: &str) -> u64 {
        self.0.lock().get(name).copied().unwrap_or(0)
    }

    /// Every counter's value so far.
    pub fn all(&self) -> BTreeMap<&'static str, u64> {
        self.0.lock().clone()
    }
}

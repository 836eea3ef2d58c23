//! Partitions, and the reader that turns them into rows.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Metrics, Scan};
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

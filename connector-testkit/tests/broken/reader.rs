//! Bugs in dividing a scan, and in reading its partitions.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use connector_sdk::arrow::array::{ArrayRef, AsArray, RecordBatch};
use connector_sdk::arrow::compute::is_null;
use connector_sdk::arrow::compute::kernels::zip::zip;
use connector_sdk::arrow::datatypes::Field;
use connector_sdk::scan::{Batch, Metrics, Reader};
use connector_sdk::{
    BatchStream, Envelope, Error, Payload, Result, Scalar, TableExt, async_trait, eval,
};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Bug::*;
use crate::catalog::{System, TOKEN};
use crate::scan::Builder;

const POOL_SIZE: usize = 16;

#[derive(Serialize, Deserialize)]
pub struct Partition {
    number: usize,
    url: String,
}

impl Payload for Partition {
    const KIND: &'static str = "broken.partition";
}

pub struct BrokenReader {
    scan: Builder,
    inner: Batch,
    already_read: Mutex<HashSet<usize>>,
}

impl BrokenReader {
    pub fn divide(scan: Builder, inner: Batch) -> Result<Batch> {
        let numbers = match scan.bug {
            PartitionsOverlap => vec![0, 1, 1, 2],
            LastPartitionLost => vec![0, 1],
            _ => (0..inner.partitions.len()).collect(),
        };
        let url = format!("/rows?token={}", if scan.bug == TokenInPartition { TOKEN } else { "" });
        if scan.bug == PartitionsKeptInTheTable {
            *scan.table.broken.system.last_scan.lock() = inner.partitions.clone();
        }
        let partitions = numbers.into_iter().map(|number| Partition { number, url: url.clone() });
        Batch::new(Self { scan, inner, already_read: Mutex::default() }, partitions)
    }

    async fn open(&self, partition: &Envelope, metrics: Metrics) -> Result<BatchStream> {
        let scan = self.scan.clone();
        let batches = self.inner.reader.read_any(partition, metrics).await?;
        Ok(batches.map(move |batch| finish(&scan, batch?)).boxed())
    }
}

/// Counts as an open cursor until it is dropped.
struct Cursor(Arc<System>);

impl Drop for Cursor {
    fn drop(&mut self) {
        self.0.open_cursors.fetch_sub(1, Relaxed);
    }
}

#[async_trait]
impl Reader for BrokenReader {
    type Partition = Partition;

    async fn read(
        &self,
        Partition { number, .. }: Partition,
        metrics: Metrics,
    ) -> Result<BatchStream> {
        let (table, bug) = (&self.scan.table, self.scan.bug);
        let system = table.broken.system.clone();
        let batches = match bug {
            PartitionReadsOnce if !self.already_read.lock().insert(number) => {
                stream::empty().boxed()
            }
            PartitionsKeptInTheTable => {
                let partition = system.last_scan.lock()[number].clone();
                self.open(&partition, metrics).await?
            }
            SnapshotHidesOnlyNewRows => {
                let then = table.inner.scan().collect().await?.num_rows();
                let now = table.broken.latest(&table.name).await?.scan().collect().await?;
                stream::iter((number == 0).then(|| Ok(now.slice(0, then.min(now.num_rows())))))
                    .boxed()
            }
            EachPartitionReadsTheLatest => {
                let latest =
                    self.scan.scan_of(table.broken.latest(&table.name).await?.as_ref()).await?;
                self.open(&latest.batch().await?.partitions[number], metrics).await?
            }
            _ => self.open(&self.inner.partitions[number], metrics).await?,
        };
        Ok(match bug {
            OnlyFirstPageRead => batches.take(1).boxed(),
            GroupsCutAtOnePage if self.scan.aggregation.is_some() => batches.take(1).boxed(),
            ErrorEndsTheStream => {
                batches.take_while(|batch| std::future::ready(batch.is_ok())).boxed()
            }
            ReadsOnAfterDrop => {
                let (sender, receiver) = futures::channel::mpsc::unbounded();
                tokio::spawn(batches.for_each(move |batch| {
                    let _ = sender.unbounded_send(batch);
                    tokio::time::sleep(Duration::from_millis(100))
                }));
                receiver.boxed()
            }
            DroppedScanKeepsItsConnection => {
                if system.open_cursors.fetch_add(1, Relaxed) >= POOL_SIZE {
                    return Err(Error::unavailable("no connection is free"));
                }
                let release = async move { drop(Cursor(system)) };
                batches.chain(stream::once(release).filter_map(|()| async { None })).boxed()
            }
            OneScanAtATime => {
                let (cursor, mut reading) = (Cursor(system.clone()), system.reading.lock());
                let own = self as *const Self as usize;
                if system.open_cursors.fetch_add(1, Relaxed) > 0 && *reading != own {
                    return Err(Error::unavailable("the connection is busy with another scan"));
                }
                *reading = own;
                batches.inspect_ok(move |_| _ = &cursor).boxed()
            }
            _ => batches,
        })
    }
}

/// Does what is left to do to a batch from the memory connector.
fn finish(scan: &Builder, mut batch: RecordBatch) -> Result<RecordBatch> {
    assert!(scan.bug != ReaderPanicsOnNoRows || batch.num_rows() > 0, "index out of bounds");
    if scan.filters_late() {
        batch = eval::filter(&scan.filters, &batch)?;
    }
    if let Some(aggregation) = &scan.aggregation {
        let schema = aggregation.schema()?;
        let column = |(values, field): (&ArrayRef, &Arc<Field>)| {
            let values = eval::cast(values, field.data_type())?;
            if scan.bug == SumOfNothingIsZero && field.name().starts_with("sum(") {
                let zeros = Scalar::from(0).cast(field.data_type())?.repeat(values.len())?;
                return Ok(zip(&is_null(&values)?, &zeros, &values)?);
            }
            Ok(values)
        };
        let columns =
            batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
        batch = eval::batch_of(schema, columns, batch.num_rows())?;
        let counts = batch.columns().first().and_then(|counts| {
            counts.as_primitive_opt::<connector_sdk::arrow::datatypes::Int64Type>()
        });
        if scan.bug == NoRowForEmptyInput
            && aggregation.groups.is_empty()
            && counts.is_some_and(|counts| counts.values() == &[0])
        {
            batch = batch.slice(0, 0);
        }
    }
    match &scan.columns {
        Some(none) if none.fields().is_empty() && scan.bug == NoColumnsLoseRowCount => {
            Ok(RecordBatch::new_empty(none.clone()))
        }
        Some(columns) => eval::select(columns, &batch),
        None => Ok(batch),
    }
}

//! A connector whose rows need no shared memory, so that it can be read in another process.

use std::sync::{Arc, Mutex};

use connector_sdk::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::scan::{Batch, Metrics, Reader, Reads, Scan, ScanBuilder};
use connector_sdk::{BatchStream, Connector, Opened, Payload, Result, Table, Workers, async_trait};
use connector_testkit::{Claim, Claims, Fixture};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::Bug;

static CACHE: Mutex<Vec<i64>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Numbers(pub Bug);

#[derive(Serialize, Deserialize)]
pub struct Listed(Vec<i64>);

impl Payload for Listed {
    const KIND: &'static str = "numbers.listed";
}

fn batch(numbers: Vec<i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from(numbers)) as ArrayRef)]).unwrap()
}

#[async_trait]
impl Fixture for Numbers {
    fn claims(&self) -> Claims {
        Claims::known_rows(batch(vec![1, 2, 3])).with([Claim::Read]).workers(*self, ().into())
    }

    async fn open(&self) -> Result<Opened> {
        Connector::open(self, ()).await
    }
}

#[async_trait]
impl Connector for Numbers {
    const NAME: &'static str = "numbers";
    type Options = ();

    async fn open(&self, (): ()) -> Result<Opened> {
        Ok(Opened::Table(Arc::new(*self)))
    }

    async fn workers(&self, (): ()) -> Result<Workers> {
        Ok(Workers::default().with_reader(*self))
    }
}

impl Table for Numbers {
    fn schema(&self) -> SchemaRef {
        batch(Vec::new()).schema()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }
}

impl Reads for Numbers {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(*self)
    }
}

#[async_trait]
impl ScanBuilder for Numbers {
    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        *CACHE.lock().unwrap() = vec![1, 2, 3];
        Ok(Box::new(Batch::new(*self, [Listed(vec![1, 2, 3])])?))
    }
}

#[async_trait]
impl Reader for Numbers {
    type Partition = Listed;

    async fn read(&self, Listed(numbers): Listed, _metrics: Metrics) -> Result<BatchStream> {
        let is_cached = self.0 == Bug::PartitionPointsIntoMemory;
        let numbers = if is_cached { CACHE.lock().unwrap().clone() } else { numbers };
        Ok(stream::iter([Ok(batch(numbers))]).boxed())
    }
}

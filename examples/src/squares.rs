//! A whole connector with one pushdown: an endless table of squares, which a LIMIT makes finite.

use std::sync::Arc;

use connector_engine::Session;
use connector_sdk::arrow::array::{RecordBatch, UInt64Array};
use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use connector_sdk::scan::{Batch, Metrics, PushLimit, Reader, Reads, Scan, ScanBuilder, Verdict};
use connector_sdk::{
    BatchStream, Error, FixedCatalog, Payload, Result, Table, TableName, async_trait,
};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

/// The table, and its reader.
struct Squares;

/// The scan while it is negotiated, and then its one partition.
#[derive(Default, Serialize, Deserialize)]
struct FirstRows(Option<u32>);

impl Payload for FirstRows {
    const KIND: &'static str = "squares.first_rows";
}

impl Table for Squares {
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("square", DataType::UInt64, false)]))
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }
}

impl Reads for Squares {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(FirstRows::default())
    }
}

impl PushLimit for FirstRows {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        self.0 = limit.try_into().ok();
        self.0
            .map_or(Verdict::Declined("their squares would overflow".into()), |_| Verdict::Complete)
    }
}

#[async_trait]
impl ScanBuilder for FirstRows {
    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(self)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        Ok(Box::new(Batch::new(Squares, [*self])?))
    }
}

#[async_trait]
impl Reader for Squares {
    type Partition = FirstRows;

    async fn read(&self, FirstRows(rows): FirstRows, _metrics: Metrics) -> Result<BatchStream> {
        let rows = rows.ok_or_else(|| Error::unsupported("the squares never end; add a LIMIT"))?;
        let batches =
            stream::iter(1..=u64::from(rows)).map(|n| n * n).chunks(8192).map(|squares| {
                Ok(RecordBatch::try_new(
                    Squares.schema(),
                    vec![Arc::new(UInt64Array::from(squares))],
                )?)
            });
        Ok(batches.boxed())
    }
}

/// Runs `sql` in an engine that has the table `squares`.
pub async fn run(sql: &str) -> Result<Option<RecordBatch>> {
    let catalog =
        FixedCatalog::default().with(TableName::new("maths", "squares"), Arc::new(Squares));
    Session::new("example", Arc::new(catalog), "maths").query(sql).await
}

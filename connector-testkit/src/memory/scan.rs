//! Scans that take all five pushdowns, and do them with the SDK's evaluator.

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use connector_sdk::eval::{self, Aggregator};
use connector_sdk::expr::{Aggregation, Expr, SortKey};
use connector_sdk::scan::*;
use connector_sdk::{BatchStream, Payload, Result, TableName};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::catalog::MemoryTable;
use super::store::Store;
use crate::Fault;

const BATCH_ROWS: usize = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Pushed {
    filters: Vec<Expr>,
    aggregation: Option<Aggregation>,
    order: Vec<SortKey>,
    limit: Option<usize>,
    columns: Option<Vec<FieldRef>>,
}

/// It holds the table, and so keeps its version alive while partitions are read.
struct MemoryScan {
    table: MemoryTable,
    pushed: Pushed,
}

impl Reads for MemoryTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(MemoryScan { table: self.clone(), pushed: Pushed::default() })
    }
}

impl MemoryScan {
    fn partitions(&self) -> usize {
        self.table.transaction.options.partitions.max(1)
    }

    /// What is done to each partition is done to the whole only if there is just one.
    fn verdict(&self) -> Verdict {
        if self.partitions() == 1 { Verdict::Complete } else { Verdict::Partial }
    }
}

impl PushFilters for MemoryScan {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        self.pushed.filters.push(filter.clone());
        FilterVerdict::Exact
    }
}

impl PushAggregate for MemoryScan {
    fn push_aggregate(&mut self, aggregation: &Aggregation) -> Verdict {
        self.pushed.aggregation = Some(aggregation.clone());
        self.verdict()
    }
}

impl PushTopN for MemoryScan {
    fn push_top_n(&mut self, keys: &[SortKey], limit: usize) -> Verdict {
        self.pushed.order = keys.to_vec();
        self.push_limit(limit)
    }
}

impl PushLimit for MemoryScan {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        self.pushed.limit = Some(limit);
        self.verdict()
    }
}

impl PushColumns for MemoryScan {
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict {
        self.pushed.columns = Some(columns.fields().to_vec());
        Verdict::Complete
    }
}

#[async_trait]
impl ScanBuilder for MemoryScan {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        Some(self)
    }

    fn aggregate(&mut self) -> Option<&mut dyn PushAggregate> {
        Some(self)
    }

    fn top_n(&mut self) -> Option<&mut dyn PushTopN> {
        Some(self)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(self)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        Some(self)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        Ok(self)
    }
}

#[async_trait]
impl Scan for MemoryScan {
    async fn batch(&self) -> Result<Batch> {
        let (rows, count) = (self.table.stored.rows.num_rows(), self.partitions());
        let partitions = (0..count).map(|index| Partition {
            version: self.table.transaction.version.number,
            table: self.table.name.clone(),
            rows: index * rows / count..(index + 1) * rows / count,
            pushed: self.pushed.clone(),
        });
        Batch::new(MemoryReader(self.table.transaction.store.clone()), partitions)
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.table.stored.rows.num_rows() as u64)
    }

    fn ordering(&self) -> Vec<SortKey> {
        self.pushed.order.clone()
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Partition {
    version: u64,
    table: TableName,
    rows: std::ops::Range<usize>,
    pushed: Pushed,
}

impl Payload for Partition {
    const KIND: &'static str = "memory.partition";
}

pub(super) struct MemoryReader(pub Arc<Store>);

#[async_trait]
impl Reader for MemoryReader {
    type Partition = Partition;

    async fn read(&self, partition: Partition, metrics: Metrics) -> Result<BatchStream> {
        let Partition { version, table, rows, pushed } = partition;
        let rows = self.0.version(version)?.table(&table)?.rows.slice(rows.start, rows.len());
        let mut rows = eval::filter(&pushed.filters, &rows)?;
        if let Some(aggregation) = &pushed.aggregation {
            let mut aggregator = Aggregator::new(aggregation)?;
            aggregator.update(&rows)?;
            rows = aggregator.finish()?;
        }
        rows = eval::sort(&pushed.order, pushed.limit, &rows)?;
        if let Some(columns) = pushed.columns {
            rows = eval::select(&Arc::new(Schema::new(columns)), &rows)?;
        }
        let (count, store) = (rows.num_rows(), self.0.clone());
        let batches = (0..count.max(1)).step_by(BATCH_ROWS).map(move |start| {
            let batch = rows.slice(start, BATCH_ROWS.min(count - start));
            metrics.add("rows", batch.num_rows() as u64);
            store.meet(Fault::ReadFails).map(|()| batch)
        });
        Ok(stream::iter(batches).boxed())
    }
}

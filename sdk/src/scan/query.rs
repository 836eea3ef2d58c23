//! Scanning with no engine.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::{Batch, Decision, Metrics, Negotiated, Pushdown, Scan, ScanRequest, negotiate};
use crate::expr::{Aggregation, Measure, SortKey, Unbound};
use crate::{BatchStream, Result, Table};

const FEW_ROWS: u64 = 1000;

/// A query of one table, from [`TableExt::scan`](crate::TableExt::scan).
///
/// Whatever the order of the calls, it filters, aggregates, sorts, limits and then selects.
#[derive(Clone)]
#[must_use]
pub struct Query {
    table: Arc<dyn Table>,
    filters: Vec<Unbound>,
    aggregation: Option<(Vec<Unbound>, Vec<Measure<String>>)>,
    order: Vec<SortKey<String>>,
    limit: Option<usize>,
    columns: Option<Vec<String>>,
    pushdown: Pushdown,
    metrics: Metrics,
}

impl Query {
    pub(crate) fn new(table: Arc<dyn Table>) -> Self {
        Self {
            table,
            filters: Vec::new(),
            aggregation: None,
            order: Vec::new(),
            limit: None,
            columns: None,
            pushdown: Pushdown::On,
            metrics: Metrics::default(),
        }
    }

    /// Keeps the rows for which `condition` is true.
    pub fn filter(mut self, condition: Unbound) -> Self {
        self.filters.push(condition);
        self
    }

    /// Groups the rows. A measure's column is named by its text, such as `sum(price)`.
    pub fn aggregate(
        mut self,
        groups: impl IntoIterator<Item = Unbound>,
        measures: impl IntoIterator<Item = Measure<String>>,
    ) -> Self {
        self.aggregation = Some((groups.into_iter().collect(), measures.into_iter().collect()));
        self
    }

    /// Sorts the rows. Without it they come in any order.
    pub fn order_by(mut self, keys: impl IntoIterator<Item = SortKey<String>>) -> Self {
        self.order = keys.into_iter().collect();
        self
    }

    /// Returns at most `rows` rows.
    pub fn limit(mut self, rows: usize) -> Self {
        self.limit = Some(rows);
        self
    }

    /// Returns these columns, in this order.
    pub fn select(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Turns pushdown on or off.
    pub fn pushdown(mut self, pushdown: Pushdown) -> Self {
        self.pushdown = pushdown;
        self
    }

    /// Has the readers count their work in `metrics`.
    pub fn metrics(mut self, metrics: &Metrics) -> Self {
        self.metrics = metrics.clone();
        self
    }

    /// What would be pushed, and what declined and why. It does no I/O.
    pub fn explain(&self) -> Result<Vec<Decision>> {
        Ok(self.negotiate()?.decisions)
    }

    /// The answer's columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.negotiate()?.remaining.output)
    }

    /// Runs the query, reading partitions in parallel and no faster than the stream is polled.
    pub async fn stream(self) -> Result<BatchStream> {
        let negotiated = self.negotiate()?;
        self.run(negotiated).await
    }

    async fn run(
        self,
        Negotiated { builder, mut remaining, .. }: Negotiated,
    ) -> Result<BatchStream> {
        let scan = builder.build().await?;
        let batch = scan.batch().await?;
        let is_one_run = batch.partitions.len() <= 1 && remaining.aggregate.is_none();
        if is_one_run && scan.ordering().starts_with(&remaining.order) {
            remaining.order.clear();
        }
        // A complete top-N is in order only if its partitions are read in order.
        let sorted_by_scan = !self.order.is_empty() && remaining.order.is_empty();
        let readers = if sorted_by_scan { 1 } else { 2 * crate::cores() };
        remaining.apply(read_all(scan, batch, readers, self.metrics))
    }

    /// Runs the query and returns the whole answer.
    pub async fn collect(self) -> Result<RecordBatch> {
        let negotiated = self.negotiate()?;
        let schema = negotiated.remaining.output.clone();
        let batches: Vec<_> = self.run(negotiated).await?.try_collect().await?;
        Ok(concat_batches(&schema, &batches)?)
    }

    fn negotiate(&self) -> Result<Negotiated> {
        let mut schema = self.table.schema();
        let mut request =
            ScanRequest { limit: self.limit, columns: self.columns.clone(), ..Default::default() };
        for filter in &self.filters {
            request.filters.extend(filter.bind_filter(&schema)?.into_conjuncts());
        }
        if let Some((groups, measures)) = &self.aggregation {
            let aggregation = Aggregation {
                groups: groups.iter().map(|group| group.bind(&schema)).collect::<Result<_>>()?,
                measures: measures
                    .iter()
                    .map(|measure| measure.bind(&schema))
                    .collect::<Result<_>>()?,
            };
            schema = aggregation.schema()?;
            request.aggregation = Some(aggregation);
        }
        request.order = self.order.iter().map(|key| key.bind(&schema)).collect::<Result<_>>()?;
        negotiate(self.table.as_ref(), &request, self.pushdown)
    }
}

/// Reads the partitions on `readers` tasks, which end when the stream is dropped.
fn read_all(scan: Box<dyn Scan>, batch: Batch, readers: usize, metrics: Metrics) -> BatchStream {
    // Handing a few rows from one thread to another would take longer than reading them.
    if let ([partition], Some(..FEW_ROWS)) = (&batch.partitions[..], scan.estimated_rows()) {
        let partition = partition.clone();
        let rows = async move { batch.reader.read_any(&partition, metrics).await };
        return stream::once(rows)
            .try_flatten()
            .inspect(move |_| {
                let _kept = &scan;
            })
            .boxed();
    }
    let (sender, receiver) = mpsc::channel(1);
    let mut tasks = JoinSet::new();
    let count = batch.partitions.len();
    let queue = Arc::new(parking_lot::Mutex::new(batch.partitions.into_iter()));
    for _ in 0..readers.min(count) {
        let (queue, reader) = (queue.clone(), batch.reader.clone());
        let (sender, metrics) = (sender.clone(), metrics.clone());
        tasks.spawn(async move {
            for partition in std::iter::from_fn(|| queue.lock().next()) {
                let opened = stream::once(reader.read_any(&partition, metrics.clone()));
                let mut rows = std::pin::pin!(opened.try_flatten());
                while let Some(batch) = rows.next().await {
                    if sender.send(batch).await.is_err() {
                        return;
                    }
                }
            }
        });
    }
    stream::try_unfold((receiver, tasks, scan), |(mut receiver, mut tasks, scan)| async move {
        if let Some(batch) = receiver.recv().await {
            return Ok(Some((batch?, (receiver, tasks, scan))));
        }
        // A reader that panicked must not pass for the end of the rows.
        while let Some(ended) = tasks.join_next().await {
            ended?;
        }
        Ok(None)
    })
    .boxed()
}

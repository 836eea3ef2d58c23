//! The work that a scan leaves to its host, and doing it with no engine.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, TryStreamExt, stream};

use super::Verdict;
use crate::eval::{self, Aggregator};
use crate::expr::{Aggregation, Expr, SortKey};
use crate::{BatchStream, Error, Result};

/// What turns a scan's rows into the answer to its request. The fields apply in this order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remaining {
    /// The columns that the scan gives, once [conformed](Remaining::conform).
    pub input: SchemaRef,
    /// Filters that were declined or inexact.
    pub filters: Vec<Expr>,
    /// What became of the aggregation, if there was one.
    pub aggregate: Option<AggregateWork>,
    /// The order to sort in, unless the scan gives it.
    pub order: Vec<SortKey>,
    /// The limit to apply, unless the scan does.
    pub limit: Option<usize>,
    /// The answer's columns.
    pub output: SchemaRef,
}

/// An aggregation after it was offered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AggregateWork {
    /// What was offered: the request's, with averages split.
    pub aggregation: Aggregation,
    /// If `Declined` the host computes it, and if `Partial` the host merges it.
    pub verdict: Verdict,
    /// Each column that was asked for, from the columns of `aggregation`.
    pub outputs: Vec<Expr>,
    /// The columns that were asked for.
    pub schema: SchemaRef,
}

impl AggregateWork {
    /// Whether the scan returns aggregated rows.
    pub fn is_pushed(&self) -> bool {
        !matches!(self.verdict, Verdict::Declined(_))
    }

    fn apply(self, rows: BatchStream) -> Result<BatchStream> {
        let aggregated = match self.verdict {
            Verdict::Complete => rows,
            Verdict::Partial => aggregate(Aggregator::merging(&self.aggregation)?, rows),
            Verdict::Declined(_) => aggregate(Aggregator::new(&self.aggregation)?, rows),
        };
        Ok(map(aggregated, move |batch| {
            let columns = self.outputs.iter().map(|output| eval::evaluate(output, &batch));
            eval::batch_of(self.schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
        }))
    }
}

impl Remaining {
    /// Checks a batch from the connector, and gives it the columns of [`Remaining::input`].
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let conformed = match &self.aggregate {
            Some(work) if work.is_pushed() => {
                eval::batch_of(self.input.clone(), batch.columns().to_vec(), batch.num_rows())
            }
            _ => eval::select(&self.input, batch),
        };
        conformed
            .map_err(|error| Error::internal(format!("a scan returned the wrong columns: {error}")))
    }

    /// Does the work on a scan's batches, with the reference evaluator. Groups, and rows to be
    /// sorted with no limit, are held in memory.
    pub fn apply(self, rows: BatchStream) -> Result<BatchStream> {
        let checks = self.clone();
        let mut rows =
            map(rows, move |batch| eval::filter(&checks.filters, &checks.conform(&batch)?));
        let mut schema = self.input;
        if let Some(work) = self.aggregate {
            schema = work.schema.clone();
            rows = work.apply(rows)?;
        }
        if !self.order.is_empty() {
            rows = stream::once(sort(rows, schema, self.order, self.limit)).boxed();
        } else if let Some(limit) = self.limit {
            rows = first(rows, limit);
        }
        Ok(map(rows, move |batch| eval::select(&self.output, &batch)))
    }
}

fn map(
    rows: BatchStream,
    step: impl Fn(RecordBatch) -> Result<RecordBatch> + Send + 'static,
) -> BatchStream {
    rows.map(move |batch| step(batch?)).boxed()
}

fn aggregate(mut aggregator: Aggregator, mut rows: BatchStream) -> BatchStream {
    let answer = async move {
        while let Some(batch) = rows.try_next().await? {
            aggregator.update(&batch)?;
        }
        aggregator.finish()
    };
    stream::once(answer).boxed()
}

async fn sort(
    mut rows: BatchStream,
    schema: SchemaRef,
    order: Vec<SortKey>,
    limit: Option<usize>,
) -> Result<RecordBatch> {
    let sorted =
        |batches: &[RecordBatch]| eval::sort(&order, limit, &concat_batches(&schema, batches)?);
    let (mut kept, mut held) = (Vec::new(), 0);
    while let Some(batch) = rows.try_next().await? {
        held += batch.num_rows();
        kept.push(batch);
        if let Some(limit) = limit.filter(|limit| held / 2 > *limit) {
            (kept, held) = (vec![sorted(&kept)?], limit);
        }
    }
    sorted(&kept)
}

/// Stops reading as soon as it has `limit` rows.
fn first(rows: BatchStream, limit: usize) -> BatchStream {
    let next = |(mut rows, wanted): (BatchStream, usize)| async move {
        let batch = if wanted == 0 { None } else { rows.try_next().await? };
        Ok(batch.map(|batch| {
            let taken = wanted.min(batch.num_rows());
            (batch.slice(0, taken), (rows, wanted - taken))
        }))
    };
    stream::try_unfold((rows, limit), next).boxed()
}

//! The rows that checks write, and comparing those that come back.

mod keys;
mod lines;
mod sampler;
pub(crate) mod values;

pub(crate) use lines::{Lines, same_rows};
pub(crate) use sampler::Sampler;

use connector_sdk::Result;
use connector_sdk::arrow::array::{ArrayRef, RecordBatch};
use connector_sdk::arrow::compute::concat_batches;

/// The rows of `first`, and then those of `second`.
pub(crate) fn both(first: &RecordBatch, second: &RecordBatch) -> Result<RecordBatch> {
    Ok(concat_batches(first.schema_ref(), [first, second])?)
}

/// The rows from `start` on.
pub(crate) fn after(rows: &RecordBatch, start: usize) -> RecordBatch {
    let start = start.min(rows.num_rows());
    rows.slice(start, rows.num_rows() - start)
}

/// The rows with `values` in `column`, which takes their type.
pub(crate) fn replaced(rows: &RecordBatch, column: usize, values: ArrayRef) -> Result<RecordBatch> {
    let mut columns = rows.columns().to_vec();
    columns[column] = values;
    let names = rows.schema_ref().fields().iter().map(|field| field.name());
    Ok(RecordBatch::try_from_iter_with_nullable(
        names.zip(columns).map(|(name, values)| (name, values, true)),
    )?)
}

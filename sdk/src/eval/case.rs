//! CASE. A branch sees only the rows that reach it, so it cannot fail on the others.

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::{filter_record_batch, interleave, not};

use super::{evaluate, truth};
use crate::Result;
use crate::expr::Expr;

pub(super) fn case(
    branches: &[(Expr, Expr)],
    otherwise: &Expr,
    batch: &RecordBatch,
) -> Result<ArrayRef> {
    // For each row, its branch and its place among that branch's results.
    let mut places = vec![(0, 0); batch.num_rows()];
    let (mut waiting, mut rows) = ((0..batch.num_rows()).collect::<Vec<_>>(), batch.clone());
    let mut results = Vec::new();
    for (condition, result) in branches {
        let holds: arrow::array::BooleanArray =
            truth(condition, &rows)?.iter().map(|truth| Some(truth == Some(true))).collect();
        for (place, position) in holds.values().set_indices().enumerate() {
            places[waiting[position]] = (results.len(), place);
        }
        results.push(evaluate(result, &filter_record_batch(&rows, &holds)?)?);
        let others = not(&holds)?;
        waiting = others.values().set_indices().map(|position| waiting[position]).collect();
        rows = filter_record_batch(&rows, &others)?;
    }
    for (place, row) in waiting.into_iter().enumerate() {
        places[row] = (results.len(), place);
    }
    results.push(evaluate(otherwise, &rows)?);
    Ok(interleave(&results.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &places)?)
}

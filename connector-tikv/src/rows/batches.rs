//! Picking rows out of batches, and comparing them.

use connector_sdk::Result;
use connector_sdk::arrow::array::{Array, ArrayRef, DynComparator, make_comparator};
use connector_sdk::arrow::compute::{SortOptions, interleave};
use connector_tikv_format::Rows;

/// A batch's number, and a row's within it.
pub(crate) type Pick = (usize, usize);

pub(crate) fn gather(batches: &[&Rows], picks: &[Pick]) -> Result<Rows> {
    let Some(first) = picks.first().map(|(batch, _)| batches[*batch]) else {
        return Ok(Rows::default());
    };
    if picks.iter().copied().eq((0..first.len()).map(|row| (picks[0].0, row))) {
        return Ok(first.clone());
    }
    // Only the batches that are picked from: there may be very many others.
    let mut used: Vec<_> = picks.iter().map(|(batch, _)| *batch).collect();
    used.sort_unstable();
    used.dedup();
    let among_used: Vec<_> =
        picks.iter().map(|(batch, row)| (used.partition_point(|it| it < batch), *row)).collect();
    let column = |at: usize| {
        let arrays: Vec<&dyn Array> = used.iter().map(|it| &*batches[*it].columns[at]).collect();
        interleave(&arrays, &among_used)
    };
    Ok(Rows {
        columns: (0..first.columns.len()).map(column).collect::<Result<_, _>>()?,
        partitions: picks.iter().map(|(batch, row)| batches[*batch].partitions[*row]).collect(),
        row_ids: picks.iter().map(|(batch, row)| batches[*batch].row_ids[*row]).collect(),
    })
}

pub(crate) fn take(rows: &Rows, picks: impl IntoIterator<Item = usize>) -> Result<Rows> {
    gather(&[rows], &picks.into_iter().map(|row| (0, row)).collect::<Vec<_>>())
}

pub(crate) fn slice(rows: &Rows, start: usize, length: usize) -> Rows {
    Rows {
        columns: rows.columns.iter().map(|values| values.slice(start, length)).collect(),
        partitions: rows.partitions[start..start + length].to_vec(),
        row_ids: rows.row_ids[start..start + length].to_vec(),
    }
}

/// Tells whether a row of one batch has the very values of a row of another.
pub(crate) struct Sameness(Vec<DynComparator>);

impl Sameness {
    /// By the columns at `offsets`.
    pub fn new(left: &[ArrayRef], right: &[ArrayRef], offsets: &[usize]) -> Result<Self> {
        let each = offsets
            .iter()
            .map(|at| make_comparator(&left[*at], &right[*at], SortOptions::default()));
        Ok(Self(each.collect::<Result<_, _>>()?))
    }

    pub fn holds(&self, left: usize, right: usize) -> bool {
        self.0.iter().all(|compare| compare(left, right).is_eq())
    }
}

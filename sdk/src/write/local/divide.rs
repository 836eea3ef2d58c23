//! Dividing kept batches into new parts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::interleave_record_batch;
use arrow::row::Row;

use super::shelf::{Shelf, Shelved};
use crate::Result;
use crate::eval::RowKeys;
use crate::expr::SortKey;

/// How much is divided at a time. More makes fewer and larger pieces.
const ROUND_BYTES: u64 = 32 << 20;

type Parts = Vec<Vec<Arc<Shelved>>>;

pub(super) fn by_hash(
    shelf: &Shelf,
    parts: Parts,
    keys: Vec<SortKey>,
    count: usize,
) -> Result<Parts> {
    divide(shelf, parts, &RowKeys::new(keys)?, count, |key, _| {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        (hasher.finish() % count as u64) as usize
    })
}

pub(super) fn by_range(
    shelf: &Shelf,
    parts: Parts,
    keys: Vec<SortKey>,
    bounds: &RecordBatch,
) -> Result<Parts> {
    let keys = RowKeys::new(keys)?;
    let bounds = keys.of(bounds)?;
    let bounds: Vec<_> = bounds.iter().collect();
    divide(shelf, parts, &keys, bounds.len() + 1, |key, last| {
        // Sorted input stays in one range for many rows.
        let stays =
            (last == 0 || bounds[last - 1] <= key) && bounds.get(last).is_none_or(|end| key < *end);
        if stays { last } else { bounds.partition_point(|bound| *bound <= key) }
    })
}

/// `place` gives a key's part, and is told the part of the row before.
fn divide(
    shelf: &Shelf,
    parts: Parts,
    keys: &RowKeys,
    count: usize,
    place: impl Fn(Row, usize) -> usize,
) -> Result<Parts> {
    let mut divided = vec![Vec::new(); count];
    let mut round = Round { batches: Vec::new(), rows: vec![Vec::new(); count], bytes: 0 };
    let mut last = 0;
    for shelved in parts.into_iter().flatten() {
        let batch = shelved.load()?;
        let next = |key| {
            last = place(key, last);
            last
        };
        let places: Vec<_> = keys.of(&batch)?.iter().map(next).collect();
        if places.iter().all(|place| *place == last) {
            divided[last].push(shelved);
            continue;
        }
        for (row, place) in places.into_iter().enumerate() {
            round.rows[place].push((round.batches.len(), row));
        }
        round.batches.push(batch);
        round.bytes += shelved.size.bytes;
        drop(shelved);
        if round.bytes >= ROUND_BYTES {
            round.flush(shelf, &mut divided)?;
        }
    }
    round.flush(shelf, &mut divided)?;
    Ok(divided)
}

/// Batches in hand, and for each part the places of its rows among them.
struct Round {
    batches: Vec<RecordBatch>,
    rows: Vec<Vec<(usize, usize)>>,
    bytes: u64,
}

impl Round {
    fn flush(&mut self, shelf: &Shelf, divided: &mut Parts) -> Result<()> {
        let batches: Vec<_> = self.batches.iter().collect();
        for (rows, part) in self.rows.iter_mut().zip(divided).filter(|(rows, _)| !rows.is_empty()) {
            part.push(shelf.put(interleave_record_batch(&batches, &std::mem::take(rows))?)?);
        }
        self.batches.clear();
        self.bytes = 0;
        Ok(())
    }
}

//! How the values of a column or an index are spread, by their encoding in keys.

use std::ops::Range;

use connector_tikv_format::codec::flag;

pub(super) struct Bucket {
    pub lower: Vec<u8>,
    pub upper: Vec<u8>,
    pub rows: f64,
    /// How many of its rows have just the upper bound.
    pub at_upper: f64,
}

pub(crate) struct Histogram {
    /// Ascending, each with the rows of the buckets before it.
    buckets: Vec<(Bucket, f64)>,
    /// The most common values, which no bucket counts, ascending. NULL is among them.
    common: Vec<(Vec<u8>, f64)>,
    bucket_rows: f64,
    rows: f64,
    /// The rows of a value that is not common.
    rows_a_value: f64,
}

impl Histogram {
    /// `None` if it says nothing of any value.
    pub(super) fn new(
        mut buckets: Vec<Bucket>,
        mut common: Vec<(Vec<u8>, f64)>,
        distinct: f64,
        nulls: f64,
    ) -> Option<Self> {
        if buckets.is_empty() && common.is_empty() {
            return None;
        }
        buckets.sort_by(|a, b| a.lower.cmp(&b.lower));
        let mut bucket_rows = 0.0;
        let buckets = buckets.into_iter().map(|bucket| {
            bucket_rows += bucket.rows;
            let before = bucket_rows - bucket.rows;
            (bucket, before)
        });
        let buckets = buckets.collect();
        let rows_a_value = (bucket_rows / (distinct - common.len() as f64).max(1.0)).max(1.0);
        common.push((vec![flag::NULL], nulls));
        common.sort_by(|a, b| a.0.cmp(&b.0));
        let rows = bucket_rows + common.iter().map(|(_, rows)| rows).sum::<f64>();
        Some(Self { buckets, common, bucket_rows, rows: rows.max(1.0), rows_a_value })
    }

    /// The share of the rows whose keys are within `keys`.
    pub fn share(&self, keys: &Range<Vec<u8>>) -> f64 {
        let common = &self.common[self.common.partition_point(|(key, _)| *key < keys.start)..];
        let common: f64 =
            common.iter().take_while(|(key, _)| *key < keys.end).map(|(_, rows)| rows).sum();
        let others = self.rows_below(&keys.end) - self.rows_below(&keys.start);
        (common + if common > 0.0 { others } else { others.max(self.rows_a_value) }) / self.rows
    }

    /// Whether `keys` go on past the greatest value, where the rows written since tend to be.
    pub fn ends_before(&self, keys: &Range<Vec<u8>>) -> bool {
        let greatest = self.buckets.last().map(|(bucket, _)| &bucket.upper);
        greatest
            .max(self.common.last().map(|(key, _)| key))
            .is_none_or(|greatest| *greatest < keys.end)
    }

    fn rows_below(&self, key: &[u8]) -> f64 {
        let at = self.buckets.partition_point(|(bucket, _)| bucket.upper.as_slice() < key);
        let Some((Bucket { lower, upper, rows, at_upper }, before)) = self.buckets.get(at) else {
            return self.bucket_rows;
        };
        if key <= lower.as_slice() {
            return *before;
        }
        // The values are taken to be spread evenly, going by the first bytes in which they differ.
        let shared = lower.iter().zip(upper).take_while(|(a, b)| a == b).count();
        let place = |key: &[u8]| {
            key.iter()
                .skip(shared)
                .chain([&0; 6])
                .take(6)
                .fold(0.0, |place, byte| place * 256.0 + f64::from(*byte))
        };
        let part = (place(key) - place(lower)) / (place(upper) - place(lower)).max(1.0);
        before + (rows - at_upper) * part.clamp(0.0, 1.0)
    }
}

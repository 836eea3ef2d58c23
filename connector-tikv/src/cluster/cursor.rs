//! What is left of a read's key ranges.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;

use super::KeyRange;
use super::regions::Region;

/// Ascending, disjoint ranges that are read from the front, or if descending from the back.
pub(crate) struct Cursor {
    ranges: VecDeque<KeyRange>,
    pub descending: bool,
}

impl Cursor {
    /// `ranges` may come in any order, and overlap, as those of a write's tasks do.
    pub fn new(ranges: Vec<KeyRange>, descending: bool) -> Self {
        Self { ranges: disjoint(ranges).into(), descending }
    }

    /// The range that is read next.
    pub fn next(&self) -> Option<&KeyRange> {
        if self.descending { self.ranges.back() } else { self.ranges.front() }
    }

    /// The range that is left, if there is just one.
    pub(super) fn only(&self) -> Option<&KeyRange> {
        self.next().filter(|_| self.ranges.len() == 1)
    }

    /// The parts within `region` of the next ranges, at most `most` of them, ascending.
    pub(super) fn within(&self, region: &Region, most: usize) -> Vec<KeyRange> {
        let clipped = |range: &KeyRange| {
            Some((&range.start).max(&region.start).clone()..region.clip(&range.end))
                .filter(|part| !part.is_empty())
        };
        if !self.descending {
            return self.ranges.iter().take(most).map_while(clipped).collect();
        }
        let mut parts: Vec<_> = self.ranges.iter().rev().take(most).map_while(clipped).collect();
        parts.reverse();
        parts
    }

    /// Drops the keys below `key`, or if descending those at or above it. False if there were none.
    pub(super) fn advance_to(&mut self, key: &Bytes) -> bool {
        let before = self.next().cloned();
        if self.descending {
            while self.ranges.pop_back_if(|range| range.start >= key).is_some() {}
            if let Some(range) = self.ranges.back_mut().filter(|range| range.end > key) {
                range.end = key.clone();
            }
        } else {
            while self.ranges.pop_front_if(|range| range.end <= key).is_some() {}
            if let Some(range) = self.ranges.front_mut().filter(|range| range.start < key) {
                range.start = key.clone();
            }
        }
        self.next() != before.as_ref()
    }

    /// Drops `read`, which [`Cursor::within`] gave.
    pub(super) fn advance_past(&mut self, read: &[KeyRange]) {
        if let (Some(first), Some(last)) = (read.first(), read.last()) {
            self.advance_to(if self.descending { &first.start } else { &last.end });
        }
    }
}

/// Ascending ranges of the same keys. Those that only touch stay apart, so a point is still one key.
pub(crate) fn disjoint<K: Ord + Default>(mut ranges: Vec<Range<K>>) -> Vec<Range<K>> {
    ranges.retain(|range| !range.is_empty());
    ranges.sort_by(|a, b| a.start.cmp(&b.start));
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps && next.end > kept.end {
            kept.end = std::mem::take(&mut next.end);
        }
        overlaps
    });
    ranges
}

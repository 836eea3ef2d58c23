//! A run of adjacent keys, packed so that a record costs no allocation of its own.

use std::sync::Arc;

use connector_tikv_wire::kv::{LockInfo, Op};

use super::Span;

/// A page is rebuilt, in halves if it can be, once it takes this many bytes.
const PAGE_SIZE: usize = 64 << 10;

/// A lock, a committed version, or the mark of a rollback.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub op: Op,
    pub value: &'a [u8],
    pub start_ts: u64,
    /// For a rollback this is `start_ts`, and for a lock 0.
    pub commit_ts: u64,
    /// What the locks of one request share: all but `key` and `lock_type`.
    pub lock: Option<&'a Arc<LockInfo>>,
}

impl Record<'_> {
    /// Whether this decides the key's value, which Lock and Rollback records do not.
    pub fn changes_value(&self) -> bool {
        matches!(self.op, Op::Put | Op::Del)
    }
}

/// Where some bytes lie in a page.
#[derive(Clone, Copy, PartialEq)]
struct Extent {
    start: usize,
    end: usize,
}

impl Extent {
    fn of(self, data: &[u8]) -> &[u8] {
        &data[self.start..self.end]
    }
}

#[derive(Clone)]
struct Slot {
    /// The same for all records of a key, so that they are grouped without comparing bytes.
    key: Extent,
    value_start: usize,
    value_len: u32,
    op: Op,
    start_ts: u64,
    commit_ts: u64,
    lock: Option<Arc<LockInfo>>,
}

impl Slot {
    fn record<'a>(&'a self, data: &'a [u8]) -> Record<'a> {
        Record {
            op: self.op,
            value: &data[self.value_start..][..self.value_len as usize],
            start_ts: self.start_ts,
            commit_ts: self.commit_ts,
            lock: self.lock.as_ref(),
        }
    }

    /// A key's records descend by this: its lock, and then the newest first.
    fn rank(&self) -> (bool, u64) {
        (self.lock.is_some(), self.commit_ts)
    }
}

/// All the records of one key.
#[derive(Clone, Copy, Default)]
pub struct History<'a> {
    data: &'a [u8],
    slots: &'a [Slot],
}

impl<'a> History<'a> {
    /// The key, or nothing if it has no records.
    pub fn key(self) -> &'a [u8] {
        self.slots.first().map_or(&[], |slot| slot.key.of(self.data))
    }

    pub fn lock(self) -> Option<(Record<'a>, &'a LockInfo)> {
        let slot = self.slots.first()?;
        slot.lock.as_deref().map(|lock| (slot.record(self.data), lock))
    }

    /// The lock, as a client is told of it.
    pub fn lock_info(self) -> Option<LockInfo> {
        let (record, lock) = self.lock()?;
        let key = self.key().to_vec().into();
        Some(LockInfo { key, lock_type: record.op.into(), ..lock.clone() })
    }

    /// The commits and rollbacks, newest first.
    pub fn writes(self) -> impl Iterator<Item = Record<'a>> {
        self.slots.iter().filter(|slot| slot.lock.is_none()).map(|slot| slot.record(self.data))
    }

    /// The Put or Del that a read at `ts` sees.
    pub fn version_at(self, ts: u64) -> Option<Record<'a>> {
        self.writes().find(|write| write.commit_ts <= ts && write.changes_value())
    }

    pub fn value_at(self, ts: u64) -> Option<&'a [u8]> {
        self.version_at(ts).filter(|write| write.op == Op::Put).map(|write| write.value)
    }

    /// The commit or rollback of one transaction.
    pub fn outcome_of(self, start_ts: u64) -> Option<Record<'a>> {
        let mut later = self.writes().take_while(|write| write.commit_ts >= start_ts);
        later.find(|write| write.start_ts == start_ts)
    }

    /// The bytes that count towards a region's size.
    pub fn size(self) -> usize {
        self.slots.iter().map(|slot| self.key().len() + slot.value_len as usize).sum()
    }
}

#[derive(Clone, Default)]
pub struct Page {
    start: Vec<u8>,
    end: Vec<u8>,
    data: Vec<u8>,
    slots: Vec<Slot>,
    /// Keeps a page with one huge key from being rebuilt at every write.
    size_when_built: usize,
}

impl Page {
    /// The keys that belong here.
    pub fn span(&self) -> Span<'_> {
        Span { start: &self.start, end: &self.end }
    }

    pub fn history(&self, key: &[u8]) -> History<'_> {
        History { data: &self.data, slots: &self.slots[self.find(key)] }
    }

    pub fn histories(&self, span: Span<'_>) -> impl DoubleEndedIterator<Item = History<'_>> {
        let rest = &self.slots[self.first_at(span.start)..];
        let slots = &rest[..rest.partition_point(|slot| span.ends_after(slot.key.of(&self.data)))];
        slots.chunk_by(|a, b| a.key == b.key).map(|slots| History { data: &self.data, slots })
    }

    /// Adds a record. A lock replaces the key's lock.
    pub fn insert(&mut self, key: &[u8], record: Record<'_>) {
        let found = self.find(key);
        let key = match self.slots[found.clone()].first() {
            Some(slot) => slot.key,
            None => self.append(key),
        };
        let slot = self.slot(key, record);
        match self.slots[found.clone()].first_mut() {
            Some(old) if old.lock.is_some() && slot.lock.is_some() => *old = slot,
            _ => {
                let newer = self.slots[found.clone()].partition_point(|s| s.rank() > slot.rank());
                self.slots.insert(found.start + newer, slot);
            }
        }
    }

    /// Turns the key's lock into a version.
    pub fn commit(&mut self, key: &[u8], commit_ts: u64) {
        let found = self.find(key);
        let slots = &mut self.slots[found];
        if let Some(slot) = slots.first_mut().filter(|slot| slot.lock.is_some()) {
            slot.lock = None;
            slot.commit_ts = commit_ts;
            let newer = slots[1..].partition_point(|slot| slot.commit_ts > commit_ts);
            slots[..=newer].rotate_left(1);
        }
    }

    pub fn unlock(&mut self, key: &[u8]) {
        let found = self.find(key);
        if self.slots[found.clone()].first().is_some_and(|slot| slot.lock.is_some()) {
            self.slots.remove(found.start);
        }
    }

    pub fn is_overfull(&self) -> bool {
        self.size() > PAGE_SIZE.max(2 * self.size_when_built)
    }

    /// Rebuilds the page without dead bytes, and returns its upper half if it has two keys.
    pub fn split(&mut self) -> Option<Page> {
        let keys: Vec<_> = self.histories(Span::ALL).collect();
        if keys.len() < 2 {
            *self = Self::build(self.span(), &keys, |_, _| true);
            return None;
        }
        let (lower, upper) = keys.split_at(keys.len() / 2);
        let middle = upper[0].key();
        let upper = Self::build(Span { start: middle, end: &self.end }, upper, |_, _| true);
        *self = Self::build(Span { start: &self.start, end: middle }, lower, |_, _| true);
        Some(upper)
    }

    /// The page with only what a read at or above `safe_point` can see.
    pub fn collected(&self, safe_point: u64) -> Page {
        let keys: Vec<_> = self.histories(Span::ALL).collect();
        Self::build(self.span(), &keys, |history, record| {
            let is_visible = || {
                let visible = history.version_at(safe_point);
                record.op == Op::Put && visible.is_some_and(|v| v.commit_ts == record.commit_ts)
            };
            record.lock.is_some() || record.commit_ts > safe_point || is_visible()
        })
    }

    fn build(
        span: Span<'_>,
        keys: &[History<'_>],
        keep: impl Fn(History<'_>, Record<'_>) -> bool,
    ) -> Page {
        let mut page = Page {
            start: span.start.to_vec(),
            end: span.end.to_vec(),
            data: Vec::with_capacity(keys.iter().map(|history| history.size()).sum()),
            slots: Vec::with_capacity(keys.iter().map(|history| history.slots.len()).sum()),
            size_when_built: 0,
        };
        for &history in keys {
            let mut key = None;
            let records = history.slots.iter().map(|slot| slot.record(history.data));
            for record in records.filter(|&record| keep(history, record)) {
                let key = *key.get_or_insert_with(|| page.append(history.key()));
                let slot = page.slot(key, record);
                page.slots.push(slot);
            }
        }
        page.data.shrink_to_fit();
        page.slots.shrink_to_fit();
        page.size_when_built = page.size();
        page
    }

    fn size(&self) -> usize {
        self.data.len() + size_of_val(self.slots.as_slice())
    }

    fn first_at(&self, key: &[u8]) -> usize {
        self.slots.partition_point(|slot| slot.key.of(&self.data) < key)
    }

    /// The key's slots, or the empty range where they would go.
    fn find(&self, key: &[u8]) -> std::ops::Range<usize> {
        let first = self.first_at(key);
        match self.slots.get(first).filter(|slot| slot.key.of(&self.data) == key) {
            Some(found) => {
                first..first + self.slots[first..].partition_point(|slot| slot.key == found.key)
            }
            None => first..first,
        }
    }

    fn append(&mut self, bytes: &[u8]) -> Extent {
        let start = self.data.len();
        self.data.extend_from_slice(bytes);
        Extent { start, end: self.data.len() }
    }

    fn slot(&mut self, key: Extent, record: Record<'_>) -> Slot {
        Slot {
            key,
            value_start: self.append(record.value).start,
            // A gRPC message is shorter than 4 GiB.
            value_len: record.value.len() as u32,
            op: record.op,
            start_ts: record.start_ts,
            commit_ts: record.commit_ts,
            lock: record.lock.cloned(),
        }
    }
}

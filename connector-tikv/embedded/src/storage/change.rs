//! The steps by which storage changes, and their form in the journal.

use std::sync::Arc;

use bytes::Bytes;
use connector_tikv_wire::kv::{LockInfo, Op};
use prost::Message;

pub enum Change {
    /// Sets a key's lock, in place of any that it has.
    Lock { key: Bytes, value: Bytes, op: Op, lock: Arc<LockInfo> },
    /// Removes a key's lock.
    Unlock { key: Bytes },
    /// Turns a key's lock into a version.
    Commit { key: Bytes, commit_ts: u64 },
    /// Adds a version, or the mark of a rollback.
    Write { key: Bytes, value: Bytes, op: Op, start_ts: u64, commit_ts: u64 },
    /// Discards what no read at or above the safe point can see.
    Collect { safe_point: u64 },
}

const LOCK: u32 = 0;
const UNLOCK: u32 = 1;
const COMMIT: u32 = 2;
const WRITE: u32 = 3;
const COLLECT: u32 = 4;

/// A change on disk. Altering this means a new format version.
#[derive(Message)]
struct Entry {
    #[prost(uint32, tag = "1")]
    kind: u32,
    #[prost(bytes = "bytes", tag = "2")]
    key: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    value: Bytes,
    #[prost(enumeration = "Op", tag = "4")]
    op: i32,
    #[prost(uint64, tag = "5")]
    start_ts: u64,
    #[prost(uint64, tag = "6")]
    commit_ts: u64,
    /// Left out when it is the same as the previous lock's.
    #[prost(message, optional, boxed, tag = "7")]
    lock: Option<Box<LockInfo>>,
}

#[derive(Message)]
struct Batch {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
}

pub fn encode(changes: &[Change]) -> Vec<u8> {
    let mut previous_lock = None;
    let entries = changes.iter().map(|change| {
        let entry = |kind, key: &Bytes| Entry { kind, key: key.clone(), ..Entry::default() };
        match *change {
            Change::Lock { ref key, ref value, op, ref lock } => {
                let repeats = previous_lock.replace(lock).is_some_and(|p| Arc::ptr_eq(p, lock));
                let lock = (!repeats).then(|| Box::new(LockInfo::clone(lock)));
                Entry { value: value.clone(), op: op.into(), lock, ..entry(LOCK, key) }
            }
            Change::Unlock { ref key } => entry(UNLOCK, key),
            Change::Commit { ref key, commit_ts } => Entry { commit_ts, ..entry(COMMIT, key) },
            Change::Write { ref key, ref value, op, start_ts, commit_ts } => {
                let value = value.clone();
                Entry { value, op: op.into(), start_ts, commit_ts, ..entry(WRITE, key) }
            }
            Change::Collect { safe_point } => {
                Entry { commit_ts: safe_point, ..entry(COLLECT, &Bytes::new()) }
            }
        }
    });
    Batch { entries: entries.collect() }.encode_to_vec()
}

/// Returns `None` if the bytes are not what [`encode`] writes.
pub fn decode(bytes: Bytes) -> Option<Vec<Change>> {
    let mut shared_lock = None;
    let changes = Batch::decode(bytes).ok()?.entries.into_iter().map(|entry| {
        let Entry { kind, key, value, op, start_ts, commit_ts, lock } = entry;
        let op = Op::try_from(op).ok()?;
        if let Some(lock) = lock {
            shared_lock = Some(shareable(*lock));
        }
        Some(match kind {
            LOCK => Change::Lock { key, value, op, lock: shared_lock.clone()? },
            UNLOCK => Change::Unlock { key },
            COMMIT => Change::Commit { key, commit_ts },
            WRITE => Change::Write { key, value, op, start_ts, commit_ts },
            COLLECT => Change::Collect { safe_point: commit_ts },
            _ => return None,
        })
    });
    changes.collect()
}

/// Readies a lock for storing. Its keys are copied, or they would keep alive the whole message
/// that they were decoded from.
pub fn shareable(mut lock: LockInfo) -> Arc<LockInfo> {
    for key in lock.secondaries.iter_mut().chain([&mut lock.primary_lock]) {
        *key = Bytes::copy_from_slice(key);
    }
    Arc::new(lock)
}

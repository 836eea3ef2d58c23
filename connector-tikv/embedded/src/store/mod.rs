//! A store's answers: Percolator transactions over one region at a time.

pub mod commit;
mod failure;
pub mod import;
pub mod pessimistic;
pub mod prewrite;
pub mod read;
pub mod resolve;
pub mod split;

use bytes::Bytes;
use connector_tikv_wire::{kv, region_error};

pub use failure::{Answer, Failure};

use crate::pd::{Region, physical};
use crate::state::State;
use crate::storage::{Change, Tree};

const MAX_RAFT_ENTRY: usize = 8 << 20;
/// Roughly what a Raft entry spends on each change, beyond its keys and value.
const RAFT_CHANGE_OVERHEAD: usize = 40;
/// The limit on a key in its memcomparable form, which takes 9 bytes for every 8.
const MAX_ENCODED_KEY: usize = 8 << 10;
/// Newer stores panic at a read that is this far ahead of PD's clock.
const MAX_DRIFT_MS: u64 = 60_000;

/// The region that a request was routed to.
pub struct Shard<'a> {
    pub state: &'a State,
    pub region: Region,
    pub context: kv::Context,
}

impl Shard<'_> {
    /// A stray key is the caller's bug, so it is no region error, which would invite a retry.
    fn check_inside(&self, key: &[u8]) -> Answer<()> {
        if self.region.span().contains(key) {
            return Ok(());
        }
        let key = hex::encode(key);
        Err(Failure::abort(format!("key {key} is not in region {}", self.region.id)))
    }

    /// Checks the keys that a request will write.
    fn check_keys<'k>(&self, keys: impl IntoIterator<Item = &'k Bytes>) -> Answer<()> {
        let mut keys: Vec<&[u8]> = keys.into_iter().map(|key| &key[..]).collect();
        for key in &keys {
            let size = (key.len() / 8 + 1) * 9;
            if size > MAX_ENCODED_KEY {
                let limit = MAX_ENCODED_KEY;
                return Err(Failure::abort(format!("KeyTooLarge: {size} bytes, above {limit}")));
            }
        }
        keys.sort_unstable();
        for key in keys.first().into_iter().chain(keys.last()) {
            self.check_inside(key)?;
        }
        match keys.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                Err(Failure::Crash(format!("key {} twice in one request", hex::encode(pair[0]))))
            }
            None => Ok(()),
        }
    }

    /// Keeps later async commits above a timestamp that has been read at.
    fn observe(&self, timestamp: u64) -> Answer<()> {
        if timestamp == u64::MAX {
            return Ok(());
        }
        if physical(timestamp) > self.state.clock.milliseconds() + MAX_DRIFT_MS {
            return Err(Failure::Crash(format!("timestamp {timestamp} is far ahead of PD's")));
        }
        let mut max_read_ts = self.state.max_read_ts.lock();
        *max_read_ts = timestamp.max(*max_read_ts);
        Ok(())
    }

    /// Applies the changes that `plan` lists, as one Raft entry would.
    fn write<T>(&self, plan: impl FnOnce(&Tree, &mut Vec<Change>) -> Answer<T>) -> Answer<T> {
        self.write_past_raft(|tree, changes| {
            let outcome = plan(tree, changes)?;
            self.check_entry_size(changes).map(|()| outcome)
        })
    }

    fn write_past_raft<T>(
        &self,
        plan: impl FnOnce(&Tree, &mut Vec<Change>) -> Answer<T>,
    ) -> Answer<T> {
        let mut growth = None;
        let outcome = self.state.storage.write(|tree, changes| {
            let outcome = plan(tree, changes)?;
            for change in changes.iter() {
                if let Change::Lock { key, value, .. } | Change::Write { key, value, .. } = change {
                    growth.get_or_insert_with(|| (key.clone(), 0)).1 += key.len() + value.len();
                }
            }
            Ok::<_, Failure>(outcome)
        })?;
        if let Some((key, bytes)) = growth {
            self.state.grow(&key, bytes);
        }
        Ok(outcome)
    }

    fn check_entry_size(&self, changes: &[Change]) -> Answer<()> {
        let size = |change: &Change| match change {
            Change::Lock { key, value, lock, .. } => {
                key.len() + value.len() + lock.primary_lock.len()
            }
            Change::Write { key, value, .. } => key.len() + value.len(),
            Change::Commit { key, .. } => 2 * key.len(),
            Change::Unlock { key } => key.len(),
            Change::Collect { .. } => 0,
        };
        let total: usize = changes.iter().map(|change| size(change) + RAFT_CHANGE_OVERHEAD).sum();
        if total <= MAX_RAFT_ENTRY {
            return Ok(());
        }
        Err(Failure::Region(Box::new(region_error::Error {
            message: format!("raft entry is too large: {total} bytes"),
            raft_entry_too_large: Some(region_error::RaftEntryTooLarge {
                region_id: self.region.id,
                entry_size: total as u64,
            }),
            ..Default::default()
        })))
    }
}

//! What a key's owner makes of all that rows want of it: at most one mutation.
//!
//! TiKV accepts a second prewrite of a key and drops it, so no duplicate may get past here.

use std::cmp::Ordering;

use bytes::Bytes;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::{Error, ErrorKind, Result};
use connector_tikv_format::key::{KeyDescription, TableKey, describe_entry};
use connector_tikv_wire::kv::{Mutation, Op};

use super::entries::{self, Act};
use super::spec::Locked;
use crate::catalog::Definition;
use crate::cluster::mutation;

/// The size at which TiKV commits most rows a second.
pub(super) const REQUEST_BYTES: usize = 256 << 10;

/// Takes entries in the order of their keys.
#[derive(Default)]
pub(super) struct Merger {
    open: Option<Wanted>,
    pub locked: Locked,
}

#[derive(Default)]
struct Wanted {
    key: Bytes,
    new: Option<(Bytes, Act)>,
    old: Option<(Bytes, Act)>,
    is_claimed: bool,
}

/// Why the entries of a key cannot be merged.
pub(super) enum Clash {
    Duplicate(Bytes, Bytes),
    ChangedTwice(Bytes, Bytes),
    Other(Error),
}

impl Merger {
    /// The mutations of the keys that this batch completes. `None` is the end.
    pub fn merge(&mut self, batch: Option<&RecordBatch>) -> Result<Vec<Mutation>, Clash> {
        let mut mutations = Vec::with_capacity(batch.map_or(1, RecordBatch::num_rows));
        let entries = batch.map(entries::from_batch).transpose().map_err(Clash::Other)?;
        for (key, value, act) in entries.into_iter().flatten() {
            match self.open.as_ref().map_or(Ordering::Greater, |open| key.cmp(&open.key)) {
                Ordering::Greater => {
                    mutations.extend(self.close());
                    self.open = Some(Wanted { key, ..Wanted::default() });
                }
                Ordering::Equal => {}
                Ordering::Less => {
                    return Err(Clash::Other(Error::internal("a task's keys are not in order")));
                }
            }
            self.add(value, act)?;
        }
        if batch.is_none() {
            mutations.extend(self.close());
        }
        Ok(mutations)
    }

    fn add(&mut self, value: Bytes, act: Act) -> Result<(), Clash> {
        let Some(Wanted { key, new, old, is_claimed }) = &mut self.open else { return Ok(()) };
        self.locked.entries += 1;
        match (act, &*old) {
            (Act::Claim, _) if *is_claimed => {
                return Err(Clash::Duplicate(key.clone(), new.take().unwrap_or((value, act)).0));
            }
            (Act::Claim, _) => *is_claimed = true,
            (Act::Evict, Some((_, Act::Evict))) => {
                self.locked.repeated_deletes += u64::from(partition_of(key).is_some())
            }
            (Act::Delete | Act::Evict | Act::Keep, Some(_)) => {
                return Err(Clash::ChangedTwice(key.clone(), value));
            }
            (Act::Delete | Act::Evict | Act::Keep, None) => *old = Some((value.clone(), act)),
            (Act::Put | Act::Insert, _) => {}
        }
        if matches!(act, Act::Put | Act::Insert | Act::Keep)
            && let Some((earlier, _)) = new.replace((value.clone(), act))
        {
            return Err(Clash::Duplicate(
                key.clone(),
                if value.is_empty() { earlier } else { value },
            ));
        }
        Ok(())
    }

    fn close(&mut self) -> Option<Mutation> {
        let Wanted { key, new, old, .. } = self.open.take()?;
        let (op, value, added) = match (old, new) {
            (None, None) => return None,
            (_, Some((_, Act::Keep))) => return Some(mutation(Op::Lock, key, Bytes::new())),
            // An index entry that stays as it is. An old record never comes with its value.
            (Some((old, _)), Some((new, _))) if old == new => return None,
            (Some(_), Some((new, _))) => (Op::Put, new, 0),
            (Some(_), None) => (Op::Del, Bytes::new(), -1),
            // TiKV checks that the key has no value yet.
            (None, Some((new, Act::Insert))) => (Op::Insert, new, 1),
            (None, Some((new, _))) => (Op::Put, new, 1),
        };
        if let Some(id) = partition_of(&key) {
            let delta = self.locked.rows.entry(id).or_default();
            (delta.added, delta.modified) = (delta.added + added, delta.modified + 1);
        }
        Some(mutation(op, key, value))
    }
}

/// The table or partition, if the key is a record's.
fn partition_of(key: &[u8]) -> Option<i64> {
    match TableKey::parse(key) {
        Ok(TableKey::Record { table_id, .. }) => Some(table_id),
        _ => None,
    }
}

/// Cuts mutations into requests of a good size.
pub(crate) fn requests(mutations: Vec<Mutation>) -> Vec<Vec<Mutation>> {
    let (mut requests, mut room) = (Vec::<Vec<Mutation>>::new(), 0);
    for mutation in mutations {
        let size = mutation.key.len() + mutation.value.len();
        match requests.last_mut() {
            Some(request) if size <= room => request.push(mutation),
            _ => {
                requests.push(vec![mutation]);
                room = REQUEST_BYTES;
            }
        }
        room = room.saturating_sub(size);
    }
    requests
}

impl Clash {
    pub fn named(self, table: &Definition) -> Error {
        match self {
            Self::Duplicate(key, value) => duplicate(table, &key, &value),
            Self::ChangedTwice(key, value) => {
                let message =
                    format!("the row with {} is changed twice", entry(table, &key, &value));
                Error::new(ErrorKind::Duplicate, message)
            }
            Self::Other(error) => error,
        }
    }
}

/// `value` may be empty, if it is not known.
pub(crate) fn duplicate(table: &Definition, key: &[u8], value: &[u8]) -> Error {
    Error::new(ErrorKind::Duplicate, format!("Duplicate {}", entry(table, key, value)))
}

/// Names a key as its table's user knows it.
pub(super) fn entry(table: &Definition, key: &[u8], value: &[u8]) -> String {
    match describe_entry(&table.info, key, value) {
        Ok(KeyDescription { key_name, entry }) => {
            format!("entry '{entry}' for key '{}.{key_name}'", table.info.name)
        }
        Err(_) => format!("table {table}"),
    }
}

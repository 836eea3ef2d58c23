//! What any process can do for a transaction, given its ticket: lock keys, and later commit them.

use std::collections::HashMap;

use bytes::Bytes;
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, Result};
use connector_tikv_wire::kv::{self, Mutation, Op};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Cluster;
use super::locks::{is_pessimistic, still_locked};
use super::regions::Region;
use super::route::{refused, together};
use crate::error::conflict;

/// All that a prewrite needs to know of its transaction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub start_ts: u64,
    pub primary: Bytes,
    /// Milliseconds from `start_ts`. Only the primary's is extended, and only that one counts.
    pub lock_ttl: u64,
    /// About how many keys there are, which tells others how best to clear the locks.
    pub size: u64,
}

/// Why a prewrite failed. The caller can name a key in its user's terms.
pub(crate) enum Refusal {
    /// An Insert's key has a value.
    Exists(Bytes),
    /// Another transaction wrote the key after this one began.
    Conflict(Bytes),
    Other(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Exists(key) | Refusal::Conflict(key) => {
                conflict(format!("another transaction wrote key {}", hex::encode(key)))
            }
            Refusal::Other(error) => error,
        }
    }
}

/// By start timestamp, the keys of prewrites that were given up, and may still reach their store.
#[derive(Default)]
pub(super) struct Unanswered(Mutex<HashMap<u64, Vec<Bytes>>>);

impl Unanswered {
    /// Ascending.
    pub fn take(&self, start_ts: u64) -> Vec<Bytes> {
        let mut keys = self.0.lock().remove(&start_ts).unwrap_or_default();
        keys.sort();
        keys.dedup();
        keys
    }
}

/// Notes its keys as unanswered if it is dropped with any.
struct InFlight<'a>(&'a Unanswered, u64, &'a [Mutation]);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Self(unanswered, start_ts, mutations @ [_, ..]) = self {
            // Copies, as a key may be a slice of a whole batch.
            let keys = mutations.iter().map(|mutation| Bytes::copy_from_slice(&mutation.key));
            unanswered.0.lock().entry(*start_ts).or_default().extend(keys);
        }
    }
}

pub(crate) fn mutation(op: Op, key: impl Into<Bytes>, value: impl Into<Bytes>) -> Mutation {
    Mutation { op: op as i32, key: key.into(), value: value.into(), ..Default::default() }
}

impl Cluster {
    /// Locks ascending `mutations`. No other call may lock any of their keys for this transaction:
    /// TiKV would accept the second and drop it.
    pub async fn prewrite(&self, ticket: &Ticket, mutations: &[Mutation]) -> Result<(), Refusal> {
        let mut groups = self.grouped(mutations, |mutation| &mutation.key).await?;
        // A reader who meets a lock whose primary is not there yet has to wait.
        let has_primary = |group: &&[Mutation]| {
            group.binary_search_by(|mutation| mutation.key.cmp(&ticket.primary)).is_ok()
        };
        if let Some(at) = groups.iter().position(has_primary) {
            self.prewrite_in_turn(ticket, groups.remove(at)).await?;
        }
        together(groups.into_iter().map(|it| self.prewrite_in_turn(ticket, it)).collect()).await?;
        let bytes = mutations.iter().map(|it| it.key.len() + it.value.len()).sum::<usize>();
        self.count(Metrics::BYTES, bytes as u64);
        Ok(())
    }

    async fn prewrite_in_turn(
        &self,
        ticket: &Ticket,
        mut mutations: &[Mutation],
    ) -> Result<(), Refusal> {
        let mut retry = self.retry();
        while let Some(first) = mutations.first() {
            let within = |region: &Region| {
                mutations.partition_point(|mutation| region.reaches(&mutation.key))
            };
            let request = |region: &Region| kv::PrewriteRequest {
                mutations: mutations[..within(region)].to_vec(),
                primary_lock: ticket.primary.clone(),
                start_version: ticket.start_ts,
                lock_ttl: ticket.lock_ttl,
                txn_size: ticket.size,
                // With this set, readers push our commit past their snapshots instead of waiting.
                min_commit_ts: ticket.start_ts + 1,
                ..Default::default()
            };
            let mut in_flight = InFlight(&self.unanswered, ticket.start_ts, mutations);
            let (region, reply) = self.send(&first.key, &mut retry, request).await?;
            in_flight.2 = &[];
            if reply.errors.is_empty() {
                mutations = &mutations[within(&region)..];
                retry = self.retry();
                continue;
            }
            self.count(Metrics::RETRIES, 1);
            match self.clear_locks(ticket, reply.errors).await? {
                Some(live) => self.waiting(retry.wait(still_locked(&live))).await?,
                None => retry.check(conflict("other transactions' locks keep coming back"))?,
            }
        }
        Ok(())
    }

    /// Removes the locks that a prewrite met in one region, and gives one that is alive if there is
    /// any. There may be thousands, nearly all of one transaction.
    async fn clear_locks(
        &self,
        ticket: &Ticket,
        errors: Vec<kv::KeyError>,
    ) -> Result<Option<kv::LockInfo>, Refusal> {
        let mut locks = Vec::new();
        for error in errors {
            match error {
                kv::KeyError { already_exist: Some(found), .. } => {
                    return Err(Refusal::Exists(found.key));
                }
                kv::KeyError { conflict: Some(found), .. } => {
                    return Err(Refusal::Conflict(found.key));
                }
                kv::KeyError { locked: Some(lock), .. } => locks.push(lock),
                other => return Err(refused("a prewrite", &other).into()),
            }
        }
        // A pessimistic transaction can change its primary, and leave stale locks under the old one.
        let owner = |lock: &kv::LockInfo| {
            (
                lock.lock_version,
                lock.primary_lock.clone(),
                is_pessimistic(lock),
                lock.lock_for_update_ts,
            )
        };
        locks.sort_by_key(|lock| (owner(lock), lock.key.clone()));
        for owned in locks.chunk_by(|a, b| owner(a) == owner(b)) {
            let lock = &owned[0];
            if !self.remove_locks(owned, self.fate(lock, 0).await?.0).await? {
                // Only the younger waits, so two transactions never wait for each other.
                let is_older = ticket.start_ts < lock.lock_version;
                return if is_older {
                    Err(Refusal::Conflict(lock.key.clone()))
                } else {
                    Ok(Some(lock.clone()))
                };
            }
        }
        Ok(None)
    }

    /// Fails unless the transaction still holds its primary lock. TiKV itself takes a prewrite that
    /// comes after the commit, and the next reader would commit it too.
    pub async fn check_alive(&self, ticket: &Ticket) -> Result<()> {
        let request = |_: &Region| kv::CheckTxnStatusRequest {
            primary_key: ticket.primary.clone(),
            lock_ts: ticket.start_ts,
            ..Default::default()
        };
        let (_, status) = self.send(&ticket.primary, &mut self.retry(), request).await?;
        match status.lock_ttl > 0 {
            true => Ok(()),
            false => Err(conflict("the transaction has ended, or its lock has expired")),
        }
    }

    /// Commits ascending secondary `keys`, once the primary is committed at `commit_ts`.
    pub async fn commit_keys(&self, start_ts: u64, commit_ts: u64, keys: &[Bytes]) -> Result<()> {
        let request = |keys| kv::CommitRequest {
            start_version: start_ts,
            commit_version: commit_ts,
            keys,
            context: None,
        };
        let error = self.send_keys(keys, request).await?.into_iter().find_map(|reply| reply.error);
        error.map_or(Ok(()), |error| Err(refused("a commit", &error)))
    }
}

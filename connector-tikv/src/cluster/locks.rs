//! What to do on meeting another transaction's lock.
//!
//! A transaction's fate is that of its primary key. A reader asks there, and in asking pushes a
//! live transaction's commit past its own snapshot, so it need not wait. A transaction whose
//! primary lock has outlived its TTL is rolled back, unless it is an async commit that had
//! prewritten every key: that one is committed.

use bytes::Bytes;
use connector_sdk::{Error, Result};
use connector_tikv_wire::kv::{self, Action, LockInfo, Op};

use super::route::refused;
use super::{Cluster, physical};
use crate::error::conflict;

/// Below this many keys, a transaction's locks are resolved one by one, not region by region.
const SMALL_TRANSACTION: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fate {
    Committed(u64),
    RolledBack,
    /// A pessimistic lock that nobody holds. Its transaction may live on under another primary.
    Abandoned,
    /// Alive, and certain to commit after the reader's snapshot if at all.
    Pushed,
    Alive,
}

impl Cluster {
    /// Finds the fate of `lock`'s transaction, and says whether the lock has outlived its own TTL.
    /// A writer passes 0 for `read_ts`, and pushes nothing.
    pub(super) async fn fate(&self, lock: &LockInfo, read_ts: u64) -> Result<(Fate, bool)> {
        let now = self.timestamp().await?;
        let has_expired =
            |ttl: u64| physical(lock.lock_version).saturating_add(ttl) < physical(now);
        let (expired, pessimistic) = (has_expired(lock.lock_ttl), is_pessimistic(lock));
        let mut request = kv::CheckTxnStatusRequest {
            primary_key: lock.primary_lock.clone(),
            lock_ts: lock.lock_version,
            caller_start_ts: read_ts,
            current_ts: now,
            // Until then, the primary's prewrite may only be late.
            rollback_if_not_exist: expired,
            resolving_pessimistic_lock: pessimistic,
            verify_is_primary: true,
            ..Default::default()
        };
        loop {
            let (_, status) =
                self.send(&lock.primary_lock, &mut self.retry(), |_| request.clone()).await?;
            let fate = match (&status.error, &status.lock_info) {
                (Some(error), _) if error.txn_not_found.is_some() => Fate::Alive,
                (Some(error), _) if error.primary_mismatch.is_some() && pessimistic => {
                    Fate::Abandoned
                }
                (Some(error), _) => return Err(refused("CheckTxnStatus", error)),
                _ if status.commit_version > 0 => Fate::Committed(status.commit_version),
                (_, Some(primary))
                    if primary.use_async_commit
                        && !request.force_sync_commit
                        && has_expired(status.lock_ttl) =>
                {
                    let Some(fate) = self.settle_async_commit(primary).await? else {
                        request.force_sync_commit = true;
                        continue;
                    };
                    fate
                }
                _ if status.action == Action::MinCommitTSPushed as i32 => Fate::Pushed,
                _ if status.lock_ttl > 0 || status.lock_info.is_some() => Fate::Alive,
                _ if pessimistic => Fate::Abandoned,
                _ => Fate::RolledBack,
            };
            return Ok((fate, expired));
        }
    }

    /// Whether the transaction of a primary `key` has ended. One whose lock has expired ends now.
    pub async fn has_ended(&self, key: Bytes, start_ts: u64) -> Result<bool> {
        let lock = LockInfo { primary_lock: key, lock_version: start_ts, ..Default::default() };
        Ok(matches!(self.fate(&lock, 0).await?.0, Fate::Committed(_) | Fate::RolledBack))
    }

    /// `None` if the transaction fell back to an ordinary commit, so that its primary decides.
    async fn settle_async_commit(&self, primary: &LockInfo) -> Result<Option<Fate>> {
        let mut secondaries = primary.secondaries.clone();
        secondaries.sort();
        secondaries.dedup();
        let start_version = primary.lock_version;
        let request = |keys| kv::CheckSecondaryLocksRequest { keys, start_version, context: None };
        let replies = self.send_keys(&secondaries, request).await?;
        if let Some(error) = replies.iter().find_map(|reply| reply.error.as_ref()) {
            return Err(refused("CheckSecondaryLocks", error));
        }
        let locks: Vec<_> = replies.iter().flat_map(|reply| &reply.locks).collect();
        let fate = match replies.iter().map(|reply| reply.commit_ts).max() {
            Some(commit_ts @ 1..) => Fate::Committed(commit_ts),
            _ if locks.iter().any(|lock| !lock.use_async_commit) => return Ok(None),
            _ if locks.len() < secondaries.len() => Fate::RolledBack,
            _ => Fate::Committed(
                locks.iter().map(|lock| lock.min_commit_ts).fold(primary.min_commit_ts, u64::max),
            ),
        };
        self.remove_locks(std::slice::from_ref(primary), fate).await?;
        Ok(Some(fate))
    }

    /// Commits or rolls back ascending `locks`, which one transaction took alike, as its `fate` says.
    /// False if that is still open.
    pub(super) async fn remove_locks(&self, locks: &[LockInfo], fate: Fate) -> Result<bool> {
        let (lock, commit_version) = match (locks.first(), fate) {
            (Some(lock), Fate::Committed(commit_ts)) => (lock, commit_ts),
            (Some(lock), Fate::RolledBack | Fate::Abandoned) => (lock, 0),
            _ => return Ok(false),
        };
        let (start_version, keys) =
            (lock.lock_version, locks.iter().map(|lock| lock.key.clone()).collect::<Vec<_>>());
        let error = if is_pessimistic(lock) {
            // No later lock may go with it: its transaction may have taken the key again.
            let for_update_ts =
                Some(lock.lock_for_update_ts).filter(|ts| *ts > 0).unwrap_or(u64::MAX);
            let request = |keys| kv::PessimisticRollbackRequest {
                start_version,
                for_update_ts,
                keys,
                context: None,
            };
            self.send_keys(&keys, request)
                .await?
                .into_iter()
                .find_map(|mut reply| reply.errors.pop())
        } else {
            let request = |keys| {
                let keys = if lock.txn_size < SMALL_TRANSACTION { keys } else { Vec::new() };
                kv::ResolveLockRequest { start_version, commit_version, keys, ..Default::default() }
            };
            self.send_keys(&keys, request).await?.into_iter().find_map(|reply| reply.error)
        };
        error.map_or(Ok(true), |error| Err(refused("the removal of a lock", &error)))
    }
}

pub(super) fn is_pessimistic(lock: &LockInfo) -> bool {
    lock.lock_type == Op::PessimisticLock as i32
}

pub(super) fn still_locked(lock: &LockInfo) -> Error {
    conflict(format!(
        "key {} is locked by transaction {}",
        hex::encode(&lock.key),
        lock.lock_version
    ))
}

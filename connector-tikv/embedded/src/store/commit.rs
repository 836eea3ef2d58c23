//! Ending a transaction, and keeping it alive until then.
//!
//! A key is committed or rolled back without a look at its primary, as on a real store.

use std::sync::Arc;

use bytes::Bytes;
use connector_tikv_wire::kv::{self, KeyError, LockInfo, Op};

use super::{Answer, Failure, Shard};
use crate::storage::{Change, History, Record};

/// One key, as one transaction left it.
pub(super) struct TxnKey<'a> {
    pub key: &'a Bytes,
    pub history: History<'a>,
    pub start_ts: u64,
}

impl<'a> TxnKey<'a> {
    pub fn own_lock(&self) -> Option<(Record<'a>, &'a LockInfo)> {
        self.history.lock().filter(|(record, _)| record.start_ts == self.start_ts)
    }

    pub fn outcome(&self) -> Option<Record<'a>> {
        self.history.outcome_of(self.start_ts)
    }

    pub fn commit_ts(&self) -> Option<u64> {
        self.outcome().filter(|outcome| outcome.op != Op::Rollback).map(|commit| commit.commit_ts)
    }

    /// Succeeds again on a committed key, even if that was at another timestamp.
    pub fn commit(&self, commit_ts: u64, changes: &mut Vec<Change>) -> Answer<()> {
        let (key, start_ts) = (self.key.clone(), self.start_ts);
        if commit_ts <= start_ts {
            let reason = format!("InvalidTxnTso: {commit_ts} is not after the start, {start_ts}");
            return Err(Failure::abort(reason));
        }
        match self.own_lock() {
            Some((_, lock)) if commit_ts < lock.min_commit_ts => {
                let commit_ts_expired = Some(kv::CommitTsExpired {
                    start_ts,
                    attempted_commit_ts: commit_ts,
                    key,
                    min_commit_ts: lock.min_commit_ts,
                });
                return Err(KeyError { commit_ts_expired, ..Default::default() }.into());
            }
            Some((record, _)) if record.op == Op::PessimisticLock => {
                changes.push(Change::Unlock { key });
            }
            Some(_) => changes.push(Change::Commit { key, commit_ts }),
            None if self.commit_ts().is_some() => {}
            None => {
                let key = hex::encode(key);
                let retryable = format!("TxnLockNotFound: {start_ts} has no lock on key {key}");
                return Err(KeyError { retryable, ..Default::default() }.into());
            }
        }
        Ok(())
    }

    /// Removes the lock if there is one, and leaves a mark that fails a late prewrite.
    pub fn roll_back(&self, changes: &mut Vec<Change>) -> Answer<()> {
        let start_ts = self.start_ts;
        if let Some(commit_ts) = self.commit_ts() {
            return Err(Failure::abort(format!("Committed: {start_ts} committed at {commit_ts}")));
        }
        if self.own_lock().is_some() {
            changes.push(Change::Unlock { key: self.key.clone() });
        }
        if self.outcome().is_none() {
            let (key, value) = (self.key.clone(), Bytes::new());
            changes.push(Change::Write {
                key,
                value,
                op: Op::Rollback,
                start_ts,
                commit_ts: start_ts,
            });
        }
        Ok(())
    }

    /// Replaces the details of the lock whose record this is.
    pub fn relock(&self, record: Record<'_>, lock: LockInfo) -> Change {
        let value = Bytes::copy_from_slice(record.value);
        Change::Lock { key: self.key.clone(), value, op: record.op, lock: Arc::new(lock) }
    }
}

/// Commits a transaction's keys, or rolls them back if there is no `commit_ts`.
pub(super) fn finish(
    shard: &Shard<'_>,
    keys: &[Bytes],
    start_ts: u64,
    commit_ts: Option<u64>,
) -> Answer<()> {
    shard.check_keys(keys)?;
    shard.write(|tree, changes| {
        keys.iter().try_for_each(|key| {
            let key = TxnKey { key, history: tree.history(key), start_ts };
            match commit_ts {
                Some(commit_ts) => key.commit(commit_ts, changes),
                None => key.roll_back(changes),
            }
        })
    })
}

pub fn commit(shard: &Shard<'_>, request: kv::CommitRequest) -> Answer<kv::CommitResponse> {
    finish(shard, &request.keys, request.start_version, Some(request.commit_version))?;
    Ok(kv::CommitResponse { commit_version: request.commit_version, ..Default::default() })
}

pub fn roll_back(
    shard: &Shard<'_>,
    request: kv::BatchRollbackRequest,
) -> Answer<kv::BatchRollbackResponse> {
    finish(shard, &request.keys, request.start_version, None)?;
    Ok(kv::BatchRollbackResponse::default())
}

pub fn heartbeat(
    shard: &Shard<'_>,
    request: kv::TxnHeartBeatRequest,
) -> Answer<kv::TxnHeartBeatResponse> {
    let (key, start_ts) = (&request.primary_lock, request.start_version);
    shard.check_inside(key)?;
    shard.write(|tree, changes| {
        let primary = TxnKey { key, history: tree.history(key), start_ts };
        let (record, lock) =
            primary.own_lock().ok_or_else(|| Failure::txn_not_found(start_ts, key.clone()))?;
        let lock_ttl = lock.lock_ttl.max(request.advise_lock_ttl);
        if lock_ttl > lock.lock_ttl {
            changes.push(primary.relock(record, LockInfo { lock_ttl, ..lock.clone() }));
        }
        Ok(kv::TxnHeartBeatResponse { lock_ttl, ..Default::default() })
    })
}

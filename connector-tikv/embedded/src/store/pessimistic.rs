//! Pessimistic locks. A request never waits for one: it is told of the lock at once.

use bytes::Bytes;
use connector_tikv_wire::kv::{self, LockInfo, Op, Reason};

use super::commit::TxnKey;
use super::{Answer, Failure, Shard};
use crate::storage::{Change, shareable};

pub fn lock(
    shard: &Shard<'_>,
    request: kv::PessimisticLockRequest,
) -> Answer<kv::PessimisticLockResponse> {
    shard.check_keys(request.mutations.iter().map(|mutation| &mutation.key))?;
    let lock = shareable(LockInfo {
        primary_lock: request.primary_lock.clone(),
        lock_version: request.start_version,
        lock_ttl: request.lock_ttl,
        lock_for_update_ts: request.for_update_ts,
        min_commit_ts: request.min_commit_ts,
        ..Default::default()
    });
    shard.write(|tree, changes| {
        let mut reply = kv::PessimisticLockResponse::default();
        for mutation in &request.mutations {
            let (key, history) = (&mutation.key, tree.history(&mutation.key));
            if needs_lock(&request, &TxnKey { key, history, start_ts: request.start_version })? {
                let (key, value, lock) = (key.clone(), Bytes::new(), lock.clone());
                changes.push(Change::Lock { key, value, op: Op::PessimisticLock, lock });
            }
            let value = history.value_at(request.for_update_ts);
            if value.is_some() && mutation.assertion() == kv::Assertion::NotExist {
                return Err(Failure::already_exists(key));
            }
            if request.return_values {
                reply.values.push(Bytes::copy_from_slice(value.unwrap_or_default()));
            }
            if request.return_values || request.check_existence {
                reply.not_founds.push(value.is_none());
            }
        }
        Ok(reply)
    })
}

/// False if the transaction holds the key already.
fn needs_lock(request: &kv::PessimisticLockRequest, key: &TxnKey<'_>) -> Answer<bool> {
    if let Some((record, lock)) = key.own_lock() {
        if record.op != Op::PessimisticLock {
            return Err(Failure::abort("LockTypeNotMatch"));
        }
        return Ok(lock.lock_for_update_ts < request.for_update_ts);
    }
    if key.history.lock().is_some() {
        return Err(Failure::locked(key.history.lock_info()));
    }
    let newest = key.history.writes().next();
    if let Some(newer) = newest.filter(|write| write.commit_ts > request.for_update_ts) {
        let (primary, reason) = (&request.primary_lock, Reason::PessimisticRetry);
        return Err(Failure::conflict(key.start_ts, primary, key.key, newer, reason));
    }
    if key.outcome().is_some_and(|outcome| outcome.op == Op::Rollback) {
        return Err(Failure::abort("PessimisticLockRolledBack"));
    }
    Ok(true)
}

pub fn roll_back(
    shard: &Shard<'_>,
    request: kv::PessimisticRollbackRequest,
) -> Answer<kv::PessimisticRollbackResponse> {
    shard.write(|tree, changes| {
        for key in &request.keys {
            shard.check_inside(key)?;
            let held = TxnKey { key, history: tree.history(key), start_ts: request.start_version };
            if let Some((record, lock)) = held.own_lock()
                && record.op == Op::PessimisticLock
                && lock.lock_for_update_ts <= request.for_update_ts
            {
                changes.push(Change::Unlock { key: key.clone() });
            }
        }
        Ok(kv::PessimisticRollbackResponse::default())
    })
}

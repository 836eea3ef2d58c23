//! What others may do about a transaction's locks.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use bytes::Bytes;
use connector_tikv_wire::kv::{
    self, Action, CheckTxnStatusRequest, CheckTxnStatusResponse, KeyError, LockInfo, Op,
};

use super::commit::{TxnKey, finish};
use super::{Answer, Failure, Shard};
use crate::pd::physical;
use crate::storage::{Change, Record, Span};

/// A whole region is resolved this many keys at a time, so that other writers get their turn.
const RESOLVE_BATCH: usize = 256;

pub fn check_txn_status(
    shard: &Shard<'_>,
    request: CheckTxnStatusRequest,
) -> Answer<CheckTxnStatusResponse> {
    let key = &request.primary_key;
    shard.check_inside(key)?;
    for ts in [request.lock_ts, request.caller_start_ts, request.current_ts] {
        shard.observe(ts)?;
    }
    shard.write(|tree, changes| {
        let primary = TxnKey { key, history: tree.history(key), start_ts: request.lock_ts };
        let Some((record, lock)) = primary.own_lock() else {
            return status_without_lock(&request, &primary, changes);
        };
        if !request.verify_is_primary || lock.primary_lock == key {
            return status_of_lock(&request, &primary, record, lock, changes);
        }
        // A pessimistic lock from before its transaction changed primary says nothing.
        if record.op == Op::PessimisticLock && !request.resolving_pessimistic_lock {
            changes.push(Change::Unlock { key: key.clone() });
            return status_without_lock(&request, &primary, changes);
        }
        let primary_mismatch = Some(kv::PrimaryMismatch { lock_info: primary.history.lock_info() });
        Err(KeyError { primary_mismatch, ..Default::default() }.into())
    })
}

fn did(action: Action) -> CheckTxnStatusResponse {
    CheckTxnStatusResponse { action: action.into(), ..Default::default() }
}

fn status_without_lock(
    request: &CheckTxnStatusRequest,
    primary: &TxnKey<'_>,
    changes: &mut Vec<Change>,
) -> Answer<CheckTxnStatusResponse> {
    if primary.outcome().is_some() {
        let commit_version = primary.commit_ts().unwrap_or(0);
        Ok(CheckTxnStatusResponse { commit_version, ..Default::default() })
    } else if !request.rollback_if_not_exist {
        Err(Failure::txn_not_found(primary.start_ts, primary.key.clone()))
    } else if request.resolving_pessimistic_lock {
        Ok(did(Action::LockNotExistDoNothing))
    } else {
        primary.roll_back(changes)?;
        Ok(did(Action::LockNotExistRollback))
    }
}

fn status_of_lock(
    request: &CheckTxnStatusRequest,
    primary: &TxnKey<'_>,
    record: Record<'_>,
    lock: &LockInfo,
    changes: &mut Vec<Change>,
) -> Answer<CheckTxnStatusResponse> {
    let alive = |min_commit_ts, action| CheckTxnStatusResponse {
        lock_ttl: lock.lock_ttl,
        lock_info: primary.history.lock_info().map(|info| LockInfo { min_commit_ts, ..info }),
        ..did(action)
    };
    // An async commit may have succeeded already: only its secondaries can tell.
    if lock.use_async_commit && !request.force_sync_commit {
        return Ok(alive(lock.min_commit_ts, Action::NoAction));
    }
    if physical(lock.lock_version).saturating_add(lock.lock_ttl) < physical(request.current_ts) {
        if record.op == Op::PessimisticLock && request.resolving_pessimistic_lock {
            changes.push(Change::Unlock { key: primary.key.clone() });
            return Ok(did(Action::TTLExpirePessimisticRollback));
        }
        primary.roll_back(changes)?;
        return Ok(did(Action::TTLExpireRollback));
    }
    let reader = request.caller_start_ts;
    let mut min_commit_ts = lock.min_commit_ts;
    if reader != u64::MAX && (1..=reader).contains(&min_commit_ts) {
        min_commit_ts = request.current_ts.max(reader + 1);
        changes.push(primary.relock(record, LockInfo { min_commit_ts, ..lock.clone() }));
    }
    let reader_may_pass = reader == u64::MAX || (1..min_commit_ts).contains(&reader);
    let action = if reader_may_pass { Action::MinCommitTSPushed } else { Action::NoAction };
    Ok(alive(min_commit_ts, action))
}

pub fn check_secondary_locks(
    shard: &Shard<'_>,
    request: kv::CheckSecondaryLocksRequest,
) -> Answer<kv::CheckSecondaryLocksResponse> {
    let start_ts = request.start_version;
    shard.observe(start_ts)?;
    shard.write(|tree, changes| {
        let mut locks = Vec::new();
        for key in &request.keys {
            shard.check_inside(key)?;
            let secondary = TxnKey { key, history: tree.history(key), start_ts };
            if secondary.own_lock().is_some_and(|(lock, _)| lock.op != Op::PessimisticLock) {
                locks.extend(secondary.history.lock_info());
                continue;
            }
            let commit_ts = secondary.commit_ts().unwrap_or(0);
            if commit_ts == 0 {
                secondary.roll_back(changes)?;
            }
            return Ok(kv::CheckSecondaryLocksResponse { commit_ts, ..Default::default() });
        }
        Ok(kv::CheckSecondaryLocksResponse { locks, ..Default::default() })
    })
}

pub fn resolve_lock(
    shard: &Shard<'_>,
    request: kv::ResolveLockRequest,
) -> Answer<kv::ResolveLockResponse> {
    let outcome = |commit_ts| (commit_ts > 0).then_some(commit_ts);
    if !request.keys.is_empty() {
        finish(shard, &request.keys, request.start_version, outcome(request.commit_version))?;
        return Ok(kv::ResolveLockResponse::default());
    }
    let transactions: BTreeMap<u64, u64> = match request.start_version {
        0 => request.txn_infos.iter().map(|info| (info.txn, info.status)).collect(),
        start_ts => [(start_ts, request.commit_version)].into(),
    };
    for (start_ts, commit_ts) in transactions {
        let mut keys = Vec::new();
        let _ = shard.state.storage.visit(shard.region.span(), false, |history| {
            if history.lock().is_some_and(|(lock, _)| lock.start_ts == start_ts) {
                keys.push(Bytes::copy_from_slice(history.key()));
            }
            ControlFlow::<()>::Continue(())
        });
        for keys in keys.chunks(RESOLVE_BATCH) {
            finish(shard, keys, start_ts, outcome(commit_ts))?;
        }
    }
    Ok(kv::ResolveLockResponse::default())
}

pub fn scan_lock(shard: &Shard<'_>, request: kv::ScanLockRequest) -> Answer<kv::ScanLockResponse> {
    shard.observe(request.max_version)?;
    let span = Span { start: &request.start_key, end: &request.end_key };
    let mut locks = Vec::new();
    let _ = shard.state.storage.visit(span.intersect(shard.region.span()), false, |history| {
        locks.extend(history.lock_info().filter(|lock| lock.lock_version <= request.max_version));
        let is_full = request.limit > 0 && locks.len() >= request.limit as usize;
        if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    Ok(kv::ScanLockResponse { locks, ..Default::default() })
}

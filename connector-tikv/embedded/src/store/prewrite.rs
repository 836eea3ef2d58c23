//! The first phase of a commit, and its shortcuts: async commit and one-phase commit.

use std::sync::Arc;

use connector_tikv_wire::kv::{
    self, Assertion, AssertionLevel, KeyError, LockInfo, Mutation, Op, PessimisticAction,
    PrewriteRequest, PrewriteResponse, Reason,
};

use super::{Answer, Failure, Shard};
use crate::storage::{Change, History, Record, Tree, shareable};

/// What a mutation found on its key.
enum Finding<'a> {
    /// Nothing in its way, unless it is the transaction's own pessimistic lock.
    Free(Option<&'a LockInfo>),
    /// The transaction has prewritten this key, and the first value wins.
    Repeated(Record<'a>, &'a LockInfo),
    /// The transaction has committed this key, and the whole request is ignored.
    Committed(u64),
    /// Another transaction's lock.
    Blocked,
}

/// The mutations to write, each with the pessimistic lock that it replaces.
type Accepted<'a> = Vec<(&'a Mutation, Option<&'a LockInfo>)>;

pub fn prewrite(shard: &Shard<'_>, request: PrewriteRequest) -> Answer<PrewriteResponse> {
    shard.check_keys(request.mutations.iter().map(|mutation| &mutation.key))?;
    if request.mutations.iter().any(|mutation| stored_op(mutation).is_none()) {
        return Err(Failure::Crash("a prewrite with an op that is not a mutation".into()));
    }
    let is_shortcut = request.use_async_commit || request.try_one_pc;
    let max_read_ts = is_shortcut.then(|| shard.state.max_read_ts.lock());
    let mut prewrite = Prewrite {
        request: &request,
        shortcut_ts: max_read_ts.as_deref().map(|&max_read_ts| {
            let newest = max_read_ts.max(request.start_version).max(request.for_update_ts);
            newest.saturating_add(1).max(request.min_commit_ts)
        }),
        dropped: false,
    };
    let reply = shard.write(|tree, changes| prewrite.plan(tree, changes))?;
    if prewrite.dropped && reply.errors.is_empty() {
        shard.state.counters.lock().dropped_prewrites += 1;
    }
    Ok(reply)
}

/// The op of the lock that a mutation leaves.
fn stored_op(mutation: &Mutation) -> Option<Op> {
    match Op::try_from(mutation.op).ok()? {
        Op::Insert => Some(Op::Put),
        Op::Rollback | Op::PessimisticLock => None,
        op => Some(op),
    }
}

fn stored_value(mutation: &Mutation) -> bytes::Bytes {
    if stored_op(mutation) == Some(Op::Put) { mutation.value.clone() } else { Default::default() }
}

fn repeats(mutation: &Mutation, earlier: Record<'_>) -> bool {
    stored_op(mutation) == Some(earlier.op) && stored_value(mutation) == earlier.value
}

struct Prewrite<'a> {
    request: &'a PrewriteRequest,
    /// The lowest commit timestamp of an async or one-phase commit, while that is still possible.
    shortcut_ts: Option<u64>,
    dropped: bool,
}

impl Prewrite<'_> {
    fn plan(&mut self, tree: &Tree, changes: &mut Vec<Change>) -> Answer<PrewriteResponse> {
        let request = self.request;
        let mut accepted = Accepted::with_capacity(request.mutations.len());
        let mut errors = Vec::new();
        let mut earlier_ts = 0;
        for (index, mutation) in request.mutations.iter().enumerate() {
            let history = tree.history(&mutation.key);
            let action = request.pessimistic_actions.get(index).copied().unwrap_or_default();
            match self.examine(mutation, action.try_into().unwrap_or_default(), history)? {
                Finding::Free(_) if mutation.op() == Op::CheckNotExists => {}
                Finding::Free(own_lock) => accepted.push((mutation, own_lock)),
                Finding::Repeated(earlier, lock) => {
                    self.dropped |= !repeats(mutation, earlier);
                    earlier_ts = earlier_ts.max(lock.min_commit_ts);
                    self.shortcut_ts = self.shortcut_ts.filter(|_| lock.use_async_commit);
                }
                Finding::Committed(commit_ts) => {
                    self.dropped = !self.is_all_written(tree);
                    return Ok(self.success(self.shortcut_ts.map(|_| commit_ts)));
                }
                Finding::Blocked => {
                    errors.push(KeyError { locked: history.lock_info(), ..Default::default() });
                }
            }
        }
        if !errors.is_empty() {
            return Ok(PrewriteResponse { errors, ..Default::default() });
        }
        if accepted.is_empty() && earlier_ts > 0 {
            return Ok(self.success(self.shortcut_ts.map(|_| earlier_ts)));
        }
        let limit = request.max_commit_ts;
        self.shortcut_ts = self.shortcut_ts.filter(|&ts| limit == 0 || ts <= limit);
        self.write(&accepted, changes);
        Ok(self.success(self.shortcut_ts))
    }

    fn success(&self, shortcut_ts: Option<u64>) -> PrewriteResponse {
        let ts = shortcut_ts.unwrap_or(0);
        let (min_commit_ts, one_pc_commit_ts) =
            if self.request.try_one_pc { (0, ts) } else { (ts, 0) };
        PrewriteResponse { min_commit_ts, one_pc_commit_ts, ..Default::default() }
    }

    /// Whether the transaction has already done everything that the request asks.
    fn is_all_written(&self, tree: &Tree) -> bool {
        let start_ts = self.request.start_version;
        self.request.mutations.iter().all(|mutation| {
            let history = tree.history(&mutation.key);
            let own_lock = history.lock().map(|(lock, _)| lock).filter(|l| l.start_ts == start_ts);
            let earlier = own_lock.or_else(|| history.outcome_of(start_ts));
            mutation.op() == Op::CheckNotExists || earlier.is_some_and(|e| repeats(mutation, e))
        })
    }

    fn examine<'t>(
        &self,
        mutation: &Mutation,
        action: PessimisticAction,
        history: History<'t>,
    ) -> Answer<Finding<'t>> {
        let request = self.request;
        let is_pessimistic = request.for_update_ts > 0;
        let expects_lock = action == PessimisticAction::DoPessimisticCheck;
        let outcome = history.outcome_of(request.start_version);
        if let Some(commit) = outcome.filter(|outcome| outcome.op != Op::Rollback) {
            return Ok(Finding::Committed(commit.commit_ts));
        }
        match history.lock() {
            Some((record, _)) if record.start_ts != request.start_version => {
                return if expects_lock { Err(lost_lock()) } else { Ok(Finding::Blocked) };
            }
            Some((record, lock)) if record.op != Op::PessimisticLock => {
                return Ok(Finding::Repeated(record, lock));
            }
            Some(_) if !is_pessimistic => return Err(Failure::abort("LockTypeNotMatch")),
            // A lost pessimistic lock is forgiven if nobody has written the key since.
            None if expects_lock && self.newer_write(history).is_some() => return Err(lost_lock()),
            _ => {}
        }
        let checks_conflicts = match action {
            PessimisticAction::DoConstraintCheck => true,
            _ => !is_pessimistic && !request.skip_constraint_check,
        };
        if checks_conflicts {
            self.check_conflicts(mutation, history)?;
        }
        self.check_assertion(mutation, history, checks_conflicts)?;
        Ok(Finding::Free(history.lock().map(|(_, lock)| lock)))
    }

    /// A newer record of any kind, or the transaction's own rollback.
    fn newer_write<'t>(&self, history: History<'t>) -> Option<Record<'t>> {
        let start_ts = self.request.start_version;
        let newest = history.writes().next().filter(|write| write.commit_ts > start_ts);
        newest.or_else(|| history.outcome_of(start_ts))
    }

    fn check_conflicts(&self, mutation: &Mutation, history: History<'_>) -> Answer<()> {
        let (start_ts, primary) = (self.request.start_version, &self.request.primary_lock);
        if let Some(newer) = self.newer_write(history) {
            let reason = match newer.start_ts == start_ts {
                true => Reason::SelfRolledBack,
                false if self.request.for_update_ts > 0 => Reason::LazyUniquenessCheck,
                false => Reason::Optimistic,
            };
            return Err(Failure::conflict(start_ts, primary, &mutation.key, newer, reason));
        }
        let must_be_new = matches!(mutation.op(), Op::Insert | Op::CheckNotExists);
        if must_be_new && history.value_at(u64::MAX).is_some() {
            return Err(Failure::already_exists(&mutation.key));
        }
        Ok(())
    }

    fn check_assertion(
        &self,
        mutation: &Mutation,
        history: History<'_>,
        checked_conflicts: bool,
    ) -> Answer<()> {
        let applies = match self.request.assertion_level() {
            AssertionLevel::Off => false,
            AssertionLevel::Fast => checked_conflicts,
            AssertionLevel::Strict => true,
        };
        let latest = history.version_at(u64::MAX);
        let exists = latest.is_some_and(|version| version.op == Op::Put);
        let broken = if exists { Assertion::NotExist } else { Assertion::Exist };
        if !applies || mutation.assertion() != broken {
            return Ok(());
        }
        let assertion_failed = Some(kv::AssertionFailed {
            start_ts: self.request.start_version,
            key: mutation.key.clone(),
            assertion: mutation.assertion,
            existing_start_ts: latest.map_or(0, |version| version.start_ts),
            existing_commit_ts: latest.map_or(0, |version| version.commit_ts),
        });
        Err(KeyError { assertion_failed, ..Default::default() }.into())
    }

    fn write(&self, accepted: &Accepted<'_>, changes: &mut Vec<Change>) {
        let request = self.request;
        let common = shareable(LockInfo {
            primary_lock: request.primary_lock.clone(),
            lock_version: request.start_version,
            lock_ttl: request.lock_ttl,
            txn_size: request.txn_size,
            lock_for_update_ts: request.for_update_ts,
            use_async_commit: self.shortcut_ts.is_some(),
            min_commit_ts: self.shortcut_ts.unwrap_or(request.min_commit_ts),
            ..Default::default()
        });
        changes.reserve(accepted.len());
        for &(mutation, pessimistic) in accepted {
            let (key, value) = (mutation.key.clone(), stored_value(mutation));
            let op = stored_op(mutation).unwrap_or_default();
            let lock = self.lock_for(&key, &common, pessimistic);
            changes.push(Change::Lock { key, value, op, lock });
            if let Some(commit_ts) = self.shortcut_ts.filter(|_| request.try_one_pc) {
                changes.push(Change::Commit { key: mutation.key.clone(), commit_ts });
            }
        }
    }

    /// Most keys share `common`. An async commit's primary lists the other keys, and a lock that
    /// was pessimistic keeps what heartbeats and readers have raised.
    fn lock_for(
        &self,
        key: &[u8],
        common: &Arc<LockInfo>,
        pessimistic: Option<&LockInfo>,
    ) -> Arc<LockInfo> {
        let lists_secondaries = common.use_async_commit && common.primary_lock == key;
        if !lists_secondaries && pessimistic.is_none() {
            return common.clone();
        }
        let mut lock = LockInfo::clone(common);
        if lists_secondaries {
            lock.secondaries = self.request.secondaries.clone();
        }
        if let Some(earlier) = pessimistic {
            lock.lock_ttl = lock.lock_ttl.max(earlier.lock_ttl);
            lock.min_commit_ts = lock.min_commit_ts.max(earlier.min_commit_ts);
        }
        shareable(lock)
    }
}

fn lost_lock() -> Failure {
    Failure::abort("PessimisticLockNotFound")
}

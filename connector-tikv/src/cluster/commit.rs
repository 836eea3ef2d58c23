//! The coordinator's side of two-phase commit: the primary lock, whose fate is the transaction's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use connector_sdk::{Error, ErrorKind, Result};
use connector_tikv_wire::kv::{self, Mutation};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::regions::Region;
use super::route::refused;
use super::{Cluster, Cursor, KeyRange, Snapshot, Ticket, mutation, physical};
use crate::error::conflict;

const KEYS_A_ROLLBACK: usize = 512;
/// How long a dead client's locks keep other writers waiting.
const LOCK_LIFE: Duration = Duration::from_secs(20);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(5);

pub(crate) struct Primary {
    cluster: Arc<Cluster>,
    key: Bytes,
    /// Secondary keys that are committed from here, and in one request with it where they can be.
    companions: Vec<Bytes>,
    start_ts: u64,
    age: Age,
    /// The timestamp of a commit that was sent and may have been applied.
    sent: Option<u64>,
    heartbeat: JoinSet<()>,
}

/// How a commit ended.
pub(crate) enum Decided {
    Committed(u64),
    Rejected(Error),
    Unknown(Error),
}

/// A TTL counts from the start timestamp, so it must grow with the transaction's age.
#[derive(Clone, Copy)]
struct Age {
    millis: u64,
    measured: Instant,
}

impl Age {
    fn lock_ttl(self) -> u64 {
        self.millis + (self.measured.elapsed() + LOCK_LIFE).as_millis() as u64
    }
}

impl Primary {
    /// Nothing is locked yet. Once `key` is, its lock is kept alive.
    pub async fn new(cluster: Arc<Cluster>, start_ts: u64, key: Bytes) -> Result<Self> {
        let millis = physical(cluster.timestamp().await?).saturating_sub(physical(start_ts));
        let (age, mut heartbeat) = (Age { millis, measured: Instant::now() }, JoinSet::new());
        heartbeat.spawn(beat(cluster.clone(), key.clone(), start_ts, age));
        Ok(Self { cluster, key, companions: Vec::new(), start_ts, age, sent: None, heartbeat })
    }

    pub fn ticket(&self, size: u64) -> Ticket {
        Ticket {
            start_ts: self.start_ts,
            primary: self.key.clone(),
            lock_ttl: self.age.lock_ttl(),
            size,
        }
    }

    /// Takes a bare lock on the primary key, which stores nothing.
    pub async fn lock(&self) -> Result<()> {
        let lock = mutation(kv::Op::Lock, self.key.clone(), Vec::new());
        Ok(self.cluster.prewrite(&self.ticket(1), &[lock]).await?)
    }

    /// Has [`Primary::commit`] commit these locked keys too.
    pub fn commit_with(&mut self, keys: impl IntoIterator<Item = Bytes>) {
        self.companions.extend(keys.into_iter().chain([self.key.clone()]));
        self.companions.sort();
        self.companions.dedup();
    }

    pub fn stop_heartbeat(&mut self) {
        self.heartbeat.abort_all();
    }

    /// The commit point. `check` sees the snapshot at each commit timestamp before it is used.
    ///
    /// After `Unknown`, calling it again repeats the same commit, and so finds out.
    pub async fn commit<F>(&mut self, check: impl Fn(Snapshot) -> F) -> Decided
    where
        F: Future<Output = Result<()>>,
    {
        let mut retry = self.cluster.retry();
        self.commit_with([]);
        loop {
            let commit_version = match self.sent {
                Some(sent) => sent,
                None => match self.checked_timestamp(&check).await {
                    Ok(checked) => *self.sent.insert(checked),
                    Err(error) => return Decided::Rejected(error),
                },
            };
            let within = |region: &Region, key: &Bytes| region.start <= key && region.reaches(key);
            let request = |region: &Region| kv::CommitRequest {
                start_version: self.start_ts,
                commit_version,
                keys: self.companions.iter().filter(|key| within(region, key)).cloned().collect(),
                context: None,
            };
            let error = match self.cluster.send(&self.key, &mut self.cluster.retry(), request).await
            {
                Ok((_, kv::CommitResponse { error: Some(error), .. })) => error,
                Ok((region, _)) => {
                    self.companions.retain(|key| !within(&region, key));
                    // If this fails, whoever meets their locks will commit them.
                    let (start_ts, rest) = (self.start_ts, &self.companions);
                    let _ = self.cluster.commit_keys(start_ts, commit_version, rest).await;
                    return Decided::Committed(commit_version);
                }
                Err(error) => return Decided::Unknown(error),
            };
            if error.retryable.contains("TxnLockNotFound") {
                return Decided::Rejected(conflict(
                    "the transaction's lock expired, and another rolled it back",
                ));
            } else if error.commit_ts_expired.is_none() {
                return Decided::Unknown(refused("the commit", &error));
            }
            // A reader pushed us. No copy of that request can succeed now, so a new one is safe.
            self.sent = None;
            if let Err(error) = retry.check(conflict("readers kept pushing the commit back")) {
                return Decided::Rejected(error);
            }
        }
    }

    async fn checked_timestamp<F: Future<Output = Result<()>>>(
        &self,
        check: impl Fn(Snapshot) -> F,
    ) -> Result<u64> {
        let commit_ts = self.cluster.timestamp().await?;
        check(Snapshot::beside(self.cluster.clone(), commit_ts, self.start_ts)).await?;
        Ok(commit_ts)
    }

    /// Rolls back the primary and, only once that is certain, the locks within `ranges`.
    pub async fn roll_back(mut self, ranges: Vec<KeyRange>) -> Result<()> {
        self.stop_heartbeat();
        let (cluster, start_version) = (&self.cluster, self.start_ts);
        let by_name = async |keys: &[Bytes]| {
            let request = |keys| kv::BatchRollbackRequest { start_version, keys, context: None };
            let error = cluster.send_keys(keys, request).await?.into_iter().find_map(|it| it.error);
            error.map_or(Ok(()), |error| Err(refused("the rollback", &error)))
        };
        by_name(std::slice::from_ref(&self.key)).await?;
        // By now the tasks of a dropped write have stopped too. A key that is rolled back by name
        // refuses a prewrite that comes late.
        let unanswered = cluster.unanswered.take(start_version);
        for keys in unanswered.chunks(KEYS_A_ROLLBACK) {
            by_name(keys).await?;
        }
        let request = kv::ResolveLockRequest { start_version, ..Default::default() };
        let mut rest = Cursor::new(ranges, false);
        while let Some(first) = rest.next() {
            let (region, reply) =
                cluster.send(&first.start, &mut cluster.retry(), |_| request.clone()).await?;
            reply.error.map_or(Ok(()), |error| Err(refused("the rollback", &error)))?;
            rest.advance_past(&rest.within(&region, usize::MAX));
        }
        Ok(())
    }
}

/// Outlasts any failure: if the lock is lost meanwhile, the commit finds out.
async fn beat(cluster: Arc<Cluster>, primary_lock: Bytes, start_version: u64, age: Age) {
    loop {
        tokio::time::sleep(HEARTBEAT_EVERY).await;
        let request = |_: &_| kv::TxnHeartBeatRequest {
            primary_lock: primary_lock.clone(),
            start_version,
            advise_lock_ttl: age.lock_ttl(),
            context: None,
        };
        let mut retry = cluster.retry();
        if !matches!(
            tokio::time::timeout(HEARTBEAT_EVERY, cluster.send(&primary_lock, &mut retry, request))
                .await,
            Ok(Ok(_))
        ) {
            tracing::warn!(start_version, "a heartbeat did not arrive");
            // The store may have gone silent, and the leader moved.
            cluster.regions.forget_key(&primary_lock);
        }
    }
}

impl Cluster {
    /// A small transaction. `change` reads its snapshot and says what to write, each key once. It
    /// runs again after a conflict.
    pub async fn transact<T, F>(self: &Arc<Self>, change: impl Fn(Snapshot) -> F) -> Result<T>
    where
        F: Future<Output = Result<(T, Vec<Mutation>)>>,
    {
        let mut retry = self.retry();
        loop {
            let start_ts = self.timestamp().await?;
            let (result, mutations) = change(Snapshot::new(self.clone(), start_ts)).await?;
            // On its own task: if the caller is dropped, its locks must not outstay it.
            match tokio::spawn(self.clone().write_small(start_ts, mutations)).await? {
                Err(error) if error.kind() == ErrorKind::Conflict => retry.wait(error).await?,
                ended => return ended.map(|()| result),
            }
        }
    }

    async fn write_small(
        self: Arc<Self>,
        start_ts: u64,
        mut mutations: Vec<Mutation>,
    ) -> Result<()> {
        mutations.sort_by(|a, b| a.key.cmp(&b.key));
        let keys: Vec<_> = mutations.iter().map(|mutation| mutation.key.clone()).collect();
        let Some(first) = keys.first() else { return Ok(()) };
        let mut primary = Primary::new(self.clone(), start_ts, first.clone()).await?;
        primary.commit_with(keys.clone());
        let locked = self.prewrite(&primary.ticket(keys.len() as u64), &mutations).await;
        let decided = match locked.map_err(Error::from) {
            Ok(()) => primary.commit(|_| async { Ok(()) }).await,
            Err(error) => Decided::Rejected(error),
        };
        // The outcome is settled by now. Whoever meets a lock that is left will remove it.
        match decided {
            Decided::Committed(_) => Ok(()),
            Decided::Rejected(error) => {
                let _ = primary
                    .roll_back(keys.iter().map(|key| key.clone()..super::key_after(key)).collect())
                    .await;
                Err(error)
            }
            Decided::Unknown(error) => Err(Error::new(
                ErrorKind::OutcomeUnknown,
                format!("the change may or may not have been made: {error}"),
            )),
        }
    }
}

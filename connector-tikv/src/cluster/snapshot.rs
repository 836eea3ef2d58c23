//! Reading at one timestamp: single keys, raw pages and coprocessor pages.

use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::{Error, Result, Retry};
use connector_tikv_wire::{coprocessor, kv};
use parking_lot::Mutex;

use super::locks::{Fate, still_locked};
use super::regions::{Region, ranges_from};
use super::route::refused;
use super::{Cluster, KeyRange, key_after};

const SMALL_PAGE: u32 = 512;

pub(crate) struct Snapshot {
    pub cluster: Arc<Cluster>,
    pub ts: u64,
    /// The transactions whose locks this snapshot passes over, and those it reads through.
    known: Mutex<kv::Context>,
}

/// Part of a read, and the ranges that are still to be read.
pub(crate) struct Page<T> {
    pub data: T,
    pub rest: Vec<KeyRange>,
}

impl Snapshot {
    pub fn new(cluster: Arc<Cluster>, ts: u64) -> Self {
        Self::beside(cluster, ts, ts)
    }

    /// For the transaction that began at `start_ts`, which must not push or wait for its own locks.
    pub fn beside(cluster: Arc<Cluster>, ts: u64, start_ts: u64) -> Self {
        let known = kv::Context { resolved_locks: vec![start_ts], ..Default::default() };
        Self { cluster, ts, known: Mutex::new(known) }
    }

    fn context(&self) -> Option<kv::Context> {
        Some(self.known.lock().clone())
    }

    pub async fn get(&self, key: impl Into<Bytes>) -> Result<Option<Bytes>> {
        let (key, mut retry) = (key.into(), self.cluster.retry());
        loop {
            let request = |_: &Region| kv::GetRequest {
                context: self.context(),
                key: key.clone(),
                version: self.ts,
            };
            match self.cluster.send(&key, &mut retry, request).await?.1 {
                kv::GetResponse { error: Some(error), .. } => {
                    self.meet_error(error, &mut retry).await?
                }
                reply => return Ok((!reply.not_found).then_some(reply.value)),
            }
        }
    }

    /// All pairs of a range that is known to be small.
    pub async fn scan(&self, range: KeyRange) -> Result<Vec<kv::KvPair>> {
        let (mut pairs, mut ranges) = (Vec::new(), vec![range]);
        while !ranges.is_empty() {
            let page = self.scan_page(&ranges, SMALL_PAGE).await?;
            pairs.extend(page.data);
            ranges = page.rest;
        }
        Ok(pairs)
    }

    /// Up to `limit` pairs from the start of `ranges`.
    pub async fn scan_page(
        &self,
        ranges: &[KeyRange],
        limit: u32,
    ) -> Result<Page<Vec<kv::KvPair>>> {
        let Some(KeyRange { start, end }) = ranges.first() else {
            return Ok(Page { data: vec![], rest: vec![] });
        };
        let mut retry = self.cluster.retry();
        loop {
            let request = |region: &Region| kv::ScanRequest {
                context: self.context(),
                start_key: start.clone(),
                end_key: region.clip(end),
                version: self.ts,
                limit,
                ..Default::default()
            };
            let (region, mut reply) = self.cluster.send(start, &mut retry, request).await?;
            if let Some(error) =
                reply.error.or_else(|| reply.pairs.iter_mut().find_map(|pair| pair.error.take()))
            {
                self.meet_error(error, &mut retry).await?;
                continue;
            }
            let full = reply.pairs.last().filter(|_| reply.pairs.len() >= limit as usize);
            let next = full.map_or_else(|| region.clip(end), |last| key_after(&last.key));
            return Ok(Page { data: reply.pairs, rest: ranges_from(ranges, &next) });
        }
    }

    /// Runs `dag` from the start of `ranges`, within one region, until it has given about
    /// `paging_size` rows. With 0 it runs to the region's end. `adjust` sees each range sent.
    pub async fn coprocessor_page(
        &self,
        dag: &Bytes,
        ranges: &[KeyRange],
        paging_size: u64,
        adjust: impl Fn(KeyRange) -> KeyRange,
    ) -> Result<Page<Bytes>> {
        let Some(first) = ranges.first() else {
            return Ok(Page { data: Bytes::new(), rest: vec![] });
        };
        let mut retry = self.cluster.retry();
        loop {
            let request = |region: &Region| {
                let within = region.divide(ranges).0.into_iter().map(&adjust);
                coprocessor::Request {
                    context: self.context(),
                    tp: coprocessor::REQUEST_TYPE_DAG,
                    data: dag.clone(),
                    ranges: within
                        .map(|KeyRange { start, end }| coprocessor::KeyRange { start, end })
                        .collect(),
                    start_ts: self.ts,
                    paging_size,
                }
            };
            let (region, reply) = self.cluster.send(&first.start, &mut retry, request).await?;
            if let Some(lock) = reply.locked {
                self.meet(&lock, &mut retry).await?;
                continue;
            }
            if !reply.other_error.is_empty() {
                return Err(Error::invalid(format!(
                    "TiKV could not run the scan: {:.300}",
                    reply.other_error
                )));
            }
            let rest = match reply.range.filter(|_| paging_size > 0) {
                Some(read) if read.end > first.start => ranges_from(ranges, &read.end),
                Some(_) => {
                    return Err(Error::internal("TiKV returned a page that made no progress"));
                }
                None => region.divide(ranges).1,
            };
            return Ok(Page { data: reply.data, rest });
        }
    }

    async fn meet_error(&self, error: kv::KeyError, retry: &mut Retry) -> Result<()> {
        self.meet(error.locked.as_ref().ok_or_else(|| refused("a read", &error))?, retry).await
    }

    /// Does what lets the next try get past `lock`.
    async fn meet(&self, lock: &kv::LockInfo, retry: &mut Retry) -> Result<()> {
        let (fate, expired) = self.cluster.fate(lock, self.ts).await?;
        let is_news = {
            let mut known = self.known.lock();
            let list = match fate {
                Fate::Committed(commit_ts) if commit_ts <= self.ts => {
                    Some(&mut known.committed_locks)
                }
                Fate::Committed(_) | Fate::RolledBack | Fate::Pushed => {
                    Some(&mut known.resolved_locks)
                }
                Fate::Alive | Fate::Abandoned => None,
            };
            list.filter(|list| !list.contains(&lock.lock_version))
                .map(|list| list.push(lock.lock_version))
                .is_some()
        };
        // A lock within its TTL is most likely being removed by its owner.
        if expired || !is_news {
            self.cluster.remove_locks(std::slice::from_ref(lock), fate).await?;
        }
        if is_news {
            return Ok(());
        }
        retry.wait(still_locked(lock)).await
    }
}

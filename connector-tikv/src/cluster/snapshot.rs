//! Reading at one timestamp: single keys, raw pages and coprocessor pages.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, Result, Retry};
use connector_tikv_wire::{RegionCall, coprocessor, kv};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::locks::{Fate, still_locked};
use super::regions::Region;
use super::route::refused;
use super::{Cluster, Cursor, KeyRange, PageSize, key_after};

const SMALL_PAGE: usize = 512;
const PAGES_AT_ONCE: usize = 8;
const RANGES_COUNTED: usize = 4;
/// Each page of a coprocessor's answer is asked for with the ranges that are left.
const MOST_RANGES_A_REQUEST: usize = 4096;

pub(crate) struct Snapshot {
    pub cluster: Arc<Cluster>,
    pub ts: u64,
    /// The transactions whose locks this snapshot passes over, and those it reads through.
    known: Mutex<kv::Context>,
}

/// Which of a region's replicas is asked first. All give the same answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Replica {
    Leader,
    /// It checks with the leader that it is up to date.
    Follower,
    /// It answers by itself, if it has all that was committed by the snapshot's time.
    Stale,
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

    pub fn on(mut self, replica: Replica) -> Self {
        let context = self.known.get_mut();
        (context.replica_read, context.stale_read) =
            (replica == Replica::Follower, replica == Replica::Stale);
        self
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

    /// The values of those of the keys that exist.
    pub async fn get_all(
        &self,
        keys: impl IntoIterator<Item = Bytes>,
    ) -> Result<HashMap<Bytes, Bytes>> {
        let mut keys: Vec<_> = keys.into_iter().collect();
        keys.sort_unstable();
        keys.dedup();
        let cursors = keys.chunks(SMALL_PAGE).map(|keys| {
            Cursor::new(keys.iter().map(|key| key.clone()..key_after(key)).collect(), false)
        });
        let pages = stream::iter(cursors.collect::<Vec<_>>()).map(|mut cursor| async move {
            let mut pairs = Vec::new();
            while cursor.next().is_some() {
                pairs.extend(self.get_page(&mut cursor, SMALL_PAGE).await?);
            }
            Ok::<_, Error>(pairs)
        });
        let pages: Vec<_> = pages.buffer_unordered(PAGES_AT_ONCE).try_collect().await?;
        Ok(pages.into_iter().flatten().map(|pair| (pair.key, pair.value)).collect())
    }

    /// Every pair in the ranges, in order, in pages of a few megabytes.
    pub fn pages(&self, ranges: Vec<KeyRange>) -> BoxStream<'_, Result<Vec<(Bytes, Bytes)>>> {
        let start = (Cursor::new(ranges, false), PageSize::default());
        let pages = stream::try_unfold(start, move |(mut cursor, mut size)| async move {
            if cursor.next().is_none() {
                return Ok(None);
            }
            let pairs = self.scan_page(&mut cursor, size.rows()).await?;
            self.cluster.check_not_collected(self.ts).await?;
            size.saw(pairs.len(), pairs.iter().map(|it| it.key.len() + it.value.len()).sum());
            Ok(Some((pairs.into_iter().map(|it| (it.key, it.value)).collect(), (cursor, size))))
        });
        pages.boxed()
    }

    /// All pairs of a range that is known to be small.
    pub async fn scan(&self, range: KeyRange) -> Result<Vec<kv::KvPair>> {
        let (mut cursor, mut pairs) = (Cursor::new(vec![range], false), Vec::new());
        while cursor.next().is_some() {
            pairs.extend(self.scan_page(&mut cursor, SMALL_PAGE).await?);
        }
        Ok(pairs)
    }

    /// About how many keys `ranges` have, going by the first few. Counting stops at `limit`.
    pub async fn count_up_to(&self, ranges: &[KeyRange], limit: usize) -> Result<usize> {
        let sampled = &ranges[..ranges.len().min(RANGES_COUNTED)];
        let (mut cursor, mut count) = (Cursor::new(sampled.to_vec(), false), 0);
        while cursor.next().is_some() && count < limit {
            count += self.scan_page(&mut cursor, limit).await?.len();
        }
        Ok(count * ranges.len() / sampled.len().max(1))
    }

    /// The pairs at the starts of the next `limit` ranges, each of which holds no other key.
    pub async fn get_page(&self, cursor: &mut Cursor, limit: usize) -> Result<Vec<kv::KvPair>> {
        // A store answers a plain get in half the time of a batch of one.
        if let Some(only) = cursor.only().cloned() {
            let value = self.get(only.start.clone()).await?;
            cursor.advance_past(std::slice::from_ref(&only));
            return Ok(Vec::from_iter(value.map(|value| kv::KvPair {
                error: None,
                key: only.start,
                value,
            })));
        }
        let request = |ranges: &[KeyRange]| kv::BatchGetRequest {
            context: self.context(),
            keys: ranges.iter().map(|range| range.start.clone()).collect(),
            version: self.ts,
        };
        let error =
            |reply: &mut kv::BatchGetResponse| first_error(&mut reply.error, &mut reply.pairs);
        let (read, mut reply) = self.page(cursor, limit, request, error).await?;
        cursor.advance_past(&read);
        reply
            .pairs
            .sort_by(|a, b| if cursor.descending { b.key.cmp(&a.key) } else { a.key.cmp(&b.key) });
        Ok(reply.pairs)
    }

    /// Up to `limit` pairs of the next range.
    pub async fn scan_page(&self, cursor: &mut Cursor, limit: usize) -> Result<Vec<kv::KvPair>> {
        let reverse = cursor.descending;
        let request = |ranges: &[KeyRange]| {
            let KeyRange { start, end } = ranges.first().cloned().unwrap_or_default();
            let (start_key, end_key) = if reverse { (end, start) } else { (start, end) };
            let (context, version, limit) = (self.context(), self.ts, limit as u32);
            kv::ScanRequest {
                context,
                start_key,
                end_key,
                version,
                limit,
                reverse,
                key_only: false,
            }
        };
        let error = |reply: &mut kv::ScanResponse| first_error(&mut reply.error, &mut reply.pairs);
        let (read, reply) = self.page(cursor, 1, request, error).await?;
        match reply.pairs.last().filter(|_| reply.pairs.len() >= limit) {
            Some(last) if reverse => stop_at(cursor, &last.key)?,
            Some(last) => stop_at(cursor, &key_after(&last.key))?,
            None => cursor.advance_past(&read),
        }
        Ok(reply.pairs)
    }

    /// Runs `dag` on the next ranges, within one region, until it has given about `paging_size`
    /// rows. With 0 it runs to their end. `adjust` sees each range sent.
    pub async fn coprocessor_page(
        &self,
        dag: &Bytes,
        cursor: &mut Cursor,
        paging_size: u64,
        adjust: impl Fn(KeyRange) -> KeyRange,
    ) -> Result<Bytes> {
        self.run((coprocessor::REQUEST_TYPE_DAG, dag), cursor, paging_size, adjust).await
    }

    pub(super) async fn run(
        &self,
        (tp, data): (i64, &Bytes),
        cursor: &mut Cursor,
        paging_size: u64,
        adjust: impl Fn(KeyRange) -> KeyRange,
    ) -> Result<Bytes> {
        let request = |ranges: &[KeyRange]| {
            let ranges = ranges.iter().cloned().map(&adjust);
            coprocessor::Request {
                context: self.context(),
                tp,
                data: data.clone(),
                ranges: ranges
                    .map(|KeyRange { start, end }| coprocessor::KeyRange { start, end })
                    .collect(),
                start_ts: self.ts,
                paging_size,
            }
        };
        let error = |reply: &mut coprocessor::Response| {
            reply
                .locked
                .take()
                .map(|lock| kv::KeyError { locked: Some(lock), ..Default::default() })
        };
        let (read, reply) = self.page(cursor, MOST_RANGES_A_REQUEST, request, error).await?;
        if !reply.other_error.is_empty() {
            return Err(Error::invalid(format!(
                "TiKV could not run the scan: {:.300}",
                reply.other_error
            )));
        }
        match reply.range.filter(|_| paging_size > 0) {
            Some(page) => stop_at(cursor, if cursor.descending { &page.start } else { &page.end })?,
            None => cursor.advance_past(&read),
        }
        Ok(reply.data)
    }

    /// Sends a request for at most `most` of the next ranges, until it meets no lock. Gives the
    /// ranges that were sent, and the reply.
    async fn page<C: RegionCall>(
        &self,
        cursor: &Cursor,
        most: usize,
        request: impl Fn(&[KeyRange]) -> C,
        take_error: impl Fn(&mut C::Reply) -> Option<kv::KeyError>,
    ) -> Result<(Vec<KeyRange>, C::Reply)> {
        let next = cursor.next().ok_or_else(|| Error::internal("a read went on past its end"))?;
        let (mut retry, mut sent) = (self.cluster.retry(), Vec::new());
        loop {
            let key = match cursor.descending {
                true => self.cluster.in_last_region(next, &mut retry).await?,
                false => next.start.clone(),
            };
            let build = |region: &Region| {
                sent = cursor.within(region, most);
                request(&sent)
            };
            let (region, mut reply) = self.cluster.send(&key, &mut retry, build).await?;
            if let Some(error) = take_error(&mut reply) {
                self.meet_error(error, &mut retry).await?;
            } else if !cursor.descending || region.clip(&next.end) == next.end {
                return Ok((sent, reply));
            }
            // Otherwise the region has split, and its upper part must be read first.
        }
    }

    async fn meet_error(&self, error: kv::KeyError, retry: &mut Retry) -> Result<()> {
        self.meet(error.locked.as_ref().ok_or_else(|| refused("a read", &error))?, retry).await
    }

    /// Does what lets the next try get past `lock`.
    async fn meet(&self, lock: &kv::LockInfo, retry: &mut Retry) -> Result<()> {
        self.cluster.count(Metrics::RETRIES, 1);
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
        self.cluster.waiting(retry.wait(still_locked(lock))).await
    }
}

fn first_error(error: &mut Option<kv::KeyError>, pairs: &mut [kv::KvPair]) -> Option<kv::KeyError> {
    error.take().or_else(|| pairs.iter_mut().find_map(|pair| Some(*pair.error.take()?)))
}

fn stop_at(cursor: &mut Cursor, key: &Bytes) -> Result<()> {
    match cursor.advance_to(key) {
        true => Ok(()),
        false => Err(Error::internal("TiKV returned a page that made no progress")),
    }
}

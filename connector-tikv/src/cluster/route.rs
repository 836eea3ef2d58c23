//! Getting a request to the region that holds its key, through splits, merges and moved leaders.

use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, ErrorKind, Result, Retry};
use connector_tikv_wire::{RegionCall, kv, region_error};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::regions::Region;
use super::{Cluster, Cursor, KeyRange};

/// How many regions one batch of keys is sent to at a time.
const REGIONS_AT_ONCE: usize = 8;

impl Cluster {
    pub(super) async fn region_of(&self, key: &[u8], retry: &mut Retry) -> Result<Arc<Region>> {
        loop {
            match self.regions.locate(key).await? {
                Some(region) => return Ok(region),
                None => {
                    retry
                        .wait(Error::unavailable(format!(
                            "PD knows no region for key {}",
                            hex::encode(key)
                        )))
                        .await?
                }
            }
        }
    }

    /// The `ranges`, in one group for each region that they now touch.
    pub async fn by_region(&self, ranges: Vec<KeyRange>) -> Result<Vec<Vec<KeyRange>>> {
        let (mut cursor, mut groups) = (Cursor::new(ranges, false), Vec::new());
        while let Some(next) = cursor.next() {
            let region = self.region_of(&next.start, &mut self.retry()).await?;
            let within = cursor.within(&region, usize::MAX);
            cursor.advance_past(&within);
            groups.push(within);
        }
        Ok(groups)
    }

    /// Ascending `items`, in one group for each region that their keys are now in.
    pub(super) async fn grouped<'a, T>(
        &self,
        mut items: &'a [T],
        key: fn(&T) -> &Bytes,
    ) -> Result<Vec<&'a [T]>> {
        // A key that is twice in one request crashes the store.
        if !items.is_sorted_by(|a, b| key(a) < key(b)) {
            return Err(Error::internal("the keys of a request do not strictly ascend"));
        }
        let mut groups = Vec::new();
        while let Some(first) = items.first() {
            let region = self.region_of(key(first), &mut self.retry()).await?;
            let (group, rest) = items.split_at(items.partition_point(|it| region.reaches(key(it))));
            groups.push(group);
            items = rest;
        }
        Ok(groups)
    }

    /// A key of `range` that is in the last region that it touches.
    pub(super) async fn in_last_region(
        &self,
        range: &KeyRange,
        retry: &mut Retry,
    ) -> Result<Bytes> {
        let mut key = range.start.clone();
        loop {
            match self.region_of(&key, retry).await?.clip(&range.end) {
                end if end == range.end => return Ok(key),
                end => key = end,
            }
        }
    }

    /// Sends the request that `build` makes for the region of `key`, and gives the region that
    /// answered. `build` runs again for each try, as the region's bounds may have changed.
    ///
    /// A try whose answer was lost is repeated, so the request must be idempotent. If its context
    /// allows a replica to answer, one is asked first, and after any failure the leader.
    pub(super) async fn send<C: RegionCall>(
        &self,
        key: &[u8],
        retry: &mut Retry,
        mut build: impl FnMut(&Region) -> C,
    ) -> Result<(Arc<Region>, C::Reply)> {
        let mut is_retry_request = false;
        loop {
            let region = self.region_of(key, retry).await?;
            let mut request = build(&region);
            let mut context = request.context().cloned().unwrap_or_default();
            let follower = ((context.replica_read || context.stale_read) && !is_retry_request)
                .then(|| self.regions.follower(&region))
                .flatten();
            context.replica_read &= follower.is_some();
            context.stale_read &= !is_retry_request;
            let (peer, is_optional) =
                (follower.unwrap_or(region.leader), context.replica_read || context.stale_read);
            request.set_context(kv::Context {
                region_id: region.meta.id,
                region_epoch: region.meta.region_epoch,
                peer: Some(peer),
                max_execution_duration_ms: self.call_timeout.as_millis() as u64,
                is_retry_request,
                ..context
            });
            let sent = async {
                let address = self.regions.address(peer.store_id).await?;
                Ok((self.transport.call(&address, request, self.call_timeout).await?, address))
            };
            let sent = self.counted(&region, Box::pin(sent));
            self.count(Metrics::RETRIES, is_retry_request.into());
            is_retry_request = true;
            let cause: Error = match sent.await {
                Ok((mut reply, address)) => match C::take_region_error(&mut reply) {
                    None => return Ok((region, reply)),
                    Some(error) if is_optional => {
                        if error.region_not_found.is_some() {
                            self.regions.forget(&region);
                        }
                        continue;
                    }
                    Some(error) => {
                        self.learn(&region, error).context(format!("{} to {address}", C::NAME))
                    }
                },
                Err(_) if follower.is_some() => {
                    self.regions.avoid_follower(peer.store_id);
                    continue;
                }
                Err(error) => {
                    self.regions.forget(&region);
                    self.regions.forget_address(region.leader.store_id);
                    error
                }
            };
            if cause.kind() != ErrorKind::Unavailable {
                return Err(cause);
            }
            self.waiting(retry.wait(cause)).await?;
        }
    }

    pub(super) async fn counted<T>(&self, region: &Region, request: impl Future<Output = T>) -> T {
        if let Some(metrics) = &self.metrics {
            metrics.add(Metrics::REQUESTS, 1);
            metrics.add_distinct("regions", region.meta.id);
        }
        self.waiting(request).await
    }

    pub(super) async fn waiting<T>(&self, wait: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let ended = wait.await;
        self.count(Metrics::WAITING, started.elapsed().as_micros() as u64);
        ended
    }

    /// Sends ascending `keys`, in one request for each region.
    pub(super) async fn send_keys<C: RegionCall>(
        &self,
        keys: &[Bytes],
        build: impl Fn(Vec<Bytes>) -> C + Sync,
    ) -> Result<Vec<C::Reply>> {
        let build = &build;
        let groups = self.grouped(keys, |key| key).await?.into_iter().map(|mut keys| async move {
            let mut replies = Vec::new();
            while let Some(first) = keys.first() {
                let within = |region: &Region| keys.partition_point(|key| region.reaches(key));
                let request = |region: &Region| build(keys[..within(region)].to_vec());
                let (region, reply) = self.send(first, &mut self.retry(), request).await?;
                keys = &keys[within(&region)..];
                replies.push(reply);
            }
            Ok::<_, Error>(replies)
        });
        Ok(together(groups.collect()).await?.into_iter().flatten().collect())
    }

    /// Mends the cache. The error is `Unavailable` if another try may succeed.
    pub(super) fn learn(&self, region: &Region, error: region_error::Error) -> Error {
        let message = format!("region {}: {}", region.meta.id, error.message);
        if error.raft_entry_too_large.is_some() || error.disk_full.is_some() {
            return Error::new(ErrorKind::Limit, message);
        }
        if let Some(leader) = error.not_leader.and_then(|moved| moved.leader) {
            self.regions.set_leader(region, leader);
        } else if let Some(changed) = error.epoch_not_match {
            self.regions.replace(region, changed.current_regions);
        } else if error.server_is_busy.is_none() {
            self.regions.forget(region);
            self.regions.forget_address(region.leader.store_id);
        }
        Error::unavailable(message)
    }
}

/// Runs the work of several regions side by side. Of several errors, it gives the first region's.
pub(super) async fn together<T, E>(
    regions: Vec<impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    stream::iter(regions).buffered(REGIONS_AT_ONCE).try_collect().await
}

/// An error that TiKV gave and that the caller has no answer to.
pub(super) fn refused(call: &str, error: &kv::KeyError) -> Error {
    match [&error.abort, &error.retryable].into_iter().find(|text| !text.is_empty()) {
        Some(text) => Error::internal(format!("TiKV refused {call}: {text:.300}")),
        None => Error::internal(format!("TiKV refused {call}: {:.300}", format!("{error:?}"))),
    }
}

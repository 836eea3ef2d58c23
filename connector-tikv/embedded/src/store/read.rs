//! Reads at a timestamp.

use std::ops::ControlFlow;

use bytes::Bytes;
use connector_tikv_wire::kv::{self, KvPair, Op};
use connector_tikv_wire::region_error;

use super::{Answer, Failure, Shard};
use crate::pd::physical;
use crate::storage::{History, Span};

/// How far behind the clock a replica can answer a stale read, as TiKV is set by default.
const SAFE_TS_LAG_MS: u64 = 20_000;

/// Decides what one request sees of each key.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    ts: u64,
    context: &'a kv::Context,
}

impl<'a> Reader<'a> {
    pub fn new(shard: &'a Shard<'_>, ts: u64) -> Answer<Self> {
        shard.observe(ts)?;
        if shard.context.stale_read
            && physical(ts) + SAFE_TS_LAG_MS > shard.state.clock.milliseconds()
        {
            return Err(Failure::Region(Box::new(region_error::Error {
                message: format!("region {} is not yet safe to read at {ts}", shard.region.id),
                data_is_not_ready: Some(Default::default()),
                ..Default::default()
            })));
        }
        Ok(Self { ts, context: &shard.context })
    }

    /// The key's value, or an error if a lock may yet commit below the timestamp.
    #[inline]
    pub fn value<'h>(&self, history: History<'h>) -> Answer<Option<&'h [u8]>> {
        if let Some((record, lock)) = history.lock()
            && record.changes_value()
            && lock.lock_version.max(lock.min_commit_ts) <= self.ts
            && !self.context.resolved_locks.contains(&lock.lock_version)
            && !self.wants_latest_of_primary(history.key(), lock)
        {
            if self.context.committed_locks.contains(&lock.lock_version) {
                return Ok((record.op == Op::Put).then_some(record.value));
            }
            return Err(Failure::locked(history.lock_info()));
        }
        Ok(history.value_at(self.ts))
    }

    /// A locked primary has not committed, so the version under it is the latest.
    fn wants_latest_of_primary(&self, key: &[u8], lock: &kv::LockInfo) -> bool {
        self.ts == u64::MAX && lock.primary_lock == key && !lock.use_async_commit
    }

    fn get(&self, shard: &Shard<'_>, key: &[u8]) -> Answer<Option<Bytes>> {
        shard.check_inside(key)?;
        shard
            .state
            .storage
            .read(key, |history| Ok(self.value(history)?.map(Bytes::copy_from_slice)))
    }
}

pub fn get(shard: &Shard<'_>, request: kv::GetRequest) -> Answer<kv::GetResponse> {
    let value = Reader::new(shard, request.version)?.get(shard, &request.key)?;
    let not_found = value.is_none();
    Ok(kv::GetResponse { value: value.unwrap_or_default(), not_found, ..Default::default() })
}

pub fn batch_get(shard: &Shard<'_>, request: kv::BatchGetRequest) -> Answer<kv::BatchGetResponse> {
    let reader = Reader::new(shard, request.version)?;
    let mut pairs = Vec::new();
    for key in request.keys {
        match reader.get(shard, &key) {
            Ok(value) => pairs.extend(value.map(|value| KvPair { error: None, key, value })),
            Err(failure) => pairs.push(failed_pair(failure)?),
        }
    }
    Ok(kv::BatchGetResponse { pairs, ..Default::default() })
}

pub fn scan(shard: &Shard<'_>, request: kv::ScanRequest) -> Answer<kv::ScanResponse> {
    let reader = Reader::new(shard, request.version)?;
    let (from, to) = (&request.start_key[..], &request.end_key[..]);
    let span =
        if request.reverse { Span { start: to, end: from } } else { Span { start: from, end: to } };
    // Only the bound that a scan moves towards may be left open.
    let region = shard.region.span();
    let starts_outside = span.start < region.start && !(request.reverse && to.is_empty());
    let ends_outside = !region.end.is_empty() && span.end > region.end;
    if starts_outside || ends_outside {
        let reason = format!("InvalidReqRange: the scan leaves region {}", shard.region.id);
        let pair = failed_pair(Failure::abort(reason))?;
        let error = pair.error.as_deref().cloned();
        return Ok(kv::ScanResponse { region_error: None, error, pairs: vec![pair] });
    }
    if request.limit == 0 || (request.reverse && from.is_empty()) {
        return Ok(kv::ScanResponse::default());
    }

    // All the bytes go in one buffer, which the pairs then share.
    let mut buffer = Vec::new();
    let mut found = Vec::new();
    let _ = shard.state.storage.visit(span.intersect(region), request.reverse, |history| {
        found.extend(reader.value(history).transpose().map(|value| {
            let value = value.map(|value| if request.key_only { &[] } else { value })?;
            buffer.extend_from_slice(history.key());
            buffer.extend_from_slice(value);
            Ok((history.key().len(), value.len()))
        }));
        let is_full = found.len() >= request.limit as usize;
        if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let mut buffer = Bytes::from(buffer);
    let pairs = found.into_iter().map(|lengths| match lengths {
        Ok((key, value)) => {
            Ok(KvPair { error: None, key: buffer.split_to(key), value: buffer.split_to(value) })
        }
        Err(failure) => failed_pair(failure),
    });
    Ok(kv::ScanResponse { pairs: pairs.collect::<Answer<_>>()?, ..Default::default() })
}

/// A pair that reports an error has no key of its own.
fn failed_pair(failure: Failure) -> Answer<KvPair> {
    match failure {
        Failure::Key(error) => Ok(KvPair { error: Some(error), ..Default::default() }),
        other => Err(other),
    }
}

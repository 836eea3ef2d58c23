//! Putting committed pairs straight into the stores' files, and finding out what ranges hold.
//!
//! An import takes no lock, meets none, and is not atomic. It is for keys that nobody else uses yet.

use bytes::Bytes;
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, ErrorKind, Result, Retry};
use connector_tikv_wire::coprocessor::{ChecksumResponse, REQUEST_TYPE_CHECKSUM};
use connector_tikv_wire::import::{MultiIngestRequest, Pair, Range, SstMeta, WriteBatch};
use connector_tikv_wire::{kv, write_sst};
use futures::future::try_join_all;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::regions::{Region, encoded};
use super::route::together;
use super::{Cluster, Cursor, KeyRange, Snapshot};

const BATCH_BYTES: u64 = 256 << 10;
/// A store turns files away for as long as it is behind with compacting, which can take minutes.
const BUSY_PATIENCE: u32 = 20;

/// Of a set of pairs, as TiKV computes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub pairs: u64,
    bytes: u64,
    crc: u64,
}

impl Checksum {
    fn add(&mut self, Pair { key, value }: &Pair) {
        let mut digest = crc64fast::Digest::new();
        digest.write(key);
        digest.write(value);
        self.merge(Self { pairs: 1, bytes: (key.len() + value.len()) as u64, crc: digest.sum64() });
    }

    pub fn merge(&mut self, other: Self) {
        self.pairs = self.pairs.wrapping_add(other.pairs);
        self.bytes = self.bytes.wrapping_add(other.bytes);
        self.crc ^= other.crc;
    }
}

impl Snapshot {
    pub async fn checksum(&self, ranges: Vec<KeyRange>) -> Result<Checksum> {
        let regions = self.cluster.by_region(ranges).await?.into_iter().map(|ranges| async move {
            let (mut cursor, mut parts) = (Cursor::new(ranges, false), Vec::new());
            while cursor.next().is_some() {
                let request = (REQUEST_TYPE_CHECKSUM, &Bytes::new());
                let answer = self.run(request, &mut cursor, 0, |range| range).await?;
                let ChecksumResponse { checksum, total_kvs, total_bytes } =
                    ChecksumResponse::decode(answer).map_err(Error::internal)?;
                parts.push(Checksum { pairs: total_kvs, bytes: total_bytes, crc: checksum });
            }
            Ok::<_, Error>(parts)
        });
        let mut whole = Checksum::default();
        together(regions.collect()).await?.into_iter().flatten().for_each(|it| whole.merge(it));
        Ok(whole)
    }
}

/// Pairs that are ready to be imported, in as little memory as they take on the wire.
pub(crate) struct Sorted {
    commit_ts: u64,
    batches: Vec<Batch>,
    pub checksum: Checksum,
}

/// An encoded [`WriteBatch`], with its first and last key.
struct Batch {
    first: Bytes,
    last: Bytes,
    encoded: Bytes,
}

impl Batch {
    fn of(batch: WriteBatch) -> Option<Self> {
        let key = |pair: Option<&Pair>| pair.map(|pair| Bytes::copy_from_slice(&pair.key));
        let (first, last) = key(batch.pairs.first()).zip(key(batch.pairs.last()))?;
        Some(Self { first, last, encoded: batch.encode_to_vec().into() })
    }
}

impl Sorted {
    pub fn new(commit_ts: u64) -> Self {
        Self { commit_ts, batches: Vec::new(), checksum: Checksum::default() }
    }

    /// Keys must strictly ascend, from one call to the next too. A store refuses a file otherwise.
    pub fn extend(&mut self, pairs: impl IntoIterator<Item = Pair>) {
        let mut pairs = pairs.into_iter().peekable();
        while pairs.peek().is_some() {
            let (mut batch, start) = (Vec::new(), self.checksum.bytes);
            while self.checksum.bytes - start < BATCH_BYTES
                && let Some(pair) = pairs.next()
            {
                self.checksum.add(&pair);
                batch.push(pair);
            }
            self.batches.extend(Batch::of(WriteBatch { commit_ts: self.commit_ts, pairs: batch }));
        }
    }
}

impl Cluster {
    /// Stores the pairs as committed. Storing one again changes nothing, so after any doubt its file
    /// is made anew.
    pub async fn import(&self, pairs: Sorted) -> Result<()> {
        let files = self.files(pairs.batches).await?.into_iter().map(|file| self.import_file(file));
        together(files.collect()).await.map(drop)
    }

    /// Ascending batches, in one group for each region that they are now in.
    async fn files(&self, batches: Vec<Batch>) -> Result<Vec<Vec<Batch>>> {
        let mut cut = Vec::new();
        for batch in batches {
            if self.region_of(&batch.first, &mut self.retry()).await?.reaches(&batch.last) {
                cut.push(batch);
                continue;
            }
            let WriteBatch { commit_ts, pairs } =
                WriteBatch::decode(batch.encoded).map_err(Error::internal)?;
            let groups = self.grouped(&pairs, |pair| &pair.key).await?.into_iter();
            cut.extend(
                groups.filter_map(|it| Batch::of(WriteBatch { commit_ts, pairs: it.into() })),
            );
        }
        let sizes: Vec<_> =
            self.grouped(&cut, |it| &it.first).await?.iter().map(|it| it.len()).collect();
        let mut cut = cut.into_iter();
        Ok(sizes.into_iter().map(|size| cut.by_ref().take(size).collect()).collect())
    }

    async fn import_file(&self, file: Vec<Batch>) -> Result<()> {
        let (mut waiting, mut tried) = (vec![file], None);
        let (mut retry, mut patience) = (self.retry(), self.patience());
        while let Some(file) = waiting.pop() {
            let (Some(first), Some(last)) = (file.first(), file.last()) else { continue };
            let region = self.region_of(&first.first, &mut self.retry()).await?;
            if !region.reaches(&last.last) {
                waiting.extend(self.files(file).await?);
                continue;
            }
            // An upload can take longer than `retry` has, so each state of a region gets its own.
            if tried.replace(region.meta.clone()).as_ref() != Some(&region.meta) {
                retry = self.retry();
            }
            let range = Range { start: encoded(&first.first), end: encoded(&last.last) };
            let imported =
                async { self.ingest(&region, self.upload(&region, range, &file).await?).await };
            match imported.await {
                Ok(()) => patience = self.patience(),
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    self.regions.forget(&region);
                    self.count(Metrics::RETRIES, 1);
                    retry.check(error.clone())?;
                    self.waiting(patience.wait(error)).await?;
                    waiting.push(file);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn patience(&self) -> Retry {
        Retry::new(self.retry_for * BUSY_PATIENCE)
    }

    /// Every replica must get the file: one that lacks it crashes when the leader ingests it.
    async fn upload(
        &self,
        region: &Region,
        range: Range,
        batches: &[Batch],
    ) -> Result<Vec<SstMeta>> {
        let file = SstMeta {
            uuid: uuid::Uuid::new_v4().into_bytes().to_vec().into(),
            range: Some(range),
            region_id: region.meta.id,
            region_epoch: region.meta.region_epoch,
            ..Default::default()
        };
        let (file, batches) = (&file, &Vec::from_iter(batches.iter().map(|it| it.encoded.clone())));
        let uploads = region.meta.peers.iter().map(|peer| async move {
            let address = self.regions.address(peer.store_id).await?;
            let write = |channel| write_sst(channel, file.clone(), batches.clone());
            let written = self.transport.within(&address, "Write", self.call_timeout, write);
            let written = self.counted(region, written).await;
            let reply = written.inspect_err(|_| self.regions.forget_address(peer.store_id))?;
            self.count(Metrics::BYTES, batches.iter().map(|batch| batch.len() as u64).sum());
            match reply.error {
                Some(error) => {
                    Err(Error::unavailable(format!("Write to {address}: {}", error.message)))
                }
                None => Ok((peer.store_id, reply.metas)),
            }
        });
        let made = try_join_all(uploads).await?;
        let leaders = made.into_iter().find(|(store, _)| *store == region.leader.store_id);
        leaders.map(|(_, files)| files).ok_or_else(|| {
            Error::unavailable(format!("region {} has changed its replicas", region.meta.id))
        })
    }

    /// Files are for one epoch of their region, so this never looks the region up again.
    async fn ingest(&self, region: &Region, ssts: Vec<SstMeta>) -> Result<()> {
        let (mut leader, mut retry) = (region.leader, self.patience());
        loop {
            let context = kv::Context {
                region_id: region.meta.id,
                region_epoch: region.meta.region_epoch,
                peer: Some(leader),
                ..Default::default()
            };
            let request = MultiIngestRequest { context: Some(context), ssts: ssts.clone() };
            let address = self.regions.address(leader.store_id).await?;
            let sent = self.transport.call(&address, request, self.call_timeout);
            let Some(error) = self.counted(region, sent).await?.error else { return Ok(()) };
            let moved = error.not_leader.as_ref().and_then(|moved| moved.leader);
            let moved = moved.filter(|peer| region.meta.peers.iter().any(|it| it.id == peer.id));
            let are_files_good = moved.is_some() || error.server_is_busy.is_some();
            let cause = self.learn(region, error).context(format!("MultiIngest to {address}"));
            if !are_files_good {
                return Err(cause);
            }
            leader = moved.unwrap_or(leader);
            self.count(Metrics::RETRIES, 1);
            self.waiting(retry.wait(cause)).await?;
        }
    }
}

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

const BATCH_BYTES: usize = 1 << 20;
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
    pub fn add(&mut self, Pair { key, value }: &Pair) {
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

impl Cluster {
    /// Stores ascending `pairs` as committed at `commit_ts`. Storing one again changes nothing, so
    /// after any doubt the file is made anew.
    pub async fn import(&self, commit_ts: u64, pairs: &[Pair]) -> Result<()> {
        let groups = self.grouped(pairs, |pair| &pair.key).await?.into_iter();
        let groups = groups.map(|mut pairs| async move {
            let (mut retry, mut patience, mut tried) = (self.retry(), self.patience(), None);
            while let Some(first) = pairs.first() {
                let region = self.region_of(&first.key, &mut self.retry()).await?;
                // An upload can take longer than `retry` has, so each state of a region gets its own.
                if tried.replace(region.meta.clone()).as_ref() != Some(&region.meta) {
                    retry = self.retry();
                }
                let (own, rest) =
                    pairs.split_at(pairs.partition_point(|it| region.reaches(&it.key)));
                let imported = async {
                    self.ingest(&region, self.upload(&region, commit_ts, own).await?).await
                };
                match imported.await {
                    Ok(()) => (pairs, patience) = (rest, self.patience()),
                    Err(error) if error.kind() == ErrorKind::Unavailable => {
                        self.regions.forget(&region);
                        self.count(Metrics::RETRIES, 1);
                        retry.check(error.clone())?;
                        self.waiting(patience.wait(error)).await?;
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        });
        together(groups.collect()).await.map(drop)
    }

    fn patience(&self) -> Retry {
        Retry::new(self.retry_for * BUSY_PATIENCE)
    }

    /// Every replica must get the file: one that lacks it crashes when the leader ingests it.
    async fn upload(
        &self,
        region: &Region,
        commit_ts: u64,
        pairs: &[Pair],
    ) -> Result<Vec<SstMeta>> {
        let bound = |pair: Option<&Pair>| pair.map(|it| encoded(&it.key)).unwrap_or_default();
        let file = SstMeta {
            uuid: uuid::Uuid::new_v4().into_bytes().to_vec().into(),
            range: Some(Range { start: bound(pairs.first()), end: bound(pairs.last()) }),
            region_id: region.meta.id,
            region_epoch: region.meta.region_epoch,
            ..Default::default()
        };
        let (file, batches) = (&file, &batches(commit_ts, pairs));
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

fn batches(commit_ts: u64, pairs: &[Pair]) -> Vec<Bytes> {
    let mut size = 0;
    let is_full = |pair: &Pair| {
        size += pair.key.len() + pair.value.len();
        let is_full = size >= BATCH_BYTES;
        size *= usize::from(!is_full);
        is_full
    };
    let encode = |pairs: &[Pair]| WriteBatch { commit_ts, pairs: pairs.to_vec() }.encode_to_vec();
    pairs.split_inclusive(is_full).map(|pairs| encode(pairs).into()).collect()
}

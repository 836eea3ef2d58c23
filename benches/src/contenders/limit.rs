//! What the stores can do for a client that has no work of its own.

use std::time::Instant;

use bytes::Bytes;
use connector_tikv_format::codec::bytes as comparable;
use connector_tikv_format::key::{Handle, record_key, record_prefix, table_prefix};
use connector_tikv_wire::import::{MultiIngestRequest, Pair, Range, SstMeta, WriteBatch};
use connector_tikv_wire::{Call, kv, write_sst};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use tikv_client::TransactionOptions;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic_prost::ProstCodec;

use super::raw::{Raw, Region};
use super::{Clock, not_mine};
use crate::protocol::{Cells, Job, Request, one_row};
use crate::{Arguments, Result};

const IN_FLIGHT: usize = 4;
const REQUEST_BYTES: usize = 256 << 10;
const REGION_BYTES: usize = 32 << 20;
const LOCK_TTL: u64 = 3_600_000;

pub async fn answer(
    arguments: &Arguments,
    Request { database, job }: Request,
    clock: &mut Clock,
) -> Result<Cells> {
    let raw = &clock.preparing(Raw::connect(arguments)).await?;
    match job {
        Job::Scan { table, .. } => scan(raw, raw.table_id(&database, &table).await?, clock).await,
        Job::Write { table, .. } => {
            let pairs = clock.preparing(encoded(raw, &database, &table)).await?;
            write(raw, &pairs, clock).await.map(|()| Vec::new())
        }
        Job::Bulk { table, .. } => {
            let pairs = clock.preparing(encoded(raw, &database, &table)).await?;
            import(raw, &pairs, clock).await.map(|()| Vec::new())
        }
        Job::Lookup { keys } => {
            let table = clock.preparing(raw.table_id(&database, "orders")).await?;
            let now = raw.client.current_timestamp().await?;
            let (mut snapshot, mut found) =
                (raw.client.snapshot(now, TransactionOptions::new_optimistic()), 0);
            for key in keys {
                found +=
                    i128::from(snapshot.get(record_key(table, Handle::Int(key))).await?.is_some());
            }
            Ok(one_row([found]))
        }
        _ => not_mine(),
    }
}

async fn in_flight<T>(requests: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(requests).buffer_unordered(IN_FLIGHT).try_collect().await
}

/// A scan's reply, decoded only far enough to count its pairs.
#[derive(Message)]
struct Counted {
    #[prost(message, repeated, tag = "2")]
    pairs: Vec<()>,
}

async fn scan(raw: &Raw, table: i64, clock: &mut Clock) -> Result<Cells> {
    // Reads make TiKV split regions, and a request for a region that has changed gets no rows.
    for _ in 0..5 {
        let mut pages = Vec::new();
        clock
            .preparing(
                raw.scan(record_prefix(table), |request, pairs| pages.push((request, pairs.len()))),
            )
            .await?;
        let wanted: usize = pages.iter().map(|(_, rows)| rows).sum();
        let requests = pages.into_iter().map(|(request, _)| async move {
            let leader = raw.leader(&*raw.region(&request.start_key)?)?;
            let mut client = Grpc::new(leader).max_decoding_message_size(usize::MAX);
            client.ready().await?;
            let (path, codec) = (
                PathAndQuery::from_static(kv::ScanRequest::PATH),
                ProstCodec::<_, Counted>::default(),
            );
            Ok(client
                .unary(tonic::Request::new(request), path, codec)
                .await?
                .into_inner()
                .pairs
                .len())
        });
        let rows: usize = in_flight(requests.collect()).await?.into_iter().sum();
        if rows == wanted {
            return Ok(one_row([rows as i128]));
        }
    }
    Err("the regions kept changing".into())
}

/// The pairs of table `twin` under another table's id, and regions for them.
async fn encoded(raw: &Raw, database: &str, table: &str) -> Result<Vec<Pair>> {
    let twin = table_prefix(raw.table_id(database, "twin").await?);
    let prefix = table_prefix(raw.table_id(database, table).await?);
    let moved = |pair: kv::KvPair| Pair {
        key: [&prefix, &pair.key[prefix.len()..]].concat().into(),
        value: pair.value,
    };
    let pairs: Vec<_> = raw.pairs(twin).await?.into_iter().map(moved).collect();
    let starts: Vec<_> =
        cut(&pairs, REGION_BYTES).iter().map(|pairs| pairs[0].key.clone()).collect();
    raw.split(&starts).await.map(|()| pairs)
}

fn cut(pairs: &[Pair], bytes: usize) -> Vec<&[Pair]> {
    let mut room = bytes;
    let is_last = |pair: &Pair| {
        let left = room.checked_sub(pair.key.len() + pair.value.len());
        room = left.unwrap_or(bytes);
        left.is_none()
    };
    pairs.split_inclusive(is_last).collect()
}

fn within<'a>(pairs: &'a [Pair], region: &Region) -> &'a [Pair] {
    &pairs[..pairs.partition_point(|pair| region.reaches(&pair.key))]
}

async fn write(raw: &Raw, pairs: &[Pair], clock: &mut Clock) -> Result<()> {
    let (primary, others) = pairs.split_at_checked(1).ok_or("there are no rows")?;
    let (start_version, batches) = (raw.now().await?, cut(others, REQUEST_BYTES));
    let lock = async |mut batch: &[Pair]| {
        while let Some(first) = batch.first() {
            let insert = |Pair { key, value }| kv::Mutation {
                op: kv::Op::Insert as i32,
                key,
                value,
                assertion: 0,
            };
            let request = |region: &Region| kv::PrewriteRequest {
                mutations: within(batch, region).iter().cloned().map(insert).collect(),
                primary_lock: primary[0].key.clone(),
                start_version,
                lock_ttl: LOCK_TTL,
                txn_size: pairs.len() as u64,
                ..Default::default()
            };
            let (region, reply) = raw.send(&first.key, request).await?;
            reply.errors.first().map_or(Ok(()), |error| Err(format!("{error:?}")))?;
            batch = &batch[within(batch, &region).len()..];
        }
        Ok(())
    };
    let commit = async |mut batch: &[Pair], commit_version| {
        while let Some(first) = batch.first() {
            let keys =
                |region: &Region| within(batch, region).iter().map(|it| it.key.clone()).collect();
            let request = |region: &Region| kv::CommitRequest {
                keys: keys(region),
                start_version,
                commit_version,
                context: None,
            };
            let (region, reply) = raw.send(&first.key, request).await?;
            reply.error.map_or(Ok(()), |error| Err(format!("{error:?}")))?;
            batch = &batch[within(batch, &region).len()..];
        }
        Ok(())
    };
    lock(primary).await?;
    in_flight(batches.iter().map(|batch| lock(batch)).collect()).await?;
    let commit_version = raw.now().await?;
    commit(primary, commit_version).await?;
    clock.committed = Some(Instant::now());
    in_flight(batches.iter().map(|batch| commit(batch, commit_version)).collect()).await.map(drop)
}

async fn import(raw: &Raw, pairs: &[Pair], clock: &mut Clock) -> Result<()> {
    let commit_ts = raw.now().await?;
    let bound = |pair: &Pair| {
        let mut bound = Vec::new();
        comparable::encode(&pair.key, &mut bound);
        Bytes::from(bound)
    };
    let file = |pairs: &[Pair]| {
        let batch =
            |pairs: &[Pair]| WriteBatch { commit_ts, pairs: pairs.into() }.encode_to_vec().into();
        let region = raw.region(&pairs[0].key)?;
        let meta = SstMeta {
            uuid: uuid::Uuid::new_v4().into_bytes().to_vec().into(),
            range: Some(Range { start: bound(&pairs[0]), end: bound(&pairs[pairs.len() - 1]) }),
            region_id: region.meta.id,
            region_epoch: region.meta.region_epoch,
            ..Default::default()
        };
        Ok((region, meta, cut(pairs, 1 << 20).into_iter().map(batch).collect::<Vec<Bytes>>()))
    };
    let files =
        async { cut(pairs, REGION_BYTES).into_iter().map(file).collect::<Result<Vec<_>>>() };
    let files =
        clock.preparing(files).await?.into_iter().map(|(region, meta, batches)| async move {
            let stores = region.meta.peers.iter().filter_map(|peer| raw.stores.get(&peer.store_id));
            let uploads: Vec<_> = stores
                .map(|store| write_sst(store.clone(), meta.clone(), batches.clone()))
                .collect();
            let ssts = try_join_all(uploads).await?.pop().unwrap_or_default().metas;
            let request = MultiIngestRequest { context: Some(region.context()), ssts };
            let reply = connector_tikv_wire::unary(raw.leader(&region)?, request).await?;
            reply.error.map_or(Ok(()), |error| Err(error.message.into()))
        });
    in_flight(files.collect()).await.map(drop)
}

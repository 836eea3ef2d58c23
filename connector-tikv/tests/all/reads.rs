//! A scan returns every row or an error, whatever happens to regions, locks and GC meanwhile.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use connector_sdk::expr::{col, lit};
use connector_sdk::scan::Pushdown;
use connector_sdk::{ErrorKind, TableExt};
use connector_tikv_embedded::Fault;
use connector_tikv_format::codec::Datum;
use connector_tikv_format::key::{Handle, index_prefix, meta, record_key};
use connector_tikv_wire::kv::{self, Op};
use connector_tikv_wire::{RegionCall, pd, unary};
use tonic::transport::Channel;

use crate::support::{Fixture, definition, ids, rows};

const ROW_OF_NULLS: &[u8] = &[0x80, 0, 0, 0, 0, 0];

#[tokio::test]
async fn scans_survive_splits_merges_and_moved_leaders_before_every_page() {
    let fixture = Fixture::embedded().await;
    fixture.create("wide", "(id BIGINT PRIMARY KEY, v BIGINT, a INT, b INT, c INT, KEY (v))").await;
    fixture.table("wide").await.write().append([rows(0..5000)]).await.unwrap();
    let (table, id) = (
        fixture.table_by_index("wide").await,
        definition(&fixture.other, &fixture.database, "wide").await.1.id,
    );
    let (cluster, calls) = (fixture.cluster(), AtomicI64::new(0));
    fixture.cluster().set_hook(move |call| {
        let turn = if ["Coprocessor", "KvScan", "KvBatchGet"].contains(&call.name) {
            calls.fetch_add(1, Ordering::Relaxed)
        } else {
            1
        };
        let mut key = record_key(id, Handle::Int(turn * 613 % 5000));
        if turn % 5 == 0 {
            key = index_prefix(id, 1);
            Datum::Int(-turn * 613 % 5000).encode_key(&mut key).unwrap();
        }
        match turn % 12 {
            0 | 6 => _ = cluster.split(key),
            // A region's bound need not be a whole key.
            2 => _ = cluster.split(&key[..key.len() - 1]),
            4 => _ = cluster.move_leader(key),
            8 => _ = cluster.merge(key),
            10 if turn % 7 == 0 => return Fault::server_is_busy(),
            _ => {}
        }
        Fault::Pass
    });
    let (up, down) = (rows(10..5000), rows((10..5000).rev()));
    let by_id = table.scan().filter(col("id").gt_eq(lit(10)));
    let by_v = table.scan().filter(col("v").lt_eq(lit(-10)));
    let by_keys = table.scan().filter(col("id").is_in(10..5000));
    // By the coprocessor and raw, by ranges and by keys, and through the index with and without rows.
    for columns in [&["id", "v"][..], &["id", "v", "a"], &["id", "v", "a", "b", "c"]] {
        for (query, key, rising) in
            [(&by_id, "id", true), (&by_keys, "id", true), (&by_v, "v", false)]
        {
            for (order, expected) in [(col(key).asc(), rising), (col(key).desc(), !rising)] {
                let found = query
                    .clone()
                    .select(columns.to_vec())
                    .order_by([order])
                    .collect()
                    .await
                    .unwrap();
                assert_eq!(found.column(0), if expected { &up } else { &down }.column(0));
            }
        }
    }
    assert_eq!(by_id.pushdown(Pushdown::Off).collect().await.unwrap().num_rows(), 4990);
    assert!(fixture.cluster().regions().len() > 5);
    fixture.close().await;
}

#[tokio::test]
async fn a_region_that_keeps_failing_fails_the_scan() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..30).await.unwrap();
    let broken = fixture.record_key(10).await;
    fixture.cluster().split(&broken);
    fixture.cluster().split(fixture.record_key(20).await);
    fixture.cluster().set_hook(move |call| {
        match call.request::<connector_tikv_wire::coprocessor::Request>() {
            Some(request) if request.ranges[0].start == broken => Fault::unavailable(),
            _ => Fault::Pass,
        }
    });
    let error = ids(&fixture.table("t").await).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains(".t: Coprocessor to 127.0.0.1:"), "{error}");
    fixture.close().await;
}

#[tokio::test]
async fn a_call_that_hangs_meets_its_deadline() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..3).await.unwrap();
    let mut options = fixture.options.clone();
    options.call_timeout = Duration::from_millis(500);
    let impatient = connector_tikv::TikvCatalog::connect(options).await.unwrap();
    let table = impatient.table(&fixture.database, "t").await.unwrap();
    let calls = async || {
        let before = fixture.cluster().counters().calls("Coprocessor");
        assert_eq!(ids(&table).await.unwrap(), [0, 1, 2]);
        fixture.cluster().counters().calls("Coprocessor") - before
    };
    let usual = calls().await;
    fixture.cluster().once("Coprocessor", Fault::Hang);
    assert_eq!(calls().await, usual + 1);
    fixture.close().await;
}

/// Sends a request to the region of `key`, as another client would.
async fn send<C: RegionCall>(fixture: &Fixture, key: &[u8], mut request: C) -> C::Reply {
    let connect = async |address: &str| {
        Channel::from_shared(format!("http://{address}")).unwrap().connect().await.unwrap()
    };
    let placement = connect(&fixture.options.pd[0]).await;
    let cluster_id = unary(placement.clone(), pd::GetMembersRequest::default())
        .await
        .unwrap()
        .header
        .unwrap()
        .cluster_id;
    let header = Some(pd::RequestHeader { cluster_id });
    let mut region_key = Vec::new();
    connector_tikv_format::codec::bytes::encode(key, &mut region_key);
    let found =
        unary(placement.clone(), pd::GetRegionRequest { header, region_key: region_key.into() })
            .await
            .unwrap();
    let (region, peer) = (found.region.unwrap(), found.leader.unwrap());
    let store = unary(placement, pd::GetStoreRequest { header, store_id: peer.store_id })
        .await
        .unwrap()
        .store
        .unwrap();
    request.set_context(kv::Context {
        region_id: region.id,
        region_epoch: region.region_epoch,
        peer: Some(peer),
        ..Default::default()
    });
    unary(connect(&store.address).await, request).await.unwrap()
}

/// Another client's transaction over `keys`, of which the first is its primary.
struct Rival {
    start_ts: u64,
    keys: Vec<Vec<u8>>,
    async_commit: bool,
}

impl Rival {
    async fn new(fixture: &Fixture, ids: [i64; 2], async_commit: bool) -> Self {
        let keys = vec![fixture.record_key(ids[0]).await, fixture.record_key(ids[1]).await];
        Self { start_ts: fixture.cluster().timestamp().unwrap(), keys, async_commit }
    }

    async fn prewrite(&self, fixture: &Fixture, which: usize, value: &[u8]) {
        let key = &self.keys[which];
        let request = kv::PrewriteRequest {
            mutations: vec![kv::Mutation {
                key: key.clone().into(),
                value: value.to_vec().into(),
                ..Default::default()
            }],
            primary_lock: self.keys[0].clone().into(),
            start_version: self.start_ts,
            lock_ttl: 60_000,
            min_commit_ts: self.start_ts + 1,
            use_async_commit: self.async_commit,
            secondaries: self
                .keys
                .iter()
                .skip(1)
                .filter(|_| self.async_commit && which == 0)
                .map(|key| key.clone().into())
                .collect(),
            ..Default::default()
        };
        assert_eq!(send(fixture, key, request).await.errors, []);
    }

    async fn commit_primary(&self, fixture: &Fixture) {
        let (keys, commit_version) =
            (vec![self.keys[0].clone().into()], fixture.cluster().timestamp().unwrap());
        let request =
            kv::CommitRequest { start_version: self.start_ts, commit_version, keys, context: None };
        assert_eq!(send(fixture, &self.keys[0], request).await.error, None);
    }
}

#[tokio::test]
async fn a_dead_clients_locks_are_settled_as_it_would_have() {
    let fixture = Fixture::embedded().await;
    // Its ids, whether it is an async commit, the keys that it locked, and whether it committed.
    let rivals: [([i64; 2], bool, &[usize], bool); 5] = [
        ([1, 2], false, &[0, 1], true),
        ([3, 4], false, &[0, 1], false),
        ([5, 6], false, &[1], false),
        ([7, 8], true, &[0, 1], false),
        ([9, 10], true, &[0], false),
    ];
    for (ids, async_commit, locked, commits) in rivals {
        let rival = Rival::new(&fixture, ids, async_commit).await;
        fixture.cluster().split(&rival.keys[1]);
        for which in locked {
            rival.prewrite(&fixture, *which, ROW_OF_NULLS).await;
        }
        if commits {
            rival.commit_primary(&fixture).await;
        }
    }
    fixture.cluster().advance_clock(Duration::from_secs(61));
    // The first three are met by a read of keys, and the others by a scan in reverse.
    let by_keys = fixture.table("t").await.scan().filter(col("id").is_in(1..7));
    assert_eq!(by_keys.collect().await.unwrap().column(0), rows([1, 2]).column(0));
    let in_reverse = fixture.table("t").await.scan().select(["id"]).order_by([col("id").desc()]);
    assert_eq!(in_reverse.collect().await.unwrap().column(0), rows([8, 7, 2, 1]).column(0));
    // A reader passes the other locks of a transaction whose fate it knows. The next one meets them.
    assert_eq!(fixture.ids().await, [1, 2, 7, 8]);
    fixture.close().await;
}

#[tokio::test]
async fn a_live_transaction_is_passed_by_readers_and_never_killed() {
    let fixture = Fixture::embedded().await;
    let rival = Rival::new(&fixture, [1, 2], false).await;
    rival.prewrite(&fixture, 0, ROW_OF_NULLS).await;
    rival.prewrite(&fixture, 1, ROW_OF_NULLS).await;
    assert!(fixture.ids().await.is_empty());
    assert_eq!(fixture.append(2..4).await.unwrap_err().kind(), ErrorKind::Conflict);
    rival.commit_primary(&fixture).await;
    assert_eq!(fixture.ids().await, [1, 2]);
    assert_eq!(fixture.append(2..4).await.unwrap_err().kind(), ErrorKind::Duplicate);
    fixture.close().await;
}

#[tokio::test]
async fn only_the_stale_locks_of_a_pessimistic_transaction_are_removed() {
    let fixture = Fixture::embedded().await;
    let Rival { start_ts, keys, .. } = Rival::new(&fixture, [1, 2], false).await;
    // A statement that was retried left the first, under a primary that is gone.
    let gone = fixture.record_key(0).await;
    for (key, primary, lock_ttl) in [(&keys[0], &gone, 3000), (&keys[1], &keys[1], 60_000)] {
        let request = kv::PessimisticLockRequest {
            mutations: vec![kv::Mutation {
                op: Op::PessimisticLock as i32,
                key: key.clone().into(),
                ..Default::default()
            }],
            primary_lock: primary.clone().into(),
            start_version: start_ts,
            for_update_ts: fixture.cluster().timestamp().unwrap(),
            lock_ttl,
            ..Default::default()
        };
        assert_eq!(send(&fixture, key, request).await.errors, []);
    }
    fixture.cluster().advance_clock(Duration::from_secs(4));
    assert_eq!(fixture.append(1..3).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(fixture.cluster().lock_count(), 1);
    fixture.cluster().advance_clock(Duration::from_secs(60));
    fixture.append(1..3).await.unwrap();
    assert_eq!(fixture.ids().await, [1, 2]);
    fixture.close().await;
}

#[tokio::test]
async fn a_store_that_pd_does_not_know_makes_us_look_for_the_region_again() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..3).await.unwrap();
    let (table, before) =
        (fixture.table("t").await, fixture.cluster().counters().calls("ScanRegions"));
    fixture.cluster().move_leader(fixture.record_key(0).await);
    fixture.cluster().once("GetStore", Fault::unavailable());
    assert_eq!(ids(&table).await.unwrap(), [0, 1, 2]);
    assert!(fixture.cluster().counters().calls("ScanRegions") > before);
    fixture.close().await;
}

#[tokio::test]
async fn a_lock_on_a_definition_does_not_hide_the_table() {
    let fixture = Fixture::embedded().await;
    let (database, table) = definition(&fixture.other, &fixture.database, "t").await;
    let key = meta::table(database, table.id);
    let rival = Rival {
        start_ts: fixture.cluster().timestamp().unwrap(),
        keys: vec![key],
        async_commit: false,
    };
    rival.prewrite(&fixture, 0, b"half a change").await;
    assert!(fixture.ids().await.is_empty());
    fixture.cluster().advance_clock(Duration::from_secs(61));
    fixture.append(0..1).await.unwrap();
    fixture.close().await;
}

#[tokio::test]
async fn a_snapshot_holds_gc_back_until_it_is_dropped() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..3).await.unwrap();
    let table = fixture.table("t").await;
    let mut deleter = fixture.other.begin_optimistic().await.unwrap();
    deleter.delete(fixture.record_key(1).await).await.unwrap();
    deleter.commit().await.unwrap();
    fixture.cluster().collect_garbage().unwrap();
    assert_eq!(ids(&table).await.unwrap(), [0, 1, 2]);
    drop(table);
    fixture.tikv.clone().close().await.unwrap();
    assert!(
        fixture
            .cluster()
            .service_safe_points()
            .keys()
            .all(|service| !service.starts_with("connector"))
    );

    // PD refuses a hold that comes too late, with a reply that looks like a success.
    let cluster = fixture.cluster();
    fixture.cluster().before("UpdateServiceGCSafePoint", async move {
        cluster.collect_garbage().map(drop).unwrap()
    });
    let error = fixture.tikv.table(&fixture.database, "t").await.err().unwrap();
    assert!(error.to_string().contains("garbage collection has passed"), "{error}");

    // A hold that lapsed fails its own table, and no other.
    let stale = fixture.table("t").await;
    fixture.cluster().advance_clock(Duration::from_secs(600));
    fixture.cluster().collect_garbage().unwrap();
    fixture.tikv.clone().close().await.unwrap();
    assert_eq!(fixture.ids().await, [0, 2]);
    assert!(ids(&stale).await.unwrap_err().to_string().contains("garbage collection has passed"));
    fixture.close().await;
}

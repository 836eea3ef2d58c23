//! What the recordings do not show of transactions.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use connector_tikv_wire::{kv, pd};

use crate::client::{get, key, prewrite, put, start};

#[tokio::test]
async fn a_key_twice_in_one_request_is_a_crash_and_writes_nothing() {
    let (cluster, client) = start().await;
    let start_version = client.now().await;
    let keys = vec![key(1), key(2), key(1)];
    let twice = prewrite(keys.iter().map(|key| put(key.clone(), "v")).collect(), start_version);
    assert!(client.send(&key(1), twice).await.unwrap_err().message().contains("twice"));
    let rollback = kv::BatchRollbackRequest { context: None, start_version, keys };
    assert!(client.send(&key(1), rollback).await.is_err());
    let far_ahead = start_version + (3_600_000 << 18);
    assert!(client.send(&key(1), get(key(1), far_ahead)).await.is_err());
    assert_eq!((cluster.counters().crashes, cluster.lock_count()), (3, 0));
}

#[tokio::test]
async fn only_a_different_second_prewrite_counts_as_dropped() {
    let (cluster, client) = start().await;
    let start_ts = client.now().await;
    for (value, dropped) in [("first", 0), ("first", 0), ("second", 1)] {
        let reply = client.send(&key(1), prewrite(vec![put(key(1), value)], start_ts)).await;
        assert_eq!(reply.unwrap(), Default::default());
        assert_eq!((cluster.counters().dropped_prewrites, cluster.lock_count()), (dropped, 1));
    }
}

#[tokio::test]
async fn a_one_phase_commit_lands_above_every_read() {
    let (cluster, client) = start().await;
    let (start_ts, read_ts) = (client.now().await, client.now().await);
    assert_eq!(client.read(key(1), read_ts).await, None);
    let request =
        kv::PrewriteRequest { try_one_pc: true, ..prewrite(vec![put(key(1), "v")], start_ts) };
    let commit_ts = client.send(&key(1), request).await.unwrap().one_pc_commit_ts;
    assert_eq!((client.read(key(1), read_ts).await, cluster.lock_count()), (None, 0));
    assert_eq!(client.read(key(1), commit_ts).await.unwrap(), "v");
}

#[tokio::test]
async fn scans_of_many_pages_agree_with_a_map_at_every_version() {
    let (_cluster, client) = start().await;
    let (mut model, mut versions) = (BTreeMap::<Bytes, Bytes>::new(), Vec::new());
    for round in 0..5_i64 {
        // A stride that is coprime to the key count visits distinct keys in a scattered order.
        let mutations = (0..1500).map(|n| {
            let key = key((n * 769 + round * 131) % 2003);
            if (n + round) % 4 == 0 {
                model.remove(&key);
                return kv::Mutation { op: kv::Op::Del.into(), key, ..Default::default() };
            }
            model.insert(key.clone(), vec![round as u8; n as usize % 200].into());
            put(key.clone(), model[&key].clone())
        });
        let mutations = mutations.collect();
        versions.push((client.commit(mutations).await, model.clone()));
    }
    for (version, model) in versions {
        let mut expected: Vec<_> = model.range(key(10)..key(1990)).collect();
        for (reverse, start_key, end_key) in
            [(false, key(10), key(1990)), (true, key(1990), key(10))]
        {
            let limit = u32::MAX;
            let scan = kv::ScanRequest {
                start_key,
                end_key,
                reverse,
                version,
                limit,
                ..Default::default()
            };
            let pairs = client.send(&key(10), scan).await.unwrap().pairs;
            assert!(pairs.iter().map(|pair| (&pair.key, &pair.value)).eq(expected.iter().copied()));
            expected.reverse();
        }
    }
}

#[tokio::test]
async fn a_service_safe_point_holds_collection_back_until_it_expires() {
    let (cluster, client) = start().await;
    let old = client.commit(vec![put(key(1), "old")]).await;
    let new = client.commit(vec![put(key(1), "new")]).await;
    let hold = pd::UpdateServiceGCSafePointRequest {
        header: None,
        service_id: "job".into(),
        ttl: 60,
        safe_point: old,
    };
    client.pd(hold.clone()).await;
    assert_eq!(cluster.service_safe_points(), [("job".to_owned(), old)].into());
    assert_eq!(cluster.collect_garbage().unwrap(), old);
    assert_eq!(client.read(key(1), old).await.unwrap(), "old");

    cluster.advance_clock(Duration::from_secs(62));
    let safe_point = cluster.collect_garbage().unwrap();
    assert_eq!(client.read(key(1), old).await, None, "an old read is silently wrong");
    assert_eq!(client.read(key(1), new).await.unwrap(), "new");
    assert_eq!(client.pd(hold).await.min_safe_point, safe_point, "a refusal looks like success");
    assert!(cluster.service_safe_points().is_empty());
}

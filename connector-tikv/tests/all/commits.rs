//! A write is visible whole or not at all, whatever fails and whenever.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_sdk::expr::{col, lit};
use connector_sdk::write::{JointWrite, LocalHost};
use connector_sdk::{Catalog, Context, Ddl, ErrorKind, TableExt};
use connector_tikv_embedded::Fault;
use connector_tikv_format::key::table_id;
use connector_tikv_wire::kv;

use crate::support::{Fixture, ids, rows, until};

/// One task locks all keys of a small write. A large one has a primary key of its own.
const BOTH_SIZES: [i64; 2] = [10, 5000];

#[tokio::test]
async fn a_write_outlasts_each_single_fault() {
    let fixture = Fixture::embedded().await;
    let faults =
        [Fault::unavailable, Fault::server_is_busy, Fault::not_leader, || Fault::LoseReply];
    let mut written = 0;
    for (call, passes) in [("KvPrewrite", 0), ("KvPrewrite", 1), ("KvCommit", 0), ("KvCommit", 1)] {
        for (count, fault) in BOTH_SIZES.into_iter().flat_map(|it| faults.map(|fault| (it, fault)))
        {
            // The first call of each kind is for the primary key.
            (0..passes).for_each(|_| fixture.cluster().once(call, Fault::Pass));
            fixture.cluster().once(call, fault());
            let (cluster, key) = (fixture.cluster(), fixture.record_key(written + 5).await);
            fixture
                .cluster()
                .before(call, async move { _ = (cluster.split(&key), cluster.move_leader(key)) });
            fixture.append(written..written + count).await.unwrap();
            written += count;
        }
    }
    assert_eq!(fixture.ids().await, (0..written).collect::<Vec<_>>());
    fixture.close().await;
}

#[tokio::test]
async fn the_primary_comes_first_and_keys_go_in_large_batches() {
    let fixture = Fixture::embedded().await;
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    fixture.cluster().set_hook(move |call| {
        log.lock().unwrap().extend(call.request::<kv::PrewriteRequest>().cloned());
        Fault::Pass
    });
    let commits_before = fixture.cluster().counters().calls("KvCommit");
    fixture.append(0..20_000).await.unwrap();
    let prewrites = seen.lock().unwrap().clone();
    let (primary, table) = (&prewrites[0].primary_lock, table_id(&fixture.record_key(0).await));
    assert_eq!(
        prewrites[0].mutations.iter().map(|mutation| &mutation.key).collect::<Vec<_>>(),
        [primary]
    );
    assert!(
        prewrites
            .iter()
            .flat_map(|request| &request.mutations)
            .all(|mutation| table_id(&mutation.key) == table)
    );
    assert!(prewrites.len() <= 12, "{} prewrites", prewrites.len());
    assert!(fixture.cluster().counters().calls("KvCommit") - commits_before <= 12);
    fixture.close().await;
}

#[tokio::test]
async fn a_reader_that_pushes_the_commit_keeps_its_snapshot() {
    let fixture = Fixture::embedded().await;
    let (tikv, database) = (fixture.tikv.clone(), fixture.database.clone());
    let (sender, reader) = tokio::sync::oneshot::channel();
    fixture.cluster().before("KvCommit", async move {
        let table = tikv.table(&database, "t").await.unwrap();
        assert!(ids(&table).await.unwrap().is_empty());
        drop(sender.send(table));
    });
    fixture.append(0..100).await.unwrap();
    // Had any key kept the first commit timestamp, this snapshot would see it.
    assert!(ids(&reader.await.unwrap()).await.unwrap().is_empty());
    assert_eq!(fixture.ids().await.len(), 100);
    fixture.close().await;
}

#[tokio::test]
async fn a_table_dropped_between_two_tries_of_the_commit_rejects_it() {
    let fixture = Fixture::embedded().await;
    let (tikv, name) = (fixture.tikv.clone(), fixture.name("t"));
    fixture.cluster().before("KvCommit", async move {
        let table = tikv.table(&name.namespace, "t").await.unwrap();
        tikv.drop_table(&name).await.unwrap();
        ids(&table).await.unwrap();
    });
    let error = fixture.append(0..100).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert!(error.to_string().contains("was dropped"), "{error}");
    fixture.close().await;
}

#[tokio::test]
async fn a_commit_that_is_never_answered_is_unknown_and_not_rolled_back() {
    for (arrives, expected) in [(true, 10), (false, 0)] {
        let fixture = Fixture::embedded().await;
        fixture.cluster().set_hook(move |call| match call.name {
            "KvCommit" if arrives => Fault::LoseReply,
            "KvCommit" => Fault::unavailable(),
            _ => Fault::Pass,
        });
        assert_eq!(fixture.append(0..10).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        assert_eq!(fixture.cluster().counters().calls("KvBatchRollback"), 0);
        fixture.cluster().clear_faults();
        fixture.cluster().advance_clock(Duration::from_secs(60));
        assert_eq!(fixture.ids().await.len(), expected);
    }
}

#[tokio::test]
async fn a_write_stands_though_its_other_keys_were_never_committed() {
    // The rows of a small write are committed with its primary key, and its index is not.
    for (count, locks) in BOTH_SIZES.into_iter().zip([1, 2]) {
        let (fixture, commits) = (Fixture::embedded().await, AtomicUsize::new(0));
        fixture.cluster().split(fixture.record_key(0).await);
        fixture.cluster().set_hook(move |call| match call.name {
            "KvCommit" if commits.fetch_add(1, Ordering::Relaxed) > 0 => Fault::unavailable(),
            _ => Fault::Pass,
        });
        assert_eq!(fixture.append(0..count).await.unwrap().rows, count as u64);
        assert_eq!(fixture.cluster().lock_count() as i64, locks * count);
        let table = fixture.table_by_index("t").await;
        let found = table.scan().filter(col("v").lt(lit(1))).collect().await.unwrap();
        assert_eq!(found.num_rows() as i64, count);
    }
}

#[tokio::test]
async fn a_small_write_within_a_region_takes_one_prewrite_and_one_commit() {
    let fixture = Fixture::embedded().await;
    let calls = || ["KvPrewrite", "KvCommit"].map(|name| fixture.cluster().counters().calls(name));
    let before = calls();
    fixture.append(0..10).await.unwrap();
    assert_eq!(calls(), before.map(|count| count + 1));
    fixture.close().await;
}

#[tokio::test]
async fn a_write_that_was_taken_for_dead_is_rejected() {
    let fixture = Fixture::embedded().await;
    let (tikv, database, cluster) =
        (fixture.tikv.clone(), fixture.database.clone(), fixture.cluster());
    fixture.cluster().before("KvCommit", async move {
        cluster.advance_clock(Duration::from_secs(60));
        ids(&tikv.table(&database, "t").await.unwrap()).await.unwrap();
    });
    assert_eq!(fixture.append(0..10).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert!(fixture.ids().await.is_empty());
    fixture.close().await;
}

#[tokio::test]
async fn a_slow_write_beats_and_a_dropped_one_rolls_back() {
    let fixture = Fixture::embedded().await;
    let table = fixture.table("t").await;
    // A lock's life counts from the start timestamp, which is long past by the first prewrite.
    fixture.cluster().advance_clock(Duration::from_secs(60));
    fixture.cluster().split(fixture.record_key(5).await);
    for fault in [Fault::Pass, Fault::Hang] {
        fixture.cluster().once("KvPrewrite", fault);
    }
    let write = tokio::spawn(async move { table.write().append([rows(0..10)]).await });
    until(|| fixture.cluster().counters().calls("KvTxnHeartBeat") > 0).await;
    let locks = fixture.cluster().lock_count();
    assert!(locks > 1 && fixture.ids().await.is_empty());
    assert_eq!(fixture.cluster().lock_count(), locks);
    write.abort();
    until(|| fixture.cluster().lock_count() == 0).await;
    assert!(fixture.ids().await.is_empty());
    fixture.close().await;
}

#[tokio::test]
async fn a_prewrite_that_arrives_after_the_rollback_leaves_no_lock() {
    for count in BOTH_SIZES {
        let fixture = Fixture::embedded().await;
        let (table, cluster) = (fixture.table("t").await, fixture.cluster());
        cluster.split(fixture.record_key(0).await);
        let (late, prewrites) = (Duration::from_secs(2), cluster.counters().calls("KvPrewrite"));
        cluster.once("KvPrewrite", Fault::Pass);
        cluster.once("KvPrewrite", Fault::Delay(late));
        let write = tokio::spawn(async move { table.write().append([rows(0..count)]).await });
        until(|| cluster.counters().calls("KvPrewrite") >= prewrites + 2).await;
        write.abort();
        tokio::time::sleep(late * 3 / 2).await;
        until(|| cluster.lock_count() == 0).await;
        fixture.close().await;
    }
}

#[tokio::test]
async fn a_row_that_is_too_large_is_refused_before_any_lock() {
    let fixture = Fixture::embedded().await;
    fixture.create("texts", "(id INT PRIMARY KEY, body LONGTEXT)").await;
    let body = connector_sdk::Scalar::from("x".repeat(7 << 20));
    let row = [("id", rows(0..1).column(0).clone()), ("body", body.array().clone())];
    let (table, prewrites) =
        (fixture.table("texts").await, fixture.cluster().counters().calls("KvPrewrite"));
    let error = table
        .write()
        .append([connector_sdk::arrow::array::RecordBatch::try_from_iter(row).unwrap()])
        .await
        .unwrap_err();
    assert_eq!(
        (error.kind(), fixture.cluster().counters().calls("KvPrewrite")),
        (ErrorKind::Limit, prewrites)
    );
    fixture.close().await;
}

#[tokio::test]
async fn a_rerun_clears_a_dead_writes_locks_a_region_at_a_time() {
    let fixture = Fixture::embedded().await;
    fixture
        .cluster()
        .set_hook(|call| if call.name == "KvCommit" { Fault::unavailable() } else { Fault::Pass });
    fixture.append(0..5000).await.unwrap_err();
    fixture.cluster().clear_faults();
    fixture.cluster().advance_clock(Duration::from_secs(60));
    fixture.append(0..5000).await.unwrap();
    assert!(fixture.cluster().counters().calls("KvResolveLock") <= 4);
    assert_eq!(fixture.ids().await.len(), 5000);
    fixture.close().await;
}

#[tokio::test]
async fn a_joint_write_that_is_aborted_leaves_a_write_of_its_own_alone() {
    let fixture = Fixture::embedded().await;
    let transaction = fixture.tikv.begin(&Context::default()).await.unwrap();
    let table = transaction.table(&fixture.name("t")).await.unwrap();
    fixture.cluster().once("KvPrewrite", Fault::Pass);
    fixture.cluster().before("KvPrewrite", async move {
        JointWrite::<LocalHost>::new(transaction.joint_writes().unwrap())
            .unwrap()
            .abort()
            .await
            .unwrap();
    });
    table.write().append([rows(0..3)]).await.unwrap();
    assert_eq!(fixture.ids().await, [0, 1, 2]);
    fixture.close().await;
}

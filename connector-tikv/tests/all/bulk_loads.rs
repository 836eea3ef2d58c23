//! A bulk load appears whole or not at all, whatever the cluster does meanwhile.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use connector_sdk::write::{LocalHost, Written};
use connector_sdk::{Catalog, Context, Ddl, ErrorKind, Result, TableExt};
use connector_tikv::TikvCatalog;
use connector_tikv_embedded::Fault;
use connector_tikv_format::key::{self, Handle};
use connector_tikv_wire::import::WriteRequest;
use connector_tikv_wire::kv;

use crate::support::{Fixture, definition, ids, put, rows, until};

const DEFINITION: &str = "(id BIGINT PRIMARY KEY, v BIGINT, UNIQUE KEY by_v (v))";

async fn load(fixture: &Fixture, ids: impl IntoIterator<Item = i64>) -> Result<Written> {
    let table = fixture.tikv.bulk_load(&fixture.database, "new", DEFINITION).await?;
    // So little memory makes tasks of 1 MiB, and has them spill.
    table.write().host(LocalHost::default().within(1 << 20)).append([rows(ids)]).await
}

async fn tables(fixture: &Fixture) -> Vec<String> {
    fixture.tikv.begin(&Context::default()).await.unwrap().tables(&fixture.database).await.unwrap()
}

async fn assert_whole(fixture: &Fixture, count: i64) {
    let table = fixture.table("new").await;
    assert_eq!(ids(&table).await.unwrap(), Vec::from_iter(0..count));
    let parts = table.checks().unwrap().check().await.unwrap();
    assert!(parts.iter().all(|it| it.problem.is_none() && it.entries == count as u64), "{parts:?}");
    assert_eq!(tables(fixture).await, ["new", "t"]);
}

#[tokio::test]
async fn the_table_has_its_rows_and_indexes_and_takes_writes_afterwards() {
    let fixture = Fixture::any().await;
    let before = fixture.tikv.begin(&Context::default()).await.unwrap();
    assert_eq!(load(&fixture, (0..40_000).rev()).await.unwrap().rows, 40_000);
    assert_whole(&fixture, 40_000).await;
    assert_eq!(before.tables(&fixture.database).await.unwrap(), ["t"]);

    let repeated = fixture.table("new").await.write().append([rows([7])]).await.unwrap_err();
    assert_eq!(repeated.kind(), ErrorKind::Duplicate);
    assert_eq!(load(&fixture, [1]).await.unwrap_err().kind(), ErrorKind::AlreadyExists);
    fixture.close().await;
}

#[tokio::test]
async fn a_load_that_fails_or_is_given_up_leaves_no_table() {
    let fixture = Fixture::any().await;
    let error = load(&fixture, (0..30_000).chain([5])).await.unwrap_err();
    assert!(error.to_string().contains("for key 'new."), "{error}");
    assert_eq!((error.kind(), tables(&fixture).await), (ErrorKind::Duplicate, vec!["t".into()]));

    drop(fixture.tikv.bulk_load(&fixture.database, "new", DEFINITION).await.unwrap());
    fixture.tikv.clone().close().await.unwrap();
    assert_eq!(tables(&fixture).await, ["t"]);

    let staged = fixture.tikv.bulk_load(&fixture.database, "new", DEFINITION).await.unwrap();
    fixture.create("new", "(id BIGINT PRIMARY KEY)").await;
    assert_eq!(
        staged.write().append([rows(0..9)]).await.unwrap_err().kind(),
        ErrorKind::AlreadyExists
    );
    assert_eq!(
        (ids(&fixture.table("new").await).await.unwrap().len(), tables(&fixture).await.len()),
        (0, 2)
    );
    fixture.close().await;
}

#[tokio::test]
async fn it_survives_region_changes_busy_stores_and_lost_replies() {
    for seed in 0..4 {
        let mut fixture = Fixture::embedded().await;
        let (cluster, calls) = (fixture.cluster(), Arc::new(AtomicUsize::new(0)));
        let counted = calls.clone();
        fixture.cluster().set_hook(move |call| {
            if !["Write", "MultiIngest"].contains(&call.name) {
                return Fault::Pass;
            }
            let number = counted.fetch_add(1, Relaxed);
            let batches =
                call.request::<Vec<WriteRequest>>().and_then(|it| it.get(1)?.batch.as_ref());
            let middle = batches.map(|batch| &batch.pairs[batch.pairs.len() / 2].key);
            match (fastrand::Rng::with_seed(seed * 1000 + number as u64).u8(..6), middle) {
                _ if number > 60 => {}
                (0, Some(key)) => drop(cluster.split(key)),
                (1, Some(key)) => drop(cluster.merge(key)),
                (2, Some(key)) => drop(cluster.move_leader(key)),
                (0 | 1, None) => return Fault::server_is_busy(),
                (2 | 3, None) => return Fault::LoseReply,
                _ => {}
            }
            Fault::Pass
        });
        let mut options = fixture.options.clone();
        options.retry_for = Duration::from_secs(60);
        fixture.tikv = TikvCatalog::connect(options).await.unwrap();
        load(&fixture, 0..30_000).await.unwrap();
        assert!(calls.load(Relaxed) > 30, "{calls:?}");
        assert_whole(&fixture, 30_000).await;
        fixture.close().await;
    }
}

#[tokio::test]
async fn a_table_that_does_not_hold_what_was_sent_is_not_published() {
    // The first is a row more, and the second the same rows with another value.
    for id in [-1, 3] {
        let fixture = Fixture::embedded().await;
        let staged = fixture.tikv.bulk_load(&fixture.database, "new", DEFINITION).await.unwrap();
        let draft =
            definition(&fixture.other, &fixture.database, &tables(&fixture).await[0]).await.1;
        let (other, key) = (fixture.other.clone(), key::record_key(draft.id, Handle::Int(id)));
        fixture.cluster().before("MultiIngest", async move { put(&other, key, vec![0]).await });
        let error = staged.write().append([rows(0..9)]).await.unwrap_err().to_string();
        assert!(error.contains(".new was not published, because TiKV does not hold"), "{error}");
        assert_eq!(tables(&fixture).await, ["t"]);
        fixture.close().await;
    }
}

#[tokio::test]
async fn after_lost_replies_to_the_rename_the_table_id_tells_the_outcome() {
    let fixture = Fixture::embedded().await;
    let staged = fixture.tikv.bulk_load(&fixture.database, "new", DEFINITION).await.unwrap();
    fixture.cluster().set_hook(|call| match call.request::<kv::CommitRequest>() {
        Some(_) => Fault::LoseReply,
        None => Fault::Pass,
    });
    assert_eq!(staged.write().append([rows(0..9)]).await.unwrap().rows, 9);
    assert_whole(&fixture, 9).await;
    fixture.close().await;
}

#[tokio::test]
async fn the_next_load_drops_the_draft_of_a_dead_loader_but_not_of_a_live_one() {
    let fixture = Fixture::embedded().await;
    fixture.create("_bulk_load_2027", "(id INT)").await;
    let stalled = fixture.tikv.bulk_load(&fixture.database, "stalled", DEFINITION).await.unwrap();
    load(&fixture, 0..9).await.unwrap();
    assert_eq!(tables(&fixture).await.len(), 4);

    fixture.tikv.drop_table(&fixture.name("new")).await.unwrap();
    fixture.cluster().set_hook(|call| {
        if call.name == "KvTxnHeartBeat" { Fault::unavailable() } else { Fault::Pass }
    });
    fixture.cluster().advance_clock(Duration::from_secs(60));
    load(&fixture, 0..9).await.unwrap();
    assert_eq!(stalled.write().append([rows(0..9)]).await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(tables(&fixture).await, ["_bulk_load_2027", "new", "t"]);
    until(|| fixture.cluster().lock_count() == 0).await;
    fixture.close().await;
}

#[tokio::test]
async fn it_is_refused_while_a_change_feed_or_a_log_backup_is_registered() {
    let fixture = Fixture::embedded().await;
    let cluster = fixture.cluster();
    let tasks = [
        (
            "/tidb/cdc/default/default/changefeed/info/to-kafka",
            r#"{"state":"stopped"}"#,
            "change feed to-kafka",
        ),
        ("/tidb/cdc/changefeed/info/old", r#"{"state":"normal"}"#, "change feed old"),
        ("/tidb/br-stream/info/pitr", "", "log backup pitr"),
    ];
    for (key, value, name) in tasks {
        // One that starts during the load stops it too.
        let staged = fixture.tikv.bulk_load(&fixture.database, "late", DEFINITION).await.unwrap();
        cluster.set_etcd_key(key, Some(value));
        let late = staged.write().append([rows(0..9)]).await.unwrap_err();
        for error in [late, load(&fixture, 0..9).await.unwrap_err()] {
            assert!(
                error.kind() == ErrorKind::Unsupported && error.to_string().contains(name),
                "{error}"
            );
        }
        cluster.set_etcd_key(key, None);
    }
    cluster.set_etcd_key(tasks[0].0, Some(r#"{"state":"finished"}"#));
    cluster.set_etcd_key("/tidb/cdc/default/__cdc_meta__/capture/1", Some("{}"));
    load(&fixture, 0..9).await.unwrap();
    assert_whole(&fixture, 9).await;
    fixture.close().await;
}

#[tokio::test]
async fn garbage_collection_stays_behind_the_lock_of_a_load_and_close_waits_for_a_dropped_one() {
    let fixture = Fixture::embedded().await;
    let (cluster, tikv) =
        (fixture.cluster(), TikvCatalog::connect(fixture.options.clone()).await.unwrap());
    let staged = tikv.bulk_load(&fixture.database, "new", DEFINITION).await.unwrap();
    let locked_at: u64 =
        tables(&fixture).await[0].trim_start_matches("_bulk_load_").parse().unwrap();
    for catalog in [&tikv, &fixture.tikv] {
        catalog.clone().close().await.unwrap();
    }
    assert!(cluster.collect_garbage().unwrap() < locked_at);

    cluster.once("MultiIngest", Fault::Hang);
    let write = tokio::spawn(async move { staged.write().append([rows(0..9)]).await });
    until(|| cluster.counters().calls("MultiIngest") > 0).await;
    write.abort();
    tikv.close().await.unwrap();
    assert_eq!(tables(&fixture).await, ["t"]);
    fixture.close().await;
}

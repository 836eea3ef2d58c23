//! Reading as of a past time, and from followers.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use connector_sdk::{Catalog, Context, Ddl, Dialect, ErrorKind, Result, Table, TableExt};
use connector_tikv_embedded::Fault;
use connector_tikv_wire::{RegionCall, coprocessor, kv};
use parking_lot::Mutex;

use crate::support::{Fixture, ids, rows};

async fn table_with(fixture: &Fixture, settings: &[(&str, String)]) -> Result<Arc<dyn Table>> {
    let mut context = Context::default();
    context.settings.extend(settings.iter().map(|(name, value)| (name.to_string(), value.clone())));
    fixture.tikv.begin(&context).await?.table(&fixture.name("t")).await
}

async fn as_of(fixture: &Fixture, timestamp: u64) -> Result<Arc<dyn Table>> {
    table_with(fixture, &[("as_of", timestamp.to_string())]).await
}

#[tokio::test]
async fn the_past_has_its_own_rows_and_definitions() {
    let fixture = Fixture::embedded().await;
    let now = || fixture.cluster().timestamp().unwrap();
    let empty = now();
    fixture.append(0..2).await.unwrap();
    let filled = now();
    fixture.tikv.drop_table(&fixture.name("t")).await.unwrap();
    let dropped = now();
    fixture.create("t", "(id BIGINT, other TEXT)").await;

    assert_eq!(fixture.table("t").await.schema().field(1).name(), "other");
    assert!(ids(&as_of(&fixture, empty).await.unwrap()).await.unwrap().is_empty());
    assert_eq!(as_of(&fixture, dropped).await.err().unwrap().kind(), ErrorKind::NotFound);
    let past = as_of(&fixture, filled).await.unwrap();
    assert_eq!(past.scan().collect().await.unwrap().columns(), rows(0..2).columns());
    let mut context = Context::default();
    context.settings.insert("as_of".into(), filled.to_string());
    assert!(
        fixture
            .tikv
            .show_create_table_in(&context, &fixture.name("t"))
            .await
            .unwrap()
            .contains("by_v")
    );
    let error = past.write().append([rows(5..6)]).await.unwrap_err();
    assert!(error.to_string().contains("cannot be written as of a past time"), "{error}");

    // A table that is loaded holds GC at its own time, and then what is older is refused.
    fixture.cluster().collect_garbage().unwrap();
    drop(past);
    fixture.tikv.clone().close().await.unwrap();
    fixture.cluster().collect_garbage().unwrap();
    let error = as_of(&fixture, filled).await.err().unwrap();
    assert!(
        error.kind() == ErrorKind::Invalid && error.to_string().contains("GC safe point"),
        "{error}"
    );
    fixture.close().await;
}

#[tokio::test]
async fn a_past_snapshot_holds_gc_back_and_the_future_is_refused() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..2).await.unwrap();
    let then = fixture.cluster().timestamp().unwrap();
    let mut deleter = fixture.other.begin_optimistic().await.unwrap();
    deleter.delete(fixture.record_key(1).await).await.unwrap();
    deleter.commit().await.unwrap();
    fixture.tikv.clone().close().await.unwrap();
    let past = as_of(&fixture, then).await.unwrap();
    assert!(fixture.cluster().collect_garbage().unwrap() < then);
    assert_eq!(ids(&past).await.unwrap(), [0, 1]);

    let mut context = Context::default();
    context.as_of = Some(SystemTime::now() + Duration::from_secs(3600));
    for refusal in [fixture.tikv.begin(&context).await.err(), as_of(&fixture, u64::MAX).await.err()]
    {
        assert!(refusal.unwrap().to_string().contains("in the future"));
    }
    fixture.close().await;
}

#[tokio::test]
async fn followers_answer_when_they_can_and_tiflash_is_never_asked() {
    let fixture = Fixture::embedded().await;
    fixture.append(0..3).await.unwrap();
    let (cluster, key) = (fixture.cluster(), fixture.record_key(0).await);
    let (tiflash, leader) = (cluster.add_tiflash_replicas(), cluster.move_leader(&key));
    // The regions that were cached have no learner.
    cluster.split(fixture.record_key(100).await);
    assert_eq!(fixture.ids().await, [0, 1, 2]);

    let (seen, followers_fail) =
        (Arc::new(Mutex::new(Vec::<kv::Context>::new())), Arc::new(Mutex::new(false)));
    let (log, fails) = (seen.clone(), followers_fail.clone());
    cluster.set_hook(move |call| {
        assert_ne!(
            call.request::<connector_tikv_wire::pd::GetStoreRequest>().map(|it| it.store_id),
            Some(tiflash)
        );
        log.lock()
            .extend(call.request::<coprocessor::Request>().and_then(RegionCall::context).cloned());
        if *fails.lock() && call.name == "Coprocessor" && call.store != Some(leader) {
            Fault::unavailable()
        } else {
            Fault::Pass
        }
    });
    // Whether each request of a scan went to the leader, and whether it was a stale read.
    let requests = async |settings: &[(&str, String)]| {
        let table = table_with(&fixture, settings).await.unwrap();
        let query =
            table.scan().filter(connector_sdk::expr::col("id").lt(connector_sdk::expr::lit(50)));
        seen.lock().clear();
        assert_eq!(query.select(["id"]).collect().await.unwrap().num_rows(), 3);
        let mut kinds: Vec<_> = seen
            .lock()
            .iter()
            .map(|it| (it.peer.unwrap().store_id == leader, it.stale_read))
            .collect();
        kinds.sort();
        kinds.dedup();
        kinds
    };
    let follower = [("replica_read", "follower".to_string())];
    let stale = [
        ("replica_read", "stale".to_string()),
        ("as_of", cluster.timestamp().unwrap().to_string()),
    ];
    assert_eq!(requests(&[]).await, [(true, false)]);
    for _ in 0..10 {
        assert_eq!(requests(&follower).await, [(false, false)]);
    }
    // So recent a time is not yet safe on a follower.
    assert_eq!(requests(&stale).await, [(false, true), (true, false)]);
    cluster.advance_clock(Duration::from_secs(30));
    assert_eq!(requests(&stale).await, [(false, true)]);
    assert!(
        table_with(&fixture, &stale[..1]).await.err().unwrap().to_string().contains("set as_of")
    );

    *followers_fail.lock() = true;
    assert_eq!(requests(&follower).await, [(false, false), (true, false)]);
    requests(&follower).await;
    assert_eq!(requests(&follower).await, [(true, false)]);
    fixture.close().await;
}

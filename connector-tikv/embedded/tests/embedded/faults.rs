//! Injected faults.

use std::time::Duration;

use connector_tikv_embedded::Fault;
use connector_tikv_wire::kv;
use tokio::time::timeout;

use crate::client::{get, key, prewrite, put, start};

#[tokio::test]
async fn only_a_lost_reply_leaves_its_write_behind() {
    let (cluster, client) = start().await;
    let request = prewrite(vec![put(key(1), "v")], client.now().await);
    for fault in [Fault::unavailable(), Fault::server_is_busy(), Fault::Hang, Fault::LoseReply] {
        cluster.once("KvPrewrite", fault);
    }
    let (context, send) = (client.locate(&key(1)).await, |c| client.send_to(c, request.clone()));
    assert!(send(&context).await.is_err());
    assert!(send(&context).await.unwrap().region_error.unwrap().server_is_busy.is_some());
    let hung = send(&context);
    tokio::pin!(hung);
    while cluster.counters().calls("KvPrewrite") < 3 {
        assert!(timeout(Duration::from_millis(50), &mut hung).await.is_err());
    }
    assert_eq!(cluster.lock_count(), 0);
    assert!(send(&context).await.is_err());
    assert_eq!((cluster.lock_count(), cluster.counters().calls("KvPrewrite")), (1, 4));
}

#[tokio::test]
async fn a_hook_sees_the_request() {
    let (cluster, client) = start().await;
    cluster.set_hook(|call| match call.request::<kv::GetRequest>() {
        Some(request) if request.key == key(2) => Fault::unavailable(),
        _ => Fault::Pass,
    });
    assert!(client.send(&key(1), get(key(1), 1)).await.is_ok());
    assert!(client.send(&key(2), get(key(2), 1)).await.is_err());
    cluster.clear_faults();
    assert!(client.send(&key(2), get(key(2), 1)).await.is_ok());
}

#[tokio::test]
async fn an_action_runs_before_its_call_and_may_use_the_cluster() {
    let (cluster, client) = start().await;
    let rival = client.clone();
    cluster.before("KvPrewrite", async move {
        rival.commit(vec![put(key(1), "theirs")]).await;
    });
    let request = prewrite(vec![put(key(1), "ours")], client.now().await);
    assert!(client.send(&key(1), request).await.unwrap().errors[0].conflict.is_some());
}

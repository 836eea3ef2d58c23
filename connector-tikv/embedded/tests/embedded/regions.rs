//! Regions that split, merge and move.

use connector_tikv_embedded::Cluster;
use connector_tikv_wire::{kv, pd, region_error};

use crate::client::{Client, channel, get, key, put, start};

async fn refusal(client: &Client, context: &kv::Context) -> Option<region_error::Error> {
    client.send_to(context, get(key(1), 1)).await.unwrap().region_error
}

#[tokio::test]
async fn an_old_leader_names_the_new_one_and_serves_only_replica_reads() {
    let (cluster, client) = start().await;
    let old = client.locate(&key(1)).await;
    let store = cluster.move_leader(key(1));
    let hint = refusal(&client, &old).await.unwrap().not_leader.unwrap().leader;
    assert_eq!(hint.unwrap().store_id, store);
    assert_eq!(refusal(&client, &kv::Context { peer: hint, ..old.clone() }).await, None);
    assert_eq!(refusal(&client, &kv::Context { replica_read: true, ..old }).await, None);
}

#[tokio::test]
async fn a_merge_ends_one_region_and_ages_the_other() {
    let (cluster, client) = start().await;
    assert!(cluster.split(key(5)) && !cluster.split(key(5)));
    let (left, right) = (client.locate(&key(1)).await, client.locate(&key(5)).await);
    assert!(cluster.merge(key(5)) && !cluster.merge(key(5)));
    assert!(refusal(&client, &left).await.unwrap().region_not_found.is_some());
    assert!(refusal(&client, &right).await.unwrap().epoch_not_match.is_some());
    assert_eq!(refusal(&client, &client.locate(&key(1)).await).await, None);
}

#[tokio::test]
async fn a_lagging_pd_gives_stale_epochs() {
    let (cluster, client) = start().await;
    cluster.set_pd_lagging(true);
    cluster.split(key(5));
    assert!(refusal(&client, &client.locate(&key(1)).await).await.is_some());
    cluster.set_pd_lagging(false);
    assert_eq!(refusal(&client, &client.locate(&key(1)).await).await, None);
}

#[tokio::test]
async fn regions_split_as_they_grow_and_scatter_over_the_stores() {
    let cluster = Cluster::builder().region_size(10_000).start().await.unwrap();
    let client = Client::connect(&cluster.pd_address()).await;
    for handle in 0..60 {
        client.commit(vec![put(key(handle), vec![0; 981])]).await;
    }
    let starts: Vec<_> = cluster.regions().into_iter().skip(1).map(|region| region.start).collect();
    assert_eq!(starts, [10, 20, 30, 40, 50].map(key));

    let regions_id = cluster.regions().iter().map(|region| region.id).collect();
    client.pd(pd::ScatterRegionRequest { regions_id, ..Default::default() }).await;
    for store in 1..=3 {
        assert_eq!(cluster.regions().iter().filter(|region| region.leader == store).count(), 2);
    }
}

#[tokio::test]
async fn stores_are_announced_on_the_host_that_the_client_dialled() {
    let (cluster, client) = start().await;
    let by_name = channel(&cluster.pd_address().replace("127.0.0.1", "localhost"));
    let request = pd::GetStoreRequest { header: Some(client.header), store_id: 2 };
    let store = connector_tikv_wire::unary(by_name, request).await.unwrap().store.unwrap();
    assert!(store.address.starts_with("localhost:"), "{}", store.address);
}

//! The least client that can reach the cluster: no cache and no retries.

use bytes::Bytes;
use connector_tikv_embedded::Cluster;
use connector_tikv_format::codec;
use connector_tikv_format::key::{Handle, record_key};
use connector_tikv_wire::{PdCall, RegionCall, kv, pd, unary};
use tonic::Status;
use tonic::transport::Channel;

pub const TABLE: i64 = 100;

pub fn key(handle: i64) -> Bytes {
    record_key(TABLE, Handle::Int(handle)).into()
}

pub fn put(key: Bytes, value: impl Into<Bytes>) -> kv::Mutation {
    kv::Mutation { key, value: value.into(), ..Default::default() }
}

pub fn prewrite(mutations: Vec<kv::Mutation>, start_version: u64) -> kv::PrewriteRequest {
    kv::PrewriteRequest {
        primary_lock: mutations[0].key.clone(),
        mutations,
        start_version,
        lock_ttl: 3000,
        ..Default::default()
    }
}

pub fn get(key: Bytes, version: u64) -> kv::GetRequest {
    kv::GetRequest { context: None, key, version }
}

pub fn channel(address: &str) -> Channel {
    Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

pub async fn start() -> (Cluster, Client) {
    let cluster = Cluster::start().await.unwrap();
    let client = Client::connect(&cluster.pd_address()).await;
    (cluster, client)
}

#[derive(Clone)]
pub struct Client {
    pub pd_channel: Channel,
    pub header: pd::RequestHeader,
    stores: Vec<Channel>,
}

impl Client {
    pub async fn connect(address: &str) -> Self {
        let pd_channel = channel(address);
        let members = unary(pd_channel.clone(), pd::GetMembersRequest::default()).await.unwrap();
        let header = pd::RequestHeader { cluster_id: members.header.unwrap().cluster_id };
        let mut client = Self { pd_channel, header, stores: Vec::new() };
        let stores = client.pd(pd::GetAllStoresRequest::default()).await.stores;
        client.stores = stores.iter().map(|store| channel(&store.address)).collect();
        client
    }

    pub async fn pd<C: PdCall>(&self, mut request: C) -> C::Reply {
        request.set_header(self.header);
        unary(self.pd_channel.clone(), request).await.unwrap()
    }

    pub async fn timestamps(&self, count: u32) -> pd::TsoResponse {
        let request = futures::stream::iter([pd::TsoRequest { header: Some(self.header), count }]);
        let mut replies = connector_tikv_wire::tso(self.pd_channel.clone(), request).await.unwrap();
        replies.message().await.unwrap().unwrap()
    }

    pub async fn now(&self) -> u64 {
        let timestamp = self.timestamps(1).await.timestamp.unwrap();
        ((timestamp.physical << 18) + timestamp.logical) as u64
    }

    /// The leader of the region that holds `key`, according to PD.
    pub async fn locate(&self, key: &[u8]) -> kv::Context {
        let mut encoded = Vec::new();
        codec::bytes::encode(key, &mut encoded);
        let found =
            self.pd(pd::GetRegionRequest { header: None, region_key: encoded.into() }).await;
        let meta = found.region.unwrap();
        let (region_id, region_epoch) = (meta.id, meta.region_epoch);
        kv::Context { region_id, region_epoch, peer: found.leader, ..Default::default() }
    }

    pub fn store(&self, id: u64) -> Channel {
        self.stores[id as usize - 1].clone()
    }

    pub async fn send_to<C: RegionCall>(
        &self,
        context: &kv::Context,
        mut request: C,
    ) -> Result<C::Reply, Status> {
        request.set_context(context.clone());
        unary(self.store(context.peer.unwrap().store_id), request).await
    }

    pub async fn send<C: RegionCall>(&self, key: &[u8], request: C) -> Result<C::Reply, Status> {
        self.send_to(&self.locate(key).await, request).await
    }

    /// Commits mutations of one region in two phases, and returns the commit timestamp.
    pub async fn commit(&self, mutations: Vec<kv::Mutation>) -> u64 {
        let keys: Vec<_> = mutations.iter().map(|mutation| mutation.key.clone()).collect();
        let start_version = self.now().await;
        let reply = self.send(&keys[0], prewrite(mutations, start_version)).await.unwrap();
        assert_eq!(reply, Default::default());
        let commit_version = self.now().await;
        let commit = kv::CommitRequest { context: None, start_version, keys, commit_version };
        let reply = self.send(&commit.keys[0].clone(), commit).await.unwrap();
        assert_eq!(reply.commit_version, commit_version);
        commit_version
    }

    pub async fn read(&self, key: Bytes, version: u64) -> Option<Bytes> {
        let reply = self.send(&key.clone(), get(key, version)).await.unwrap();
        assert_eq!((reply.region_error, reply.error), (None, None));
        (!reply.not_found).then_some(reply.value)
    }
}

//! The least that is needed to talk to the stores, with none of the connector's code.

use std::collections::HashMap;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use bytes::Bytes;
use connector_tikv_format::codec::bytes as comparable;
use connector_tikv_format::key::{self, Handle, meta as meta_key};
use connector_tikv_format::schema::{DbInfo, TableInfo};
use connector_tikv_wire::{PdCall, RegionCall, kv, meta, pd, unary};
use tikv_client::{TimestampExt, TransactionClient};
use tonic::transport::{Channel, Endpoint};

use crate::{Arguments, Result};

/// As many as the connector asks for.
const PAGE_ROWS: u32 = 8192;
const KEYS_A_SPLIT: usize = 256;
const TRIES: usize = 200;

pub struct Raw {
    pub client: TransactionClient,
    pd: Channel,
    cluster_id: u64,
    pub stores: HashMap<u64, Channel>,
    /// In the order of their keys.
    regions: RwLock<Vec<Arc<Region>>>,
}

pub struct Region {
    pub meta: meta::Region,
    pub leader: meta::Peer,
    /// Raw, and empty for the last.
    end: Bytes,
}

impl Region {
    pub fn reaches(&self, key: &[u8]) -> bool {
        self.end.is_empty() || key < &self.end[..]
    }

    pub fn context(&self) -> kv::Context {
        let (region_id, region_epoch) = (self.meta.id, self.meta.region_epoch);
        kv::Context { region_id, region_epoch, peer: Some(self.leader), ..Default::default() }
    }
}

fn channel(address: &str) -> Result<Channel> {
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
    Ok(endpoint
        .initial_stream_window_size(16 << 20)
        .initial_connection_window_size(1 << 30)
        .connect_lazy())
}

impl Raw {
    pub async fn connect(arguments: &Arguments) -> Result<Self> {
        let address = arguments.pd.clone().unwrap_or_default();
        let members = unary(channel(&address)?, pd::GetMembersRequest::default()).await?;
        let leader =
            members.leader.and_then(|mut it| it.client_urls.pop()).ok_or("PD has no leader")?;
        let mut raw = Self {
            client: TransactionClient::new(vec![address]).await?,
            pd: channel(leader.trim_start_matches("http://"))?,
            cluster_id: members.header.unwrap_or_default().cluster_id,
            stores: HashMap::new(),
            regions: RwLock::default(),
        };
        for store in raw.ask(pd::GetAllStoresRequest::default()).await?.stores {
            raw.stores.insert(store.id, channel(&store.address)?);
        }
        raw.load_regions().await.map(|()| raw)
    }

    async fn ask<C: PdCall>(&self, mut request: C) -> Result<C::Reply> {
        request.set_header(pd::RequestHeader { cluster_id: self.cluster_id });
        Ok(unary(self.pd.clone(), request).await?)
    }

    pub async fn now(&self) -> Result<u64> {
        Ok(self.client.current_timestamp().await?.version())
    }

    pub async fn load_regions(&self) -> Result<()> {
        let mut regions = Vec::new();
        for pd::Region { region, leader } in
            self.ask(pd::ScanRegionsRequest::default()).await?.regions
        {
            let meta = region.unwrap_or_default();
            let end = match &meta.end_key[..] {
                [] => Vec::new(),
                mut encoded => comparable::decode(&mut encoded)?,
            };
            regions.push(Arc::new(Region {
                meta,
                leader: leader.unwrap_or_default(),
                end: end.into(),
            }));
        }
        *self.regions.write().map_err(|_| "poisoned")? = regions;
        Ok(())
    }

    pub fn region(&self, key: &[u8]) -> Result<Arc<Region>> {
        let regions = self.regions.read().map_err(|_| "poisoned")?;
        let found = regions.get(regions.partition_point(|region| !region.reaches(key)));
        Ok(found.ok_or("PD knows no region for a key")?.clone())
    }

    pub fn leader(&self, region: &Region) -> Result<Channel> {
        Ok(self.stores.get(&region.leader.store_id).ok_or("a region has no leader")?.clone())
    }

    /// Sends what `build` makes for the region of `key`, until that takes it.
    pub async fn send<C: RegionCall>(
        &self,
        key: &[u8],
        build: impl Fn(&Region) -> C,
    ) -> Result<(Arc<Region>, C::Reply)> {
        for _ in 0..TRIES {
            let region = self.region(key)?;
            if let Ok(leader) = self.leader(&region) {
                let mut request = build(&region);
                request.set_context(region.context());
                let mut reply = unary(leader, request).await?;
                if C::take_region_error(&mut reply).is_none() {
                    return Ok((region, reply));
                }
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
            self.load_regions().await?;
        }
        Err("a region kept refusing".into())
    }

    /// Shows `each` every page of the keys that begin with `prefix`, and the request for it.
    pub async fn scan(
        &self,
        prefix: Vec<u8>,
        mut each: impl FnMut(kv::ScanRequest, Vec<kv::KvPair>),
    ) -> Result<()> {
        let (end, version) = (Bytes::from(key::prefix_successor(&prefix)), self.now().await?);
        let mut start = Bytes::from(prefix);
        while start < end {
            let request = |region: &Region| kv::ScanRequest {
                context: Some(region.context()),
                start_key: start.clone(),
                end_key: if region.reaches(&end) { end.clone() } else { region.end.clone() },
                limit: PAGE_ROWS,
                version,
                ..Default::default()
            };
            let (region, reply) = self.send(&start, request).await?;
            if reply.error.is_some() || reply.pairs.iter().any(|pair| pair.error.is_some()) {
                return Err("a scan met a lock".into());
            }
            let request = request(&region);
            start = match reply.pairs.last().filter(|_| reply.pairs.len() == PAGE_ROWS as usize) {
                Some(last) => [&last.key[..], &[0]].concat().into(),
                None => request.end_key.clone(),
            };
            each(request, reply.pairs);
        }
        Ok(())
    }

    pub async fn pairs(&self, prefix: Vec<u8>) -> Result<Vec<kv::KvPair>> {
        let mut all = Vec::new();
        self.scan(prefix, |_, pairs| all.extend(pairs)).await.map(|()| all)
    }

    pub async fn table_id(&self, database: &str, table: &str) -> Result<i64> {
        let databases = self.pairs(meta_key::databases_prefix()).await?;
        let mut databases = databases.iter().filter_map(|pair| DbInfo::from_json(&pair.value).ok());
        let database = databases.find(|it| it.name.matches(database)).ok_or("no such database")?;
        let tables = self.pairs(meta_key::database_contents_prefix(database.id)).await?;
        let mut tables = tables.iter().filter_map(|pair| TableInfo::from_json(&pair.value).ok());
        Ok(tables.find(|it| it.name.matches(table)).ok_or("no such table")?.id)
    }

    /// Starts a region at each of the ascending `keys`, none of which starts one yet.
    pub async fn split(&self, mut keys: &[Bytes]) -> Result<()> {
        while let Some(first) = keys.first() {
            let within =
                |region: &Region| keys.partition_point(|key| region.reaches(key)).min(KEYS_A_SPLIT);
            let request = |region: &Region| kv::SplitRegionRequest {
                split_keys: keys[..within(region)].to_vec(),
                ..Default::default()
            };
            keys = &keys[within(&self.send(first, request).await?.0)..];
        }
        // PD hears of the new regions once they have leaders.
        tokio::time::sleep(Duration::from_millis(500)).await;
        self.load_regions().await
    }

    pub async fn split_rows(&self, database: &str, table: &str, ids: &[i64]) -> Result<()> {
        let table = self.table_id(database, table).await?;
        let keys: Vec<_> =
            ids.iter().map(|id| key::record_key(table, Handle::Int(*id)).into()).collect();
        self.split(&keys).await
    }
}

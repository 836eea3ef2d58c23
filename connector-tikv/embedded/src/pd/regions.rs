//! The map of regions. Each has a peer on every store, and one of them leads.

use bytes::Bytes;
use connector_tikv_wire::{kv, meta, region_error};

use crate::storage::Span;

/// The id of the store that stands for TiFlash.
pub const TIFLASH_STORE: u64 = 1 << 40;

/// A region, as the cluster's owner sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RegionInfo {
    /// Its id.
    pub id: u64,
    /// Its first raw key.
    pub start: Vec<u8>,
    /// The raw key after its last, or nothing for the last region.
    pub end: Vec<u8>,
    /// The id of the store that leads it, from 1.
    pub leader: u64,
}

/// A key in the memcomparable form that PD and region bounds use.
pub fn encode_key(raw: &[u8]) -> Bytes {
    let mut encoded = Vec::new();
    connector_tikv_format::codec::bytes::encode(raw, &mut encoded);
    encoded.into()
}

/// One end of a region. An open end is empty in both forms.
#[derive(Clone, Default)]
struct Edge {
    raw: Bytes,
    encoded: Bytes,
}

#[derive(Clone)]
pub struct Region {
    pub id: u64,
    start: Edge,
    end: Edge,
    version: u64,
    stores: u64,
    leader: u64,
    /// An estimate that is never too low. It decides when the region is measured.
    size: usize,
    pub scattered: bool,
    has_learner: bool,
}

impl Region {
    pub fn span(&self) -> Span<'_> {
        Span { start: &self.start.raw, end: &self.end.raw }
    }

    pub fn encoded_span(&self) -> Span<'_> {
        Span { start: &self.start.encoded, end: &self.end.encoded }
    }

    pub fn leader(&self) -> meta::Peer {
        self.peer(self.leader)
    }

    pub fn meta(&self) -> meta::Region {
        let learner = self.has_learner.then(|| meta::Peer {
            role: meta::PeerRole::Learner as i32,
            ..self.peer(TIFLASH_STORE)
        });
        meta::Region {
            id: self.id,
            start_key: self.start.encoded.clone(),
            end_key: self.end.encoded.clone(),
            region_epoch: Some(meta::RegionEpoch { conf_ver: 1, version: self.version }),
            peers: learner
                .into_iter()
                .chain((1..=self.stores).map(|store| self.peer(store)))
                .collect(),
        }
    }

    /// A region's peers take the ids after its own.
    fn peer(&self, store_id: u64) -> meta::Peer {
        meta::Peer { id: self.id + store_id, store_id, ..Default::default() }
    }
}

pub struct Regions {
    /// In key order, with no gaps, and never empty.
    all: Vec<Region>,
    /// What PD tells while it lags.
    stale: Option<Vec<Region>>,
    stores: u64,
    next_id: u64,
    scatters: u64,
}

impl Regions {
    pub fn new(stores: u64, version: u64) -> Self {
        let mut regions =
            Self { all: Vec::new(), stale: None, stores, next_id: stores + 1, scatters: 0 };
        let (id, start, end) = (regions.take_id(), Edge::default(), Edge::default());
        let whole = Region {
            id,
            start,
            end,
            version,
            stores,
            leader: 1,
            size: 0,
            scattered: false,
            has_learner: false,
        };
        regions.all.push(whole);
        regions
    }

    pub fn describe(&self) -> Vec<RegionInfo> {
        let describe = |region: &Region| RegionInfo {
            id: region.id,
            start: region.start.raw.to_vec(),
            end: region.end.raw.to_vec(),
            leader: region.leader,
        };
        self.all.iter().map(describe).collect()
    }

    /// The regions as PD knows them, from the one that holds an encoded key.
    pub fn known_from(&self, encoded_key: &[u8]) -> &[Region] {
        let known = self.stale.as_ref().unwrap_or(&self.all);
        &known[known.partition_point(|region| !region.encoded_span().ends_after(encoded_key))..]
    }

    pub fn epoch_of(&self, id: u64) -> Option<meta::RegionEpoch> {
        self.all.iter().find(|region| region.id == id)?.meta().region_epoch
    }

    pub fn add_learners(&mut self) {
        self.all.iter_mut().for_each(|region| region.has_learner = true);
    }

    pub fn set_lagging(&mut self, lagging: bool) {
        self.stale = lagging.then(|| self.all.clone());
    }

    /// The region that a request names, if `store` may serve it.
    pub fn route(
        &self,
        store: u64,
        context: &kv::Context,
        is_read: bool,
    ) -> Result<Region, Box<region_error::Error>> {
        let (region_id, peer) = (context.region_id, context.peer.unwrap_or_default());
        let version = context.region_epoch.unwrap_or_default().version;
        let any_peer_will_do = is_read && (context.replica_read || context.stale_read);
        let mut error = region_error::Error::default();
        match self.all.iter().enumerate().find(|(_, region)| region.id == region_id) {
            _ if peer.store_id != store => {
                error.message = format!("this is store {store}, not store {}", peer.store_id);
                error.store_not_match = Some(region_error::StoreNotMatch {
                    request_store_id: peer.store_id,
                    actual_store_id: store,
                });
            }
            None => {
                error.message = format!("there is no region {region_id}");
                error.region_not_found = Some(region_error::RegionNotFound { region_id });
            }
            Some((_, region)) if region.leader != store && !any_peer_will_do => {
                error.message = format!("store {store} does not lead region {region_id}");
                let leader = Some(region.leader());
                error.not_leader = Some(region_error::NotLeader { region_id, leader });
            }
            Some((_, region)) if region.peer(store).id != peer.id => {
                error.message = format!("region {region_id} has no peer {} here", peer.id);
            }
            Some((at, region)) if region.version != version => {
                error.message =
                    format!("region {region_id} is at version {}, not {version}", region.version);
                // The regions that split off lie to the left, at most one for each version.
                let missed = region.version.saturating_sub(version).min(128) as usize;
                let current = self.all[..=at].iter().rev().take(missed + 1);
                let current_regions = current.map(Region::meta).collect();
                error.epoch_not_match = Some(region_error::EpochNotMatch { current_regions });
            }
            Some((_, region)) => return Ok(region.clone()),
        }
        Err(Box::new(error))
    }

    pub fn split(&mut self, key: &[u8]) -> bool {
        let is_inside = self.all[self.holding(key)].start.raw != key;
        if is_inside {
            self.split_region(&[key]);
        }
        is_inside
    }

    /// Splits at ascending keys that lie strictly inside one region, and returns the pieces.
    /// The last keeps the region's id.
    pub fn split_region(&mut self, keys: &[&[u8]]) -> &[Region] {
        let Some(at) = keys.first().map(|key| self.holding(key)) else { return &[] };
        self.all[at].version += keys.len() as u64;
        for (last, key) in (at..).zip(keys) {
            let edge = Edge { raw: Bytes::copy_from_slice(key), encoded: encode_key(key) };
            let id = self.take_id();
            let left = Region { id, end: edge.clone(), scattered: false, ..self.all[last].clone() };
            self.all[last].start = edge;
            self.all.insert(last, left);
        }
        &self.all[at..=at + keys.len()]
    }

    pub fn merge(&mut self, key: &[u8]) -> bool {
        let Some(before) = self.holding(key).checked_sub(1) else { return false };
        let gone = self.all.remove(before);
        let merged = &mut self.all[before];
        merged.start = gone.start;
        merged.version = merged.version.max(gone.version) + 1;
        merged.size += gone.size;
        true
    }

    pub fn move_leader(&mut self, key: &[u8]) -> u64 {
        let at = self.holding(key);
        self.all[at].leader = self.all[at].leader % self.stores + 1;
        self.all[at].leader
    }

    /// Deals a region to the next store in turn. Returns false if there is no such region.
    pub fn scatter(&mut self, id: u64) -> bool {
        let Some(region) = self.all.iter_mut().find(|region| region.id == id) else { return false };
        self.scatters += 1;
        region.leader = self.scatters % self.stores + 1;
        region.scattered = self.stores > 1;
        true
    }

    /// Adds to a region's size, and returns the region if that passes `limit`. The caller then
    /// measures it and calls [`Self::set_size`].
    pub fn grow(&mut self, key: &[u8], bytes: usize, limit: usize) -> Option<Region> {
        let at = self.holding(key);
        let region = &mut self.all[at];
        region.size += bytes;
        (region.size >= limit).then(|| {
            region.size = 0;
            region.clone()
        })
    }

    pub fn set_size(&mut self, key: &[u8], bytes: usize) {
        let at = self.holding(key);
        self.all[at].size = bytes;
    }

    fn holding(&self, key: &[u8]) -> usize {
        self.all.partition_point(|region| !region.span().ends_after(key))
    }

    fn take_id(&mut self) -> u64 {
        let id = self.next_id;
        self.next_id += self.stores + 1;
        id
    }
}

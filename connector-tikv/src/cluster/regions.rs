//! Which region holds a key, and where its leader is. The cache may be stale: stores say when.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use connector_sdk::{Error, Result};
use connector_tikv_format::codec::bytes as comparable;
use connector_tikv_wire::{meta, pd};
use parking_lot::RwLock;

use super::pd::Pd;

/// A miss loads this many regions from its key on, since scans and sorted writes move forward.
const REGIONS_A_LOAD: i32 = 128;
/// Or each read would first wait for a follower that is down.
const AVOID_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub(super) struct Region {
    pub meta: meta::Region,
    pub leader: meta::Peer,
    pub start: Bytes,
    /// Empty for the last region.
    pub end: Bytes,
}

impl Region {
    fn new(meta: meta::Region, leader: Option<meta::Peer>) -> Result<Self> {
        // With no leader known, any peer will name it.
        let leader = leader
            .filter(|peer| peer.id != 0)
            .or_else(|| meta.peers.iter().find(can_be_read).cloned());
        let leader =
            leader.ok_or_else(|| Error::unavailable(format!("region {} has no peers", meta.id)))?;
        Ok(Self { start: raw(&meta.start_key)?, end: raw(&meta.end_key)?, meta, leader })
    }

    /// Whether `key`, which is not below the region, is within it.
    pub fn reaches(&self, key: &[u8]) -> bool {
        self.end.is_empty() || key < &self.end[..]
    }

    /// `end`, or the region's own end if that comes first.
    pub fn clip(&self, end: &Bytes) -> Bytes {
        if self.reaches(end) { end.clone() } else { self.end.clone() }
    }
}

/// TiFlash's peers are learners, and a witness has no data.
fn can_be_read(peer: &&meta::Peer) -> bool {
    peer.role != meta::PeerRole::Learner as i32 && !peer.is_witness
}

pub(super) fn encoded(key: &[u8]) -> Bytes {
    let mut out = Vec::new();
    comparable::encode(key, &mut out);
    out.into()
}

/// The least raw key whose encoding is not below a region's `bound`.
fn raw(bound: &[u8]) -> Result<Bytes> {
    if bound.is_empty() {
        return Ok(Bytes::new());
    }
    let mut rest = bound;
    let mut key = comparable::decode(&mut rest).map_err(|_| {
        Error::unsupported(format!(
            "a region's bound, {}, is not a transactional key",
            hex::encode(bound)
        ))
    })?;
    key.extend((!rest.is_empty()).then_some(0));
    Ok(key.into())
}

pub(super) struct Regions {
    pd: Arc<Pd>,
    by_start: RwLock<BTreeMap<Bytes, Arc<Region>>>,
    addresses: RwLock<HashMap<u64, Arc<str>>>,
    /// When each store last failed to answer as a follower.
    failed: RwLock<HashMap<u64, Instant>>,
}

impl Regions {
    pub fn new(pd: Arc<Pd>) -> Self {
        Self {
            pd,
            by_start: RwLock::default(),
            addresses: RwLock::default(),
            failed: RwLock::default(),
        }
    }

    /// `None` if PD knows of no region there, as happens for a moment after a split.
    pub async fn locate(&self, key: &[u8]) -> Result<Option<Arc<Region>>> {
        if let Some(region) = self.cached(key) {
            return Ok(Some(region));
        }
        let request = pd::ScanRegionsRequest {
            start_key: encoded(key),
            limit: REGIONS_A_LOAD,
            ..Default::default()
        };
        for pd::Region { region, leader } in self.pd.call(request).await?.regions {
            // A region further on that cannot be used is no reason to fail for this key.
            match region.map(|region| Region::new(region, leader)) {
                Some(Ok(region)) => self.insert(region),
                Some(Err(error)) if self.cached(key).is_none() => return Err(error),
                _ => break,
            }
        }
        Ok(self.cached(key))
    }

    fn cached(&self, key: &[u8]) -> Option<Arc<Region>> {
        let by_start = self.by_start.read();
        let (_, region) =
            by_start.range::<[u8], _>((Bound::Unbounded, Bound::Included(key))).next_back()?;
        region.reaches(key).then(|| region.clone())
    }

    /// Replaces the regions that it overlaps, unless one of them is newer: PD can lag.
    fn insert(&self, region: Region) {
        let mut by_start = self.by_start.write();
        let before = by_start
            .range(..region.start.clone())
            .next_back()
            .filter(|(_, old)| old.reaches(&region.start));
        let within =
            by_start.range(region.start.clone()..).take_while(|(start, _)| region.reaches(start));
        let overlapped: Vec<_> =
            before.into_iter().chain(within).map(|(_, old)| old.clone()).collect();
        let version =
            |region: &Region| region.meta.region_epoch.as_ref().map_or(0, |epoch| epoch.version);
        if overlapped.iter().all(|old| version(old) <= version(&region)) {
            for old in overlapped {
                by_start.remove(&old.start);
            }
            by_start.insert(region.start.clone(), Arc::new(region));
        }
    }

    pub fn forget(&self, region: &Region) {
        let mut by_start = self.by_start.write();
        if by_start.get(&region.start).is_some_and(|cached| cached.meta == region.meta) {
            by_start.remove(&region.start);
        }
    }

    pub fn forget_key(&self, key: &[u8]) {
        self.cached(key).inspect(|region| self.forget(region));
    }

    /// Takes in what a store says has become of `region`.
    pub fn replace(&self, region: &Region, current: Vec<meta::Region>) {
        self.forget(region);
        for meta in current {
            let leader =
                meta.peers.iter().find(|peer| peer.store_id == region.leader.store_id).cloned();
            Region::new(meta, leader).into_iter().for_each(|region| self.insert(region));
        }
    }

    pub fn set_leader(&self, region: &Region, leader: meta::Peer) {
        self.insert(Region { leader, ..region.clone() });
    }

    /// It asks PD only once: a store that was removed stays unknown, and its regions have moved.
    pub async fn address(&self, store_id: u64) -> Result<Arc<str>> {
        if let Some(address) = self.addresses.read().get(&store_id) {
            return Ok(address.clone());
        }
        let store =
            self.pd.call_once(pd::GetStoreRequest { store_id, ..Default::default() }).await?.store;
        let address: Arc<str> = store
            .ok_or_else(|| Error::unavailable(format!("PD does not know store {store_id}")))?
            .address
            .into();
        self.addresses.write().insert(store_id, address.clone());
        Ok(address)
    }

    /// Any of the region's followers that can answer a read.
    pub fn follower(&self, region: &Region) -> Option<meta::Peer> {
        let failed = self.failed.read();
        let is_up = |peer: &&meta::Peer| {
            failed.get(&peer.store_id).is_none_or(|at| at.elapsed() > AVOID_FOR)
        };
        let followers = region.meta.peers.iter().filter(|peer| peer.id != region.leader.id);
        fastrand::choice(followers.filter(can_be_read).filter(is_up).copied().collect::<Vec<_>>())
    }

    pub fn avoid_follower(&self, store_id: u64) {
        self.failed.write().insert(store_id, Instant::now());
        self.forget_address(store_id);
    }

    pub fn forget_address(&self, store_id: u64) {
        self.addresses.write().remove(&store_id);
    }
}

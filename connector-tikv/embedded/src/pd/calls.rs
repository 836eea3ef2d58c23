//! PD's answers.

use connector_tikv_wire::meta;
use connector_tikv_wire::pd::{self, ErrorType};

use super::clock::LOGICAL_BITS;
use super::{Region, physical};
use crate::state::State;
use crate::storage::Span;

/// The TiKV release whose behaviour the stores follow.
const STORE_VERSION: &str = "8.1.0";

/// An error here goes into the reply's header, under a gRPC status of OK.
pub type Answer<T> = Result<T, pd::Error>;

pub fn refusal(kind: ErrorType, message: impl ToString) -> pd::Error {
    pd::Error { r#type: kind.into(), message: message.to_string() }
}

fn unknown(message: impl ToString) -> pd::Error {
    refusal(ErrorType::Unknown, message)
}

/// PD, as one client sees it.
pub struct Pd<'a> {
    pub state: &'a State,
    /// The host by which the client reached PD, and so can reach the stores.
    pub host: &'a str,
}

pub fn get_members(pd: &Pd, _: pd::GetMembersRequest) -> Answer<pd::GetMembersResponse> {
    let settings = &pd.state.settings;
    let scheme = if settings.tls { "https" } else { "http" };
    let urls = vec![format!("{scheme}://{}:{}", pd.host, settings.pd_address.port())];
    let member =
        pd::Member { name: "pd".into(), member_id: 1, peer_urls: urls.clone(), client_urls: urls };
    Ok(pd::GetMembersResponse {
        header: None,
        members: vec![member.clone()],
        leader: Some(member.clone()),
        etcd_leader: Some(member),
    })
}

pub fn tso(state: &State, count: u32) -> Answer<pd::TsoResponse> {
    if count == 0 || count >= 1 << LOGICAL_BITS {
        return Err(unknown(format!("cannot give {count} timestamps at once")));
    }
    let last = state.clock.allocate(count).map_err(unknown)?;
    let logical = last & ((1 << LOGICAL_BITS) - 1);
    let timestamp = pd::Timestamp { physical: physical(last) as i64, logical: logical as i64 };
    Ok(pd::TsoResponse { header: None, count, timestamp: Some(timestamp) })
}

pub fn get_region(pd: &Pd, request: pd::GetRegionRequest) -> Answer<pd::GetRegionResponse> {
    Ok(region_reply(pd.state.regions.lock().known_from(&request.region_key).first()))
}

pub fn get_region_by_id(
    pd: &Pd,
    request: pd::GetRegionByIDRequest,
) -> Answer<pd::GetRegionResponse> {
    Ok(region_reply(pd.region(request.region_id).as_ref()))
}

fn region_reply(region: Option<&Region>) -> pd::GetRegionResponse {
    let (region, leader) = region.map(|region| (region.meta(), region.leader())).unzip();
    pd::GetRegionResponse { header: None, region, leader }
}

pub fn scan_regions(pd: &Pd, request: pd::ScanRegionsRequest) -> Answer<pd::ScanRegionsResponse> {
    let wanted = Span { start: &request.start_key, end: &request.end_key };
    let limit = if request.limit > 0 { request.limit as usize } else { usize::MAX };
    let mut reply = pd::ScanRegionsResponse::default();
    for region in pd.state.regions.lock().known_from(wanted.start).iter().take(limit) {
        if !wanted.ends_after(region.encoded_span().start) {
            break;
        }
        reply.region_metas.push(region.meta());
        reply.leaders.push(region.leader());
        reply
            .regions
            .push(pd::Region { region: Some(region.meta()), leader: Some(region.leader()) });
    }
    Ok(reply)
}

pub fn get_store(pd: &Pd, request: pd::GetStoreRequest) -> Answer<pd::GetStoreResponse> {
    let store = pd.stores().find(|store| store.id == request.store_id);
    let store = store.ok_or_else(|| unknown(format!("store {} not found", request.store_id)))?;
    Ok(pd::GetStoreResponse { header: None, store: Some(store) })
}

pub fn get_all_stores(pd: &Pd, _: pd::GetAllStoresRequest) -> Answer<pd::GetAllStoresResponse> {
    Ok(pd::GetAllStoresResponse { header: None, stores: pd.stores().collect() })
}

pub fn scatter_region(
    pd: &Pd,
    request: pd::ScatterRegionRequest,
) -> Answer<pd::ScatterRegionResponse> {
    let mut regions = pd.state.regions.lock();
    let finished_percentage = match request.regions_id.as_slice() {
        [] if regions.scatter(request.region_id) => 100,
        [] => return Err(refusal(ErrorType::RegionNotFound, "there is no such region")),
        ids => (100 * ids.iter().filter(|&&id| regions.scatter(id)).count() / ids.len()) as u64,
    };
    Ok(pd::ScatterRegionResponse { header: None, finished_percentage })
}

pub fn get_operator(pd: &Pd, request: pd::GetOperatorRequest) -> Answer<pd::GetOperatorResponse> {
    if !pd.region(request.region_id).is_some_and(|region| region.scattered) {
        return Err(refusal(ErrorType::RegionNotFound, "the region has no operator"));
    }
    Ok(pd::GetOperatorResponse {
        region_id: request.region_id,
        desc: "scatter-region".into(),
        status: pd::OperatorStatus::Success.into(),
        ..Default::default()
    })
}

pub fn get_safe_point(pd: &Pd, _: pd::GetGCSafePointRequest) -> Answer<pd::GetGCSafePointResponse> {
    Ok(pd::GetGCSafePointResponse { header: None, safe_point: pd.state.storage.safe_point() })
}

/// Like the real one, this trusts its caller to have looked at the service safe points.
pub fn update_safe_point(
    pd: &Pd,
    request: pd::UpdateGCSafePointRequest,
) -> Answer<pd::UpdateGCSafePointResponse> {
    let storage = &pd.state.storage;
    storage.collect_garbage(request.safe_point).map_err(unknown)?;
    Ok(pd::UpdateGCSafePointResponse { header: None, new_safe_point: storage.safe_point() })
}

pub fn update_service_safe_point(
    pd: &Pd,
    request: pd::UpdateServiceGCSafePointRequest,
) -> Answer<pd::UpdateServiceGCSafePointResponse> {
    let now = pd.state.clock.seconds();
    let mut safe_points = pd.state.safe_points.lock();
    let (service_id, lowest) =
        safe_points.update(request.service_id, request.safe_point, request.ttl, now);
    Ok(pd::UpdateServiceGCSafePointResponse {
        header: None,
        service_id,
        ttl: lowest.expires - now,
        min_safe_point: lowest.safe_point,
    })
}

impl Pd<'_> {
    fn region(&self, id: u64) -> Option<Region> {
        self.state.regions.lock().known_from(&[]).iter().find(|region| region.id == id).cloned()
    }

    fn stores(&self) -> impl Iterator<Item = meta::Store> {
        (1..).zip(&self.state.settings.store_ports).map(|(id, port)| meta::Store {
            id,
            address: format!("{}:{port}", self.host),
            version: STORE_VERSION.into(),
            ..Default::default()
        })
    }
}

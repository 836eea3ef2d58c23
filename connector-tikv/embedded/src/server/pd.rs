//! Routing PD's calls.

use connector_tikv_wire::pd::{self, ErrorType};
use connector_tikv_wire::{Call, PdCall, TSO_PATH, etcd, region_error};
use futures::TryStreamExt;
use tonic::server::Grpc;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::{Endpoint, Handler, HttpRequest, Responding, unimplemented};
use crate::pd::calls::{self, Answer, Pd};
use crate::state::State;

pub(super) fn route(endpoint: Endpoint, request: HttpRequest) -> Responding {
    match request.uri().path() {
        TSO_PATH => timestamps(endpoint, request),
        pd::GetMembersRequest::PATH => serve(endpoint, request, calls::get_members),
        pd::GetRegionRequest::PATH => serve(endpoint, request, calls::get_region),
        pd::GetRegionByIDRequest::PATH => serve(endpoint, request, calls::get_region_by_id),
        pd::ScanRegionsRequest::PATH => serve(endpoint, request, calls::scan_regions),
        pd::GetStoreRequest::PATH => serve(endpoint, request, calls::get_store),
        pd::GetAllStoresRequest::PATH => serve(endpoint, request, calls::get_all_stores),
        pd::ScatterRegionRequest::PATH => serve(endpoint, request, calls::scatter_region),
        pd::GetOperatorRequest::PATH => serve(endpoint, request, calls::get_operator),
        pd::GetGCSafePointRequest::PATH => serve(endpoint, request, calls::get_safe_point),
        pd::UpdateGCSafePointRequest::PATH => serve(endpoint, request, calls::update_safe_point),
        pd::UpdateServiceGCSafePointRequest::PATH => {
            serve(endpoint, request, calls::update_service_safe_point)
        }
        etcd::RangeRequest::PATH => endpoint.unary(request, read_etcd),
        path => unimplemented(path),
    }
}

fn read_etcd(
    state: &State,
    request: etcd::RangeRequest,
    _injected: Option<region_error::Error>,
) -> Result<etcd::RangeResponse, Status> {
    let all = state.etcd.lock().clone().into_iter();
    let within = all.filter(|(key, _)| (&request.key..&request.range_end).contains(&key));
    Ok(etcd::RangeResponse {
        kvs: within.map(|(key, value)| etcd::KeyValue { key, value }).collect(),
    })
}

fn serve<C: PdCall>(
    endpoint: Endpoint,
    request: HttpRequest,
    handle: fn(&Pd, C) -> Answer<C::Reply>,
) -> Responding {
    let host = match request.uri().host() {
        Some(host) => host.to_owned(),
        None => endpoint.state.settings.pd_address.ip().to_string(),
    };
    endpoint.unary(request, move |state: &State, call: C, injected: Option<region_error::Error>| {
        // Asking for the members is how a client learns the cluster's id.
        if C::PATH != pd::GetMembersRequest::PATH {
            check_cluster(state, call.header())?;
        }
        let answer = match injected {
            Some(error) => Err(calls::refusal(ErrorType::Unknown, error.message)),
            None => handle(&Pd { state, host: &host }, call),
        };
        let (mut reply, error) = match answer {
            Ok(reply) => (reply, None),
            Err(error) => (C::Reply::default(), Some(error)),
        };
        C::set_reply_header(&mut reply, pd::ResponseHeader { cluster_id: state.cluster_id, error });
        Ok(reply)
    })
}

fn check_cluster(state: &State, header: Option<&pd::RequestHeader>) -> Result<(), Status> {
    let (ours, theirs) = (state.cluster_id, header.map_or(0, |header| header.cluster_id));
    if ours == theirs {
        return Ok(());
    }
    Err(Status::failed_precondition(format!("mismatch cluster id: this is {ours}, not {theirs}")))
}

/// Each message of the stream counts as a request, and can meet a fault.
fn timestamps(endpoint: Endpoint, request: HttpRequest) -> Responding {
    let handler = Handler(move |request: tonic::Request<Streaming<pd::TsoRequest>>| {
        let endpoint = endpoint.clone();
        let answer = move |request| endpoint.clone().answer("Tso", request, allocate);
        std::future::ready(Ok(tonic::Response::new(request.into_inner().and_then(answer))))
    });
    Box::pin(async move { Ok(Grpc::new(ProstCodec::default()).streaming(handler, request).await) })
}

/// An error ends the stream, where other calls put it in the header.
fn allocate(
    state: &State,
    request: pd::TsoRequest,
    injected: Option<region_error::Error>,
) -> Result<pd::TsoResponse, Status> {
    check_cluster(state, request.header.as_ref())?;
    if let Some(error) = injected {
        return Err(Status::unknown(error.message));
    }
    let reply = calls::tso(state, request.count).map_err(|error| Status::unknown(error.message))?;
    let header = pd::ResponseHeader { cluster_id: state.cluster_id, error: None };
    Ok(pd::TsoResponse { header: Some(header), ..reply })
}

//! Routing a store's calls.

use connector_tikv_wire::import::{MultiIngestRequest, WriteRequest};
use connector_tikv_wire::kv::{self, KeyError};
use connector_tikv_wire::{Call, RegionCall, WRITE_SST_PATH, coprocessor as cop, region_error};
use futures::TryStreamExt;
use tonic::server::Grpc;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::{Endpoint, Handler, HttpRequest, Responding, refuse, unimplemented};
use crate::coprocessor;
use crate::state::State;
use crate::store::{
    Answer, Failure, Shard, commit, import, pessimistic, prewrite, read, resolve, split,
};

/// The calls that a follower may serve.
const READS: [&str; 4] =
    [kv::GetRequest::NAME, kv::BatchGetRequest::NAME, kv::ScanRequest::NAME, cop::Request::NAME];

pub(super) fn route(endpoint: Endpoint, store: u64, request: HttpRequest) -> Responding {
    // Replies keep a key error in `error` or in `errors`.
    macro_rules! serve {
        ($handle:path) => {
            serve(endpoint, store, request, $handle, |reply, error| reply.error = Some(error))
        };
        ($handle:path, errors) => {
            serve(endpoint, store, request, $handle, |reply, error| reply.errors = vec![error])
        };
    }
    match request.uri().path() {
        kv::GetRequest::PATH => serve!(read::get),
        kv::BatchGetRequest::PATH => serve!(read::batch_get),
        kv::ScanRequest::PATH => serve!(read::scan),
        kv::PrewriteRequest::PATH => serve!(prewrite::prewrite, errors),
        kv::CommitRequest::PATH => serve!(commit::commit),
        kv::BatchRollbackRequest::PATH => serve!(commit::roll_back),
        kv::TxnHeartBeatRequest::PATH => serve!(commit::heartbeat),
        kv::CheckTxnStatusRequest::PATH => serve!(resolve::check_txn_status),
        kv::CheckSecondaryLocksRequest::PATH => serve!(resolve::check_secondary_locks),
        kv::ResolveLockRequest::PATH => serve!(resolve::resolve_lock),
        kv::ScanLockRequest::PATH => serve!(resolve::scan_lock),
        kv::PessimisticLockRequest::PATH => serve!(pessimistic::lock, errors),
        kv::PessimisticRollbackRequest::PATH => serve!(pessimistic::roll_back, errors),
        kv::SplitRegionRequest::PATH => {
            serve(endpoint, store, request, split::split, |reply, error| {
                reply.region_error =
                    Some(region_error::Error { message: error.abort, ..Default::default() });
            })
        }
        cop::Request::PATH => {
            serve(endpoint, store, request, coprocessor::handle, |reply, error| {
                reply.locked = error.locked;
                reply.other_error = error.abort;
            })
        }
        WRITE_SST_PATH => write_file(endpoint, store, request),
        MultiIngestRequest::PATH => {
            serve(endpoint, store, request, import::ingest, |reply, error| {
                reply.error =
                    Some(region_error::Error { message: error.abort, ..Default::default() });
            })
        }
        "/tikvpb.Tikv/BatchCoprocessor" => refuse(crash(&endpoint.state, "BatchCoprocessor")),
        path => unimplemented(path),
    }
}

fn serve<C: RegionCall>(
    endpoint: Endpoint,
    store: u64,
    request: HttpRequest,
    handle: fn(&Shard<'_>, C) -> Answer<C::Reply>,
    set_key_error: fn(&mut C::Reply, KeyError),
) -> Responding {
    endpoint.unary(request, move |state: &State, call: C, injected: Option<region_error::Error>| {
        if let Some(error) = injected {
            return Ok(C::region_error_reply(error));
        }
        let context = call.context().cloned().unwrap_or_default();
        let region = state.regions.lock().route(store, &context, READS.contains(&C::NAME));
        let shard = region.map(|region| Shard { state, region, context });
        match shard.map_err(Failure::Region).and_then(|shard| handle(&shard, call)) {
            Ok(reply) => Ok(reply),
            Err(Failure::Region(error)) => Ok(C::region_error_reply(*error)),
            Err(Failure::Key(error)) => {
                let mut reply = C::Reply::default();
                set_key_error(&mut reply, *error);
                Ok(reply)
            }
            Err(Failure::Crash(reason)) => Err(crash(state, &reason)),
            Err(Failure::Folder(error)) => Err(error.into()),
        }
    })
}

/// The whole stream counts as one request, a `Vec` of its messages.
fn write_file(endpoint: Endpoint, store: u64, request: HttpRequest) -> Responding {
    let work = move |state: &State, requests, injected: Option<region_error::Error>| match injected
    {
        Some(error) => Err(Status::unknown(error.message)),
        None => import::write(state, store, requests),
    };
    let handler = Handler(move |request: tonic::Request<Streaming<WriteRequest>>| {
        let endpoint = endpoint.clone();
        async move {
            let requests: Vec<_> = request.into_inner().try_collect().await?;
            endpoint.answer("Write", requests, work).await.map(tonic::Response::new)
        }
    });
    let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(usize::MAX);
    Box::pin(async move { Ok(grpc.client_streaming(handler, request).await) })
}

fn crash(state: &State, reason: &str) -> Status {
    state.counters.lock().crashes += 1;
    Status::internal(format!("this request would crash a real TiKV store: {reason}"))
}

//! Routing a store's calls.

use connector_tikv_wire::kv::{self, KeyError};
use connector_tikv_wire::{Call, RegionCall, coprocessor as cop, region_error};
use tonic::Status;

use super::{Endpoint, HttpRequest, Responding, refuse, unimplemented};
use crate::coprocessor;
use crate::state::State;
use crate::store::{Answer, Failure, Shard, commit, pessimistic, prewrite, read, resolve, split};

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

fn crash(state: &State, reason: &str) -> Status {
    state.counters.lock().crashes += 1;
    Status::internal(format!("this request would crash a real TiKV store: {reason}"))
}

//! Messages recorded from real servers must decode to the fields that were recorded beside them.
//!
//! The messages have no reflection but `Debug`, so each recorded field is looked for in that text.

#![cfg(test)]

use std::fmt::Debug;

use bytes::Bytes;
use connector_tikv_wire::{Call, coprocessor, dag, import, kv, pd};
use prost::Message;
use serde_json::Value;

/// Recorded fields that the definitions leave out.
const LEFT_OUT: &str = "array chunk_memory_layout collect_execution_summaries connection_id \
    executor_id fine_grained_shuffle_batch_size fine_grained_shuffle_stream_count git_hash \
    is_fast_scan keep_order last_heartbeat max_wait_time_ms next_read_engine node_state \
    output_counts peer_address schema_ver start_timestamp status_address aggFuncMode \
    collect_range_counts child";

/// Recorded signatures that have no name here.
const UNNAMED: [&str; 2] = ["CastJsonAsString", "Sleep"];

fn records(file: &str) -> Vec<Value> {
    let path = format!("{}/../recorded/{file}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn decode<M: Message + Default>(wire: &Value) -> M {
    M::decode(&hex::decode(wire.as_str().unwrap_or_default()).unwrap()[..]).unwrap()
}

/// Upstream's names and ours differ only in case and underscores.
fn simplify(text: &str) -> String {
    text.replace("r#type", "type").replace("Some(", "").replace('_', "").to_lowercase()
}

/// The ways in which `Debug` might print a recorded value.
fn spellings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => {
            let bytes = hex::decode(text).map(|bytes| format!("{:?}", Bytes::from(bytes)));
            [text.clone(), format!("{text:?}")].into_iter().chain(bytes.ok()).collect()
        }
        Value::Array(items) => {
            let lists = items.iter().map(spellings).collect::<Vec<_>>();
            let list = |way| lists.iter().map(move |l| l.get(way).cloned()).collect::<Option<_>>();
            (0..3).filter_map(list).map(|l: Vec<_>| format!("[{}]", l.join(", "))).collect()
        }
        other => vec![other.to_string()],
    }
}

fn check_fields(text: &str, name: &str, recorded: &Value) {
    match recorded {
        _ if LEFT_OUT.split_whitespace().any(|field| field == name) => {}
        // A payload is a message of its own.
        Value::Object(_) if name == "data" => {}
        Value::Object(fields) => {
            let count = |suffix| text.matches(&simplify(&format!(" {name}: {suffix}"))).count();
            assert!(name.is_empty() || count("") > count("None"), "{name} is not in {text}");
            fields.iter().for_each(|(name, value)| check_fields(text, name, value));
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items.iter().for_each(|item| check_fields(text, name, item));
        }
        Value::String(signature) if UNNAMED.contains(&signature.as_str()) => {}
        value => {
            let is_printed = |spelling: &String| {
                let field = simplify(&format!(" {name}: {spelling}"));
                [",", " }", ")"].iter().any(|end| text.contains(&format!("{field}{end}")))
            };
            assert!(spellings(value).iter().any(is_printed), "{name}: {value} is not in {text}");
        }
    }
}

fn check<M: Message + Default + Debug + PartialEq>(message: &M, recorded: &Value) {
    // One huge request was recorded only as a note.
    if recorded.is_object() {
        check_fields(&simplify(&format!("{message:?}")), "", recorded);
    }
    assert_eq!(&M::decode(&message.encode_to_vec()[..]).unwrap(), message);
}

fn check_call<C: Call + Debug + PartialEq>(record: &Value) -> bool
where
    C::Reply: Debug + PartialEq,
{
    if record["call"] == C::NAME {
        check(&decode::<C>(&record["request_wire"]), &record["request"]);
        check(&decode::<C::Reply>(&record["reply_wire"]), &record["reply"]);
    }
    record["call"] == C::NAME
}

#[test]
fn calls_decode_to_their_recorded_fields() {
    let checks = [
        check_call::<kv::GetRequest>,
        check_call::<kv::BatchGetRequest>,
        check_call::<kv::ScanRequest>,
        check_call::<kv::PrewriteRequest>,
        check_call::<kv::CommitRequest>,
        check_call::<kv::BatchRollbackRequest>,
        check_call::<kv::TxnHeartBeatRequest>,
        check_call::<kv::CheckTxnStatusRequest>,
        check_call::<kv::CheckSecondaryLocksRequest>,
        check_call::<kv::ResolveLockRequest>,
        check_call::<kv::ScanLockRequest>,
        check_call::<kv::PessimisticLockRequest>,
        check_call::<kv::PessimisticRollbackRequest>,
        check_call::<kv::SplitRegionRequest>,
        check_call::<coprocessor::Request>,
        check_call::<import::MultiIngestRequest>,
        check_call::<pd::GetMembersRequest>,
        check_call::<pd::GetRegionRequest>,
        check_call::<pd::GetRegionByIDRequest>,
        check_call::<pd::ScanRegionsRequest>,
        check_call::<pd::GetStoreRequest>,
        check_call::<pd::GetAllStoresRequest>,
        check_call::<pd::ScatterRegionRequest>,
        check_call::<pd::GetOperatorRequest>,
        check_call::<pd::GetGCSafePointRequest>,
        check_call::<pd::UpdateServiceGCSafePointRequest>,
    ];
    for record in records("calls.jsonl") {
        if record["call"] == "Tso" {
            check(&decode::<pd::TsoRequest>(&record["request_wire"]), &record["request"]);
            check(&decode::<pd::TsoResponse>(&record["reply_wire"]), &record["reply"]);
        } else if record["call"] == "Write" {
            check(&decode::<import::WriteRequest>(&record["request_wire"]), &record["request"]);
            check(&decode::<import::WriteResponse>(&record["reply_wire"]), &record["reply"]);
        } else {
            assert!(checks.iter().any(|check| check(&record)), "{} is not defined", record["call"]);
        }
    }
}

#[test]
fn plans_and_pages_decode_to_their_recorded_fields() {
    let mut plans = 0;
    for record in records("coprocessor.jsonl") {
        assert!(check_call::<coprocessor::Request>(&record));
        let request: coprocessor::Request = decode(&record["request_wire"]);
        let reply: coprocessor::Response = decode(&record["reply_wire"]);
        if request.tp == coprocessor::REQUEST_TYPE_DAG {
            check(&dag::DAGRequest::decode(request.data).unwrap(), &record["request"]["data"]);
            check(&dag::SelectResponse::decode(reply.data).unwrap(), &record["reply"]["data"]);
            plans += 1;
        }
    }
    assert_eq!(plans, 200);
}

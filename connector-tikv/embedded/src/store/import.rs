//! SST import. A file is kept in memory, for each store that got it, until it is ingested.

use std::collections::HashMap;

use bytes::Bytes;
use connector_tikv_wire::import::{
    IngestResponse, MultiIngestRequest, SstMeta, WriteBatch, WriteRequest, WriteResponse,
};
use connector_tikv_wire::kv::Op;
use connector_tikv_wire::region_error;
use tonic::Status;

use super::{Answer, Failure, Shard};
use crate::state::State;
use crate::storage::Change;

/// A longer value goes to a column family of its own.
const SHORT_VALUE: usize = 255;

/// By store and uuid.
pub type Files = HashMap<(u64, Bytes), Vec<WriteBatch>>;

pub fn write(
    state: &State,
    store: u64,
    requests: Vec<WriteRequest>,
) -> Result<WriteResponse, Status> {
    let mut requests = requests.into_iter();
    let meta = requests.next().and_then(|first| first.meta);
    let batches: Option<Vec<_>> = requests.map(|request| request.batch).collect();
    let (meta, batches) = meta.zip(batches).ok_or_else(|| Status::unknown("InvalidChunk"))?;
    if state.regions.lock().epoch_of(meta.region_id) != meta.region_epoch {
        return Err(Status::unknown(format!("RequestTooOld: region {}", meta.region_id)));
    }
    let pairs = || batches.iter().flat_map(|batch| &batch.pairs);
    if !pairs().is_sorted_by(|a, b| a.key < b.key) {
        return Err(Status::unknown("Keys must be added in strict ascending order"));
    }
    let families = [
        ("default", pairs().any(|pair| pair.value.len() > SHORT_VALUE)),
        ("write", pairs().next().is_some()),
    ];
    let made = families.into_iter().filter(|(_, has_pairs)| *has_pairs);
    let metas = made.map(|(name, _)| SstMeta { cf_name: name.into(), ..meta.clone() }).collect();
    state.files.lock().insert((store, meta.uuid), batches);
    Ok(WriteResponse { error: None, metas })
}

/// As on a real store, it looks neither at locks nor at what the keys hold.
pub fn ingest(shard: &Shard<'_>, request: MultiIngestRequest) -> Answer<IngestResponse> {
    let (state, region) = (shard.state, shard.region.meta());
    for sst in request.ssts.iter().filter(|sst| sst.cf_name == "write") {
        let mut files = state.files.lock();
        let Some(batches) = files.remove(&(shard.region.leader().store_id, sst.uuid.clone()))
        else {
            return Err(Failure::Region(Box::new(region_error::Error {
                message: "the file to ingest does not exist".into(),
                stale_command: Some(Default::default()),
                ..Default::default()
            })));
        };
        let followers = region.peers.iter().filter(|peer| **peer != shard.region.leader());
        let copies: Vec<_> =
            followers.map(|peer| files.remove(&(peer.store_id, sst.uuid.clone()))).collect();
        drop(files);
        if (sst.region_id, sst.region_epoch) != (region.id, region.region_epoch) {
            return Err(Failure::Region(Box::new(region_error::Error {
                message: format!("the file is not for region {} as it is now", region.id),
                epoch_not_match: Some(region_error::EpochNotMatch {
                    current_regions: vec![region],
                }),
                ..Default::default()
            })));
        }
        let (range, span) = (sst.range.clone().unwrap_or_default(), shard.region.encoded_span());
        if !span.contains(&range.start) || !span.contains(&range.end) {
            return Err(Failure::abort(format!("the file's range leaves region {}", region.id)));
        }
        if copies.iter().any(|copy| copy.as_ref() != Some(&batches)) {
            return Err(Failure::Crash("a replica lacks the file that is ingested".into()));
        }
        add(shard, batches)?;
    }
    Ok(IngestResponse::default())
}

fn add(shard: &Shard<'_>, batches: Vec<WriteBatch>) -> Answer<()> {
    for WriteBatch { commit_ts, pairs } in batches {
        shard.check_keys(pairs.iter().map(|pair| &pair.key))?;
        shard.write_past_raft(|tree, changes| {
            // The same version again takes the place of the first.
            let pairs = pairs.into_iter();
            let new = pairs.filter(|pair| tree.history(&pair.key).outcome_of(commit_ts).is_none());
            changes.extend(new.map(|pair| Change::Write {
                key: pair.key,
                value: pair.value,
                op: Op::Put,
                start_ts: commit_ts,
                commit_ts,
            }));
            Ok(())
        })?;
    }
    Ok(())
}

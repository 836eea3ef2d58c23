//! Splitting a region on request.

use connector_tikv_wire::{kv, region_error};

use super::{Answer, Failure, Shard};
use crate::pd::{Region, encode_key};

pub fn split(
    shard: &Shard<'_>,
    request: kv::SplitRegionRequest,
) -> Answer<kv::SplitRegionResponse> {
    let mut regions = shard.state.regions.lock();
    // The region may have changed since the request was routed.
    let store = shard.region.leader().store_id;
    let region = regions.route(store, &shard.context, false).map_err(Failure::Region)?;

    let mut keys: Vec<&[u8]> = match request.split_key.is_empty() {
        true => request.split_keys.iter().map(|key| &key[..]).collect(),
        false => vec![&request.split_key],
    };
    if let Some(stray) = keys.iter().find(|key| !region.span().contains(key)) {
        return Err(key_not_in_region(stray, &region));
    }
    keys.retain(|&key| key != region.span().start);
    keys.sort_unstable();
    keys.dedup();
    if keys.is_empty() {
        let message = "no valid key found for split".into();
        return Err(Failure::Region(Box::new(region_error::Error {
            message,
            ..Default::default()
        })));
    }

    let regions: Vec<_> = regions.split_region(&keys).iter().map(Region::meta).collect();
    let (left, right) = match regions.as_slice() {
        [left, right] => (Some(left.clone()), Some(right.clone())),
        _ => (None, None),
    };
    Ok(kv::SplitRegionResponse { region_error: None, left, right, regions })
}

fn key_not_in_region(key: &[u8], region: &Region) -> Failure {
    let bounds = region.meta();
    Failure::Region(Box::new(region_error::Error {
        message: format!("key {} is not in region {}", hex::encode(key), region.id),
        key_not_in_region: Some(region_error::KeyNotInRegion {
            key: encode_key(key),
            region_id: region.id,
            start_key: bounds.start_key,
            end_key: bounds.end_key,
        }),
        ..Default::default()
    }))
}

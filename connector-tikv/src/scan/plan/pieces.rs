//! Dividing a scan into partitions: enough to keep all cores busy, and few enough to plan quickly.

use bytes::Bytes;
use connector_sdk::Result;
use connector_tikv_format::key::table_id;
use futures::future::try_join_all;

use crate::cluster::{Cursor, KeyRange, Snapshot};

/// Fewer keys are read before it would be known where to cut them.
const LEAST_KEYS_A_PIECE: f64 = 20_000.0;
const PIECES_A_CORE: usize = 2;
const MOST_PIECES: usize = 32;
/// Each partition has a copy of its request, which may hold a long list of keys.
const MOST_PARTITIONS: usize = 256;

/// The same keys in the same order, with large regions cut up: a store gives each request one core.
/// Only speed depends on how evenly they fall.
pub(super) async fn cut(
    snapshot: &Snapshot,
    regions: Vec<Vec<KeyRange>>,
    keys: f64,
) -> Result<Vec<Vec<KeyRange>>> {
    let wanted = (PIECES_A_CORE * connector_sdk::cores())
        .min(MOST_PIECES)
        .min((keys / LEAST_KEYS_A_PIECE) as usize);
    let each = wanted.div_ceil(regions.len().max(1));
    if each < 2 {
        return Ok(regions);
    }
    let pieces = regions.into_iter().map(async |ranges| match &ranges[..] {
        [range] => {
            Ok(within(snapshot, range, each).await?.into_iter().map(|it| vec![it]).collect())
        }
        many => Ok(many.chunks(many.len().div_ceil(each).max(1)).map(<[_]>::to_vec).collect()),
    });
    try_join_all(pieces).await.map(|pieces: Vec<Vec<_>>| pieces.concat())
}

/// Joins neighbours if there are very many. With `by_table`, those of different tables stay apart.
pub(super) fn joined(groups: Vec<Vec<KeyRange>>, by_table: bool) -> Vec<Vec<KeyRange>> {
    let each = groups.len().div_ceil(MOST_PARTITIONS).max(1);
    let table = |ranges: &Vec<KeyRange>| ranges.first().and_then(|range| table_id(&range.start));
    let runs = groups.chunk_by(|a, b| !by_table || table(a) == table(b));
    runs.flat_map(|run| run.chunks(each)).map(<[_]>::concat).collect()
}

async fn within(snapshot: &Snapshot, range: &KeyRange, count: usize) -> Result<Vec<KeyRange>> {
    let edge = async |descending| {
        let mut cursor = Cursor::new(vec![range.clone()], descending);
        snapshot.scan_page(&mut cursor, 1).await.map(|mut pairs| pairs.pop())
    };
    let cuts = match tokio::try_join!(edge(false), edge(true))? {
        (Some(first), Some(last)) => between(&first.key, &last.key, count),
        _ => Vec::new(),
    };
    let starts = [&range.start].into_iter().chain(&cuts);
    Ok(starts
        .zip(cuts.iter().chain([&range.end]))
        .map(|(from, to)| from.clone()..to.clone())
        .collect())
}

/// Ascending keys that cut the space between two into `count` equal pieces. Each is as long as the
/// first: a shorter one could make a range that TiKV takes for a single key.
fn between(first: &[u8], last: &[u8], count: usize) -> Vec<Bytes> {
    let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
    let digits = shared..first.len().min(shared + 8);
    let number = |key: &[u8]| {
        digits.clone().fold(0, |sum, at| sum << 8 | u128::from(key.get(at).copied().unwrap_or(0)))
    };
    let (low, width) = (number(first), number(last).saturating_sub(number(first)));
    let cut = |piece: u128| {
        let mut key = first.to_vec();
        let number = (low + width * piece / count as u128).to_be_bytes();
        key[digits.clone()].copy_from_slice(&number[16 - digits.len()..]);
        Bytes::from(key)
    };
    let is_wide = width >= 2 * count as u128;
    (1..count as u128).filter(|_| is_wide).map(cut).collect()
}

//! Encoded keys and values, as the rows that pass from one stage to the next.

use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use connector_sdk::{Error, Result};
use connector_tikv_format::Entries;
use connector_tikv_wire::kv::{Mutation, Op};

use crate::cluster::mutation;

pub(super) const KEY: &str = "key";
/// The size at which TiKV commits most rows a second.
const REQUEST_BYTES: usize = 256 << 10;

pub(super) fn schema() -> SchemaRef {
    let field = |name, data_type| Field::new(name, data_type, false);
    Arc::new(Schema::new(vec![
        field(KEY, DataType::Binary),
        field("value", DataType::Binary),
        field("unique", DataType::Boolean),
    ]))
}

pub(super) fn to_batch(Entries { keys, values, unique }: Entries) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new(schema(), vec![Arc::new(keys), Arc::new(values), Arc::new(unique)])?)
}

fn from_batch(batch: &RecordBatch) -> Result<Entries> {
    let entries = || {
        let [keys, values, unique] = batch.columns() else { return None };
        let (keys, values) = (keys.as_binary_opt()?.clone(), values.as_binary_opt()?.clone());
        Some(Entries { keys, values, unique: unique.as_boolean_opt()?.clone() })
    };
    entries().ok_or_else(|| Error::internal("a task got rows that are not entries"))
}

/// A batch's mutations, cut into requests. TiKV checks that a unique key has no value yet.
pub(super) fn mutations(batch: &RecordBatch) -> Result<Vec<Vec<Mutation>>> {
    let Entries { keys, values, unique } = from_batch(batch)?;
    let entries = shared(&keys).zip(shared(&values)).zip(unique.values());
    let all = entries.map(|((key, value), unique)| {
        mutation(if unique { Op::Insert } else { Op::Put }, key, value)
    });
    Ok(requests(all, |mutation| mutation.key.len() + mutation.value.len()))
}

/// A batch's keys, cut into requests. A commit rewrites each value, so values count here too.
pub(super) fn keys(batch: &RecordBatch) -> Result<Vec<Vec<Bytes>>> {
    let Entries { keys, values, .. } = from_batch(batch)?;
    let mut values = values.offsets().lengths();
    Ok(requests(shared(&keys), |key| key.len() + values.next().unwrap_or(0)))
}

fn requests<T>(items: impl Iterator<Item = T>, mut size: impl FnMut(&T) -> usize) -> Vec<Vec<T>> {
    let (mut requests, mut room) = (Vec::<Vec<T>>::new(), 0);
    for item in items {
        let size = size(&item);
        match requests.last_mut() {
            Some(request) if size <= room => request.push(item),
            _ => {
                requests.push(vec![item]);
                room = REQUEST_BYTES;
            }
        }
        room = room.saturating_sub(size);
    }
    requests
}

/// The array's values, as slices of one allocation.
fn shared(array: &BinaryArray) -> impl Iterator<Item = Bytes> {
    let offsets = array.value_offsets();
    let first = offsets[0] as usize;
    let all = Bytes::copy_from_slice(&array.value_data()[first..offsets[array.len()] as usize]);
    offsets
        .windows(2)
        .map(move |ends| all.slice(ends[0] as usize - first..ends[1] as usize - first))
}

//! Encoded keys and values, as the rows that pass to each key's owner.

use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::arrow::array::{Array, AsArray, BinaryArray, RecordBatch, UInt8Array};
use connector_sdk::arrow::buffer::{Buffer, OffsetBuffer};
use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt8Type};
use connector_sdk::{Error, Result};

pub(super) const KEY: &str = "key";

/// What one row wants of a key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Act {
    /// An entry of a new row, which ends in that row's handle.
    Put,
    /// An entry of a new row, whose key no other row may have.
    Insert,
    /// An entry of an old row that only one change may touch.
    Delete,
    /// An entry of an old row that several new ones may be replacing.
    Evict,
    /// It stays as it is, but no one else may write it meanwhile.
    Keep,
    /// Nothing, but no other row of the input may have this key.
    Claim,
}

const ACTS: [Act; 6] = [Act::Put, Act::Insert, Act::Delete, Act::Evict, Act::Keep, Act::Claim];

pub(super) fn schema() -> SchemaRef {
    let field = |name, data_type| Field::new(name, data_type, false);
    Arc::new(Schema::new(vec![
        field(KEY, DataType::Binary),
        field("value", DataType::Binary),
        field("act", DataType::UInt8),
    ]))
}

/// With no `values`, each is empty.
pub(super) fn to_batch(
    keys: BinaryArray,
    values: Option<BinaryArray>,
    acts: impl Iterator<Item = Act>,
) -> Result<RecordBatch> {
    let empty = || BinaryArray::new(OffsetBuffer::new_zeroed(keys.len()), Buffer::default(), None);
    let values = values.unwrap_or_else(empty);
    let acts = UInt8Array::from_iter_values(acts.take(keys.len()).map(|act| act as u8));
    Ok(RecordBatch::try_new(schema(), vec![Arc::new(keys), Arc::new(values), Arc::new(acts)])?)
}

pub(super) fn from_batch(batch: &RecordBatch) -> Result<impl Iterator<Item = (Bytes, Bytes, Act)>> {
    let entries = || {
        let [keys, values, acts] = batch.columns() else { return None };
        let acts = acts.as_primitive_opt::<UInt8Type>()?.values().iter();
        let acts =
            acts.map(|act| ACTS.get(usize::from(*act)).copied()).collect::<Option<Vec<_>>>()?;
        let pairs = shared(keys.as_binary_opt()?).zip(shared(values.as_binary_opt()?));
        Some(pairs.zip(acts).map(|((key, value), act)| (key, value, act)))
    };
    entries().ok_or_else(|| Error::internal("a task got rows that are not entries"))
}

/// The array's values, as slices of one allocation.
pub(super) fn shared(array: &BinaryArray) -> impl Iterator<Item = Bytes> {
    let offsets = array.value_offsets();
    let first = offsets[0] as usize;
    let all = Bytes::copy_from_slice(&array.value_data()[first..offsets[array.len()] as usize]);
    offsets
        .windows(2)
        .map(move |ends| all.slice(ends[0] as usize - first..ends[1] as usize - first))
}

//! Puts an index's entries together.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;

use super::layout::IndexLayout;
use super::table::{EntryList, Handles, KeyParts};
use super::{Entries, Rows};
use crate::codec::Datum;
use crate::key::{Handle, Prefixes};
use crate::row::IndexValue;
use crate::{Error, Result};

/// The values of one index's entries.
pub(super) struct IndexBatch<'a> {
    index: &'a IndexLayout,
    partitions: &'a [i64],
    columns: Cow<'a, [ArrayRef]>,
    /// Each entry's row.
    rows: Vec<u32>,
    parts: KeyParts,
    nulls: Option<NullBuffer>,
    prefixes: Prefixes,
}

impl<'a> IndexBatch<'a> {
    pub fn new(index: &'a IndexLayout, batch: &'a Rows) -> Result<Self> {
        let (columns, rows) = match index.multi_valued {
            Some(offset) => {
                let (columns, rows) = by_element(&batch.columns, offset)?;
                (Cow::Owned(columns), rows)
            }
            None => (Cow::Borrowed(&batch.columns[..]), (0..batch.len() as u32).collect()),
        };
        let nulls = index.key_columns.iter().fold(None, |nulls: Option<NullBuffer>, (at, _)| {
            NullBuffer::union(nulls.as_ref(), columns[*at].nulls())
        });
        Ok(Self {
            parts: KeyParts::encode(&index.key_columns, &columns)?,
            prefixes: Prefixes::of_index(index.id),
            partitions: &batch.partitions,
            index,
            columns,
            rows,
            nulls,
        })
    }

    pub fn entries(mut self, handles: &Handles) -> Result<Entries> {
        let (index, columns) = (self.index, std::mem::take(&mut self.columns));
        let mut restored = index.restore_data.encode(&columns)?;
        let (mut out, mut restore_data) = (EntryList::new(self.rows.len()), Vec::new());
        for entry in 0..self.rows.len() {
            let (row, distinct) = (self.rows[entry] as usize, self.is_distinct(entry));
            let (handle, key) = (handles.get(row), &mut out.keys.bytes);
            self.write_key(entry, key);
            match handle {
                _ if distinct => {}
                Handle::Int(handle) => Datum::Int(handle).encode_key(key)?,
                Handle::Common(datums) => key.extend_from_slice(datums),
            }
            if !index.restore_data.is_empty() {
                restore_data.clear();
                restored.write(entry, &mut restore_data)?;
            }
            let value = IndexValue {
                common_handle_v1: matches!(handle, Handle::Common(_)),
                handle: distinct.then_some(handle),
                partition_id: index.global.map(|_| self.partitions[row]),
                restore_data: &restore_data,
            };
            value.encode(&mut out.values.bytes)?;
            out.end_entry(distinct, row)?;
        }
        Ok(out.finish())
    }

    /// The distinct entries, with no values.
    pub fn unique_keys(mut self) -> Result<Entries> {
        let mut out = EntryList::new(self.rows.len());
        for entry in 0..self.rows.len() {
            if self.is_distinct(entry) {
                self.write_key(entry, &mut out.keys.bytes);
                out.end_entry(true, self.rows[entry] as usize)?;
            }
        }
        Ok(out.finish())
    }

    fn is_distinct(&self, entry: usize) -> bool {
        self.index.unique && self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(entry))
    }

    #[inline]
    fn write_key(&mut self, entry: usize, out: &mut Vec<u8>) {
        let table_id = self.index.global.unwrap_or(self.partitions[self.rows[entry] as usize]);
        out.extend_from_slice(self.prefixes.of(table_id));
        self.parts.write(entry, out);
    }
}

/// The columns with a row for each element of the lists at `offset`, and each new row's old one.
/// NULL counts as one element.
fn by_element(columns: &[ArrayRef], offset: usize) -> Result<(Vec<ArrayRef>, Vec<u32>)> {
    let lists = columns[offset].as_list_opt::<i32>();
    let lists = lists.ok_or_else(|| Error::invalid("a multi-valued index takes lists"))?;
    let (mut rows, mut elements) = (Vec::new(), Vec::new());
    for (row, ends) in lists.value_offsets().windows(2).enumerate() {
        match lists.is_valid(row) {
            true => elements.extend((ends[0] as u32..ends[1] as u32).map(Some)),
            false => elements.push(None),
        }
        rows.resize(elements.len(), row as u32);
    }
    let (picks, elements) = (UInt32Array::from(rows.clone()), UInt32Array::from(elements));
    let columns = columns.iter().enumerate().map(|(at, values)| match at == offset {
        true => take(lists.values(), &elements, None),
        false => take(values, &picks, None),
    });
    Ok((columns.collect::<Result<_, _>>().map_err(Error::invalid)?, rows))
}

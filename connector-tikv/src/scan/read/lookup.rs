//! Reading an index, and then the rows that its entries lead to, a bounded number at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::arrow::datatypes::{Field, Schema};
use connector_sdk::expr::SortKey;
use connector_sdk::{BatchStream, Error, Result, Value, eval};
use connector_tikv_format::key::{Handle, prefix_successor, record_key, record_key_of, table_id};
use connector_tikv_format::schema::ColumnInfo;
use connector_tikv_format::{KeyColumn, ZeroDates};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::Reading;
use super::pages::{FIRST_PAGE_ROWS, Method, Pages, Request, Source, next_size};
use crate::cluster::{Cursor, KeyRange};
use crate::error::FromFormat;

/// About how many bytes of rows are fetched before any are handed on.
const ROUND_BYTES: usize = 8 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::scan) struct Lookup {
    pub entries: Entries,
    pub has_common_handle: bool,
    /// Rows come back in the order of their handles. Sorting by this restores the index's.
    pub order: Vec<SortKey>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::scan) enum Entries {
    /// The request returns the columns of the handle. All ranges are in one table or partition.
    Local { request: Request, handle: Vec<ColumnInfo> },
    /// A global index is read raw: older stores crash on its entries.
    Global {
        columns: usize,
        by_points: bool,
        /// Ascending. The index keeps a dropped partition's entries for a while.
        partitions: Vec<i64>,
    },
}

impl Lookup {
    pub(super) fn read(&self, reading: Arc<Reading>, ranges: Vec<KeyRange>) -> Result<BatchStream> {
        let source = match &self.entries {
            Entries::Local { request, handle } => {
                let field = |part: &ColumnInfo| {
                    Field::new(part.name.as_str(), part.field_type.arrow_type(), true)
                };
                let schema = Arc::new(Schema::new(handle.iter().map(field).collect::<Vec<_>>()));
                Some(Source::new(&Method::Coprocessor(request.clone()), &schema, ZeroDates::Error)?)
            }
            Entries::Global { .. } => None,
        };
        let recipe = &reading.recipe;
        let rounds = Rounds {
            lookup: self.clone(),
            physical_id: ranges
                .first()
                .and_then(|range| table_id(&range.start))
                .unwrap_or_default(),
            source,
            pages: Pages::new(Cursor::new(ranges, recipe.descending), recipe.likely),
            waiting: VecDeque::new(),
            size: recipe.likely.unwrap_or(FIRST_PAGE_ROWS).clamp(1, FIRST_PAGE_ROWS),
            reading,
        };
        let batches = stream::try_unfold(rounds, |mut rounds| async {
            Ok::<_, Error>(rounds.next().await?.map(|batch| (batch, rounds)))
        });
        Ok(batches.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed())
    }
}

struct Rounds {
    lookup: Lookup,
    reading: Arc<Reading>,
    physical_id: i64,
    source: Option<Source>,
    pages: Pages,
    /// The record keys of the entries that have been read, in the index's order.
    waiting: VecDeque<Bytes>,
    /// How many rows the next round fetches.
    size: usize,
}

impl Rounds {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        // A round may ask every region of the table, so it is filled unless few rows are wanted.
        let least = if self.reading.recipe.likely.is_some() { 1 } else { self.size };
        while self.waiting.len() < least
            && let Some(keys) = self.next_keys().await?
        {
            self.waiting.extend(keys);
        }
        if self.waiting.is_empty() {
            return Ok(None);
        }
        let mut keys: Vec<_> = self.waiting.drain(..self.size.min(self.waiting.len())).collect();
        keys.sort_unstable();
        keys.dedup();
        let asked = keys.len();
        let ranges =
            keys.into_iter().map(|key| key.clone()..prefix_successor(&key).into()).collect();
        let batches: Vec<_> =
            self.reading.clone().by_region(ranges, false).await?.try_collect().await?;
        // Sized by the rows that came, since under a filter the next round may get them all.
        let rows = batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let bytes = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        if rows > 0 {
            self.size = next_size(self.size.max(asked), ROUND_BYTES, rows, bytes);
        }
        // As one batch: a reader with a limit may stop after any, and the first rows may be in each.
        let Some(first) = batches.first() else {
            return Ok(Some(RecordBatch::new_empty(Schema::empty().into())));
        };
        let rows = concat_batches(first.schema_ref(), &batches)?;
        Ok(Some(eval::sort(&self.lookup.order, None, &rows)?))
    }

    async fn next_keys(&mut self) -> Result<Option<Vec<Bytes>>> {
        match (&self.lookup.entries, &self.source) {
            (Entries::Local { handle, .. }, Some(source)) => {
                let page = self.pages.fetch(&self.reading, source).await?;
                page.map(|page| self.record_keys(handle, &source.decode(&page)?)).transpose()
            }
            (Entries::Global { columns, by_points, partitions }, _) => {
                let Some(pairs) = self.pages.next_pairs(&self.reading, *by_points).await? else {
                    return Ok(None);
                };
                let keys = pairs.iter().map(|pair| {
                    let has_common_handle = self.lookup.has_common_handle;
                    record_key_of((&pair.key, &pair.value), *columns, has_common_handle)
                        .sdk()
                        .map(Bytes::from)
                });
                let mut keys = keys.collect::<Result<Vec<_>>>()?;
                keys.retain(|key| {
                    table_id(key).is_some_and(|id| partitions.binary_search(&id).is_ok())
                });
                Ok(Some(keys))
            }
            _ => Err(Error::internal("an index is read with no request")),
        }
    }

    fn record_keys(&self, parts: &[ColumnInfo], handles: &RecordBatch) -> Result<Vec<Bytes>> {
        let encoders = parts
            .iter()
            .map(|part| KeyColumn::new(part, None, false).sdk())
            .collect::<Result<Vec<_>>>()?;
        let mut datums = Vec::new();
        let key = |row| {
            datums.clear();
            let handle = match handles.columns().first().map(|ids| Value::at(ids, row)) {
                Some(Value::Integer(id)) if !self.lookup.has_common_handle => {
                    Handle::Int(id as i64)
                }
                _ => {
                    for (encoder, values) in encoders.iter().zip(handles.columns()) {
                        encoder.append(values, row, &mut datums).sdk()?;
                    }
                    Handle::Common(&datums)
                }
            };
            Ok(record_key(self.physical_id, handle).into())
        };
        (0..handles.num_rows()).map(key).collect()
    }
}

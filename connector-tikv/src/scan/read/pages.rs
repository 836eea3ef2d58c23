//! One request and its rows at a time.

use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::arrow::array::{AsArray, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Int64Type, SchemaRef};
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, Result, eval};
use connector_tikv_format::key::{Handle, record_key, table_id};
use connector_tikv_format::{ChunkDecoder, Form, RowDecoder, ZeroDates};
use connector_tikv_wire::dag::{EncodeType, SelectResponse};
use connector_tikv_wire::kv::KvPair;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::Reading;
use crate::catalog::Definition;
use crate::cluster::{Cursor, KeyRange};
use crate::error::FromFormat;

/// Pages start small, since rows may be wide and few may be wanted, and grow towards this size.
const PAGE_BYTES: usize = 2 << 20;
pub(super) const FIRST_PAGE_ROWS: usize = 256;
const PAGE_GROWTH: usize = 8;
const MOST_PAGE_ROWS: usize = 32_768;

#[derive(Serialize, Deserialize)]
pub(in crate::scan) enum Method {
    /// Whole rows, as they are stored. If `by_points`, each range is the key that it starts at.
    Raw {
        table: Arc<Definition>,
        by_points: bool,
    },
    Coprocessor(Request),
}

/// If it returns no columns, it returns counts of rows.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::scan) struct Request {
    pub dag: Bytes,
    pub forms: Vec<Form>,
    /// A top-N must see all its rows at once.
    pub is_paged: bool,
    pub scans_int_handles: bool,
}

pub(super) struct Source {
    schema: SchemaRef,
    decoder: Decoder,
}

enum Decoder {
    Raw { rows: RowDecoder, by_points: bool },
    Chunks(ChunkDecoder, Request),
}

impl Source {
    pub fn new(method: &Method, schema: &SchemaRef, zero_dates: ZeroDates) -> Result<Self> {
        let names = schema.fields().iter().map(|field| field.name());
        let decoder = match method {
            Method::Raw { table, by_points } => {
                let ids =
                    names.map(|name| Ok(table.column(name)?.id)).collect::<Result<Vec<_>>>()?;
                let rows =
                    RowDecoder::new(&table.info, &ids, table.new_collations, zero_dates).sdk()?;
                Decoder::Raw { rows, by_points: *by_points }
            }
            Method::Coprocessor(request) => {
                let count =
                    request.forms.is_empty().then(|| ("count".into(), DataType::Int64.into()));
                let columns = names.cloned().zip(request.forms.iter().cloned()).chain(count);
                Decoder::Chunks(ChunkDecoder::new(columns, zero_dates).sdk()?, request.clone())
            }
        };
        Ok(Self { schema: schema.clone(), decoder })
    }
}

/// Where a read has got to, and how many rows its next page asks for.
pub(super) struct Pages {
    cursor: Cursor,
    rows: usize,
}

impl Pages {
    pub fn new(cursor: Cursor, likely_rows: Option<usize>) -> Self {
        Self { cursor, rows: likely_rows.unwrap_or(FIRST_PAGE_ROWS).clamp(1, FIRST_PAGE_ROWS) }
    }

    /// `None` at the end. A page may have no rows.
    pub async fn next(
        &mut self,
        reading: &Reading,
        source: &Source,
    ) -> Result<Option<RecordBatch>> {
        let (chunks, request) = match &source.decoder {
            Decoder::Raw { rows, by_points } => {
                let Some(pairs) = self.next_pairs(reading, *by_points).await? else {
                    return Ok(None);
                };
                let columns =
                    rows.decode(pairs.iter().map(|pair| (&pair.key[..], &pair.value[..]))).sdk()?;
                // The decoder labels every TIMESTAMP with UTC.
                let columns = columns
                    .iter()
                    .zip(source.schema.fields())
                    .map(|(values, field)| eval::cast(values, field.data_type()));
                return eval::batch_of(
                    source.schema.clone(),
                    columns.collect::<Result<_>>()?,
                    pairs.len(),
                )
                .map(Some);
            }
            Decoder::Chunks(..) if self.cursor.next().is_none() => return Ok(None),
            Decoder::Chunks(chunks, request) => (chunks, request),
        };
        let paging_size = if request.is_paged { self.rows as u64 } else { 0 };
        let adjust = |range| if request.scans_int_handles { from_whole_key(range) } else { range };
        let data = reading
            .snapshot
            .coprocessor_page(&request.dag, &mut self.cursor, paging_size, adjust)
            .await?;
        let answer = answer(data.clone())?;
        let mut columns =
            chunks.decode(answer.chunks.iter().map(|chunk| &chunk.rows_data[..])).sdk()?;
        let mut rows = columns.first().map_or(0, |column| column.len());
        if request.forms.is_empty() {
            let counts = columns
                .pop()
                .and_then(|counts| Some(counts.as_primitive_opt::<Int64Type>()?.values().clone()));
            rows = counts
                .iter()
                .flatten()
                .fold(0, |sum: usize, count| sum.saturating_add(*count as u32 as usize));
        }
        let scanned = answer.execution_summaries.first().map_or(0, |scan| scan.num_produced_rows);
        self.account(reading, rows, data.len(), scanned).await?;
        eval::batch_of(source.schema.clone(), columns, rows).map(Some)
    }

    pub async fn next_pairs(
        &mut self,
        reading: &Reading,
        by_points: bool,
    ) -> Result<Option<Vec<KvPair>>> {
        let pairs = match by_points {
            _ if self.cursor.next().is_none() => return Ok(None),
            true => reading.snapshot.get_page(&mut self.cursor, self.rows).await?,
            false => reading.snapshot.scan_page(&mut self.cursor, self.rows).await?,
        };
        let bytes = pairs.iter().map(|pair| pair.key.len() + pair.value.len()).sum();
        self.account(reading, pairs.len(), bytes, pairs.len() as u64).await?;
        Ok(Some(pairs))
    }

    async fn account(
        &mut self,
        reading: &Reading,
        rows: usize,
        bytes: usize,
        scanned: u64,
    ) -> Result<()> {
        // Before any row is handed on: a consumer with a limit never comes to the end.
        reading.snapshot.cluster.check_not_collected(reading.snapshot.ts).await?;
        reading.metrics.add(Metrics::REQUESTS, 1);
        reading.metrics.add(Metrics::BYTES, bytes as u64);
        reading.metrics.add(Metrics::ROWS_READ, scanned);
        self.rows = match rows {
            0 => self.rows.max(FIRST_PAGE_ROWS),
            _ => next_size(self.rows, PAGE_BYTES, rows, bytes),
        };
        Ok(())
    }
}

/// How many rows to ask for after `asked`, to get about `wanted_bytes`.
pub(super) fn next_size(asked: usize, wanted_bytes: usize, rows: usize, bytes: usize) -> usize {
    (wanted_bytes.saturating_mul(rows) / bytes.max(1))
        .clamp(1, MOST_PAGE_ROWS.min(asked * PAGE_GROWTH))
}

fn answer(data: Bytes) -> Result<SelectResponse> {
    let answer = SelectResponse::decode(data)
        .map_err(|error| Error::internal(format!("TiKV's answer cannot be read: {error}")))?;
    if let Some(error) = &answer.error {
        return Err(Error::invalid(format!("TiKV could not run the scan: {:.300}", error.msg)));
    }
    if answer.encode_type != EncodeType::TypeChunk as i32
        && answer.chunks.iter().any(|chunk| !chunk.rows_data.is_empty())
    {
        return Err(Error::internal("TiKV answered row by row, and not in chunks"));
    }
    Ok(answer)
}

/// Under integer handles, TiKV takes a range that spans one prefix for a single key and gets just
/// that. So a start that is only a prefix is filled out to the first whole key.
fn from_whole_key(range: KeyRange) -> KeyRange {
    let whole = table_id(&range.start).map_or(0, |id| record_key(id, Handle::Int(0)).len());
    let mut start = range.start.to_vec();
    start.resize(whole.max(start.len()), 0);
    if start < range.end { start.into()..range.end } else { range }
}

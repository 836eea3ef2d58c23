//! One request and its rows at a time.

use bytes::Bytes;
use connector_sdk::arrow::array::{ArrayRef, AsArray, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Int64Type, SchemaRef};
use connector_sdk::scan::Metrics;
use connector_sdk::{Error, Result, eval};
use connector_tikv_format::key::{Handle, record_key, table_id};
use connector_tikv_format::{ChunkDecoder, Form, RowDecoder, ZeroDates};
use connector_tikv_wire::dag::{Chunk, EncodeType, SelectResponse};
use connector_tikv_wire::kv::KvPair;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::Reading;
use crate::cluster::{Cursor, KeyRange, key_after};
use crate::error::FromFormat;

/// Pages start small, since rows may be wide and few may be wanted, and grow towards this size.
const PAGE_BYTES: usize = 2 << 20;
pub(super) const FIRST_PAGE_ROWS: usize = 256;
const PAGE_GROWTH: usize = 8;
/// Decoding goes over a page once for each column, which is quick only while it fits in the cache.
const MOST_RAW_ROWS: usize = 8192;
const MOST_PAGE_ROWS: usize = 32_768;

#[derive(Serialize, Deserialize)]
pub(in crate::scan) enum Method {
    /// Whole rows, as they are stored. If `by_points`, each range is the key that it starts at.
    Raw {
        decoder: RowDecoder,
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
            Method::Raw { decoder, by_points } => {
                Decoder::Raw { rows: decoder.clone(), by_points: *by_points }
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

    pub fn decode(&self, page: &Page) -> Result<RecordBatch> {
        let (columns, rows) = match (&self.decoder, page) {
            (Decoder::Raw { rows, .. }, Page::Pairs(pairs)) => {
                let columns =
                    rows.decode(pairs.iter().map(|pair| (&pair.key[..], &pair.value[..]))).sdk()?;
                // The decoder labels every TIMESTAMP with UTC.
                let columns = columns.iter().zip(self.schema.fields());
                let columns = columns.map(|(values, field)| eval::cast(values, field.data_type()));
                (columns.collect::<Result<_>>()?, pairs.len())
            }
            (Decoder::Chunks(decoder, request), Page::Chunks(chunks)) => {
                let mut columns =
                    decoder.decode(chunks.iter().map(|it| &it.rows_data[..])).sdk()?;
                let rows = match request.forms.is_empty() {
                    true => counted(columns.pop()),
                    false => columns.first().map_or(0, |column| column.len()),
                };
                (columns, rows)
            }
            _ => return Err(Error::internal("a page is not of its request's kind")),
        };
        eval::batch_of(self.schema.clone(), columns, rows)
    }
}

fn counted(counts: Option<ArrayRef>) -> usize {
    let counts = counts.iter().filter_map(|it| it.as_primitive_opt::<Int64Type>());
    counts
        .flat_map(|it| it.values())
        .fold(0, |sum, count| sum.saturating_add(*count as u32 as usize))
}

/// An answer that is not yet decoded. It may have no rows.
pub(super) enum Page {
    Pairs(Vec<KvPair>),
    Chunks(Vec<Chunk>),
}

impl Page {
    /// From the least of its pairs to the greatest.
    pub fn keys(&self) -> Option<KeyRange> {
        let Self::Pairs(pairs) = self else { return None };
        let (first, last) = (&pairs.first()?.key, &pairs.last()?.key);
        Some(first.min(last).clone()..key_after(first.max(last)))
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

    pub fn is_done(&self) -> bool {
        self.cursor.next().is_none()
    }

    /// `None` at the end.
    pub async fn fetch(&mut self, reading: &Reading, source: &Source) -> Result<Option<Page>> {
        let request = match &source.decoder {
            Decoder::Raw { by_points, .. } => {
                return Ok(self.next_pairs(reading, *by_points).await?.map(Page::Pairs));
            }
            Decoder::Chunks(..) if self.is_done() => return Ok(None),
            Decoder::Chunks(_, request) => request,
        };
        let paging_size = if request.is_paged { self.rows as u64 } else { 0 };
        let adjust = |range| if request.scans_int_handles { from_whole_key(range) } else { range };
        let data = reading
            .snapshot
            .coprocessor_page(&request.dag, &mut self.cursor, paging_size, adjust)
            .await?;
        let answer = answer(data.clone())?;
        // A chunk begins with its number of rows.
        let counts = answer.chunks.iter().filter_map(|chunk| chunk.rows_data.first_chunk());
        let rows = counts.map(|count| u32::from_le_bytes(*count) as usize).sum();
        let scanned = answer.execution_summaries.first().map_or(0, |scan| scan.num_produced_rows);
        self.account(reading, rows, data.len(), scanned).await?;
        Ok(Some(Page::Chunks(answer.chunks)))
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
        self.rows = self.rows.min(MOST_RAW_ROWS);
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

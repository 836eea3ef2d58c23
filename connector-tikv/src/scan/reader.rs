//! Reading one partition, a page at a time, straight into Arrow.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::arrow::array::{AsArray, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Int64Type, Schema, SchemaRef};
use connector_sdk::scan::{Metrics, Reader};
use connector_sdk::{BatchStream, Error, Payload, Result, eval};
use connector_tikv_format::key::{Handle, record_key, table_id};
use connector_tikv_format::{ChunkDecoder, RowDecoder, ZeroDates};
use connector_tikv_wire::dag::{EncodeType, SelectResponse};
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::catalog::Definition;
use crate::cluster::{Cluster, KeyRange, Page, Snapshot};
use crate::error::FromFormat;

/// Pages start small, since rows may be wide and few may be wanted, and grow towards this size.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE_ROWS: usize = 256;
const PAGE_GROWTH: usize = 8;
const MOST_PAGE_ROWS: usize = 32_768;

/// The ranges that one region held when the scan was planned.
#[derive(Serialize, Deserialize)]
pub(crate) struct Partition {
    pub(super) table: String,
    pub(super) ts: u64,
    pub(super) ranges: Vec<KeyRange>,
    pub(super) method: Method,
    pub(super) columns: Schema,
    /// Reading may stop after this many rows.
    pub(super) enough: Option<u64>,
    pub(super) zero_dates_as_null: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Method {
    Raw(Arc<Definition>),
    /// If no columns are wanted, the request returns counts of rows.
    Coprocessor {
        request: Bytes,
        paged: bool,
        int_handles: bool,
    },
}

impl Payload for Partition {
    const KIND: &'static str = "tikv.partition";
}

pub(crate) struct TikvReader(pub Arc<Cluster>);

#[async_trait]
impl Reader for TikvReader {
    type Partition = Partition;

    async fn read(&self, partition: Partition, metrics: Metrics) -> Result<BatchStream> {
        let Partition { table, ts, ranges, method, columns, enough, zero_dates_as_null } =
            partition;
        let zero_dates = if zero_dates_as_null { ZeroDates::Null } else { ZeroDates::Error };
        let pages = Pages {
            snapshot: Snapshot::new(self.0.clone(), ts),
            source: Source::new(method, &columns, zero_dates)?,
            schema: Arc::new(columns),
            ranges,
            page_rows: FIRST_PAGE_ROWS,
            wanted: enough.unwrap_or(u64::MAX),
            metrics,
        };
        let batches = stream::try_unfold(pages, |mut pages| async {
            Ok(pages.next().await?.map(|batch| (batch, pages)))
        });
        Ok(batches.map_err(move |error: Error| error.context(format!("reading {table}"))).boxed())
    }
}

enum Source {
    Raw(RowDecoder),
    Coprocessor { decoder: ChunkDecoder, request: Bytes, paged: bool, int_handles: bool },
}

impl Source {
    fn new(method: Method, columns: &Schema, zero_dates: ZeroDates) -> Result<Self> {
        Ok(match method {
            Method::Raw(table) => {
                let ids = columns.fields().iter().map(|field| Ok(table.column(field.name())?.id));
                Self::Raw(
                    RowDecoder::new(
                        &table.info,
                        &ids.collect::<Result<Vec<_>>>()?,
                        table.new_collations,
                        zero_dates,
                    )
                    .sdk()?,
                )
            }
            Method::Coprocessor { request, paged, int_handles } => {
                let returned = columns
                    .fields()
                    .iter()
                    .map(|field| (field.name().clone(), field.data_type().clone()));
                let count = columns.fields().is_empty().then(|| ("count".into(), DataType::Int64));
                let decoder = ChunkDecoder::new(returned.chain(count), zero_dates).sdk()?;
                Self::Coprocessor { decoder, request, paged, int_handles }
            }
        })
    }
}

struct Pages {
    snapshot: Snapshot,
    source: Source,
    schema: SchemaRef,
    ranges: Vec<KeyRange>,
    page_rows: usize,
    wanted: u64,
    metrics: Metrics,
}

impl Pages {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        while !self.ranges.is_empty() && self.wanted > 0 {
            let Page { data: (batch, bytes), rest } = self.fetch().await?;
            // Before any row is handed on: a consumer with a limit never comes to the end.
            self.snapshot.cluster.check_not_collected(self.snapshot.ts).await?;
            self.metrics.add(Metrics::REQUESTS, 1);
            self.metrics.add(Metrics::BYTES, bytes as u64);
            self.ranges = rest;
            let rows = batch.num_rows();
            if rows > 0 {
                self.wanted = self.wanted.saturating_sub(rows as u64);
                self.page_rows = (PAGE_BYTES * rows / bytes.max(1))
                    .clamp(1, MOST_PAGE_ROWS.min(self.page_rows * PAGE_GROWTH));
                return Ok(Some(batch));
            }
        }
        Ok(None)
    }

    /// A page's rows, and the bytes that they came in.
    async fn fetch(&self) -> Result<Page<(RecordBatch, usize)>> {
        let (mut columns, bytes, rest) = match &self.source {
            Source::Raw(decoder) => {
                let Page { data: pairs, rest } =
                    self.snapshot.scan_page(&self.ranges, self.page_rows as u32).await?;
                let columns = decoder
                    .decode(pairs.iter().map(|pair| (&pair.key[..], &pair.value[..])))
                    .sdk()?;
                (columns, pairs.iter().map(|pair| pair.key.len() + pair.value.len()).sum(), rest)
            }
            Source::Coprocessor { decoder, request, paged, int_handles } => {
                let paging_size = if *paged { self.page_rows as u64 } else { 0 };
                let adjust = |range| if *int_handles { from_whole_key(range) } else { range };
                let Page { data, rest } = self
                    .snapshot
                    .coprocessor_page(request, &self.ranges, paging_size, adjust)
                    .await?;
                let answer = answer(data.clone())?;
                (
                    decoder.decode(answer.chunks.iter().map(|chunk| &chunk.rows_data[..])).sdk()?,
                    data.len(),
                    rest,
                )
            }
        };
        let mut rows = columns.first().map_or(0, |column| column.len());
        if self.schema.fields().is_empty() {
            let counts = columns
                .pop()
                .and_then(|counts| Some(counts.as_primitive_opt::<Int64Type>()?.values().clone()));
            rows = counts
                .iter()
                .flatten()
                .fold(0, |sum: usize, count| sum.saturating_add(*count as u32 as usize));
        }
        Ok(Page { data: (eval::batch_of(self.schema.clone(), columns, rows)?, bytes), rest })
    }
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

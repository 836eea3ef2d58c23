//! Reading one partition, a page at a time, straight into Arrow.

mod lookup;
mod names_and_types;
mod pages;

use std::future::ready;
use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::expr::Expr;
use connector_sdk::scan::{Metrics, Reader};
use connector_sdk::{BatchStream, Error, Payload, Result, eval};
use connector_tikv_format::key::table_id;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub(super) use lookup::{Entries, Lookup};
pub(super) use pages::{Method, Request};
use pages::{Page, Pages, Source};

use crate::catalog::PARTITION_ID;
use crate::cluster::{Cluster, Cursor, KeyRange, Replica, Snapshot};
use crate::rows::Generated;

pub(super) const MOST_REGIONS_AT_ONCE: usize = 8;

/// Key ranges of rows or of an index. Their rows come in the order of the keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Partition {
    pub(super) ranges: Vec<KeyRange>,
    pub(super) recipe: Arc<Recipe>,
}

/// How all the partitions of a scan are read.
#[derive(Serialize, Deserialize)]
pub(super) struct Recipe {
    pub table: String,
    pub ts: u64,
    pub replica: Replica,
    pub descending: bool,
    /// How many regions one partition reads at once.
    pub regions_at_once: usize,
    /// Present if the ranges are those of an index, whose entries lead to the rows.
    pub lookup: Option<Lookup>,
    pub method: Method,
    /// For a page of raw rows that fails. The cause may be a row that the filters leave out, such
    /// as one with a zero date, so the page is read again with them in TiKV.
    pub fallback: Option<Arc<Recipe>>,
    /// The columns that the method gives.
    #[serde(with = "names_and_types")]
    pub fetched: SchemaRef,
    /// The filters that it does not run.
    pub filters: Vec<Expr>,
    pub generated: Vec<Generated>,
    /// The columns to return, if they are not just those.
    pub output: Option<Vec<String>>,
    /// Reading may stop after this many rows.
    pub enough: Option<usize>,
    /// How many rows the host is likely to read, if that is not all.
    pub likely: Option<usize>,
    pub zero_dates: connector_tikv_format::ZeroDates,
}

impl Payload for Partition {
    const KIND: &'static str = "tikv.partition";
}

pub(crate) struct TikvReader(pub Arc<Cluster>);

#[async_trait]
impl Reader for TikvReader {
    type Partition = Partition;

    async fn read(
        &self,
        Partition { ranges, recipe }: Partition,
        metrics: Metrics,
    ) -> Result<BatchStream> {
        let snapshot = Snapshot::new(self.0.counting_in(&metrics), recipe.ts).on(recipe.replica);
        let reading = Reading::new(snapshot.into(), metrics, recipe.clone())?;
        let batches = match &recipe.lookup {
            Some(lookup) => lookup.read(reading, ranges)?,
            None if recipe.likely.is_some() => reading.rows(ranges, recipe.descending),
            None => reading.by_region(ranges, recipe.descending).await?,
        };
        let until_enough = stream::try_unfold(
            (batches, recipe.enough.unwrap_or(usize::MAX)),
            |(mut batches, wanted)| async move {
                let batch = if wanted == 0 { None } else { batches.try_next().await? };
                Ok(batch.map(|batch| {
                    let wanted = wanted.saturating_sub(batch.num_rows());
                    (batch, (batches, wanted))
                }))
            },
        );
        Ok(until_enough
            .map_err(move |error: Error| error.context(format!("reading {}", recipe.table)))
            .boxed())
    }
}

/// What the requests of one partition share.
struct Reading {
    snapshot: Arc<Snapshot>,
    metrics: Metrics,
    source: Source,
    recipe: Arc<Recipe>,
}

impl Reading {
    fn new(snapshot: Arc<Snapshot>, metrics: Metrics, recipe: Arc<Recipe>) -> Result<Arc<Self>> {
        let source = Source::new(&recipe.method, &recipe.fetched, recipe.zero_dates)?;
        Ok(Arc::new(Self { snapshot, metrics, source, recipe }))
    }

    fn rows(self: Arc<Self>, mut ranges: Vec<KeyRange>, descending: bool) -> BatchStream {
        if self.recipe.generated.iter().all(|it| it.column.id != PARTITION_ID.id) {
            return self.rows_of(Cursor::new(ranges, descending), 0);
        }
        // No request says which partition a row is from, so each is read by itself.
        ranges
            .sort_by(|a, b| if descending { b.start.cmp(&a.start) } else { a.start.cmp(&b.start) });
        let partitions =
            ranges.chunk_by(|a, b| table_id(&a.start) == table_id(&b.start)).map(|it| {
                let id = table_id(&it[0].start).unwrap_or_default();
                self.clone().rows_of(Cursor::new(it.to_vec(), descending), id)
            });
        stream::iter(partitions.collect::<Vec<_>>()).flatten().boxed()
    }

    fn rows_of(self: Arc<Self>, cursor: Cursor, partition_id: i64) -> BatchStream {
        let pages = Pages::new(cursor, self.recipe.likely.filter(|_| self.recipe.lookup.is_none()));
        let is_all_wanted = self.recipe.likely.is_none() && self.recipe.lookup.is_none();
        let fetched =
            stream::try_unfold((self.clone(), pages), |(reading, mut pages)| async move {
                let page = pages.fetch(&reading, &reading.source).await?;
                Ok(page.map(|page| ((page, pages.is_done()), (reading, pages))))
            });
        // A read of one page has nothing to overlap, so the task starts only after the first.
        let fetched = fetched.boxed().into_future().map(move |(first, rest)| {
            let goes_on = is_all_wanted && matches!(first, Some(Ok((_, false))));
            stream::iter(first).chain(if goes_on { read_ahead(rest) } else { rest })
        });
        let batches =
            fetched.flatten_stream().map_ok(move |(page, _)| self.decode(&page, partition_id));
        batches.try_flatten().try_filter(|batch| ready(batch.num_rows() > 0)).boxed()
    }

    fn decode(&self, page: &Page, partition_id: i64) -> BatchStream {
        let rows = self.source.decode(page).and_then(|rows| self.finish(&rows, partition_id));
        let (Err(_), Some(recipe), Some(keys)) = (&rows, &self.recipe.fallback, page.keys()) else {
            return stream::iter([rows]).boxed();
        };
        match Self::new(self.snapshot.clone(), self.metrics.clone(), recipe.clone()) {
            Ok(again) => again.rows_of(Cursor::new(vec![keys], recipe.descending), partition_id),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    /// The same rows in the same order, but several regions are read at once.
    async fn by_region(
        self: Arc<Self>,
        ranges: Vec<KeyRange>,
        descending: bool,
    ) -> Result<BatchStream> {
        let mut groups = self.snapshot.cluster.by_region(ranges).await?;
        if groups.len() <= 1 {
            return Ok(self.rows(groups.concat(), descending));
        } else if descending {
            groups.reverse();
        }
        let at_once = self.recipe.regions_at_once.max(1);
        let started =
            groups.into_iter().map(move |ranges| read_ahead(self.clone().rows(ranges, descending)));
        Ok(stream::iter(started).map(ready).buffered(at_once).flatten().boxed())
    }

    fn finish(&self, fetched: &RecordBatch, partition_id: i64) -> Result<RecordBatch> {
        let Recipe { filters, generated, output, .. } = &*self.recipe;
        let add = |rows, column: &Generated| match column.column.id == PARTITION_ID.id {
            true => column.as_constant(partition_id.into()).add_to(&rows),
            false => column.add_to(&rows),
        };
        let rows = generated.iter().try_fold(eval::filter(filters, fetched)?, add)?;
        let Some(output) = output else { return Ok(rows) };
        let places = output.iter().map(|name| rows.schema_ref().index_of(name));
        Ok(rows.project(&places.collect::<Result<Vec<_>, _>>()?)?)
    }
}

/// Reads `batches` on a task of their own, which keeps a little ahead, and ends when the stream is
/// dropped.
fn read_ahead<T: Send + 'static>(
    mut batches: BoxStream<'static, Result<T>>,
) -> BoxStream<'static, Result<T>> {
    let (sender, receiver) = mpsc::channel(1);
    let mut task = JoinSet::new();
    task.spawn(async move {
        while let Some(batch) = batches.next().await {
            if sender.send(batch).await.is_err() {
                return;
            }
        }
    });
    let received = stream::try_unfold((receiver, task), |(mut receiver, mut task)| async move {
        match receiver.recv().await {
            Some(batch) => Ok(Some((batch?, (receiver, task)))),
            // A task that panicked must not pass for the end of the rows.
            None => Ok(task.join_next().await.transpose().map(|_| None)?),
        }
    });
    received.boxed()
}

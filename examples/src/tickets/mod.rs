//! A paginated HTTP API as a table. Filters on `id` become the ranges that are asked for, and a
//! limit stops the paging. The API has no snapshot, and so neither has the table.

mod api;
pub mod mock;

use std::ops::RangeInclusive;
use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::expr::{Expr, SortKey};
use connector_sdk::scan::*;
use connector_sdk::{
    BatchStream, Connector, Error, Opened, Payload, Result, Table, Workers, async_trait, rows,
};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use api::{Api, Page, PageRequest};
pub use api::{Options, Ticket};

const PAGE_ROWS: usize = 500;
const MOST_EMPTY_PAGES: usize = 100;
/// Each range costs a request, so beyond this many it is cheaper to read the gaps too.
const MOST_RANGES: usize = 100;

/// The connector.
pub struct Tickets;

#[async_trait]
impl Connector for Tickets {
    const NAME: &'static str = "tickets";
    type Options = Options;

    async fn open(&self, options: Options) -> Result<Opened> {
        let table = TicketTable::new(options)?;
        table.api.check().await?;
        Ok(Opened::Table(Arc::new(table)))
    }

    async fn workers(&self, options: Options) -> Result<Workers> {
        Ok(Workers::default().with_reader(TicketTable::new(options)?))
    }
}

/// The table, and its reader.
#[derive(Clone)]
struct TicketTable {
    api: Arc<Api>,
    schema: SchemaRef,
}

impl TicketTable {
    fn new(options: Options) -> Result<Self> {
        Ok(Self { api: Arc::new(Api::new(options)?), schema: rows::schema_of::<Ticket>()? })
    }
}

impl Table for TicketTable {
    fn name(&self) -> String {
        "tickets".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn primary_key(&self) -> Vec<String> {
        vec!["id".into()]
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }
}

impl Reads for TicketTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(TicketScan { table: self.clone(), filters: Vec::new(), limit: usize::MAX })
    }
}

struct TicketScan {
    table: TicketTable,
    filters: Vec<Expr>,
    limit: usize,
}

impl PushFilters for TicketScan {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        let ids = KeyRanges::of_integers("id", std::slice::from_ref(filter));
        if ids.is_all() || ids.spans().len() > MOST_RANGES {
            return FilterVerdict::Declined("the API filters by a few ranges of id".into());
        }
        self.filters.push(filter.clone());
        if ids.is_exact() { FilterVerdict::Exact } else { FilterVerdict::Inexact }
    }
}

impl PushLimit for TicketScan {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        self.limit = limit;
        // Each range stops by itself, so together they may give more.
        Verdict::Partial
    }
}

#[async_trait]
impl ScanBuilder for TicketScan {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        Some(self)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(self)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        Ok(self)
    }
}

#[async_trait]
impl Scan for TicketScan {
    async fn batch(&self) -> Result<Batch> {
        let ranges = KeyRanges::of_integers("id", &self.filters).inclusive().into_iter();
        Batch::new(self.table.clone(), ranges.map(|ids| Partition { ids, limit: self.limit }))
    }

    fn ordering(&self) -> Vec<SortKey> {
        self.table.schema.fields().iter().take(1).map(|id| Expr::Column(id.clone()).asc()).collect()
    }
}

/// The token stays in the reader, and so never travels with a task.
#[derive(Serialize, Deserialize)]
struct Partition {
    ids: RangeInclusive<i64>,
    limit: usize,
}

impl Payload for Partition {
    const KIND: &'static str = "tickets.partition";
}

#[async_trait]
impl Reader for TicketTable {
    type Partition = Partition;

    /// A page is asked for only when the last one has been taken, so a drop stops the work.
    async fn read(&self, partition: Partition, metrics: Metrics) -> Result<BatchStream> {
        let Partition { ids, limit: wanted } = partition;
        let (from, to) = ids.into_inner();
        let request = PageRequest { from, to, per_page: PAGE_ROWS.min(wanted), cursor: None };
        let pages = Pages { table: self.clone(), metrics, request, wanted, last_id: None };
        let batches = stream::try_unfold(pages, |mut pages| async {
            Ok(pages.next().await?.map(|batch| (batch, pages)))
        });
        Ok(batches.boxed())
    }
}

struct Pages {
    table: TicketTable,
    metrics: Metrics,
    request: PageRequest,
    /// How many more rows to read. Zero after the last page.
    wanted: usize,
    last_id: Option<i64>,
}

impl Pages {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        for _ in 0..MOST_EMPTY_PAGES {
            if self.wanted == 0 {
                return Ok(None);
            }
            let Page { tickets, next } = self.table.api.page(&self.request).await?;
            self.metrics.add(Metrics::REQUESTS, 1);
            // The verdicts and the order rest on the API's word, and so does the end of the paging.
            for Ticket { id, .. } in &tickets {
                if !(self.request.from..=self.request.to).contains(id)
                    || self.last_id.replace(*id) >= Some(*id)
                {
                    return Err(Error::internal(format!("the API sent ticket {id} out of turn")));
                }
            }
            self.wanted =
                if next.is_some() { self.wanted.saturating_sub(tickets.len()) } else { 0 };
            (self.request.cursor, self.request.per_page) = (next, PAGE_ROWS.min(self.wanted));
            if !tickets.is_empty() {
                return rows::to_batch(&self.table.schema, &tickets).map(Some);
            }
        }
        Err(Error::internal(format!("the API sent {MOST_EMPTY_PAGES} empty pages on end")))
    }
}

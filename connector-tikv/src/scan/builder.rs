//! The five pushdowns.

use async_trait::async_trait;
use connector_sdk::Result;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::expr::{Aggregation, Expr, SortKey};
use connector_sdk::scan::*;

use super::coprocessor::{Pushed, Translator};
use super::plan::{self, TikvScan};
use super::stored::stored;
use crate::catalog::TikvTable;

/// A top-N cannot be paged, so a region's answer must fit in one reply.
const LARGEST_TOP_N: usize = 50_000;

/// What a scan has to do. Its filters and sort keys are in their [`stored`] form.
#[derive(Clone)]
pub(super) struct Wanted {
    pub table: TikvTable,
    /// Every row must pass these, and TiKV can run them.
    pub filters: Vec<Expr>,
    /// The rows that fail these are not needed.
    pub hints: Vec<Expr>,
    pub aggregation: Option<Aggregation>,
    /// How many rows are enough: any, or if there is an order its first. TiKV can sort by it.
    pub limit: Option<usize>,
    /// The order that the rows will be put in, and its keys as the host gave them.
    pub order: Vec<SortKey>,
    pub order_as_given: Vec<SortKey>,
    /// How many rows the host keeps in the end, perhaps after filters of its own.
    pub kept: Option<usize>,
    /// The columns to return: the table's, or an aggregate's.
    pub output: SchemaRef,
}

impl Reads for TikvTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        Box::new(Wanted {
            table: self.clone(),
            filters: Vec::new(),
            hints: Vec::new(),
            aggregation: None,
            limit: None,
            order: Vec::new(),
            order_as_given: Vec::new(),
            kept: None,
            output: self.schema.clone(),
        })
    }
}

impl Wanted {
    pub fn translator(&self) -> Translator<'_> {
        Translator::new(&self.table, Vec::new())
    }
}

fn stored_keys(keys: &[SortKey]) -> Vec<SortKey> {
    keys.iter().map(|key| SortKey { expr: stored(&key.expr), ..*key }).collect()
}

/// Each region answers for itself, so nothing but filters and columns is ever complete.
fn partial(pushed: Pushed<()>) -> Verdict {
    pushed.map_or_else(Verdict::Declined, |()| Verdict::Partial)
}

impl PushFilters for Wanted {
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict {
        let filter = stored(filter);
        match self.translator().expr(&filter) {
            Ok(_) => {
                self.filters.push(filter);
                FilterVerdict::Exact
            }
            Err(_) if plan::narrows_a_key(&self.table, &filter) => {
                self.hints.push(filter);
                FilterVerdict::Inexact
            }
            Err(reason) => FilterVerdict::Declined(reason),
        }
    }
}

impl PushAggregate for Wanted {
    fn push_aggregate(&mut self, aggregation: &Aggregation) -> Verdict {
        let pushed = self.translator().aggregation(aggregation);
        partial(pushed.and_then(|_| {
            if plan::is_dearer_than_rows(&self.table, aggregation) {
                return Err(
                    "its decimals cost TiKV more than sending the rows; see byte_cost".into()
                );
            }
            self.output = aggregation.schema().map_err(|error| error.to_string())?;
            self.aggregation = Some(aggregation.clone());
            Ok(())
        }))
    }
}

impl PushTopN for Wanted {
    fn push_top_n(&mut self, keys: &[SortKey], limit: usize) -> Verdict {
        if limit > LARGEST_TOP_N {
            return Verdict::Declined(format!(
                "more than {LARGEST_TOP_N} rows may not fit in one reply"
            ));
        }
        let pushed = self.translator().order(&stored_keys(keys));
        partial(pushed.map(|_| {
            self.limit = Some(limit);
            self.prefer_order(keys, self.limit);
        }))
    }
}

impl PushLimit for Wanted {
    fn push_limit(&mut self, limit: usize) -> Verdict {
        (self.limit, self.kept) = (Some(limit), Some(limit));
        Verdict::Partial
    }
}

impl PushColumns for Wanted {
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict {
        self.output = columns.clone();
        Verdict::Complete
    }
}

#[async_trait]
impl ScanBuilder for Wanted {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        Some(self)
    }

    fn aggregate(&mut self) -> Option<&mut dyn PushAggregate> {
        Some(self)
    }

    fn top_n(&mut self) -> Option<&mut dyn PushTopN> {
        Some(self)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(self)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        Some(self)
    }

    fn prefer_order(&mut self, keys: &[SortKey], limit: Option<usize>) {
        (self.order, self.order_as_given, self.kept) = (stored_keys(keys), keys.to_vec(), limit);
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        self.table.transaction.pending.note_read();
        let place = format!("table {}", self.table.definition);
        Ok(Box::new(TikvScan::plan(*self).await.map_err(|error| error.context(place))?))
    }
}

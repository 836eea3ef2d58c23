//! Reading a table.
//!
//! A scan is negotiated, built, divided and read, in that order:
//!
//! 1. [`negotiate`] offers a [`ScanRequest`] to the table's [`ScanBuilder`], piece by piece. The
//!    builder opts in to each kind of piece through an accessor. No I/O happens here.
//! 2. [`ScanBuilder::build`] picks the access path and gives a [`Scan`].
//! 3. [`Scan::batch`] divides it into partitions, which are plain data.
//! 4. A [`Reader`] turns each partition into Arrow batches, in any process.
//!
//! Whatever the builder did not take is the [`Remaining`] work, which an engine does, or [`Query`]
//! where there is none. Pushdown must never change an answer.

mod batch;
mod negotiate;
mod pushdown;
mod query;
mod ranges;
mod remaining;

use async_trait::async_trait;

pub use batch::{AnyReader, Batch, Reader};
pub use negotiate::{Decision, Negotiated, Pushdown, ScanRequest, negotiate};
pub use pushdown::{
    FilterVerdict, PushAggregate, PushColumns, PushFilters, PushLimit, PushTopN, Verdict,
};
pub use query::Query;
pub use ranges::{Edge, KeyRanges, Side};
pub use remaining::{AggregateWork, Remaining};

use crate::Result;
use crate::expr::{Expr, SortKey};
pub use crate::metrics::Metrics;

/// A table that can be scanned.
pub trait Reads: Send + Sync {
    /// A builder for a scan of all rows and columns. Builders are cheap, and many are dropped
    /// unbuilt. Given the same offers, each must give the same verdicts.
    fn scan_builder(&self) -> Box<dyn ScanBuilder>;
}

/// A scan under negotiation. Each accessor opts in to one pushdown, independently of the others.
///
/// Offers come in this order, each at most once but for filters: filters, aggregate, top-N or
/// limit, columns. A declined offer must leave the builder as it was.
#[async_trait]
pub trait ScanBuilder: Send {
    /// Leaving rows out.
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        None
    }

    /// Grouping rows.
    fn aggregate(&mut self) -> Option<&mut dyn PushAggregate> {
        None
    }

    /// Keeping the first rows of an order.
    fn top_n(&mut self) -> Option<&mut dyn PushTopN> {
        None
    }

    /// Stopping after some rows.
    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        None
    }

    /// Leaving columns out.
    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        None
    }

    /// Says that the host will sort the rows by `keys` and keep `limit` of them, after any filters
    /// that remain. It promises nothing, and needs no answer: a scan that finds that order cheap
    /// reports it as its [`Scan::ordering`], and the host then does not sort.
    fn prefer_order(&mut self, _keys: &[SortKey], _limit: Option<usize>) {}

    /// Ends the negotiation. It may do I/O, to choose how to read.
    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>>;
}

/// A planned scan. The host keeps it until the last partition is read, so it may hold guards.
///
/// A [`Batch`] is itself a scan, for connectors with nothing more to say.
#[async_trait]
pub trait Scan: Send + Sync {
    /// Divides the scan into partitions.
    async fn batch(&self) -> Result<Batch>;

    /// How it will be read, in a line for EXPLAIN.
    fn describe(&self) -> String {
        String::new()
    }

    /// A guess at how many rows it returns, to choose plans by. Answers never depend on it.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    /// A guess at how many different values one of its columns has.
    fn estimated_distinct(&self, _column: &str) -> Option<u64> {
        None
    }

    /// Whether [`Scan::narrowed`] can make use of a filter on this column of the table.
    fn narrows_by(&self, _column: &str) -> bool {
        false
    }

    /// A scan to read in place of this one, now that the host knows that it needs only the rows
    /// that pass `filters`: those with the keys of a join's other side. It has the same columns,
    /// and may leave out any row that fails a filter. `None` keeps this scan.
    ///
    /// A scan that took a limit or a top-N is not asked, and one that took an aggregate is asked
    /// only about columns that it groups by.
    async fn narrowed(&self, _filters: &[Expr]) -> Result<Option<Box<dyn Scan>>> {
        Ok(None)
    }

    /// An order that the rows of each partition are certain to have.
    fn ordering(&self) -> Vec<SortKey> {
        Vec::new()
    }
}

//! The five pushdowns. Each must mean exactly what [`eval`](crate::eval) means.

use crate::expr::{Aggregation, Expr, SortKey};
use arrow::datatypes::SchemaRef;

/// A builder's answer to one filter.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum FilterVerdict {
    /// The scan returns just the rows for which the filter is true, not false or NULL.
    Exact,
    /// The scan returns all those rows and perhaps others. The host filters again.
    Inexact,
    /// The scan ignores it, for the reason that EXPLAIN will show.
    Declined(String),
}

/// A builder's answer to any other offer. Each trait says what the first two promise.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// The scan does all of it, and the host does none.
    Complete,
    /// The scan does part of it, and the host finishes.
    Partial,
    /// The scan ignores it, for the reason that EXPLAIN will show.
    Declined(String),
}

/// Filter pushdown.
pub trait PushFilters {
    /// Offers one conjunct. The columns of an `Exact` filter need not be among those returned.
    fn push_filter(&mut self, filter: &Expr) -> FilterVerdict;
}

/// Aggregate pushdown. It is offered only if every filter was `Exact`.
pub trait PushAggregate {
    /// Offers groups and measures, never an average. If taken, the scan returns the columns of
    /// [`Aggregation::schema`], in that order and with those types.
    ///
    /// - `Complete`: each group appears once in the whole scan. With no groups that is one row,
    ///   even for an empty table.
    /// - `Partial`: a group may appear any number of times, and each table row counts in exactly
    ///   one. The driver never uses a partial answer to a DISTINCT measure.
    fn push_aggregate(&mut self, aggregation: &Aggregation) -> Verdict;
}

/// Top-N pushdown. It is offered only if no filter and no aggregation is left for the host.
pub trait PushTopN {
    /// Offers the first `limit` rows in the order of `keys`. After a complete aggregate, the keys
    /// refer to its columns. Any of several equal rows may fill the last places.
    ///
    /// - `Complete`: the partitions, read one after another, give just those rows, in order.
    /// - `Partial`: those rows are among the ones returned, in any order.
    fn push_top_n(&mut self, keys: &[SortKey], limit: usize) -> Verdict;
}

/// Limit pushdown. It is offered as top-N is, when no order is asked for.
pub trait PushLimit {
    /// Offers any `limit` rows, or all if there are fewer.
    ///
    /// - `Complete`: the whole scan returns exactly that many.
    /// - `Partial`: it returns at least that many.
    fn push_limit(&mut self, limit: usize) -> Verdict;
}

/// Column pushdown. It is not offered once an aggregate was taken.
pub trait PushColumns {
    /// Offers the columns that the host needs. There may be none, and batches must then still carry
    /// their row counts.
    ///
    /// - `Complete`: batches have just those columns.
    /// - `Partial`: they have others too. The driver picks by name.
    fn push_columns(&mut self, columns: &SchemaRef) -> Verdict;
}

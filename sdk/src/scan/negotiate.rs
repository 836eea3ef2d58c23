//! The one driver that decides what is offered to a builder, and in what order.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{AggregateWork, FilterVerdict, Remaining, ScanBuilder, Verdict};
use crate::expr::{Aggregation, Expr, SortKey, joined};
use crate::{Error, Result, Table, find_column};

/// A line of EXPLAIN shows no more characters of what was offered.
const LONGEST_SUBJECT: usize = 500;

/// What a host wants of a table. Its fields apply in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanRequest {
    /// Conditions that must all be true.
    pub filters: Vec<Expr>,
    /// Grouping. The fields below then refer to its columns.
    pub aggregation: Option<Aggregation>,
    /// The order, if any.
    pub order: Vec<SortKey>,
    /// The most rows to return.
    pub limit: Option<usize>,
    /// The columns to return. `None` is all.
    pub columns: Option<Vec<String>>,
}

/// Whether a builder is offered anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pushdown {
    /// All that is legal is offered.
    #[default]
    On,
    /// Nothing is: the scan reads every row and column. The answer must be the same.
    Off,
}

/// One offer and what came of it. It displays as a line of EXPLAIN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// `filter`, `aggregate`, `top-n`, `limit` or `columns`.
    pub kind: &'static str,
    /// What was wanted.
    pub subject: String,
    /// The answer. For a filter, `Complete` is `Exact` and `Partial` is `Inexact`.
    pub verdict: Verdict,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, subject, verdict } = self;
        let rest = if subject.chars().nth(LONGEST_SUBJECT).is_some() { "…" } else { "" };
        let subject = format!("{subject:.LONGEST_SUBJECT$}{rest}");
        match (verdict, *kind) {
            (Verdict::Complete, "filter") => write!(f, "pushed {kind} (exact): {subject}"),
            (Verdict::Partial, "filter") => write!(f, "pushed {kind} (inexact): {subject}"),
            (Verdict::Complete, _) => write!(f, "pushed {kind} (complete): {subject}"),
            (Verdict::Partial, _) => write!(f, "pushed {kind} (partial): {subject}"),
            (Verdict::Declined(reason), _) => write!(f, "declined {kind}: {subject} ({reason})"),
        }
    }
}

/// The end of a negotiation.
#[non_exhaustive]
pub struct Negotiated {
    /// The builder, ready to build.
    pub builder: Box<dyn ScanBuilder>,
    /// What the host must still do to the scan's rows.
    pub remaining: Remaining,
    /// Every offer, made or withheld, in order.
    pub decisions: Vec<Decision>,
}

/// Offers `request` to a new builder of `table`, as far as that cannot change the answer.
///
/// A filter that remains blocks aggregate, top-N and limit. An aggregate that remains, whole or to
/// be merged, blocks top-N and limit. A declined top-N never becomes a limit.
pub fn negotiate(
    table: &dyn Table,
    request: &ScanRequest,
    pushdown: Pushdown,
) -> Result<Negotiated> {
    let reads = table.reads();
    let reads =
        reads.ok_or_else(|| Error::unsupported(format!("{} cannot be read", table.name())))?;
    let start = || {
        let mut offers =
            Offers { builder: reads.scan_builder(), pushdown, decisions: vec![], blocked: None };
        let filters: Vec<_> =
            request.filters.iter().filter(|f| !offers.filter(f)).cloned().collect();
        offers.blocked = (!filters.is_empty()).then_some("a filter remains");
        (offers, filters)
    };
    let (mut offers, filters) = start();

    let mut rows = table.schema();
    let mut aggregate = None;
    if let Some(wanted) = &request.aggregation {
        let (split, outputs) = wanted.without_averages()?;
        let mut verdict = offers.aggregate(&split);
        if verdict == Verdict::Partial && split.measures.iter().any(|measure| measure.distinct) {
            // The builder has taken it, so only a new one can be without it.
            offers = start().0;
            offers.blocked = Some("DISTINCT cannot be merged from parts");
            verdict = offers.aggregate(&split);
        }
        if verdict != Verdict::Complete {
            offers.blocked = Some("the aggregate is not complete");
        } else if split != *wanted {
            offers.blocked = Some("an average remains");
        }
        rows = wanted.schema()?;
        aggregate =
            Some(AggregateWork { aggregation: split, verdict, outputs, schema: rows.clone() });
    }

    let (mut order, mut limit) = (request.order.clone(), request.limit);
    if limit.is_some_and(|limit| offers.first_rows(&order, limit) == Verdict::Complete) {
        (order, limit) = (Vec::new(), None);
    }

    if !order.is_empty() && aggregate.is_none() && pushdown == Pushdown::On {
        offers.builder.prefer_order(&order, limit);
    }

    let output = match &request.columns {
        Some(names) => {
            let fields = names.iter().map(|name| Ok(find_column(&rows, name)?.1.clone()));
            Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?))
        }
        None => rows,
    };
    let input = match &aggregate {
        Some(work) if work.is_pushed() => work.aggregation.schema()?,
        Some(work) => {
            offers.columns(table, filters.iter().chain(work.aggregation.inputs()), &Schema::empty())
        }
        None => {
            offers.columns(table, filters.iter().chain(order.iter().map(|key| &key.expr)), &output)
        }
    };
    let remaining = Remaining { input, filters, aggregate, order, limit, output };
    Ok(Negotiated { builder: offers.builder, remaining, decisions: offers.decisions })
}

struct Offers {
    builder: Box<dyn ScanBuilder>,
    pushdown: Pushdown,
    decisions: Vec<Decision>,
    /// Why nothing that drops or merges rows can be offered any more.
    blocked: Option<&'static str>,
}

impl Offers {
    fn offer(
        &mut self,
        kind: &'static str,
        subject: String,
        ask: impl FnOnce(&mut dyn ScanBuilder) -> Option<Verdict>,
    ) -> Verdict {
        let declined = |reason: &str| Verdict::Declined(reason.into());
        let verdict = match self.blocked {
            _ if self.pushdown == Pushdown::Off => declined("pushdown is off"),
            Some(reason) => declined(reason),
            None => ask(self.builder.as_mut())
                .unwrap_or_else(|| declined("the table does not offer it")),
        };
        self.decisions.push(Decision { kind, subject, verdict: verdict.clone() });
        verdict
    }

    /// Whether the filter is done with.
    fn filter(&mut self, filter: &Expr) -> bool {
        let verdict = self.offer("filter", filter.to_string(), |builder| {
            Some(match builder.filters()?.push_filter(filter) {
                FilterVerdict::Exact => Verdict::Complete,
                FilterVerdict::Inexact => Verdict::Partial,
                FilterVerdict::Declined(reason) => Verdict::Declined(reason),
            })
        });
        verdict == Verdict::Complete
    }

    fn aggregate(&mut self, aggregation: &Aggregation) -> Verdict {
        let subject = aggregation.to_string();
        self.offer("aggregate", subject, |builder| {
            Some(builder.aggregate()?.push_aggregate(aggregation))
        })
    }

    fn first_rows(&mut self, order: &[SortKey], limit: usize) -> Verdict {
        if order.is_empty() {
            return self.offer("limit", limit.to_string(), |builder| {
                Some(builder.limit()?.push_limit(limit))
            });
        }
        let subject = format!("{limit} by {}", joined(order));
        self.offer("top-n", subject, |builder| Some(builder.top_n()?.push_top_n(order, limit)))
    }

    /// Offers the columns that are returned or read by `remaining`, and gives their schema.
    fn columns<'a>(
        &mut self,
        table: &dyn Table,
        remaining: impl Iterator<Item = &'a Expr>,
        returned: &Schema,
    ) -> SchemaRef {
        let mut needed: HashSet<_> = returned.fields().iter().map(|field| field.name()).collect();
        for expr in remaining {
            needed.extend(expr.columns().into_iter().map(|field| field.name()));
        }
        let all = table.schema();
        let fields = all.fields().iter().filter(|field| needed.contains(field.name()));
        let schema = Arc::new(Schema::new(fields.cloned().collect::<Vec<_>>()));
        let subject = match schema.fields().len() {
            0 => "none".into(),
            _ => joined(schema.fields().iter().map(|field| field.name())),
        };
        self.blocked = None;
        let _ = self
            .offer("columns", subject, |builder| Some(builder.columns()?.push_columns(&schema)));
        schema
    }
}

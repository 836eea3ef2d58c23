//! Moving filters, aggregates, top-N and limits from an optimized plan into its sources.

use std::sync::Arc;

use connector_sdk::scan::{Decision, Verdict};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::{DefaultTableSource, provider_as_source};
use datafusion::error::Result;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Expr, FetchType, Filter, LogicalPlan, SkipType, SortExpr, TableScan, ident,
};

use super::Source;
use super::aggregate::push_aggregate;
use super::translate::{Translated, Translator, as_written};

/// Sorts and limits stay in the plan even if a connector takes them whole: redoing them on the few
/// rows that come costs nothing, and lets partitions be read in any order. A sort goes later, if the
/// scan that is built reports that order.
pub(crate) fn push_down(plan: LogicalPlan) -> Result<LogicalPlan> {
    let pushed = plan.transform_up_with_subqueries(|node| {
        let Some(below) = node.inputs().first().and_then(|input| Below::find(input)) else {
            return Ok(Transformed::no(node));
        };
        Ok(Transformed::yes(match node {
            LogicalPlan::Filter(filter) => push_filters(filter, below)?,
            LogicalPlan::Aggregate(aggregate) => push_aggregate(aggregate, below)?,
            LogicalPlan::Sort(ref sort) => {
                let source = push_order(&sort.expr, sort.fetch, below);
                with_source(node, source)?
            }
            LogicalPlan::Limit(ref limit)
                if let (SkipType::Literal(skip), FetchType::Literal(Some(rows))) =
                    (limit.get_skip_type()?, limit.get_fetch_type()?) =>
            {
                let source = push_order(&[], Some(skip.saturating_add(rows)), below);
                with_source(node, source)?
            }
            other => other,
        }))
    })?;
    Ok(pushed.data)
}

/// A source, seen up through the projections and filters above it.
pub(super) struct Below {
    pub source: Source,
    pub scan: TableScan,
    /// The plan's columns at the top.
    top: datafusion::common::DFSchemaRef,
    /// Each of them as an expression of the source's columns, which are named by position.
    columns: Vec<Expr>,
    /// Whether a filter stands in between.
    filtered: bool,
}

impl Below {
    fn find(plan: &LogicalPlan) -> Option<Self> {
        let below = match plan {
            LogicalPlan::TableScan(scan) => {
                let provider = &scan.source.downcast_ref::<DefaultTableSource>()?.table_provider;
                let source = provider.downcast_ref::<Source>()?.clone();
                let all = || (0..source.columns.fields().len()).collect();
                let columns = scan.projection.clone().unwrap_or_else(all).into_iter();
                let columns = columns.map(|position| ident(position.to_string())).collect();
                Self {
                    source,
                    scan: scan.clone(),
                    top: plan.schema().clone(),
                    columns,
                    filtered: false,
                }
            }
            LogicalPlan::Projection(projection) => {
                let below = Self::find(&projection.input)?;
                let columns = projection
                    .expr
                    .iter()
                    .map(|expr| below.inline(expr).ok())
                    .collect::<Option<_>>()?;
                Self { columns, ..below }
            }
            LogicalPlan::SubqueryAlias(alias) => Self::find(&alias.input)?,
            LogicalPlan::Filter(filter) => Self { filtered: true, ..Self::find(&filter.input)? },
            _ => return None,
        };
        Some(Self { top: plan.schema().clone(), ..below })
    }

    /// An expression of the top's columns, as one of the source's.
    pub fn inline(&self, expr: &Expr) -> Result<Expr> {
        let inlined = expr.clone().transform_up(|expr| {
            Ok(Transformed::yes(match expr {
                Expr::Column(column) => self.columns[self.top.index_of_column(&column)?].clone(),
                Expr::Alias(alias) => *alias.expr,
                other => other,
            }))
        })?;
        Ok(inlined.data)
    }

    /// Translates an expression of the top's columns.
    pub fn translate<T>(
        &self,
        expr: &Expr,
        how: impl Fn(&Translator, &Expr) -> Translated<T>,
    ) -> Translated<T> {
        how(
            &Translator(&self.source.columns),
            &self.inline(expr).map_err(|error| error.to_string())?,
        )
    }

    /// Work that drops or merges rows cannot pass below a filter.
    pub fn unfiltered(&self) -> Translated<()> {
        if self.filtered { Err("a filter remains".into()) } else { Ok(()) }
    }

    /// The source, with a note for EXPLAIN of what it was not offered.
    pub fn withhold(mut self, kind: &'static str, subject: String, reason: String) -> Source {
        self.source.withheld.push(Decision { kind, subject, verdict: Verdict::Declined(reason) });
        self.source
    }
}

/// Puts `source` in place of the one at the foot of `plan`.
pub(super) fn with_source(plan: LogicalPlan, source: Source) -> Result<LogicalPlan> {
    match plan {
        LogicalPlan::TableScan(scan) => Ok(LogicalPlan::TableScan(TableScan {
            source: provider_as_source(Arc::new(source)),
            ..scan
        })),
        above => Ok(above
            .map_children(|input| with_source(input, source.clone()).map(Transformed::yes))?
            .data),
    }
}

fn push_filters(filter: Filter, mut below: Below) -> Result<LogicalPlan> {
    let request = &below.source.request;
    if request.aggregation.is_some() || request.limit.is_some() {
        return Ok(LogicalPlan::Filter(filter));
    }
    let mut conjuncts = Vec::new();
    for conjunct in split_conjunction(&filter.predicate) {
        let translated =
            below.translate(conjunct, |translator, conjunct| translator.expr(conjunct));
        match &translated {
            Ok(offered) => below.source.request.filters.push(offered.clone()),
            Err(reason) => {
                let (subject, verdict) = (as_written(conjunct), Verdict::Declined(reason.clone()));
                below.source.withheld.push(Decision { kind: "filter", subject, verdict });
            }
        }
        conjuncts.push((conjunct.clone(), translated.ok()));
    }
    let remaining = below.source.negotiate()?.remaining.filters;
    conjuncts
        .retain(|(_, offered)| offered.as_ref().is_none_or(|offered| remaining.contains(offered)));
    let input = with_source(Arc::unwrap_or_clone(filter.input), below.source)?;
    match conjunction(conjuncts.into_iter().map(|(conjunct, _)| conjunct)) {
        Some(rest) => Ok(LogicalPlan::Filter(Filter::try_new(rest, Arc::new(input))?)),
        None => Ok(input),
    }
}

/// Offers the first `rows` rows of an order. If that cannot be, the order alone may spare the sort.
fn push_order(order: &[SortExpr], rows: Option<usize>, mut below: Below) -> Source {
    if below.source.request.limit.is_some() {
        return below.source;
    }
    let keys = order.iter().map(|key| {
        below.translate(&key.expr, |translator, expr| {
            let key = key.with_expr(expr.clone());
            Ok((translator.sort_key(&key)?, key))
        })
    });
    let offered = keys.collect::<Translated<(Vec<_>, Vec<_>)>>().map(|(keys, as_planned)| {
        (below.source.request.order, below.source.order) = (keys, as_planned);
    });
    let Some(rows) = rows else { return below.source };
    match below.unfiltered().and(offered) {
        Ok(()) => {
            below.source.request.limit = Some(rows);
            below.source
        }
        Err(reason) if order.is_empty() => below.withhold("limit", rows.to_string(), reason),
        Err(reason) => {
            let keys: Vec<_> = order.iter().map(|key| as_written(&key.expr)).collect();
            below.withhold("top-n", format!("{rows} by {}", keys.join(", ")), reason)
        }
    }
}

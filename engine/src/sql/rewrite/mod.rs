//! Changes to a query's syntax tree that make DataFusion plan what MySQL means, and refusals of what
//! it would pass over or misread.

mod aliases;
mod expressions;
mod hidden;

use std::collections::HashSet;
use std::ops::ControlFlow;

use connector_sdk::{Error, Result};
use datafusion::sql::sqlparser::ast::*;

pub(crate) use hidden::{hide_from_stars, named_columns};

use crate::error::refuse;

/// The time at which a statement began, in microseconds.
#[derive(Clone, Copy)]
pub(crate) struct Now {
    pub utc: i64,
    /// On the clocks of the session's zone.
    pub local: i64,
}

/// What a rewrite knows of its statement.
pub(crate) struct Rewriter {
    /// The names of the columns of all the statement's tables.
    columns: HashSet<String>,
    now: Now,
    depth: usize,
    /// Whether a `*` stands over a join with USING, whose shared columns MySQL puts first.
    pub has_star_over_using: bool,
}

impl Rewriter {
    pub fn rewrite(query: &mut Query, columns: HashSet<String>, now: Now) -> Result<Self> {
        let mut rewriter = Self { columns, now, depth: 0, has_star_over_using: false };
        ended(VisitMut::visit(query, &mut rewriter))?;
        ended(visit_expressions(query, |expr| {
            flow(refuse([(matches!(expr, Expr::Tuple(_)), "a row of values in this place")]))
        }))?;
        Ok(rewriter)
    }

    fn select(&mut self, select: &mut Select) -> Result<()> {
        refuse([(select.into.is_some(), "SELECT … INTO (use COPY)")])?;
        let has_star = select.projection.iter().any(|item| super::heading(item).is_none());
        for join in select.from.iter().flat_map(|from| &from.joins) {
            use JoinOperator::*;
            let shares = matches!(
                constraint(&join.join_operator),
                Some(JoinConstraint::Using(_) | JoinConstraint::Natural)
            );
            let keeps_right = matches!(join.join_operator, Right(_) | RightOuter(_) | FullOuter(_));
            refuse([(shares && keeps_right, "RIGHT JOIN with USING or NATURAL (use ON)")])?;
            self.has_star_over_using |= has_star && shares;
        }
        select.selection = select.selection.take().map(expressions::truth);
        aliases::resolve_in_having(select);
        select.having = select.having.take().map(expressions::truth);
        aliases::name_items(select, has_star);
        Ok(())
    }
}

fn constraint(join: &JoinOperator) -> Option<&JoinConstraint> {
    use JoinOperator::*;
    match join {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on)
        | FullOuter(on) => Some(on),
        _ => None,
    }
}

/// DataFusion would plan these as joins, which keep or drop all copies of a row alike.
fn counts_repeats(body: &SetExpr) -> bool {
    let SetExpr::SetOperation { op, set_quantifier, left, right } = body else { return false };
    (*op != SetOperator::Union && *set_quantifier == SetQuantifier::All)
        || counts_repeats(left)
        || counts_repeats(right)
}

fn flow(result: Result<()>) -> ControlFlow<Error> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

fn ended(flow: ControlFlow<Error>) -> Result<()> {
    flow.break_value().map_or(Ok(()), Err)
}

impl VisitorMut for Rewriter {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        self.depth += 1;
        flow(refuse([
            (!query.locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (counts_repeats(&query.body), "EXCEPT ALL or INTERSECT ALL"),
        ]))?;
        flow(aliases::resolve_in_order(query, &self.columns, self.depth == 1))
    }

    fn post_visit_query(&mut self, _query: &mut Query) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(self.select(select))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Error> {
        let TableFactor::Table { partitions, sample, version, .. } = table else {
            return ControlFlow::Continue(());
        };
        flow(refuse([
            (!partitions.is_empty(), "PARTITION (…)"),
            (sample.is_some(), "TABLESAMPLE"),
            (version.is_some(), "AS OF"),
        ]))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        let written = std::mem::replace(expr, Expr::value(Value::Null));
        flow(expressions::meant(written, self.now).map(|meant| *expr = meant))
    }
}

/// Drops each `FROM dual`, which names no table.
pub(crate) fn drop_dual(query: &mut Query) {
    struct Dropper;
    impl VisitorMut for Dropper {
        type Break = ();

        fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
            if let [TableWithJoins { relation: TableFactor::Table { name, .. }, joins }] =
                &select.from[..]
                && joins.is_empty()
                && name.to_string() == "dual"
            {
                select.from.clear();
            }
            ControlFlow::Continue(())
        }
    }
    let _ = VisitMut::visit(query, &mut Dropper);
}

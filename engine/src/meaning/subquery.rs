//! Subqueries that DataFusion's rewrites into joins would get wrong.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Filter, LogicalPlan, LogicalPlanBuilder, Operator, Projection,
    SkipType, Subquery, exists, ident, lit, when,
};

use super::Kernel;
use super::rule::columns;

fn is_correlated(subquery: &Subquery) -> bool {
    !subquery.outer_ref_columns.is_empty()
}

/// The subquery, returning `column` in place of its own.
pub(super) fn with_column(subquery: &Subquery, column: Expr) -> Result<Subquery> {
    let plan = LogicalPlanBuilder::new_from_arc(subquery.subquery.clone())
        .project([column.alias("$value")])?;
    Ok(subquery.with_plan(Arc::new(plan.build()?)))
}

/// With no row it is NULL, whatever its column allows.
pub(super) fn scalar(subquery: Subquery) -> Result<Subquery> {
    let schema = subquery.subquery.schema();
    match &schema.fields()[..] {
        [field] if !field.is_nullable() && !is_correlated(&subquery) => {
            with_column(&subquery, Kernel::Cast(field.data_type().clone()).call(columns(schema)))
        }
        _ => Ok(subquery),
    }
}

/// As a join, EXISTS or IN cannot see the row that an aggregate gives for no input, skip rows, or
/// keep a window to the rows that match.
pub(super) fn check_joinable(subquery: &Subquery) -> Result<()> {
    let loses_rows = subquery.subquery.exists(|node| {
        let is_unjoinable = match node {
            LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
            LogicalPlan::Limit(limit) => !matches!(limit.get_skip_type()?, SkipType::Literal(0)),
            LogicalPlan::Window(_) => true,
            _ => false,
        };
        Ok(is_unjoinable && !node.all_out_ref_exprs().is_empty())
    })?;
    if loses_rows {
        return not_impl_err!(
            "a correlated EXISTS or IN over an OFFSET, a window function, or an aggregate with no GROUP BY"
        );
    }
    Ok(())
}

pub(super) fn filter(mut filter: Filter) -> Result<LogicalPlan> {
    let schema = filter.input.schema().clone();
    let may_be_null = |test: &InSubquery| {
        Ok(test.expr.nullable(&schema)? || test.subquery.subquery.schema().field(0).is_nullable())
    };
    filter.predicate = with_nulls(filter.predicate, Place::Conjunct, &may_be_null)?;
    if filter.predicate.contains_outer() {
        name_inner_keys(filter)
    } else {
        Ok(LogicalPlan::Filter(filter))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Conjunct,
    /// Under AND and OR alone, where NULL and false both drop the row.
    Positive,
    Other,
}

/// The join that DataFusion makes of IN gives false where SQL gives NULL. It is right only for an
/// uncorrelated NOT IN that stands alone.
fn with_nulls(
    expr: Expr,
    place: Place,
    may_be_null: &dyn Fn(&InSubquery) -> Result<bool>,
) -> Result<Expr> {
    let below = match &expr {
        Expr::InSubquery(test) => {
            let is_right = match test.negated {
                false => place != Place::Other,
                true => place == Place::Conjunct && !is_correlated(&test.subquery),
            };
            return if is_right || !may_be_null(test)? { Ok(expr) } else { three_valued(test) };
        }
        Expr::BinaryExpr(BinaryExpr { op: Operator::And, .. }) => place,
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, .. }) if place != Place::Other => {
            Place::Positive
        }
        _ => Place::Other,
    };
    Ok(expr.map_children(|child| with_nulls(child, below, may_be_null).map(Transformed::yes))?.data)
}

fn three_valued(test: &InSubquery) -> Result<Expr> {
    let any = |condition: Expr| -> Result<Expr> {
        let rows =
            LogicalPlanBuilder::new_from_arc(test.subquery.subquery.clone()).filter(condition)?;
        let rows = if is_correlated(&test.subquery) { rows } else { rows.limit(0, Some(1))? };
        Ok(exists(Arc::new(rows.build()?)))
    };
    let column = columns(test.subquery.subquery.schema()).swap_remove(0);
    let is_unknown = any(column.is_null())?.or((*test.expr).clone().is_null().and(any(lit(true))?));
    let matches = Expr::InSubquery(InSubquery { negated: false, ..test.clone() });
    // As a number, or the optimizer would fold it back into a NOT IN.
    let answer =
        when(matches, lit(1)).when(is_unknown, lit(ScalarValue::Int32(None))).otherwise(lit(0))?;
    Ok(Kernel::Cast(datafusion::arrow::datatypes::DataType::Int64)
        .call([answer])
        .eq(lit(i64::from(!test.negated))))
}

/// DataFusion turns an aggregating subquery into a join only if the inner side of each correlated
/// equality is a plain column, so keys and conversions there are computed below the filter.
fn name_inner_keys(filter: Filter) -> Result<LogicalPlan> {
    let mut below = columns(filter.input.schema());
    let width = below.len();
    let predicate = filter.predicate.transform_down(|expr| {
        let Expr::BinaryExpr(mut comparison) = expr else { return Ok(Transformed::no(expr)) };
        let sides = [&mut comparison.left, &mut comparison.right];
        if sides.iter().any(|side| side.contains_outer()) {
            for side in sides.into_iter().filter(|side| !side.contains_outer()) {
                if let Some((Kernel::Key(_) | Kernel::Cast(_), _)) = Kernel::of(side) {
                    let name = format!("$inner{}", below.len());
                    below.push(std::mem::replace(&mut **side, ident(&name)).alias(name));
                }
            }
        }
        Ok(Transformed::yes(Expr::BinaryExpr(comparison)))
    })?;
    let mut input = filter.input;
    if below.len() > width {
        input = Arc::new(LogicalPlan::Projection(Projection::try_new(below, input)?));
    }
    Ok(LogicalPlan::Filter(Filter::try_new(predicate.data, input)?))
}

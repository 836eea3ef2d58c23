//! A query's values on their way into columns, where that is more than a cast of their Arrow type.

use std::collections::HashSet;

use connector_sdk::FieldExt;
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};

use super::lineage::{Inputs, Lineage};
use super::values::{convert, convert_shown, numbered, unrounded};

/// The plan, with its last columns as they are to go into `targets`.
pub(crate) fn stored_in(plan: LogicalPlan, targets: &[FieldRef]) -> Result<LogicalPlan> {
    let columns = plan.schema().columns();
    let first = columns.len().saturating_sub(targets.len());
    let is_exact = |to: &FieldRef| to.data_type().is_decimal() || to.data_type().is_integer();
    let exact = columns[first..].iter().zip(targets).filter(|(_, to)| is_exact(to));
    let plan = with_all_digits(plan, exact.map(|(column, _)| column.clone()).collect())?;

    // The values' own projection takes the conversions if there is one, so that they stay expressions of its input.
    let (given, input) = match &plan {
        LogicalPlan::Projection(projection) => (projection.expr.clone(), projection.input.clone()),
        other => (columns.iter().cloned().map(Expr::Column).collect(), other.clone().into()),
    };
    let (inputs, mut values) = (Inputs::from_output(&input), given.clone());
    for ((value, column), to) in values.iter_mut().zip(&columns).skip(first).zip(targets) {
        if let Some(converted) = converted(value.clone().unalias(), to, &inputs)? {
            *value = converted.alias_qualified(column.relation.clone(), &column.name);
        }
    }
    if values == given {
        return Ok(plan);
    }
    Projection::try_new(values, input).map(LogicalPlan::Projection)
}

fn converted(value: Expr, to: &FieldRef, inputs: &Inputs) -> Result<Option<Expr>> {
    let (from, to_type) = (inputs.lineage(&value), to.data_type());
    let Lineage { fraction_digits, is_year, is_bit, .. } = from;
    let is_plain = to.members().is_none() && to.collation() != Some(connector_sdk::Collation::JSON);
    let is_shown = fraction_digits.is_some() || is_year || is_bit;
    let is_encoded = to_type.is_binary()
        && from.collation().is_ok_and(|it| it.is_some_and(|it| it.has_encoding()));
    Ok(Some(match () {
        () if to_type.is_numeric() && from.members.is_some() => numbered(value, inputs)?,
        () if to_type.is_numeric() && from.is_json() => convert(value, to_type, &inputs.schema)?,
        () if (to_type.is_string() || to_type.is_binary())
            && is_plain
            && (is_shown || is_encoded) =>
        {
            convert_shown(value, to_type, inputs)?
        }
        () => return Ok(None),
    }))
}

/// A quotient goes into an exact column with all the digits that it has.
fn with_all_digits(plan: LogicalPlan, wanted: HashSet<Column>) -> Result<LogicalPlan> {
    match plan {
        _ if wanted.is_empty() => Ok(plan),
        LogicalPlan::Sort(_) | LogicalPlan::Limit(_) => {
            let below = |input| with_all_digits(input, wanted.clone()).map(Transformed::yes);
            plan.map_children(below)?.data.recompute_schema()
        }
        LogicalPlan::Projection(Projection { mut expr, input, schema, .. }) => {
            let mut passed = HashSet::new();
            for (value, column) in
                expr.iter_mut().zip(schema.columns()).filter(|it| wanted.contains(&it.1))
            {
                match value.clone().unalias() {
                    Expr::Column(below) => _ = passed.insert(below),
                    own if let Some(precise) = unrounded(&own, input.schema()) => {
                        *value = precise.alias_qualified(column.relation, column.name)
                    }
                    _ => {}
                }
            }
            let input = with_all_digits(std::sync::Arc::unwrap_or_clone(input), passed)?;
            Projection::try_new(expr, input.into()).map(LogicalPlan::Projection)
        }
        other => Ok(other),
    }
}

//! Offering an aggregate to a source, and planning what is left of it.

use std::sync::Arc;

use connector_sdk::expr::{self as sdk, Aggregation, Function, Measure};
use connector_sdk::scan::Verdict;
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, ident, lit, when,
};

use super::rule::{Below, with_source};
use super::translate::{Translated, Translator, as_written};
use crate::meaning::{Kernel, named_as};

/// How one column of the plan's aggregate comes from the source's answer.
struct Output {
    /// The answer's column.
    column: usize,
    /// What the plan applied to the value before grouping or comparing it.
    key: Option<Kernel>,
    /// How parts are merged. `None` for a group.
    merge: Option<Function>,
}

pub(super) fn push_aggregate(aggregate: Aggregate, below: Below) -> Result<LogicalPlan> {
    let unchanged = |source| with_source(LogicalPlan::Aggregate(aggregate.clone()), source);
    if below.source.request.aggregation.is_some() || below.source.request.limit.is_some() {
        return unchanged(below.source);
    }
    let (aggregation, outputs) =
        match below.unfiltered().and_then(|()| translate(&aggregate, &below)) {
            Ok(translated) => translated,
            Err(reason) => {
                let parts = aggregate.aggr_expr.iter().chain(&aggregate.group_expr);
                let parts: Vec<_> = parts.map(as_written).collect();
                return unchanged(below.withhold("aggregate", parts.join(", "), reason));
            }
        };
    let mut source = below.source.clone();
    source.request.aggregation = Some(aggregation.clone());
    let remaining = source.negotiate()?.remaining;
    let verdict = remaining.aggregate.map(|work| work.verdict);
    if let Some(Verdict::Declined(reason)) = verdict {
        return unchanged(below.withhold("aggregate", aggregation.to_string(), reason));
    }

    let source = provider_as_source(Arc::new(source.returning(remaining.input)));
    let mut plan = LogicalPlanBuilder::scan(below.scan.table_name, source, None)?;
    let values = outputs.iter().map(|output| {
        let value = ident(format!("${}", output.column));
        output.key.clone().into_iter().fold(value, |value, key| key.call([value]))
    });
    let mut values: Vec<_> = values.collect();
    if verdict == Some(Verdict::Partial) {
        plan = merge(plan, &outputs, &mut values)?;
    }
    let typed = values.into_iter().zip(aggregate.schema.fields());
    let typed = typed
        .map(|(value, field)| value.cast_to(field.data_type(), plan.schema()))
        .collect::<Result<_>>()?;
    named_as(plan.build()?, typed, &aggregate.schema)
}

/// Aggregates the partial answers, and points `values` at the results.
fn merge(
    plan: LogicalPlanBuilder,
    outputs: &[Output],
    values: &mut [Expr],
) -> Result<LogicalPlanBuilder> {
    let (mut groups, mut calls) = (Vec::new(), Vec::new());
    for (position, (output, value)) in outputs.iter().zip(values).enumerate() {
        let name = format!("$merged{position}");
        let part = std::mem::replace(value, ident(&name));
        match output.merge {
            None => groups.push(part.alias(name)),
            Some(Function::Min) => calls.push(min(part).alias(name)),
            Some(Function::Max) => calls.push(max(part).alias(name)),
            Some(_) => calls.push(sum(part).alias(name)),
        }
        if output.merge == Some(Function::Count) {
            *value = when(value.clone().is_not_null(), value.clone()).otherwise(lit(0_i64))?;
        }
    }
    plan.aggregate(groups, calls)
}

fn translate(aggregate: &Aggregate, below: &Below) -> Translated<(Aggregation, Vec<Output>)> {
    let mut aggregation = Aggregation { groups: Vec::new(), measures: Vec::new() };
    let mut outputs = Vec::new();
    for group in &aggregate.group_expr {
        let (value, key) = below.translate(group, |translator, group| {
            Ok((translator.ordered(group)?, key_of(group)))
        })?;
        outputs.push(Output { column: place(&mut aggregation.groups, value), key, merge: None });
    }
    for call in &aggregate.aggr_expr {
        let (measure, key) = below.translate(call, measure)?;
        let merge = Some(measure.function);
        let group = aggregation.groups.iter().position(|group| *group == measure.argument);
        let column = match (group, measure.function) {
            // The least or greatest of a group's own value is that value.
            (Some(group), Function::Min | Function::Max) => group,
            (None, Function::Min | Function::Max) => {
                below.translate(call, |translator, call| translator.ordered(argument(call)?))?;
                aggregation.groups.len() + place(&mut aggregation.measures, measure)
            }
            _ => aggregation.groups.len() + place(&mut aggregation.measures, measure),
        };
        outputs.push(Output { column, key, merge });
    }
    Ok((aggregation, outputs))
}

/// Where `item` is in `items`, once it has been added if it was not there.
fn place<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

fn key_of(value: &Expr) -> Option<Kernel> {
    Kernel::of(value)
        .map(|(kernel, _)| kernel.clone())
        .filter(|kernel| matches!(kernel, Kernel::Key(_) | Kernel::Pack(_)))
}

fn argument(call: &Expr) -> Translated<&Expr> {
    match call {
        Expr::AggregateFunction(call)
            if call.params.filter.is_none() && call.params.args.len() == 1 =>
        {
            Ok(&call.params.args[0])
        }
        _ => Err("the SDK's aggregates have one argument and no filter".into()),
    }
}

fn measure(translator: &Translator, expr: &Expr) -> Translated<(Measure, Option<Kernel>)> {
    let (value, Expr::AggregateFunction(call)) = (argument(expr)?, expr) else {
        return Err("not an aggregate".into());
    };
    let distinct = call.params.distinct;
    let plain = |value: &Expr| -> Translated<sdk::Expr> { translator.expr(value) };
    let (function, argument, key) = match (call.func.name(), Kernel::of(value)) {
        ("count", _) if distinct => (Function::Count, translator.ordered(value)?, None),
        ("count", _) => (Function::Count, plain(value)?, None),
        ("sum", Some((Kernel::Addend, [number]))) => (Function::Sum, plain(number)?, None),
        (name @ ("min" | "max"), kernel) => {
            let function = if name == "min" { Function::Min } else { Function::Max };
            match kernel {
                Some((pack @ Kernel::Pack(_), [text])) => {
                    (function, plain(text)?, Some(pack.clone()))
                }
                _ => (function, plain(value)?, None),
            }
        }
        ("sum", _) => return Err("it sums a constant".into()),
        (other, _) => return Err(format!("the SDK has no aggregate {other}")),
    };
    Ok((Measure { function, argument, distinct }, key))
}

//! The analyzer rule that applies the SDK's meanings to every node of a plan.

use std::collections::HashSet;
use std::sync::Arc;

use connector_sdk::{Collation, eval};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{DFSchema, not_impl_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::min;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, ExprSchemable, Join, LogicalPlan, Projection, SortExpr, Union,
    Window, ident,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::compare::Comparer;
use super::lineage::{GROUP_TEXT, Inputs};
use super::{Kernel, subquery, values};
use crate::error::Convert;

#[derive(Debug)]
pub(super) struct Meanings;

impl AnalyzerRule for Meanings {
    fn name(&self) -> &str {
        "sdk_meanings"
    }

    fn analyze(&self, plan: LogicalPlan, _config: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_all(plan, &mut Comparer::default())
    }
}

/// A node's inputs come first, since its subqueries may refer to their columns.
#[recursive::recursive]
fn rewrite_all(plan: LogicalPlan, comparer: &mut Comparer) -> Result<LogicalPlan> {
    let node = plan.map_children(|input| rewrite_all(input, comparer).map(Transformed::yes))?.data;
    let inputs = Inputs::of(&node);
    let node = node.map_subqueries(|subquery| {
        rewrite_all(inputs.lend_to(subquery)?, comparer).map(Transformed::yes)
    })?;
    rewrite(node.data, inputs, comparer)
}

fn rewrite(mut node: LogicalPlan, inputs: Inputs, comparer: &mut Comparer) -> Result<LogicalPlan> {
    match &mut node {
        LogicalPlan::Join(join) => join_on_keys(join, comparer)?,
        LogicalPlan::Union(union) => widen_branches(union)?,
        _ => {}
    }
    // DataFusion's coercion runs at each step too: before it, the type of a CASE is only a guess.
    let mut coercion = TypeCoercionRewriter::new(&inputs.schema);
    let names = NamePreserver::new(&node);
    let node = node.map_expressions(|expr| {
        let name = names.save(&expr);
        let expr = expr.transform_up(|expr| {
            coercion.f_up(values::rewrite(comparer.rewrite(expr, &inputs)?, &inputs)?)
        })?;
        Ok(Transformed::yes(name.restore(expr.data)))
    })?;
    match coercion.coerce_plan(node.data)?.recompute_schema()? {
        LogicalPlan::Sort(mut sort) => {
            order_by_keys(&mut sort.expr, &inputs)?;
            Ok(LogicalPlan::Sort(sort))
        }
        LogicalPlan::Aggregate(aggregate) => group_by_keys(aggregate, &inputs),
        LogicalPlan::Distinct(Distinct::All(input)) => {
            let columns = columns(input.schema());
            group_by_keys(Aggregate::try_new(input, columns, Vec::new())?, &inputs)
        }
        LogicalPlan::Distinct(Distinct::On(_)) => not_impl_err!("DISTINCT ON"),
        LogicalPlan::Window(window) => window_by_keys(window, &inputs),
        LogicalPlan::Filter(filter) => subquery::filter(filter),
        other => Ok(other),
    }
}

pub(super) fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

fn key_collation(expr: &Expr, inputs: &Inputs) -> Result<Option<&'static str>> {
    Ok(inputs.lineage(expr).key_collation()?.map(Collation::name))
}

fn to_key(expr: &mut Expr, inputs: &Inputs) -> Result<()> {
    if let Some(collation) = key_collation(expr, inputs)? {
        *expr = Kernel::Key(collation).call([std::mem::take(expr).unalias()]);
    }
    Ok(())
}

fn order_by_keys(order: &mut [SortExpr], inputs: &Inputs) -> Result<()> {
    order.iter_mut().try_for_each(|key| {
        key.expr = values::numbered(std::mem::take(&mut key.expr), inputs)?;
        to_key(&mut key.expr, inputs)
    })
}

/// The pairs of USING, INTERSECT and EXCEPT. Those of ON are still comparisons in the filter.
fn join_on_keys(join: &mut Join, comparer: &mut Comparer) -> Result<()> {
    if !join.on.is_empty() {
        let (left, right) = (Inputs::from_output(&join.left), Inputs::from_output(&join.right));
        for pair in &mut join.on {
            *pair = comparer.pair((pair.0.clone(), &left), (pair.1.clone(), &right))?;
        }
    }
    Ok(())
}

/// DataFusion would make a decimal of a float, and lose its small digits.
fn widen_branches(union: &mut Union) -> Result<()> {
    let types = |column: usize| {
        union
            .inputs
            .iter()
            .map(|input| input.schema().field(column).data_type().clone())
            .collect::<Vec<_>>()
    };
    let common = (0..union.schema.fields().len()).map(types);
    let common = common.map(|types| {
        types.iter().all(values::is_plain).then(|| eval::common_type(&types).convert()).transpose()
    });
    let common = common.collect::<Result<Vec<_>>>()?;
    for input in &mut union.inputs {
        let (inputs, own) = (Inputs::from_output(input), columns(input.schema()));
        let widened = own.iter().cloned().zip(&common).map(|(column, to)| match to {
            Some(to) => values::convert_shown(column, to, &inputs),
            None => Ok(column),
        });
        let widened = widened.collect::<Result<Vec<_>>>()?;
        if widened != own {
            *input = Arc::new(named_as(input.as_ref().clone(), widened, &inputs.schema)?);
        }
    }
    // DataFusion's coercion starts from the union's own types, which were its first branch's.
    *union = Union::try_new_with_loose_types(std::mem::take(&mut union.inputs))?;
    Ok(())
}

/// Moves an aggregate or window function onto keys, or a SUM onto unrounded quotients. Gives the
/// kernel, if any, that turns its new result into the old.
fn call_on_keys(call: &mut Expr, inputs: &Inputs) -> Result<Option<Kernel>> {
    let (name, distinct, arguments) = match call {
        Expr::Alias(alias) => return call_on_keys(&mut alias.expr, inputs),
        Expr::AggregateFunction(call) => {
            order_by_keys(&mut call.params.order_by, inputs)?;
            (call.func.name(), call.params.distinct, &mut call.params.args)
        }
        Expr::WindowFunction(call) => {
            order_by_keys(&mut call.params.order_by, inputs)?;
            call.params.partition_by.iter_mut().try_for_each(|part| to_key(part, inputs))?;
            (call.fun.name(), call.params.distinct, &mut call.params.args)
        }
        _ => return Ok(None),
    };
    match (name, arguments.as_mut_slice()) {
        ("min" | "max", [value]) if let Some(collation) = key_collation(value, inputs)? => {
            *value = Kernel::Pack(collation).call([std::mem::take(value)]);
            return Ok(Some(Kernel::Unpack(collation)));
        }
        ("sum", [addend])
            if let Some((Kernel::Addend, [value])) = Kernel::of(addend)
                && let Some(precise) = values::unrounded(value, &inputs.schema) =>
        {
            let declared = eval::sum_type(&value.get_type(&inputs.schema)?).convert()?;
            *addend = Kernel::Addend.call([precise]);
            return Ok(Some(Kernel::Rounded(declared)));
        }
        ("count", values) if distinct => {
            values.iter_mut().try_for_each(|value| to_key(value, inputs))?
        }
        _ => {}
    }
    Ok(None)
}

/// Rewrites `calls` in place, and gives the expression that stands for each one's old result.
fn calls_on_keys(calls: &mut [Expr], inputs: &Inputs) -> Result<Vec<Expr>> {
    let results = calls.iter_mut().map(|call| {
        let (name, before) = (call.schema_name().to_string(), call.clone());
        let unpack = call_on_keys(call, inputs)?;
        if *call != before {
            *call = std::mem::take(call).unalias().alias(&name);
        }
        Ok(unpack.into_iter().fold(ident(name), |packed, unpack| unpack.call([packed])))
    });
    results.collect()
}

/// `outputs` of `plan`, under the names that `schema` gives them.
pub(crate) fn named_as(
    plan: LogicalPlan,
    outputs: Vec<Expr>,
    schema: &DFSchema,
) -> Result<LogicalPlan> {
    let named = outputs.into_iter().zip(schema.columns()).map(|(output, name)| match output {
        Expr::Column(same) if same == name => Expr::Column(same),
        other => other.alias_qualified(name.relation, name.name),
    });
    Ok(LogicalPlan::Projection(Projection::try_new(named.collect(), Arc::new(plan))?))
}

/// Groups by keys, and has the least text of each group stand for it.
fn group_by_keys(aggregate: Aggregate, inputs: &Inputs) -> Result<LogicalPlan> {
    let (mut groups, mut calls) = (aggregate.group_expr.clone(), aggregate.aggr_expr.clone());
    // A group that is named twice has one column.
    let mut seen = HashSet::new();
    groups.retain(|group| seen.insert(group.schema_name().to_string()));
    let results = calls_on_keys(&mut calls, inputs)?;
    let mut outputs = columns(&aggregate.schema);
    outputs.truncate(outputs.len() - results.len());
    for (position, (group, output)) in groups.iter_mut().zip(&mut outputs).enumerate() {
        if let Expr::GroupingSet(set) = group {
            for part in set.distinct_expr() {
                if key_collation(part, inputs)?.is_some() {
                    return not_impl_err!("ROLLUP and CUBE of collated text, such as {part}");
                }
            }
        } else if let Some(collation) = key_collation(group, inputs)? {
            let text = std::mem::take(group).unalias();
            *group = Kernel::Key(collation).call([text.clone()]).alias(format!("$key{position}"));
            calls.push(min(text).alias(format!("{GROUP_TEXT}{position}")));
            *output = ident(format!("{GROUP_TEXT}{position}"));
        }
    }
    if calls == aggregate.aggr_expr {
        return Ok(LogicalPlan::Aggregate(aggregate));
    }
    let on_keys = LogicalPlan::Aggregate(Aggregate::try_new(aggregate.input, groups, calls)?);
    named_as(on_keys, [outputs, results].concat(), &aggregate.schema)
}

fn window_by_keys(window: Window, inputs: &Inputs) -> Result<LogicalPlan> {
    let mut calls = window.window_expr.clone();
    let outputs = [columns(window.input.schema()), calls_on_keys(&mut calls, inputs)?].concat();
    if calls == window.window_expr {
        return Ok(LogicalPlan::Window(window));
    }
    named_as(LogicalPlan::Window(Window::try_new(calls, window.input)?), outputs, &window.schema)
}

//! Having the keys of a hash join's build side narrow the scan on its probe side.
//!
//! A join reads all of its build side before it asks the probe side for a row. The scan looks then
//! whether the keys are complete, and waits only a moment: if they are not, it reads everything.

use std::sync::Arc;

use connector_sdk::expr::Expr;
use connector_sdk::{FieldExt, eval};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::physical_expr::expressions::{CastExpr, Column};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;

use super::ScanExec;
use super::join_keys::{JoinKeys, JoinKeysExec};
use crate::meaning::Kernel;

type Plan = Arc<dyn ExecutionPlan>;
type Key = Arc<dyn PhysicalExpr>;

pub(crate) fn narrow_probe_sides(plan: Plan) -> Result<Plan> {
    let narrowed = plan.transform_up(|plan| {
        let Some(join) =
            plan.downcast_ref::<HashJoinExec>().filter(|join| needs_only_matches(join))
        else {
            return Ok(Transformed::no(plan));
        };
        let mut build = join.left().clone();
        for (build_key, probe_key) in join.on() {
            let Some((scan, key)) = source_of(join.right(), probe_key.clone()) else { continue };
            let (key, collation) = without_sort_key(&key);
            if let Some(value) = offered(scan, &key, collation)
                && let Some((gathering, keys)) = gather(&build, build_key.clone(), collation)?
            {
                scan.narrow_by(value, keys);
                build = gathering;
            }
        }
        let is_changed = !Arc::ptr_eq(&build, join.left());
        Ok(if is_changed {
            Transformed::yes(with_first_child(&plan, build)?)
        } else {
            Transformed::no(plan)
        })
    })?;
    Ok(narrowed.data)
}

/// Whether a row of the probe side that matches nothing has no effect.
fn needs_only_matches(join: &HashJoinExec) -> bool {
    use JoinType::*;
    matches!(join.join_type, Inner | Left | LeftSemi | RightSemi | LeftAnti | LeftMark)
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware
}

fn only_moves_rows(plan: &Plan) -> bool {
    (plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>()) && plan.fetch().is_none()
}

/// `key`, with each column replaced by what `column` gives for its position.
fn substituted(key: Key, column: impl Fn(usize) -> Option<Key>) -> Option<Key> {
    let replaced = key.transform_up(|part| match part.downcast_ref::<Column>() {
        Some(found) => column(found.index())
            .map(Transformed::yes)
            .ok_or_else(|| datafusion::common::internal_datafusion_err!("no such column")),
        None => Ok(Transformed::no(part)),
    });
    Some(replaced.ok()?.data)
}

fn column_at(position: usize) -> Key {
    Arc::new(Column::new("key", position))
}

/// The scan that a key of `plan` comes from, and the key in terms of its columns, if leaving a row
/// out there only leaves out rows with that key here.
fn source_of(plan: &Plan, key: Key) -> Option<(&ScanExec, Key)> {
    let projected = |projection: Option<&[usize]>, position: usize| {
        projection.map_or(Some(position), |kept| kept.get(position).copied())
    };
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        Some((scan, key))
    } else if plan.fetch().is_some() {
        None
    } else if only_moves_rows(plan) || plan.is::<JoinKeysExec>() {
        source_of(plan.children().first()?, key)
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        source_of(
            projection.input(),
            substituted(key, |at| Some(projection.expr().get(at)?.expr.clone()))?,
        )
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        source_of(
            filter.input(),
            substituted(key, |at| projected(filter.projection().as_deref(), at).map(column_at))?,
        )
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let groups = Some(aggregate.group_expr())
            .filter(|groups| groups.is_single() && aggregate.limit_options().is_none())?;
        source_of(aggregate.input(), substituted(key, |at| Some(groups.expr().get(at)?.0.clone()))?)
    } else {
        let join = plan.downcast_ref::<HashJoinExec>()?;
        let (left, right, width) = (join.left(), join.right(), join.left().schema().fields().len());
        // Each is a side that the join gives rows of, and where its columns are among the join's.
        let sides = match join.join_type {
            JoinType::Inner => vec![(left, 0), (right, width)],
            JoinType::LeftSemi => vec![(left, 0)],
            JoinType::RightSemi => vec![(right, 0)],
            _ => vec![],
        };
        sides.into_iter().find_map(|(side, start)| {
            let own = |at| {
                projected(join.projection.as_deref(), at)?
                    .checked_sub(start)
                    .filter(|at| *at < side.schema().fields().len())
            };
            source_of(side, substituted(key.clone(), |at| own(at).map(column_at))?)
        })
    }
}

fn kernel_of(key: &Key) -> Option<(&Kernel, &Key)> {
    let call = key.downcast_ref::<ScalarFunctionExpr>()?;
    Some((call.fun().inner().downcast_ref()?, call.args().first()?))
}

/// The text behind a sort key and its collation, or else the key itself.
fn without_sort_key(key: &Key) -> (Key, Option<&'static str>) {
    match kernel_of(key) {
        Some((Kernel::Key(collation), text)) => (text.clone(), Some(collation)),
        _ => (key.clone(), None),
    }
}

/// The key as the scan can be told of it: one of its table's columns, perhaps widened.
fn offered(scan: &ScanExec, key: &Key, collation: Option<&str>) -> Option<Expr> {
    if let Some(cast) = key.downcast_ref::<CastExpr>() {
        let value = offered(scan, cast.expr(), collation)?;
        return eval::is_lossless(&value.data_type().ok()?, cast.cast_type())
            .then(|| Expr::Cast(value.into(), cast.cast_type().clone()));
    }
    let field = scan.narrowing_column(key.downcast_ref::<Column>()?.index())?;
    (field.collation() == collation).then_some(Expr::Column(field))
}

/// `plan`, now gathering its `key`. That is done below any exchange, so that the keys are complete
/// as soon as one part of the join has all its rows.
fn gather(plan: &Plan, key: Key, collation: Option<&str>) -> Result<Option<(Plan, Arc<JoinKeys>)>> {
    let below = match plan.downcast_ref::<ProjectionExec>() {
        Some(projection) => {
            substituted(key.clone(), |at| Some(projection.expr().get(at)?.expr.clone()))
        }
        None => only_moves_rows(plan).then(|| key.clone()),
    };
    if let (Some(below), [input]) = (
        below.filter(|key| !datafusion::physical_expr_common::physical_expr::is_volatile(key)),
        &plan.children()[..],
    ) {
        let gathering = gather(input, below, collation)?;
        return gathering
            .map(|(input, keys)| Ok((with_first_child(plan, input)?, keys)))
            .transpose();
    }
    let (key, own) = without_sort_key(&key);
    let gathering = JoinKeysExec::new(plan.clone(), key);
    let keys = gathering.keys.clone();
    Ok((own == collation).then(|| (Arc::new(gathering) as Plan, keys)))
}

fn with_first_child(plan: &Plan, child: Plan) -> Result<Plan> {
    let mut first = Some(child);
    Ok(plan
        .clone()
        .map_children(|own| Ok(first.take().map_or(Transformed::no(own), Transformed::yes)))?
        .data)
}

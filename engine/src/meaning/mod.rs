//! Making DataFusion mean what the SDK means, so that pushing work down cannot change an answer.
//!
//! - While SQL is planned, arithmetic, SUM and AVG become the SDK's kernels (`planner`).
//! - Before DataFusion coerces types, the sides of each comparison are widened as the SDK widens
//!   them (`compare`), and collated text is replaced by its sort key wherever it is compared,
//!   grouped, ordered or joined (`rule`). The optimizer then reasons about keys, which are bytes.
//! - So are casts, choices and calls (`values`), and subqueries that a join would get wrong (`subquery`).

mod compare;
mod kernel;
mod lineage;
mod planner;
mod rule;
mod store;
mod subquery;
mod values;
mod zeros;

use std::sync::Arc;

use connector_sdk::Scalar;
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::{SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::Expr;
use datafusion::optimizer::Analyzer;

pub(crate) use compare::original_text;
pub(crate) use kernel::Kernel;
pub(crate) use lineage::{FILE_COLUMN, Lineage, is_year};
pub(crate) use planner::{Types, arrow_type};
pub(crate) use rule::named_as;
pub(crate) use store::stored_in;

use crate::error::Convert;

pub(crate) fn install(builder: SessionStateBuilder) -> SessionStateBuilder {
    lineage::OF_CONSTANTS.register();
    let mut planners = SessionStateDefaults::default_expr_planners();
    planners.insert(0, Arc::new(planner::Operators));
    let mut rules = Analyzer::new().rules;
    rules.insert(rules.len() - 1, Arc::new(rule::Meanings));
    builder
        .with_expr_planners(planners)
        .with_analyzer_rules(rules)
        .with_optimizer_rule(Arc::new(zeros::BothZeros))
}

pub(crate) fn to_scalar(value: &ScalarValue) -> Result<Scalar> {
    Scalar::at(&value.to_array()?, 0).convert()
}

fn to_literal(value: &Scalar) -> Result<Expr> {
    Ok(Expr::Literal(ScalarValue::try_from_array(value.array(), 0)?, None))
}

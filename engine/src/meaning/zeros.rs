//! DataFusion's IN looks floats up by their bits, so that `-0.0` would not find `0.0`.

use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

/// Has a list with one zero hold both. It follows the optimizer, which makes lists of ORs too.
#[derive(Debug)]
pub(super) struct BothZeros;

impl OptimizerRule for BothZeros {
    fn name(&self) -> &str {
        "both_zeros"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform(complete)?.update_data(|expr| name.restore(expr)))
        })
    }
}

fn complete(expr: Expr) -> Result<Transformed<Expr>> {
    let Expr::InList(mut within) = expr else { return Ok(Transformed::no(expr)) };
    let zeros = within.list.iter().find_map(both_zeros).into_iter().flatten();
    let missing: Vec<_> = zeros.filter(|zero| !within.list.contains(zero)).collect();
    let is_changed = !missing.is_empty();
    within.list.extend(missing);
    Ok(Transformed::new_transformed(Expr::InList(within), is_changed))
}

/// `0.0` and `-0.0` of its type, if `value` is one of them.
fn both_zeros(value: &Expr) -> Option<[Expr; 2]> {
    match value {
        Expr::Literal(ScalarValue::Float32(Some(0.0)), _) => Some([0.0_f32, -0.0].map(lit)),
        Expr::Literal(ScalarValue::Float64(Some(0.0)), _) => Some([0.0_f64, -0.0].map(lit)),
        _ => None,
    }
}

/// A constant that is compared has no sign on its zero, since the optimizer too goes by the bits.
pub(super) fn unsigned(value: Expr) -> Expr {
    both_zeros(&value).map_or(value, |[positive, _]| positive)
}

//! Rewriting comparisons, so that their sides have one type and collated text is its sort key.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use connector_sdk::Collation;
use connector_sdk::eval::{self, Operand};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::metadata::FieldMetadata;
use datafusion::common::{DFSchema, ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Between, Case, InList, InSubquery, Like, SetComparison};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, LogicalPlanBuilder, Operator, Subquery, binary_expr, cast,
};

use super::lineage::{Inputs, Lineage};
use super::{Kernel, to_literal, to_scalar};
use crate::error::Convert;

const TEXT: &str = "text";

/// The text that a constant sort key was made from, which is what a connector is offered.
pub(crate) fn original_text(key: &Expr) -> Option<&str> {
    let Expr::Literal(_, Some(metadata)) = key else { return None };
    metadata.inner().get(TEXT).map(String::as_str)
}

pub(super) fn operand(expr: &Expr, schema: &DFSchema) -> Result<Operand> {
    Ok(match expr {
        Expr::Literal(value, _) => Operand::Constant(to_scalar(value)?),
        _ => Operand::Varying(expr.get_type(schema)?),
    })
}

/// `expr` as another type, by the SDK's cast.
pub(super) fn convert(expr: Expr, to: &DataType, schema: &DFSchema) -> Result<Expr> {
    Ok(match (expr.get_type(schema)?, expr) {
        (from, same) if from == *to => same,
        (_, Expr::Literal(value, _)) => to_literal(&to_scalar(&value)?.cast(to).convert()?)?,
        // The optimizer can see through DataFusion's own cast.
        (from, other) if eval::is_lossless(&from, to) => cast(other, to.clone()),
        (_, other) => Kernel::Cast(to.clone()).call([other]),
    })
}

fn is_plain(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_numeric()
        || data_type.is_string()
        || data_type.is_binary()
        || matches!(data_type, Null | Boolean | Date32 | Date64 | Timestamp(..))
}

/// One side of a comparison, and the columns that it can name.
pub(super) type Side<'a> = (Expr, &'a Inputs);

#[derive(Default)]
pub(super) struct Comparer {
    /// The first text seen for each key. The optimizer tells constants apart by their metadata too,
    /// so equal keys must carry the same text.
    texts: HashMap<(&'static str, Vec<u8>), String>,
}

impl Comparer {
    /// Rewrites one node of an expression whose operands are done.
    pub fn rewrite(&mut self, expr: Expr, inputs: &Inputs) -> Result<Expr> {
        use Operator::*;
        Ok(match expr {
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom),
                right,
            }) => self.compare(*left, op, *right, inputs)?,
            Expr::Between(Between { expr, negated, low, high }) => {
                let above = self.compare((*expr).clone(), GtEq, *low, inputs)?;
                let within = above.and(self.compare(*expr, LtEq, *high, inputs)?);
                if negated { !within } else { within }
            }
            Expr::InList(InList { expr, list, negated }) => {
                let sides = [*expr].into_iter().chain(list).map(|side| (side, inputs));
                let mut sides = self.unify(sides.collect())?;
                sides.remove(0).in_list(sides, negated)
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let (expr, subquery) = self.against_subquery(*expr, subquery, inputs)?;
                Expr::InSubquery(InSubquery { expr: expr.into(), subquery, negated })
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                let (expr, subquery) = self.against_subquery(*expr, subquery, inputs)?;
                Expr::SetComparison(SetComparison { expr: expr.into(), subquery, op, quantifier })
            }
            Expr::Case(case) => Expr::Case(self.case(case, inputs)?),
            Expr::Like(like) if !like.case_insensitive => self::like(like, inputs)?,
            Expr::Cast(written) => {
                let to = written.field.data_type();
                if is_plain(to) && is_plain(&written.expr.get_type(&inputs.schema)?) {
                    convert(*written.expr, to, &inputs.schema)?
                } else {
                    Expr::Cast(written)
                }
            }
            Expr::ScalarFunction(call) if matches!(call.name(), "greatest" | "least") => {
                let lineage =
                    call.args.iter().map(|argument| inputs.lineage(argument)).reduce(Lineage::or);
                match lineage.unwrap_or_default().collation()?.map(Collation::name) {
                    Some(name) => {
                        let packed = call
                            .args
                            .into_iter()
                            .map(|argument| Kernel::Pack(name).call([argument]));
                        Kernel::Unpack(name).call([call.func.call(packed.collect())])
                    }
                    None => Expr::ScalarFunction(call),
                }
            }
            other => other,
        })
    }

    fn compare(&mut self, left: Expr, op: Operator, right: Expr, inputs: &Inputs) -> Result<Expr> {
        let (left, right) = self.pair((left, inputs), (right, inputs))?;
        Ok(binary_expr(left, op, right))
    }

    pub fn pair(&mut self, left: Side, right: Side) -> Result<(Expr, Expr)> {
        let mut sides = self.unify(vec![left, right])?;
        Ok((sides.remove(0), sides.remove(0)))
    }

    /// The same sides, in a form that DataFusion compares as the SDK compares the originals.
    fn unify(&mut self, sides: Vec<Side>) -> Result<Vec<Expr>> {
        let operands = sides.iter().map(|(side, inputs)| operand(side, &inputs.schema));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        if !operands.iter().all(|operand| is_plain(operand.data_type())) {
            return Ok(sides.into_iter().map(|(side, _)| side).collect());
        }
        let common = eval::comparison_type(&operands).convert()?;
        let lineage = sides.iter().map(|(side, inputs)| inputs.lineage(side)).reduce(Lineage::or);
        let collation =
            if common.is_string() { lineage.unwrap_or_default().collation()? } else { None };
        let unified = sides.into_iter().map(|(side, inputs)| {
            let side = convert(side, &common, &inputs.schema)?;
            Ok(match collation {
                Some(collation) => self.key(side, collation),
                None => side,
            })
        });
        unified.collect()
    }

    fn key(&mut self, text: Expr, collation: &'static Collation) -> Expr {
        let constant =
            if let Expr::Literal(value, _) = &text { value.try_as_str().flatten() } else { None };
        let Some(constant) = constant else { return Kernel::Key(collation.name()).call([text]) };
        let mut key = Vec::new();
        collation.append_key(constant, &mut key);
        let first =
            self.texts.entry((collation.name(), key.clone())).or_insert_with(|| constant.into());
        let metadata = FieldMetadata::from(BTreeMap::from([(TEXT.to_string(), first.clone())]));
        Expr::Literal(ScalarValue::BinaryView(Some(key)), Some(metadata))
    }

    fn against_subquery(
        &mut self,
        value: Expr,
        subquery: Subquery,
        inputs: &Inputs,
    ) -> Result<(Expr, Subquery)> {
        let [column] = &subquery.subquery.schema().columns()[..] else {
            return Ok((value, subquery));
        };
        let (column, within) =
            (Expr::Column(column.clone()), Inputs::from_output(&subquery.subquery));
        let (value, compared) = self.pair((value, inputs), (column.clone(), &within))?;
        if compared == column {
            return Ok((value, subquery));
        }
        let plan = LogicalPlanBuilder::new_from_arc(subquery.subquery.clone())
            .project([compared.alias("$compared")])?;
        Ok((value, subquery.with_plan(Arc::new(plan.build()?))))
    }

    fn case(&mut self, mut case: Case, inputs: &Inputs) -> Result<Case> {
        if let Some(value) = case.expr.take() {
            for (when, _) in &mut case.when_then_expr {
                **when =
                    self.compare((*value).clone(), Operator::Eq, std::mem::take(when), inputs)?;
            }
        }
        // DataFusion would make a decimal of a float, or cut one that is wide.
        let thens = case.when_then_expr.iter_mut().map(|(_, then)| then);
        let mut results: Vec<_> = thens.chain(&mut case.else_expr).collect();
        let types = results
            .iter()
            .map(|result| result.get_type(&inputs.schema))
            .collect::<Result<Vec<_>>>()?;
        if types.iter().all(|data_type| data_type.is_numeric() || data_type.is_null()) {
            let common =
                eval::comparison_type(&types.into_iter().map(Operand::Varying).collect::<Vec<_>>())
                    .convert()?;
            for result in &mut results {
                ***result = convert(std::mem::take(*result), &common, &inputs.schema)?;
            }
        }
        Ok(case)
    }
}

fn like(like: Like, inputs: &Inputs) -> Result<Expr> {
    let lineage = inputs.lineage(&like.expr).or(inputs.lineage(&like.pattern));
    let Some(collation) = lineage.collation()? else { return Ok(Expr::Like(like)) };
    if like.escape_char.is_some_and(|escape| escape != '\\') {
        return not_impl_err!("an ESCAPE character other than the backslash");
    }
    let matches = Kernel::Like(collation.name()).call([*like.expr, *like.pattern]);
    Ok(if like.negated { !matches } else { matches })
}

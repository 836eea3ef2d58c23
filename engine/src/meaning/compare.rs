//! Rewriting comparisons, so that their sides have one type and collated text is its sort key.

use std::collections::{BTreeMap, HashMap};

use connector_sdk::Collation;
use connector_sdk::eval::{self, Operand};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::metadata::FieldMetadata;
use datafusion::common::{DFSchema, ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Between, Case, InList, InSubquery, Like, SetComparison};
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Operator, Subquery, binary_expr, lit,
};

use super::lineage::{Inputs, Lineage};
use super::values::{convert, convert_shown, is_plain, numbered, precise};
use super::{Kernel, subquery, to_scalar, zeros};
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
                let (value, count) = (sides.remove(0), sides.len());
                // The optimizer merges lists as if NULL were one more value.
                sides.retain(
                    |item| !matches!(item, Expr::Literal(constant, _) if constant.is_null()),
                );
                let unknown = (sides.len() < count).then(|| lit(ScalarValue::Boolean(None)));
                match (sides.is_empty(), unknown) {
                    (true, Some(unknown)) => unknown,
                    (_, Some(unknown)) => binary_expr(
                        value.in_list(sides, negated),
                        if negated { And } else { Or },
                        unknown,
                    ),
                    (_, None) => value.in_list(sides, negated),
                }
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let (expr, subquery) = self.against_subquery(*expr, subquery, inputs)?;
                Expr::InSubquery(InSubquery { expr: expr.into(), subquery, negated })
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                let (expr, subquery) = self.against_subquery(*expr, subquery, inputs)?;
                Expr::SetComparison(SetComparison { expr: expr.into(), subquery, op, quantifier })
            }
            Expr::Case(mut case) if let Some(value) = case.expr.clone() => {
                for (when, _) in &mut case.when_then_expr {
                    **when = self.compare((*value).clone(), Eq, std::mem::take(when), inputs)?;
                }
                Expr::Case(Case { expr: None, ..case })
            }
            Expr::Like(like) => self::like(like, inputs)?,
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (And | Or), right })
                if would_lose_null(&left, op, &right) =>
            {
                binary_expr(*left, op, Kernel::Cast(DataType::Boolean).call([*right]))
            }
            Expr::ScalarSubquery(inner) => Expr::ScalarSubquery(subquery::scalar(inner)?),
            Expr::Exists(exists) => {
                subquery::check_joinable(&exists.subquery).map(|()| Expr::Exists(exists))?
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
        let is_number =
            |(side, inputs): &Side| side.get_type(&inputs.schema).is_ok_and(|it| it.is_numeric());
        let has_number = sides.iter().any(is_number);
        let has_year = sides.iter().any(|(side, inputs)| inputs.lineage(side).is_year);
        let meant = sides.into_iter().map(|(side, inputs)| {
            let side = if has_year { whole_year(side) } else { side };
            Ok((
                precise(if has_number { numbered(side, inputs)? } else { side }, &inputs.schema),
                inputs,
            ))
        });
        let sides = meant.collect::<Result<Vec<_>>>()?;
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
            let side = match common.is_binary() {
                true => convert_shown(side, &common, inputs)?,
                false => convert(side, &common, &inputs.schema)?,
            };
            Ok(match collation {
                Some(collation) => self.key(side, collation),
                None => zeros::unsigned(side),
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
        subquery::check_joinable(&subquery)?;
        let [column] = &subquery.subquery.schema().columns()[..] else {
            return Ok((value, subquery));
        };
        let (column, within) =
            (Expr::Column(column.clone()), Inputs::from_output(&subquery.subquery));
        let (value, compared) = self.pair((value, inputs), (column, &within))?;
        // Always under a new name: ANY and ALL would take a column that the outer query has too for
        // the outer one.
        Ok((value, subquery::with_column(&subquery, compared)?))
    }
}

/// Beside a YEAR, a constant of two digits is one of the years 1970 to 2069. The number 0 stays.
fn whole_year(side: Expr) -> Expr {
    let short = match &side {
        Expr::Literal(ScalarValue::Int64(year), _) => year.filter(|year| *year != 0),
        Expr::Literal(text, _) => {
            text.try_as_str().flatten().filter(|it| it.len() <= 2).and_then(|it| it.parse().ok())
        }
        _ => None,
    };
    match short {
        Some(year @ 0..70) => lit(2000 + year),
        Some(year @ 70..100) => lit(1900 + year),
        _ => side,
    }
}

/// The value that `expr` looks for in a list, and whether it wants it missing.
fn list_test(expr: &Expr) -> Option<(&Expr, bool)> {
    match expr {
        Expr::InList(list) => Some((&list.expr, list.negated)),
        Expr::Not(test) => list_test(test).map(|(value, negated)| (value, !negated)),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, .. }) => Some((left, false)),
        // Only the last term is looked at, to keep a long chain linear.
        Expr::BinaryExpr(BinaryExpr { op: Operator::Or, right, .. }) => list_test(right),
        _ => None,
    }
}

/// Whether the optimizer might merge two lists into a constant, which is wrong for a NULL value.
fn would_lose_null(left: &Expr, op: Operator, right: &Expr) -> bool {
    let (Some((left, lacks_left)), Some((right, lacks_right))) =
        (list_test(left), list_test(right))
    else {
        return false;
    };
    left == right
        && if op == Operator::And {
            !(lacks_left && lacks_right)
        } else {
            lacks_left || lacks_right
        }
}

fn like(like: Like, inputs: &Inputs) -> Result<Expr> {
    let as_text = |side: Box<Expr>| match side.get_type(&inputs.schema)? {
        binary if binary.is_binary() => {
            not_impl_err!("LIKE on a binary string; CAST it AS CHAR first")
        }
        _ => convert_shown(*side, &DataType::Utf8View, inputs).map(Box::new),
    };
    let like = Like { expr: as_text(like.expr)?, pattern: as_text(like.pattern)?, ..like };
    let lineage = inputs.lineage(&like.expr).or(inputs.lineage(&like.pattern)).into_text();
    let Some(collation) = lineage.collation()? else { return Ok(Expr::Like(like)) };
    if like.escape_char.is_some_and(|escape| escape != '\\') {
        return not_impl_err!("an ESCAPE character other than the backslash");
    }
    let matches = Kernel::Like(collation.name()).call([*like.expr, *like.pattern]);
    Ok(if like.negated { !matches } else { matches })
}

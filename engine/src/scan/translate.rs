//! From DataFusion's expressions, as `meaning` left them, to the SDK's.

use connector_sdk::eval::Builtin;
use connector_sdk::expr::{self as sdk, Comparison};
use connector_sdk::{Collation, Error, FieldExt, Scalar, eval};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, SortExpr, ident};

use crate::error::Convert;
use crate::functions::builtin_of;
use crate::meaning::{Kernel, original_text, to_scalar};
use datafusion::common::DFSchema;

/// The SDK's expression, or why there is none.
pub(super) type Translated<T = sdk::Expr> = Result<T, String>;

/// An expression of `input`, whose columns are those of `columns`, that a connector must evaluate.
pub(crate) fn translate(
    expr: &Expr,
    input: &DFSchema,
    columns: &Schema,
) -> connector_sdk::Result<sdk::Expr> {
    let by_position = expr.clone().transform_up(|expr| {
        let Expr::Column(column) = &expr else { return Ok(Transformed::no(expr)) };
        let position = input.index_of_column(column)?;
        let (named, seen) = (ident(position.to_string()), input.field(position).data_type());
        Ok(Transformed::yes(match columns.fields().get(position) {
            // The plan shows instants in the session's zone.
            Some(own) if own.data_type() != seen => Kernel::Cast(seen.clone()).call([named]),
            _ => named,
        }))
    });
    let refusal =
        |why| Error::unsupported(format!("{} is not supported here: {why}", as_written(expr)));
    if input.fields().len() != columns.fields().len() {
        return Err(refusal("it reads more than the table's own columns".into()));
    }
    Translator(columns).expr(&by_position.convert()?.data).map_err(refusal)
}

/// Translates expressions whose columns are named by their position in this schema.
pub(super) struct Translator<'a>(pub &'a Schema);

impl Translator<'_> {
    pub fn expr(&self, expr: &Expr) -> Translated {
        let boxed = |operand: &Expr| self.expr(operand).map(Box::new);
        let negated = |negated: bool, expr: sdk::Expr| {
            if negated { sdk::Expr::Not(expr.into()) } else { expr }
        };
        Ok(match expr {
            Expr::Alias(alias) => self.expr(&alias.expr)?,
            Expr::Column(column) => {
                let field = column
                    .name
                    .parse()
                    .ok()
                    .and_then(|position: usize| self.0.fields().get(position));
                sdk::Expr::Column(field.ok_or_else(|| unknown(expr))?.clone())
            }
            Expr::Literal(value, _) => {
                sdk::Expr::Literal(to_scalar(value).map_err(|error| error.to_string())?)
            }
            Expr::Cast(cast) => {
                let (value, to) = (boxed(&cast.expr)?, cast.field.data_type());
                if !eval::is_lossless(&data_type(&value)?, to) {
                    return Err(format!("a cast to {to} can lose data"));
                }
                sdk::Expr::Cast(value, to.clone())
            }
            Expr::Not(value) => sdk::Expr::Not(boxed(value)?),
            Expr::IsNull(value) => sdk::Expr::IsNull(self.key_or_value(value)?.into()),
            Expr::IsNotNull(value) => {
                negated(true, sdk::Expr::IsNull(self.key_or_value(value)?.into()))
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                sdk::Expr::And(boxed(left)?, boxed(right)?)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                sdk::Expr::Or(boxed(left)?, boxed(right)?)
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let comparison =
                    comparison(*op).ok_or_else(|| format!("the SDK has no operator {op}"))?;
                let [left, right] =
                    self.compared(&[left, right])?.try_into().map_err(|_| unknown(expr))?;
                negated(
                    *op == Operator::IsDistinctFrom,
                    sdk::Expr::Compare(comparison, left.into(), right.into()),
                )
            }
            Expr::InList(within) => {
                let sides: Vec<_> = [&*within.expr].into_iter().chain(&within.list).collect();
                let mut sides = self.compared(&sides)?;
                let value = sides.remove(0).into();
                let constant =
                    |item| if let sdk::Expr::Literal(item) = item { Some(item) } else { None };
                let list = sides.into_iter().map(constant).collect::<Option<_>>();
                negated(
                    within.negated,
                    sdk::Expr::In(value, list.ok_or("the list is not all constants")?),
                )
            }
            Expr::Like(like)
                if !like.case_insensitive
                    && like.escape_char.is_none_or(|escape| escape == '\\') =>
            {
                negated(like.negated, self.like(&like.expr, &like.pattern, None)?)
            }
            Expr::Case(case) if case.expr.is_none() => self.case(case)?,
            _ if let Some((function, arguments)) = builtin_of(expr) => {
                self.call(function, arguments)?
            }
            _ => match Kernel::of(expr) {
                Some((Kernel::Quotient, sides)) => self.call(
                    Builtin::named(eval::QUOTIENT).map_err(|error| error.to_string())?,
                    sides,
                )?,
                Some((Kernel::Arithmetic(op), [left, right])) => {
                    sdk::Expr::Arithmetic(*op, boxed(left)?, boxed(right)?)
                }
                Some((Kernel::Cast(to), [value])) if data_type(&self.expr(value)?)? == *to => {
                    self.expr(value)?
                }
                Some((Kernel::Cast(to), [value])) => sdk::Expr::Cast(boxed(value)?, to.clone()),
                Some((Kernel::Like(collation), [text, pattern])) => {
                    self.like(text, pattern, Some(collation))?
                }
                Some((Kernel::Unpack(collation), [packed]))
                    if let Some((Kernel::Pack(_), [text])) = Kernel::of(packed) =>
                {
                    let text = self.expr(text)?;
                    same_collation(&text, Some(collation))?;
                    text
                }
                _ => return Err(unknown(expr)),
            },
        })
    }

    fn call(&self, function: &'static Builtin, arguments: &[Expr]) -> Translated {
        let call = sdk::Expr::Call(
            function,
            arguments.iter().map(|it| self.expr(it)).collect::<Translated<_>>()?,
        );
        data_type(&call).map(|_| call)
    }

    fn case(&self, case: &Case) -> Translated {
        let branches =
            case.when_then_expr.iter().map(|(when, then)| Ok((self.expr(when)?, self.expr(then)?)));
        let branches = branches.collect::<Translated<Vec<_>>>()?;
        let common = data_type(&branches.first().ok_or("it has no branch")?.1)?;
        let otherwise = case
            .else_expr
            .as_ref()
            .map_or(Ok(sdk::Expr::Literal(Scalar::null(&common))), |it| self.expr(it))?;
        let results = branches.iter().map(|(_, then)| then).chain([&otherwise]);
        let have_one_type =
            results.into_iter().all(|result| data_type(result).is_ok_and(|it| it == common));
        match have_one_type {
            true => Ok(sdk::Expr::Case(branches, otherwise.into())),
            false => Err("its results have different types".into()),
        }
    }

    pub fn sort_key(&self, key: &SortExpr) -> Translated<sdk::SortKey> {
        Ok(sdk::SortKey {
            expr: self.ordered(&key.expr)?,
            descending: !key.asc,
            nulls_first: key.nulls_first,
        })
    }

    /// A value that is sorted or grouped: a key, or something that needs none.
    pub fn ordered(&self, expr: &Expr) -> Translated {
        let (value, planned) = (self.key_or_value(expr)?, key_collation(expr));
        let needs_no_key = matches!(&value, sdk::Expr::Column(field) if field.is_trimmed())
            && collation(&value)?.is_none_or(Collation::is_binary);
        if !(planned.is_none() && needs_no_key) {
            same_collation(&value, planned)?;
        }
        Ok(value)
    }

    /// The text behind a key, or else the value itself.
    fn key_or_value(&self, expr: &Expr) -> Translated {
        match (Kernel::of(expr), original_text(expr)) {
            (Some((Kernel::Key(_) | Kernel::Pack(_), [text])), _) => self.expr(text),
            (_, Some(text)) => Ok(sdk::Expr::Literal(text.into())),
            _ => self.expr(expr),
        }
    }

    /// The sides of a comparison, if the SDK would compare them as the plan does.
    fn compared(&self, sides: &[&Expr]) -> Translated<Vec<sdk::Expr>> {
        let planned = sides.iter().find_map(|side| key_collation(side));
        let mut values =
            sides.iter().map(|side| self.key_or_value(side)).collect::<Translated<Vec<_>>>()?;
        let varying = values.iter().find(|value| !matches!(value, sdk::Expr::Literal(_))).cloned();
        let common = data_type(&varying.ok_or("it compares only constants")?)?;
        for value in &mut values {
            match value {
                sdk::Expr::Literal(constant) if constant.value().is_null() => {
                    *constant = Scalar::null(&common)
                }
                sdk::Expr::Literal(constant)
                    if eval::is_lossless(constant.data_type(), &common) =>
                {
                    *constant = constant.cast(&common).map_err(|error| error.to_string())?;
                }
                sdk::Expr::Literal(_) => {
                    return Err("a constant is known only by its sort key".into());
                }
                _ if data_type(value)? != common => {
                    return Err("its sides have different types".into());
                }
                _ => same_collation(value, planned)?,
            }
        }
        Ok(values)
    }

    fn like(&self, text: &Expr, pattern: &Expr, planned: Option<&str>) -> Translated {
        let constant = if let Expr::Literal(pattern, _) = pattern {
            pattern.try_as_str().flatten()
        } else {
            None
        };
        let text = self.expr(text)?;
        same_collation(&text, planned)?;
        Ok(sdk::Expr::Like(text.into(), constant.ok_or("the pattern is not a constant")?.into()))
    }
}

fn key_collation(expr: &Expr) -> Option<&'static str> {
    match Kernel::of(expr) {
        Some((Kernel::Key(collation) | Kernel::Pack(collation), _)) => Some(collation),
        _ => None,
    }
}

fn collation(value: &sdk::Expr) -> Translated<Option<&'static Collation>> {
    if data_type(value)?.is_string() {
        value.collation().map_err(|error| error.to_string())
    } else {
        Ok(None)
    }
}

/// The SDK takes a value's collation from its column, and the plan may have chosen another.
fn same_collation(value: &sdk::Expr, planned: Option<&str>) -> Translated<()> {
    match collation(value)?.map(Collation::name) == planned {
        true => Ok(()),
        false => Err(format!("{value} is not compared under its own collation")),
    }
}

fn data_type(value: &sdk::Expr) -> Translated<DataType> {
    value.data_type().map_err(|error| error.to_string())
}

fn comparison(op: Operator) -> Option<Comparison> {
    Some(match op {
        Operator::Eq => Comparison::Eq,
        Operator::NotEq => Comparison::NotEq,
        Operator::Lt => Comparison::Lt,
        Operator::LtEq => Comparison::LtEq,
        Operator::Gt => Comparison::Gt,
        Operator::GtEq => Comparison::GtEq,
        Operator::IsNotDistinctFrom | Operator::IsDistinctFrom => Comparison::NullSafeEq,
        _ => return None,
    })
}

fn unknown(expr: &Expr) -> String {
    match expr {
        Expr::ScalarFunction(call) => format!("the SDK has no function {}", call.name()),
        other => format!("the SDK has no {} expression", other.variant_name()),
    }
}

/// An expression for EXPLAIN, without the sort keys and widenings that its user did not write.
pub(super) fn as_written(expr: &Expr) -> String {
    let plain = expr.clone().transform_up(|expr| {
        Ok(Transformed::yes(match (Kernel::of(&expr), original_text(&expr), &expr) {
            (Some((Kernel::Key(_) | Kernel::Pack(_) | Kernel::Addend, [value])), ..) => {
                value.clone()
            }
            (_, Some(text), _) => ident(Scalar::from(text).to_string()),
            (.., Expr::Column(column)) => ident(&column.name),
            (.., Expr::Alias(alias)) => (*alias.expr).clone(),
            _ => expr,
        }))
    });
    plain.as_ref().map_or(expr, |plain| &plain.data).human_display().to_string()
}

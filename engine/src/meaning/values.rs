//! Rewriting what computes a value: casts, choices, calls, and arithmetic on quotients.

use connector_sdk::Collation;
use connector_sdk::eval::{self, Builtin, Takes, common_type};
use connector_sdk::expr::Arithmetic;
use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{ScalarFunction, WindowFunction};
use datafusion::logical_expr::{
    Expr, ExprSchemable, WindowFrame, WindowFrameBound, WindowFrameUnits, cast, lit,
};

use super::lineage::{Inputs, Lineage, OF_CONSTANTS};
use super::{Kernel, to_literal, to_scalar};
use crate::error::Convert;
use crate::functions::{self, builtin_of};

/// Whether the SDK gives the type a meaning.
pub(super) fn is_plain(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_numeric()
        || data_type.is_string()
        || data_type.is_binary()
        || matches!(
            data_type,
            Null | Boolean | Date32 | Date64 | Timestamp(..) | Duration(TimeUnit::Microsecond)
        )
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

/// The same, but a time becomes text with as many digits of a second as its column has, and text
/// becomes the bytes of its own character set.
pub(super) fn convert_shown(mut expr: Expr, to: &DataType, inputs: &Inputs) -> Result<Expr> {
    let lineage = inputs.lineage(&expr);
    let is_shown = to.is_string() || to.is_binary();
    if let Some(digits) = lineage.fraction_digits.filter(|_| is_shown) {
        expr = Kernel::TimeText(digits).call([expr]);
    } else if lineage.is_bit && is_shown {
        return not_impl_err!("a BIT as text, which in TiDB is its bytes; add 0 for its number");
    } else if lineage.is_year && is_shown {
        let digits = convert(expr, &DataType::Utf8View, &inputs.schema)?;
        expr = functions::call("lpad", vec![digits, lit(4_i64), lit("0")])?;
    } else if to.is_binary()
        && let Ok(Some(collation)) = lineage.collation()
        && collation.has_encoding()
    {
        expr = Kernel::Encoded(collation.name()).call([expr]);
    }
    convert(expr, to, &inputs.schema)
}

/// An ENUM's or a SET's number, which is what ORDER BY and arithmetic take. Anything else stays.
pub(super) fn numbered(value: Expr, inputs: &Inputs) -> Result<Expr> {
    match inputs.lineage(&value).members {
        Some(members) => functions::call(eval::NUMBER_OF, vec![value.unalias(), lit(members)]),
        None => Ok(value),
    }
}

/// The same as a double, which is the type that was planned for text that is taken for a number.
fn as_number(value: Expr, inputs: &Inputs) -> Result<Expr> {
    match value.get_type(&inputs.schema)?.is_string() && inputs.lineage(&value).members.is_some() {
        true => convert(numbered(value, inputs)?, &DataType::Float64, &inputs.schema),
        false => Ok(value),
    }
}

/// A quotient, or arithmetic on one, before it was rounded to its type's digits. MySQL carries whole
/// words of nine digits through an expression, so that `2 / 3 * 100` is 66.6667 and not 66.6700.
pub(super) fn unrounded(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    if let Expr::Case(case) = expr
        && let ([(when, then)], None) = (&case.when_then_expr[..], &case.else_expr)
    {
        let when_then_expr = vec![(when.clone(), unrounded(then, schema)?.into())];
        return Some(Expr::Case(datafusion::logical_expr::Case { when_then_expr, ..case.clone() }));
    }
    match Kernel::of(expr)? {
        (Kernel::Arithmetic(Arithmetic::Divide), sides)
            if expr.get_type(schema).ok()?.is_decimal() =>
        {
            Some(Kernel::Quotient.call(sides))
        }
        (Kernel::Rounded(_), [precise]) => Some(precise.clone()),
        _ => None,
    }
}

pub(super) fn precise(expr: Expr, schema: &DFSchema) -> Expr {
    unrounded(&expr, schema).unwrap_or(expr)
}

/// Gives the values one type, so that any of them can be a result.
pub(super) fn unify_results<'a>(
    results: impl IntoIterator<Item = &'a mut Expr>,
    inputs: &Inputs,
) -> Result<()> {
    let results: Vec<_> = results.into_iter().collect();
    let types =
        results.iter().map(|result| result.get_type(&inputs.schema)).collect::<Result<Vec<_>>>()?;
    if types.iter().all(is_plain) {
        let common = common_type(&types).convert()?;
        for result in results {
            *result = convert_shown(std::mem::take(result), &common, inputs)?;
        }
    }
    Ok(())
}

/// Rewrites one node of an expression whose operands are done.
pub(super) fn rewrite(mut expr: Expr, inputs: &Inputs) -> Result<Expr> {
    let schema = &inputs.schema;
    if let Some((Kernel::Arithmetic(_) | Kernel::Addend, _)) = Kernel::of(&expr) {
        expr = expr.map_children(|side| as_number(side, inputs).map(Transformed::yes))?.data;
    }
    if let Some((Kernel::Arithmetic(op), sides)) = Kernel::of(&expr)
        && sides.iter().any(|side| unrounded(side, schema).is_some())
    {
        let sides: Vec<_> = sides.iter().map(|side| precise(side.clone(), schema)).collect();
        return Ok(Kernel::Rounded(expr.get_type(schema)?)
            .call([precise(Kernel::Arithmetic(*op).call(sides), schema)]));
    }
    let builtin = builtin_of(&expr).map(|(builtin, _)| builtin);
    Ok(match expr {
        Expr::Cast(written)
            if is_plain(written.field.data_type()) && is_plain(&written.expr.get_type(schema)?) =>
        {
            let (mut value, to) = (*written.expr, written.field.data_type());
            let lineage = inputs.lineage(&value);
            if to.is_numeric() {
                value = numbered(value, inputs)?;
            }
            if lineage.is_json() && !to.is_string() && !to.is_binary() {
                if to.is_integer() {
                    value = functions::call(eval::JSON_ROUNDED, vec![value])?;
                }
                convert(functions::call("json_unquote", vec![value])?, to, schema)?
            } else if to.is_string() && lineage.is_collated_unlike_constants() {
                let name = OF_CONSTANTS.name();
                Kernel::Unpack(name).call([Kernel::Pack(name).call([value])])
            } else if to.is_string() && (lineage.members.is_some() || lineage.is_json()) {
                // A call's result is only text.
                functions::call("concat", vec![value])?
            } else if value.get_type(schema)?.is_string() && to.is_integer() {
                // Storing '1.9' rounds it, but CAST cuts it.
                let exact = convert(value, &eval::decimal_type(35, 30), schema)?;
                convert(functions::call("truncate", vec![exact, lit(0_i64)])?, to, schema)?
            } else {
                convert_shown(
                    if to.is_numeric() { precise(value, schema) } else { value },
                    to,
                    inputs,
                )?
            }
        }
        Expr::Case(mut case) => {
            let thens = case.when_then_expr.iter_mut().map(|(_, then)| then);
            unify_results(thens.chain(&mut case.else_expr).map(Box::as_mut), inputs)?;
            Expr::Case(case)
        }
        Expr::ScalarFunction(call) if let Some(builtin) = builtin => {
            function(builtin, call, inputs)?
        }
        Expr::WindowFunction(call) => window(*call, inputs)?.into(),
        other => other,
    })
}

fn function(
    builtin: &Builtin,
    ScalarFunction { func, mut args }: ScalarFunction,
    inputs: &Inputs,
) -> Result<Expr> {
    let collation = || {
        args.iter()
            .map(|argument| inputs.lineage(argument))
            .reduce(Lineage::or)
            .unwrap_or_default()
            .collation()
    };
    match func.name() {
        "greatest" | "least" if let Some(name) = collation()?.map(Collation::name) => {
            let packed = args.into_iter().map(|argument| Kernel::Pack(name).call([argument]));
            return Ok(Kernel::Unpack(name).call([func.call(packed.collect())]));
        }
        "instr" | "locate"
            if let Some(collation) = collation()?.filter(|collation| !collation.is_binary()) =>
        {
            return not_impl_err!("{} under collation {}", func.name(), collation.name());
        }
        // Text is read as a stored date is, rounded to the second first.
        "date"
            if let [text] = &args[..]
                && text.get_type(&inputs.schema)?.is_string() =>
        {
            return convert(text.clone(), &DataType::Date32, &inputs.schema);
        }
        // Without the call, the part can be pushed down.
        eval::SIGNED_AS
            if let [part, time] = &args[..]
                && !matches!(time.get_type(&inputs.schema)?, DataType::Duration(_)) =>
        {
            return Ok(part.clone());
        }
        "coalesce" => unify_results(&mut args, inputs)?,
        _ => {}
    }
    for (position, argument) in args.iter_mut().enumerate() {
        let is_rounding = matches!(func.name(), "round" | "truncate" | "floor" | "ceil");
        *argument = match (builtin.takes(position), std::mem::take(argument)) {
            (Takes::Text, value) => convert_shown(value, &DataType::Utf8View, inputs)?,
            (Takes::Bytes, value) => convert_shown(value, &DataType::BinaryView, inputs)?,
            (Takes::Integer, value) => numbered(value, inputs)?,
            (takes, value) if is_rounding || takes == Takes::Double => {
                precise(as_number(value, inputs)?, &inputs.schema)
            }
            (_, value) if func.name() == "abs" => as_number(value, inputs)?,
            (_, value) => value,
        };
    }
    Ok(func.call(args))
}

fn window(mut call: WindowFunction, inputs: &Inputs) -> Result<WindowFunction> {
    let (name, params) = (call.fun.name(), &mut call.params);
    if let ("lag" | "lead", [value, _, default]) = (name, params.args.as_mut_slice()) {
        unify_results([value, default], inputs)?;
    }
    let is_float = |value: &Expr| {
        value.get_type(&inputs.schema).is_ok_and(|data_type| data_type.is_floating())
    };
    // DataFusion subtracts the values that leave a frame, which does not undo adding them.
    if name == "sum"
        && params.args.iter().any(is_float)
        && !params.window_frame.start_bound.is_unbounded()
    {
        return not_impl_err!("a moving SUM or AVG of floats; CAST them AS DECIMAL");
    }
    // It has no RANGE over sort keys. With no offset, GROUPS is the same frame.
    let is_text = |key: &datafusion::logical_expr::SortExpr| {
        key.expr.get_type(&inputs.schema).is_ok_and(|t| t.is_string() || t.is_binary())
    };
    let has_no_offset =
        |bound: &WindowFrameBound| bound.is_unbounded() || *bound == WindowFrameBound::CurrentRow;
    let frame = &params.window_frame;
    if matches!(frame.end_bound, WindowFrameBound::Following(ScalarValue::UInt64(Some(rows))) if rows > u32::MAX.into())
    {
        return not_impl_err!("a frame that ends so many rows on; use UNBOUNDED FOLLOWING");
    }
    if frame.units == WindowFrameUnits::Range
        && [&frame.start_bound, &frame.end_bound].into_iter().all(has_no_offset)
        && params.order_by.first().is_some_and(is_text)
    {
        let in_groups = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(_) => {
                WindowFrameBound::Preceding(ScalarValue::UInt64(None))
            }
            WindowFrameBound::Following(_) => {
                WindowFrameBound::Following(ScalarValue::UInt64(None))
            }
            WindowFrameBound::CurrentRow => WindowFrameBound::CurrentRow,
        };
        params.window_frame = WindowFrame::new_bounds(
            WindowFrameUnits::Groups,
            in_groups(&frame.start_bound),
            in_groups(&frame.end_bound),
        );
    }
    Ok(call)
}

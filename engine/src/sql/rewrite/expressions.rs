//! MySQL's operators and special forms, in terms that DataFusion plans rightly.

use connector_sdk::{Error, Result, eval};
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{BinaryOperator as Op, *};

use super::Now;
use crate::error::refuse;
use crate::functions;

/// What one node means, given that its operands are done.
pub(super) fn meant(expr: Expr, now: Now) -> Result<Expr> {
    let truths = |value: Box<Expr>| Box::new(truth(*value));
    Ok(match expr {
        Expr::Value(ValueWithSpan { value: Value::Number(number, _), .. })
            if number.contains(['e', 'E']) =>
        {
            cast(text(number), DataType::Double(ExactNumberInfo::None))
        }
        Expr::Value(ValueWithSpan {
            value: Value::SingleQuotedByteStringLiteral(bits), ..
        }) => {
            let not_bits = |_| Error::invalid(format!("b'{bits}' is not 1 to 64 bits"));
            number(u64::from_str_radix(&bits, 2).map_err(not_bits)?)
        }
        Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::BitwiseNot, expr } if matches!(&*expr, Expr::Function(call) if call.name.to_string() == "`^`") =>
        {
            return Err(Error::unsupported("a sign before ^ needs parentheses"));
        }
        // DataFusion's own negation wraps around.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if !matches!(*expr, Expr::Value(_) | Expr::Interval(_)) =>
        {
            binary(*expr, Op::Multiply, number(-1))
        }
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
            Expr::UnaryOp { op: UnaryOperator::Not, expr: truths(expr) }
        }
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => call("^", [*expr, number(-1)]),
        Expr::IsTrue(value) => Expr::IsTrue(truths(value)),
        Expr::IsNotTrue(value) => Expr::IsNotTrue(truths(value)),
        Expr::IsFalse(value) => Expr::IsFalse(truths(value)),
        Expr::IsNotFalse(value) => Expr::IsNotFalse(truths(value)),
        Expr::BinaryOp { left, op, right } => operator(*left, op, *right)?,
        Expr::InList { expr, list, negated } if matches!(*expr, Expr::Tuple(_)) => {
            let matches = list.into_iter().map(|row| operator((*expr).clone(), Op::Eq, row));
            let any = balanced(matches.collect::<Result<_>>()?, &Op::Or);
            if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: any.into() } } else { any }
        }
        Expr::Case { operand: None, conditions, else_result, .. } => {
            case(conditions.into_iter().map(|when| (when.condition, when.result)), else_result)
        }
        Expr::Cast { expr, data_type, .. } => match data_type {
            DataType::Char(Some(CharacterLength::IntegerLength { length, .. }))
            | DataType::Varchar(Some(CharacterLength::IntegerLength { length, .. })) => {
                call("left", [cast(*expr, DataType::Char(None)), number(length)])
            }
            DataType::Datetime(digits) => call(eval::ROUNDED, [*expr, number(digits.unwrap_or(0))]),
            DataType::Time(..) => return Err(Error::unsupported("CAST AS TIME is not supported")),
            // Storing a time in a date rounds it, but this cuts it.
            DataType::Date => call("date", [*expr]),
            other => cast(*expr, other),
        },
        Expr::Interval(interval) => {
            let amount = interval.value.to_string().replace(['\'', '"'], "");
            let takes_fraction = interval.leading_field == Some(DateTimeField::Second);
            let is_whole =
                amount.parse::<i64>().is_ok() || (takes_fraction && amount.parse::<f64>().is_ok());
            refuse([(!is_whole, "an INTERVAL that is not a whole constant")])?;
            Expr::Interval(interval)
        }
        Expr::Extract { field, expr, .. } => {
            let part = known(call(&field.to_string().to_lowercase(), [(*expr).clone()]))?;
            match field {
                DateTimeField::Hour
                | DateTimeField::Minute
                | DateTimeField::Second
                | DateTimeField::Microsecond => call(eval::SIGNED_AS, [part, *expr]),
                _ => part,
            }
        }
        Expr::Position { expr, r#in } => call("locate", [*expr, *r#in]),
        Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
            call("ceil", [*expr])
        }
        Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
            call("floor", [*expr])
        }
        Expr::Substring { expr, substring_from, substring_for, .. } => call(
            "substring",
            [Some(expr), substring_from, substring_for]
                .into_iter()
                .flatten()
                .map(|argument| *argument),
        ),
        Expr::Trim { expr, trim_where, trim_what, trim_characters: None } => {
            let trim =
                |name, value| call(name, [value].into_iter().chain(trim_what.as_deref().cloned()));
            match trim_where {
                Some(TrimWhereField::Leading) => trim("ltrim", *expr),
                Some(TrimWhereField::Trailing) => trim("rtrim", *expr),
                _ => trim("rtrim", trim("ltrim", *expr)),
            }
        }
        Expr::Function(function) => special_form(function, now)?,
        Expr::RLike { .. }
        | Expr::SimilarTo { .. }
        | Expr::ILike { .. }
        | Expr::Convert { .. }
        | Expr::Collate { .. }
        | Expr::Prefixed { .. }
        | Expr::MatchAgainst { .. }
        | Expr::Overlay { .. }
        | Expr::Trim { .. }
        | Expr::Ceil { .. }
        | Expr::Floor { .. }
        | Expr::AtTimeZone { .. } => {
            return Err(Error::unsupported(format!("{expr} is not supported")));
        }
        other => other,
    })
}

/// A condition. MySQL takes any number but zero for true.
pub(super) fn truth(value: Expr) -> Expr {
    use Op::*;
    let is_condition = match &value {
        Expr::Nested(inner) => return Expr::Nested(truth((**inner).clone()).into()),
        Expr::BinaryOp { op, .. } => !matches!(
            op,
            Plus | Minus
                | Multiply
                | Divide
                | Modulo
                | MyIntegerDivide
                | BitwiseAnd
                | BitwiseOr
                | BitwiseXor
                | PGBitwiseShiftLeft
                | PGBitwiseShiftRight
        ),
        Expr::UnaryOp { op, .. } => *op == UnaryOperator::Not,
        Expr::Value(constant) => matches!(constant.value, Value::Boolean(_)),
        Expr::Identifier(_)
        | Expr::CompoundIdentifier(_)
        | Expr::Function(_)
        | Expr::Case { .. }
        | Expr::Cast { .. }
        | Expr::Subquery(_) => false,
        _ => true,
    };
    if is_condition { value } else { binary(value, NotEq, number(0)) }
}

fn operator(left: Expr, op: Op, right: Expr) -> Result<Expr> {
    Ok(match (left, op, right) {
        (Expr::Tuple(left), op, Expr::Tuple(right)) => rows(left, op, right)?,
        (left, op @ (Op::And | Op::Or), right) => binary(truth(left), op, truth(right)),
        (left, Op::Xor, right) => binary(truth(left), Op::NotEq, truth(right)),
        (
            left,
            op @ (Op::BitwiseAnd
            | Op::BitwiseOr
            | Op::BitwiseXor
            | Op::PGBitwiseShiftLeft
            | Op::PGBitwiseShiftRight),
            right,
        ) => call(&op.to_string(), [left, right]),
        (document, Op::Arrow, path) => call(eval::JSON_EXTRACT, [document, path]),
        (document, Op::LongArrow, path) => {
            call("json_unquote", [call(eval::JSON_EXTRACT, [document, path])])
        }
        (step @ Expr::Interval(_), Op::Plus, time) => binary(time, Op::Plus, step),
        (left, op, right) => binary(left, op, right),
    })
}

/// A comparison of two rows of values, column by column.
fn rows(left: Vec<Expr>, op: Op, right: Vec<Expr>) -> Result<Expr> {
    if left.len() != right.len() {
        return Err(Error::invalid(format!(
            "a row of {} values is compared with one of {}",
            left.len(),
            right.len()
        )));
    }
    let pairs = left.into_iter().zip(right);
    let strict = match op {
        Op::Eq | Op::Spaceship | Op::NotEq => {
            let join = if op == Op::NotEq { Op::Or } else { Op::And };
            return Ok(balanced(
                pairs.map(|(left, right)| binary(left, op.clone(), right)).collect(),
                &join,
            ));
        }
        Op::Lt | Op::LtEq => Op::Lt,
        Op::Gt | Op::GtEq => Op::Gt,
        _ => return Err(Error::invalid(format!("rows of values have no operator {op}"))),
    };
    let decided = pairs.rev().fold(None, |later, (left, right)| {
        Some(match later {
            None => binary(left, op.clone(), right),
            Some(later) => {
                let tied = binary(binary(left.clone(), Op::Eq, right.clone()), Op::And, later);
                binary(binary(left, strict.clone(), right), Op::Or, tied)
            }
        })
    });
    decided.ok_or_else(|| Error::invalid("a row of values is empty"))
}

/// The calls that are not functions of their arguments' values alone.
fn special_form(function: Function, now: Now) -> Result<Expr> {
    let arguments: Option<Vec<_>> = match &function.args {
        FunctionArguments::None => Some(Vec::new()),
        FunctionArguments::List(list) => list.args.iter().map(plain_argument).collect(),
        FunctionArguments::Subquery(_) => None,
    };
    let name = function.name.to_string();
    let is_distinct = matches!(&function.args, FunctionArguments::List(list) if list.duplicate_treatment.is_some());
    if (is_distinct || function.over.is_some()) && functions::borrowed(&name).is_none() {
        return Err(Error::unsupported(format!(
            "function {name} is not supported as an aggregate"
        )));
    }
    let now = if name.starts_with("utc_") { now.utc } else { now.local };
    let to_the_second = || text(connector_sdk::Value::Timestamp(now - now.rem_euclid(1_000_000)));
    Ok(match (name.as_str(), arguments.as_deref()) {
        ("now" | "current_timestamp" | "utc_timestamp", Some([])) => {
            call(eval::ROUNDED, [to_the_second(), number(0)])
        }
        ("curdate" | "current_date" | "utc_date", Some([])) => call("date", [to_the_second()]),
        ("date_add", Some([time, step @ Expr::Interval(_)])) => {
            binary((*time).clone(), Op::Plus, (*step).clone())
        }
        ("date_sub", Some([time, step @ Expr::Interval(_)])) => {
            binary((*time).clone(), Op::Minus, (*step).clone())
        }
        ("mod", Some([left, right])) => binary((*left).clone(), Op::Modulo, (*right).clone()),
        ("if", Some([condition, then, otherwise])) => {
            case([((*condition).clone(), (*then).clone())], Some((*otherwise).clone().into()))
        }
        ("nullif", Some([left, right])) => {
            let equal = binary((*left).clone(), Op::Eq, (*right).clone());
            case([(equal, Expr::value(Value::Null))], Some((*left).clone().into()))
        }
        ("date_format", Some([_, pattern])) => {
            let has_week = |constant: &ValueWithSpan| {
                eval::WEEK_SPECIFIERS.iter().any(|week| constant.to_string().contains(week))
            };
            let is_known = matches!(pattern, Expr::Value(constant) if !has_week(constant));
            refuse([(
                !is_known,
                "DATE_FORMAT with weeks, or with a format that is not a constant,",
            )])?;
            Expr::Function(function)
        }
        ("count", Some([_, _, ..])) => {
            return Err(Error::unsupported("COUNT of several values is not supported"));
        }
        _ => known(Expr::Function(function))?,
    })
}

fn plain_argument(argument: &FunctionArg) -> Option<&Expr> {
    if let FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) = argument { Some(expr) } else { None }
}

fn known(call: Expr) -> Result<Expr> {
    let name = if let Expr::Function(function) = &call {
        function.name.to_string()
    } else {
        String::new()
    };
    let name = name.trim_matches('`');
    match functions::scalar(name).is_some() || functions::borrowed(name).is_some() {
        true => Ok(call),
        false => Err(Error::unsupported(format!("function {name} is not supported"))),
    }
}

fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments
        .into_iter()
        .map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)))
        .collect();
    Expr::Function(Function {
        name: vec![Ident::with_quote('`', name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

fn number(value: impl ToString) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

fn text(value: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(value.to_string()))
}

fn cast(value: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: value.into(), data_type, array: false, format: None }
}

fn binary(left: Expr, op: Op, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

/// The terms joined by `op`, in a tree of little depth.
fn balanced(mut terms: Vec<Expr>, op: &Op) -> Expr {
    if terms.len() < 2 {
        return terms.pop().unwrap_or(Expr::value(Value::Boolean(false)));
    }
    let later = terms.split_off(terms.len() / 2);
    binary(balanced(terms, op), op.clone(), balanced(later, op))
}

fn case(branches: impl IntoIterator<Item = (Expr, Expr)>, else_result: Option<Box<Expr>>) -> Expr {
    let conditions = branches
        .into_iter()
        .map(|(condition, result)| CaseWhen { condition: truth(condition), result })
        .collect();
    Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions,
        else_result,
    }
}

//! Changes to a query's syntax tree that make DataFusion plan what MySQL means.

use std::collections::HashSet;
use std::ops::ControlFlow;

use connector_sdk::{Error, Result};
use datafusion::sql::sqlparser::ast::*;

/// DataFusion walks expressions by recursion, and a chain of `OR`s is as deep as it is long.
const MAX_DEPTH: usize = 500;

pub(crate) fn rewrite(query: &mut Query) -> Result<()> {
    VisitMut::visit(query, &mut Rewriter { depth: 0 }).break_value().map_or(Ok(()), Err)
}

struct Rewriter {
    depth: usize,
}

impl VisitorMut for Rewriter {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        if !query.locks.is_empty() {
            return ControlFlow::Break(Error::unsupported(
                "FOR UPDATE and FOR SHARE are not supported",
            ));
        }
        ControlFlow::Continue(())
    }

    /// DataFusion wants each item to have a name of its own.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        if select.into.is_some() {
            return ControlFlow::Break(Error::unsupported(
                "SELECT … INTO is not supported; use COPY",
            ));
        }
        let is_wildcard = |item: &SelectItem| matches!(item, SelectItem::Wildcard(_));
        let has_wildcard = select.projection.iter().any(is_wildcard);
        let mut names = HashSet::new();
        for (position, item) in select.projection.iter_mut().enumerate() {
            let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = &*item
            else {
                continue;
            };
            let is_column = matches!(
                item,
                SelectItem::UnnamedExpr(Expr::Identifier(_) | Expr::CompoundIdentifier(_))
            );
            let name = super::heading(item).unwrap_or_default();
            let repeats = !names.insert(name.clone()) || (is_column && has_wildcard);
            if repeats || !is_column {
                let name = if repeats { format!("{name}:{position}") } else { name };
                *item = SelectItem::ExprWithAlias {
                    expr: expr.clone(),
                    alias: Ident::with_quote('`', name),
                };
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, _expr: &mut Expr) -> ControlFlow<Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!(
                "an expression is more than {MAX_DEPTH} operators deep; IN takes longer lists"
            );
            return ControlFlow::Break(Error::new(connector_sdk::ErrorKind::Limit, message));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        if let Some(meant) = meant(expr) {
            *expr = meant;
        }
        ControlFlow::Continue(())
    }
}

fn meant(expr: &Expr) -> Option<Expr> {
    match expr {
        Expr::Value(ValueWithSpan { value: Value::Number(number, _), .. })
            if number.contains(['e', 'E']) =>
        {
            Some(Expr::Cast {
                kind: CastKind::Cast,
                expr: Expr::value(Value::SingleQuotedString(number.clone())).into(),
                data_type: DataType::Double(ExactNumberInfo::None),
                array: false,
                format: None,
            })
        }
        // DataFusion's own negation wraps around.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr }
            if !matches!(**expr, Expr::Value(_) | Expr::Interval(_)) =>
        {
            let minus_one = Expr::value(Value::Number("-1".into(), false));
            Some(binary((**expr).clone(), BinaryOperator::Multiply, minus_one))
        }
        Expr::Function(function) => call(function),
        _ => None,
    }
}

/// The functions that DataFusion lacks, or has with another meaning.
fn call(function: &Function) -> Option<Expr> {
    let FunctionArguments::List(list) = &function.args else { return None };
    let argument = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr.clone()),
        _ => None,
    };
    let arguments: Vec<_> = list.args.iter().map(argument).collect::<Option<_>>()?;
    let renamed = |name: &str| {
        Expr::Function(Function { name: vec![Ident::new(name)].into(), ..function.clone() })
    };
    let part = |field, expr: &Expr| Expr::Extract {
        field,
        syntax: ExtractSyntax::From,
        expr: expr.clone().into(),
    };
    let null = || Expr::value(Value::Null);
    Some(match (function.name.to_string().as_str(), arguments.as_slice()) {
        ("length", [_]) => renamed("octet_length"),
        ("log", [_]) => renamed("ln"),
        ("year", [date]) => part(DateTimeField::Year, date),
        ("month", [date]) => part(DateTimeField::Month, date),
        ("day" | "dayofmonth", [date]) => part(DateTimeField::Day, date),
        ("mod", [left, right]) => binary(left.clone(), BinaryOperator::Modulo, right.clone()),
        ("if", [condition, then, otherwise]) => {
            case(condition.clone(), then.clone(), otherwise.clone())
        }
        ("ifnull", [value, other]) => {
            case(Expr::IsNull(value.clone().into()), other.clone(), value.clone())
        }
        ("nullif", [left, right]) => {
            case(binary(left.clone(), BinaryOperator::Eq, right.clone()), null(), left.clone())
        }
        // DataFusion passes over NULL arguments.
        ("concat" | "greatest" | "least", _) => {
            let is_null = arguments.iter().map(|argument| Expr::IsNull(argument.clone().into()));
            let any_is_null =
                is_null.reduce(|left, right| binary(left, BinaryOperator::Or, right))?;
            case(any_is_null, null(), Expr::Function(function.clone()))
        }
        _ => return None,
    })
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

fn case(condition: Expr, result: Expr, otherwise: Expr) -> Expr {
    Expr::Case {
        case_token: helpers::attached_token::AttachedToken::empty(),
        end_token: helpers::attached_token::AttachedToken::empty(),
        operand: None,
        conditions: vec![CaseWhen { condition, result }],
        else_result: Some(otherwise.into()),
    }
}

//! Putting syntax trees together. The user's parts go in as trees, and are never read again as text.

use connector_sdk::Result;
use datafusion::sql::sqlparser::ast::*;

use super::parse_select;

pub(crate) fn quoted(name: &str) -> Ident {
    Ident::with_quote('`', name.to_lowercase())
}

pub(crate) fn column_of(table: &str, column: &str) -> Expr {
    Expr::CompoundIdentifier(vec![quoted(table), quoted(column)])
}

pub(crate) fn number(value: usize) -> Expr {
    Expr::value(Value::Number(value.to_string(), false))
}

pub(crate) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    let nested = |side| Box::new(Expr::Nested(Box::new(side)));
    Expr::BinaryOp { left: nested(left), op, right: nested(right) }
}

/// `CASE WHEN … THEN … END`
pub(crate) fn case(branches: impl IntoIterator<Item = (Expr, Expr)>) -> Expr {
    let branch = |(condition, result)| CaseWhen { condition, result };
    Expr::Case {
        case_token: helpers::attached_token::AttachedToken::empty(),
        end_token: helpers::attached_token::AttachedToken::empty(),
        operand: None,
        conditions: branches.into_iter().map(branch).collect(),
        else_result: None,
    }
}

pub(crate) fn aliased(expr: Expr, alias: &str) -> SelectItem {
    SelectItem::ExprWithAlias { expr, alias: quoted(alias) }
}

/// The values as a select list, under names that no table has.
pub(crate) fn numbered(values: impl IntoIterator<Item = Expr>) -> Vec<SelectItem> {
    values.into_iter().enumerate().map(|(at, value)| aliased(value, &format!("${at}"))).collect()
}

pub(crate) fn alias(name: &str) -> Option<TableAlias> {
    Some(TableAlias { explicit: true, name: quoted(name), columns: Vec::new(), at: None })
}

pub(crate) fn alone(relation: TableFactor) -> TableWithJoins {
    TableWithJoins { relation, joins: Vec::new() }
}

/// `name AS called`
pub(crate) fn table(name: &[String], called: &str) -> TableFactor {
    TableFactor::Table {
        name: name.iter().map(|part| quoted(part)).collect::<Vec<_>>().into(),
        alias: alias(called),
        args: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}

pub(crate) fn select(
    items: Vec<SelectItem>,
    from: Vec<TableWithJoins>,
    selection: Option<Expr>,
) -> Result<Box<Query>> {
    let mut tree = parse_select("SELECT 1")?;
    if let SetExpr::Select(select) = tree.body.as_mut() {
        (select.projection, select.from, select.selection) = (items, from, selection);
    }
    Ok(tree)
}

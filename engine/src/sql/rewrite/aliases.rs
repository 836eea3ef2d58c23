//! The names of a select list, and what they hide.
//!
//! Where an alias has a column's name, MySQL takes the alias for a bare name in ORDER BY and outside
//! the aggregates of HAVING, and the column everywhere else. DataFusion does nearly the reverse.

use std::collections::HashSet;
use std::ops::ControlFlow;

use connector_sdk::{Error, Result};
use datafusion::sql::sqlparser::ast::*;

use crate::functions;
use crate::sql::heading;

fn expr_of(item: &SelectItem) -> Option<&Expr> {
    let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else {
        return None;
    };
    Some(expr)
}

fn is_named(expr: &Expr, name: &str) -> bool {
    match expr {
        Expr::Identifier(own) => own.value == name,
        Expr::CompoundIdentifier(parts) => parts.last().is_some_and(|own| own.value == name),
        _ => false,
    }
}

fn mentions(expr: &Expr, name: &str) -> bool {
    visit_expressions(expr, |part| {
        if is_named(part, name) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
    .is_break()
}

fn numbered(name: &str, position: usize) -> Ident {
    Ident::with_quote('`', format!("{name}:{position}"))
}

/// Gives each item a name of its own, as DataFusion wants.
pub(super) fn name_items(select: &mut Select, has_star: bool) {
    let mut names = HashSet::new();
    for (position, item) in select.projection.iter_mut().enumerate() {
        let (Some(expr), Some(name)) = (expr_of(item), heading(item)) else { continue };
        let is_column = matches!(item, SelectItem::UnnamedExpr(_)) && is_named(expr, &name);
        let repeats = !names.insert(name.clone()) || (is_column && has_star);
        if repeats || !is_column {
            let alias =
                if repeats { numbered(&name, position) } else { Ident::with_quote('`', name) };
            *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
        }
    }
}

/// Only the outermost query's aliases can be renamed, since nothing else refers to them.
pub(super) fn resolve_in_order(
    query: &mut Query,
    columns: &HashSet<String>,
    is_outermost: bool,
) -> Result<()> {
    let (SetExpr::Select(select), Some(OrderBy { kind: OrderByKind::Expressions(keys), .. })) =
        (query.body.as_mut(), &mut query.order_by)
    else {
        return Ok(());
    };
    let before_star = select.projection.iter().take_while(|item| expr_of(item).is_some()).count();
    for key in
        keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Identifier(_) | Expr::Value(_)))
    {
        if let Some(position) = select.projection[..before_star]
            .iter()
            .position(|item| expr_of(item) == Some(&key.expr))
        {
            key.expr = Expr::value(Value::Number((position + 1).to_string(), false));
        }
    }
    for (position, item) in select.projection.iter_mut().enumerate() {
        let SelectItem::ExprWithAlias { expr, alias } = item else { continue };
        let name = alias.value.clone();
        let hides = !is_named(expr, &name) && (columns.contains(&name) || mentions(expr, &name));
        if hides && keys.iter().any(|key| !is_named(&key.expr, &name) && mentions(&key.expr, &name))
        {
            if !is_outermost {
                return Err(Error::unsupported(format!(
                    "in a subquery's ORDER BY, {name} is both a column and an alias; rename the alias"
                )));
            }
            if let Some(having) = &mut select.having {
                substitute(having, &name, expr, &select.group_by);
            }
            *alias = numbered(&name, position);
            let bare = keys
                .iter_mut()
                .filter(|key| matches!(&key.expr, Expr::Identifier(own) if own.value == name));
            bare.for_each(|key| key.expr = Expr::Identifier(alias.clone()));
        }
    }
    Ok(())
}

pub(super) fn resolve_in_having(select: &mut Select) {
    let Some(having) = &mut select.having else { return };
    for item in &select.projection {
        if let SelectItem::ExprWithAlias { expr, alias } = item {
            substitute(having, &alias.value, expr, &select.group_by);
        }
    }
}

/// Puts `meaning` in place of `name`, unless that is grouped by, outside aggregates and subqueries.
fn substitute(having: &mut Expr, name: &str, meaning: &Expr, group_by: &GroupByExpr) {
    if !matches!(group_by, GroupByExpr::Expressions(groups, _) if groups.iter().any(|group| is_named(group, name)))
    {
        let _ = VisitMut::visit(having, &mut Substitute { name, meaning, sheltered: 0 });
    }
}

struct Substitute<'a> {
    name: &'a str,
    meaning: &'a Expr,
    /// How many aggregates and subqueries are around the expression being visited.
    sheltered: usize,
}

fn shelters(expr: &Expr) -> bool {
    match expr {
        Expr::Function(call) => functions::borrowed(&call.name.to_string()).is_some(),
        other => matches!(other, Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. }),
    }
}

impl VisitorMut for Substitute<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.sheltered += usize::from(shelters(expr));
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        self.sheltered -= usize::from(shelters(expr));
        if self.sheltered == 0 && matches!(expr, Expr::Identifier(own) if own.value == self.name) {
            *expr = Expr::Nested(self.meaning.clone().into());
        }
        ControlFlow::Continue(())
    }
}

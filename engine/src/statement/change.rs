//! UPDATE and DELETE, each planned as a query that yields row changes.
//!
//! DataFusion's own hooks for them are not used: they lose subqueries and LIMIT on the way.

use std::sync::Arc;

use connector_sdk::arrow::datatypes::{Field, Schema};
use connector_sdk::write::{self, Change};
use connector_sdk::{Access, Error, Result};
use datafusion::sql::sqlparser::ast::{
    self, Assignment, AssignmentTarget, Expr, FromTable, Ident, LimitClause, OrderBy, OrderByExpr,
    OrderByKind, SelectItem, SetExpr, TableFactor, TableWithJoins,
};

use super::plan::Planned;
use crate::Session;
use crate::error::refuse;
use crate::files::Retyped;
use crate::sql::{Query, name_parts, parse_select};

/// What UPDATE and DELETE have in common.
struct Changed {
    from: Vec<TableWithJoins>,
    selection: Option<Expr>,
    order_by: Vec<OrderByExpr>,
    limit: Option<Expr>,
}

pub(crate) async fn update(session: &mut Session, update: ast::Update) -> Result<u64> {
    let ast::Update { table, assignments, from, selection, returning, or, order_by, limit, .. } =
        update;
    refuse([
        (from.is_some(), "UPDATE … FROM"),
        (returning.is_some(), "RETURNING"),
        (or.is_some(), "UPDATE OR"),
    ])?;
    change(
        session,
        Change::Update,
        Changed { from: vec![table], selection, order_by, limit },
        assignments,
    )
    .await
}

pub(crate) async fn delete(session: &mut Session, delete: ast::Delete) -> Result<u64> {
    let ast::Delete { tables, from, using, selection, returning, order_by, limit, .. } = delete;
    refuse([
        (!tables.is_empty() || using.is_some(), "DELETE from several tables"),
        (returning.is_some(), "RETURNING"),
    ])?;
    let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = from;
    change(session, Change::Delete, Changed { from, selection, order_by, limit }, Vec::new()).await
}

async fn change(
    session: &mut Session,
    kind: Change,
    rows: Changed,
    assignments: Vec<Assignment>,
) -> Result<u64> {
    let name = match rows.from.as_slice() {
        [TableWithJoins { relation: TableFactor::Table { name, .. }, joins }]
            if joins.is_empty() =>
        {
            name_parts(name)
        }
        _ => {
            return Err(Error::unsupported(
                "UPDATE and DELETE take one table; put others in a subquery",
            ));
        }
    };
    let target = session
        .load(&name, if kind == Change::Update { Access::Update } else { Access::Delete })
        .await?;
    let row_id = target.table.row_changes().map(|changes| changes.row_id()).unwrap_or_default();
    let mut items: Vec<_> = row_id
        .iter()
        .map(|name| Expr::Identifier(Ident::with_quote('`', name.to_lowercase())))
        .collect();
    let mut assigned = Vec::new();
    for Assignment { target, value } in assignments {
        let AssignmentTarget::ColumnName(name) = target else {
            return Err(Error::unsupported("SET takes one column at a time"));
        };
        assigned.extend(name_parts(&name).pop());
        items.push(value);
    }

    let planned =
        Planned::new(session, &query(kind, items, rows)?, &Retyped::new()).await?.unrounded()?;
    let values = assigned.iter().zip(&planned.schema.fields()[1 + row_id.len()..]);
    let values = values.map(|(name, value)| Field::new(name, value.data_type().clone(), true));
    let values = Arc::new(Schema::new(values.collect::<Vec<_>>()));
    let write =
        write::plan_changes(target.table.as_ref(), &values, session.in_transaction()).await?;
    let rows = planned.streams().await?;
    session.write(target, write, rows).await
}

/// `SELECT kind, items… FROM rows`
fn query(kind: Change, items: Vec<Expr>, rows: Changed) -> Result<Query> {
    let mut tree = parse_select(&format!("SELECT {}", kind as u8))?;
    if let SetExpr::Select(select) = tree.body.as_mut() {
        let aliased = |(position, expr)| SelectItem::ExprWithAlias {
            expr,
            alias: Ident::with_quote('`', format!("${position}")),
        };
        select.projection.extend(items.into_iter().enumerate().map(aliased));
        (select.from, select.selection) = (rows.from, rows.selection);
    }
    let order = (!rows.order_by.is_empty()).then_some(OrderByKind::Expressions(rows.order_by));
    tree.order_by = order.map(|kind| OrderBy { kind, interpolate: None });
    tree.limit_clause = rows.limit.map(|limit| LimitClause::LimitOffset {
        limit: Some(limit),
        offset: None,
        limit_by: Vec::new(),
    });
    Ok(Query::new(tree))
}

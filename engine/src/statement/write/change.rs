//! UPDATE and DELETE, each planned as a query that yields row changes.
//!
//! DataFusion's own hooks for them are not used: they lose subqueries and LIMIT on the way.

use connector_sdk::arrow::datatypes::FieldRef;
use connector_sdk::write::{self, Change, Clause};
use connector_sdk::{Access, Error, Result, Table};
use datafusion::sql::sqlparser::ast::{
    self, Assignment, AssignmentTarget, Expr, FromTable, LimitClause, OrderBy, OrderByExpr,
    OrderByKind, TableWithJoins,
};

use super::source;
use crate::Session;
use crate::error::refuse;
use crate::files::Retyped;
use crate::session::Target;
use crate::sql::{Query, Sets, build, called, changed_table, is_default, own_column};
use crate::statement::plan::Planned;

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
    let own = called(&table.relation);
    let sets = assignments.into_iter().map(|Assignment { target, value }| match target {
        AssignmentTarget::ColumnName(name) => {
            Ok((own_column(&name, &own).map_err(Error::not_found)?, value))
        }
        AssignmentTarget::Tuple(_) => Err(Error::unsupported("SET takes one column at a time")),
    });
    let rows = Changed { from: vec![table], selection, order_by, limit };
    change(session, Change::Update, rows, sets.collect::<Result<_>>()?).await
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

async fn change(session: &mut Session, kind: Change, rows: Changed, sets: Sets) -> Result<u64> {
    let name = match rows.from.as_slice() {
        [TableWithJoins { relation, joins }]
            if joins.is_empty()
                && let Some(name) = changed_table(relation) =>
        {
            name
        }
        _ => {
            return Err(Error::unsupported(
                "UPDATE and DELETE take one table; put others in a subquery, or use MERGE",
            ));
        }
    };
    let is_number =
        |expr: &Expr| matches!(expr, Expr::Value(it) if matches!(it.value, ast::Value::Number(..)));
    refuse([
        (rows.order_by.iter().any(|key| is_number(&key.expr)), "ORDER BY a position"),
        (!rows.limit.iter().all(is_number), "a LIMIT that is not a number"),
    ])?;
    let Some(target) = session.load_to_write(&name, access(kind)).await? else { return Ok(0) };
    let mut changes = Changes::default();
    changes.add(target.table.as_ref(), kind, sets)?;
    let ids = row_id(target.table.as_ref())
        .into_iter()
        .map(|name| Expr::Identifier(build::quoted(&name)));
    let values = changes.values.iter().map(|value| value.expr.clone());
    let items = build::numbered([build::number(0)].into_iter().chain(ids).chain(values));
    let mut tree = build::select(items, rows.from, rows.selection)?;
    let order = (!rows.order_by.is_empty()).then_some(OrderByKind::Expressions(rows.order_by));
    tree.order_by = order.map(|kind| OrderBy { kind, interpolate: None });
    tree.limit_clause = rows.limit.map(|limit| LimitClause::LimitOffset {
        limit: Some(limit),
        offset: None,
        limit_by: Vec::new(),
    });
    changes.write(session, target, &Query::new(tree), None).await
}

pub(super) fn access(change: Change) -> Access {
    match change {
        Change::Insert => Access::Insert,
        Change::Update => Access::Update,
        Change::Delete => Access::Delete,
    }
}

pub(super) fn row_id(table: &dyn Table) -> Vec<String> {
    table.row_changes().map(|changes| changes.row_id()).unwrap_or_default()
}

/// The clauses of a statement, and the values that they pick from.
#[derive(Default)]
pub(super) struct Changes {
    clauses: Vec<Clause>,
    pub values: Vec<NewValue>,
}

pub(super) struct NewValue {
    pub clause: usize,
    column: FieldRef,
    pub expr: Expr,
}

impl Changes {
    pub fn add(&mut self, table: &dyn Table, change: Change, sets: Sets) -> Result<()> {
        let (targets, mut columns) =
            (source::find_all(table, sets.iter().map(|set| &set.0))?, Vec::new());
        for ((name, expr), column) in sets.into_iter().zip(targets) {
            let expr = source::binary_literal(expr, &column);
            columns.push((name, (!is_default(&expr)).then_some(self.values.len())));
            if !is_default(&expr) {
                self.values.push(NewValue { clause: self.clauses.len(), column, expr });
            }
        }
        self.clauses.push(Clause { change, columns });
        Ok(())
    }

    /// `query` gives a clause's number, a row's id and the values. For `plain` see [`source::into_columns`].
    pub async fn write(
        self,
        session: &mut Session,
        target: Target,
        query: &Query,
        plain: Option<Planned>,
    ) -> Result<u64> {
        let table = target.table.as_ref();
        let columns: Vec<_> = self.values.into_iter().map(|value| value.column).collect();
        let planned = Planned::new(session, query, &Retyped::new()).await?;
        let (values, rows) = source::into_columns(session, planned, plain, query, &columns).await?;
        let write =
            write::plan_clauses(table, &values, self.clauses, session.in_transaction()).await?;
        session.write(target, write, rows).await
    }
}

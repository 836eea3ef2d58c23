//! The expressions that a connector evaluates on its stored rows: the filter of an overwrite, and
//! the values of ON DUPLICATE KEY UPDATE. They are planned as a query, so they mean what they would there.

use std::ops::ControlFlow;

use connector_sdk::arrow::datatypes::{FieldRef, Schema};
use connector_sdk::write::{Mode, Set};
use connector_sdk::{Error, Result, Table, expr as sdk};
use datafusion::sql::sqlparser::ast::{
    self, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
};

use super::source::{binary_literal, find_all};
use crate::Session;
use crate::files::Retyped;
use crate::sql::{Existing, Name, OnDuplicate, Query, build, is_default};
use crate::statement::plan::Planned;

/// What the query calls the row that was to be inserted.
const NEW_ROW: &str = "$new";

pub(super) async fn plan(
    session: &mut Session,
    name: &Name,
    table: &dyn Table,
    listed: &[FieldRef],
    existing: Existing,
) -> Result<Mode> {
    let stored = Stored { name, table, listed };
    Ok(match existing {
        Existing::Append => Mode::Append,
        Existing::Upsert => Mode::Upsert,
        Existing::Replace => Mode::Replace,
        Existing::Ignore => Mode::Ignore,
        Existing::Overwrite(None) => Mode::Overwrite(None),
        Existing::Overwrite(Some(filter)) => {
            let filter = stored.filter(session, *filter).await;
            Mode::Overwrite(Some(filter.map_err(|error| error.context("the overwrite's filter"))?))
        }
        Existing::Update(update) => {
            let sets = stored.sets(session, update).await;
            Mode::OnDuplicate(sets.map_err(|error| error.context("ON DUPLICATE KEY UPDATE"))?)
        }
    })
}

struct Stored<'a> {
    name: &'a Name,
    table: &'a dyn Table,
    listed: &'a [FieldRef],
}

impl Stored<'_> {
    fn called(&self) -> &str {
        self.name.last().map_or("", String::as_str)
    }

    async fn filter(&self, session: &mut Session, filter: Expr) -> Result<sdk::Expr> {
        refuse_subqueries(&filter)?;
        let from = vec![build::alone(build::table(self.name, self.called()))];
        let query =
            Query::new(build::select(build::numbered([build::number(1)]), from, Some(filter))?);
        Planned::new(session, &query, &Retyped::new()).await?.translate_filter(&self.table.schema())
    }

    async fn sets(&self, session: &mut Session, mut update: OnDuplicate) -> Result<Vec<Set>> {
        let (names, values): (Vec<_>, Vec<_>) =
            std::mem::take(&mut update.sets).into_iter().unzip();
        let has_value: Vec<_> = values.iter().map(|value| !is_default(value)).collect();
        let columns = find_all(self.table, &names)?;
        let given = values.into_iter().zip(&columns).filter(|(value, _)| !is_default(value));
        let (mut values, targets): (Vec<_>, Vec<_>) =
            given.map(|(value, to)| (binary_literal(value, to), to.clone())).unzip();
        values.iter().try_for_each(refuse_subqueries)?;
        let qualified = ast::visit_expressions_mut(&mut values, |expr| {
            self.qualify(expr, &update).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        });
        qualified.break_value().map_or(Ok(()), Err)?;

        let from =
            [self.called(), NEW_ROW].map(|called| build::alone(build::table(self.name, called)));
        let items = build::numbered([build::number(1)].into_iter().chain(values));
        let query = Query::new(build::select(items, from.into(), None)?);
        let planned = Planned::new(session, &query, &Retyped::new()).await?.stored_in(&targets)?;
        let stored = self.table.schema().fields().to_vec();
        let inserted = stored.iter().map(|field| Set::inserted(field).into());
        let both = Schema::new(stored.iter().cloned().chain(inserted).collect::<Vec<_>>());
        let mut values = planned.translate_values(&both)?.into_iter().skip(1);
        let sets = columns.into_iter().zip(has_value).map(|(column, has_value)| Set {
            column: column.name().clone(),
            value: if has_value { values.next() } else { None },
        });
        Ok(sets.collect())
    }

    /// Has a column say which of the two rows it is of.
    fn qualify(&self, expr: &mut Expr, update: &OnDuplicate) -> Result<()> {
        let schema = self.table.schema();
        let aliased = |name: &str| {
            let at = update.column_aliases.iter().position(|alias| alias == name)?;
            let columns = if self.listed.is_empty() { &schema.fields()[..] } else { self.listed };
            Some(build::column_of(NEW_ROW, columns.get(at)?.name()))
        };
        *expr = match &*expr {
            Expr::Identifier(name) => {
                aliased(&name.value).unwrap_or_else(|| build::column_of(self.called(), &name.value))
            }
            Expr::CompoundIdentifier(parts) => match &parts[..] {
                [.., row, name] if Some(&row.value) == update.alias.as_ref() => {
                    aliased(&name.value).unwrap_or_else(|| build::column_of(NEW_ROW, &name.value))
                }
                [.., row, name] if row.value == self.called().to_lowercase() => {
                    build::column_of(&row.value, &name.value)
                }
                _ => {
                    return Err(Error::unsupported(format!(
                        "{expr} is not a column of the table; VALUES(column) is the value that was to be inserted"
                    )));
                }
            },
            Expr::Function(call) if call.name.to_string() == "values" => match &call.args {
                FunctionArguments::List(list)
                    if let [
                        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::CompoundIdentifier(
                            parts,
                        ))),
                    ] = &list.args[..]
                        && let Some(name) = parts.last() =>
                {
                    build::column_of(NEW_ROW, &name.value)
                }
                _ => return Err(Error::invalid("VALUES() takes a column")),
            },
            _ => return Ok(()),
        };
        Ok(())
    }
}

fn refuse_subqueries(expr: &Expr) -> Result<()> {
    let found = ast::visit_expressions(expr, |part| match part {
        Expr::Subquery(_) | Expr::Exists { .. } | Expr::InSubquery { .. } => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    match found.is_break() {
        true => Err(Error::unsupported("a subquery is not supported here; MERGE takes one")),
        false => Ok(()),
    }
}

//! Columns that a table gives only to a statement that names them, and that `*` leaves out.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use connector_sdk::{Error, Result};
use datafusion::sql::sqlparser::ast::*;

use crate::sql::{Name, name_parts};

/// The names that the query uses as columns.
pub(crate) fn named_columns(query: &Query) -> HashSet<String> {
    let mut names = HashSet::new();
    let _ = visit_expressions(query, |expr| {
        match expr {
            Expr::Identifier(name) => names.extend([name.value.clone()]),
            Expr::CompoundIdentifier(parts) => {
                names.extend(parts.last().map(|name| name.value.clone()))
            }
            _ => {}
        }
        ControlFlow::<()>::Continue(())
    });
    names
}

/// Has each `*` leave out the `hidden` columns of its tables.
pub(crate) fn hide_from_stars(
    query: &mut Query,
    hidden: &HashMap<Name, Vec<String>>,
) -> Result<()> {
    struct Hider<'a>(&'a HashMap<Name, Vec<String>>);
    impl VisitorMut for Hider<'_> {
        type Break = Error;

        fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
            super::flow(hide(select, self.0))
        }
    }
    super::ended(VisitMut::visit(query, &mut Hider(hidden)))
}

fn hide(select: &mut Select, hidden: &HashMap<Name, Vec<String>>) -> Result<()> {
    let joins = || select.from.iter().flat_map(|from| &from.joins);
    let factors = select.from.iter().flat_map(|from| {
        [&from.relation].into_iter().chain(from.joins.iter().map(|join| &join.relation))
    });
    let tables: Option<Vec<_>> = factors.map(|factor| named(factor, hidden)).collect();
    if tables.as_ref().is_some_and(|tables| tables.iter().all(|(_, columns)| columns.is_empty())) {
        return Ok(());
    }
    let refusal =
        |what| Error::unsupported(format!("{what} is not supported beside a hidden column"));
    let tables =
        tables.ok_or_else(|| refusal("a join in parentheses, or a subquery with no name,"))?;
    let constraints: Vec<_> =
        joins().filter_map(|join| super::constraint(&join.join_operator)).collect();
    if constraints.contains(&&JoinConstraint::Natural) {
        return Err(refusal("NATURAL JOIN"));
    }
    let star = |(name, columns): &(ObjectName, Vec<ObjectName>)| {
        let opt_exclude =
            (!columns.is_empty()).then(|| ExcludeSelectItem::Multiple(columns.clone()));
        let options = WildcardAdditionalOptions { opt_exclude, ..Default::default() };
        SelectItem::QualifiedWildcard(
            SelectItemQualifiedWildcardKind::ObjectName(name.clone()),
            options,
        )
    };
    let mut items = Vec::new();
    for item in &select.projection {
        match item {
            SelectItem::Wildcard(_)
                if constraints.iter().any(|it| matches!(it, JoinConstraint::Using(_))) =>
            {
                return Err(refusal("SELECT * over USING"));
            }
            SelectItem::Wildcard(_) => items.extend(tables.iter().map(star)),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(wanted),
                _,
            ) if let Some(table) =
                tables.iter().find(|(name, _)| name_parts(name).ends_with(&name_parts(wanted))) =>
            {
                items.push(star(table));
            }
            other => items.push(other.clone()),
        }
    }
    select.projection = items;
    Ok(())
}

/// What the query calls a table, and its hidden columns.
fn named(
    factor: &TableFactor,
    hidden: &HashMap<Name, Vec<String>>,
) -> Option<(ObjectName, Vec<ObjectName>)> {
    let single = |name: &str| ObjectName::from(vec![Ident::with_quote('`', name)]);
    match factor {
        TableFactor::Table { name, alias, .. } => {
            let columns =
                hidden.get(&name_parts(name)).into_iter().flatten().map(|column| single(column));
            Some((
                alias.as_ref().map_or_else(|| name.clone(), |alias| single(&alias.name.value)),
                columns.collect(),
            ))
        }
        TableFactor::Derived { alias: Some(alias), .. } => {
            Some((single(&alias.name.value), Vec::new()))
        }
        _ => None,
    }
}

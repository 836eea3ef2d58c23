//! MERGE, planned as one join whose rows each pick the first clause that fits them.

use std::ops::ControlFlow;

use connector_sdk::write::Absent;
use connector_sdk::{Error, Result, Table, find_column};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, Join, JoinConstraint, JoinOperator, SelectItem, TableFactor,
    TableWithJoins,
};

use super::change::{Changes, access, row_id};
use super::source::check_count;
use crate::Session;
use crate::error::refuse;
use crate::files::Retyped;
use crate::sql::{Merge, Query, Sets, Side, When, build, called, changed_table};
use crate::statement::plan::Planned;

/// A column that each side gains. It is NULL where the join found no row of that side.
const PRESENT: &str = "$present";

pub(crate) async fn merge(session: &mut Session, merge: Merge) -> Result<u64> {
    let Merge { target: into, source, on, clauses } = merge;
    let (Some(name), Some(first)) = (changed_table(&into), clauses.first()) else {
        return Err(Error::unsupported("MERGE INTO takes a table's name"));
    };
    check(&clauses)?;
    let Some(target) = session.load_to_write(&name, access(first.change)).await? else {
        return Ok(0);
    };
    let has = |side| clauses.iter().any(|clause| clause.side == side);
    let (keeps_source, keeps_target) = (has(Side::Source), has(Side::Target));
    let (target_name, source_name) = (called(&into), called(&source));
    let is_present = |side: &str| Expr::IsNotNull(build::column_of(side, PRESENT).into());
    let is_absent = |side: &str| Expr::IsNull(build::column_of(side, PRESENT).into());

    let (mut changes, mut branches) = (Changes::default(), Vec::new());
    for (number, When { side, condition, change, sets }) in clauses.into_iter().enumerate() {
        session.authorize(&target.catalog, &target.name, access(change)).await?;
        let sets = match sets {
            Some(sets) => with_names(target.table.as_ref(), sets)?,
            None => all_columns(session, target.table.as_ref(), &source).await?,
        };
        changes.add(target.table.as_ref(), change, sets)?;
        let is_on_side = match side {
            Side::Both => build::binary(
                is_present(&target_name),
                BinaryOperator::And,
                is_present(&source_name),
            ),
            Side::Source => is_absent(&target_name),
            Side::Target => is_absent(&source_name),
        };
        let applies =
            condition.into_iter().fold(is_on_side, |a, b| build::binary(a, BinaryOperator::And, b));
        branches.push((applies, build::number(number)));
    }

    let row_id = row_id(target.table.as_ref());
    let join = match (keeps_target, keeps_source) {
        (true, true) => JoinOperator::FullOuter,
        (false, true) => JoinOperator::Left,
        (true, false) => JoinOperator::Right,
        (false, false) => JoinOperator::Inner,
    };
    let join = Join {
        relation: marked(into, &row_id)?,
        global: false,
        join_operator: join(JoinConstraint::On(on)),
    };
    let from = TableWithJoins { relation: marked(source, &[])?, joins: vec![join] };
    let clause = build::case(branches);
    let query = |values: Vec<Expr>| {
        let ids = (0..row_id.len()).map(|at| build::column_of(&target_name, &format!("$id{at}")));
        let items = build::numbered([clause.clone()].into_iter().chain(ids).chain(values));
        build::select(items, vec![from.clone()], Some(Expr::IsNotNull(clause.clone().into())))
            .map(Query::new)
    };
    let plain = query(changes.values.iter().map(|value| value.expr.clone()).collect())?;
    let plain = Planned::new(session, &plain, &Retyped::new()).await?;
    // A value is computed only for the rows of its clause: for others it might overflow.
    let guarded = changes.values.iter().map(|value| {
        let applies =
            build::binary(clause.clone(), BinaryOperator::Eq, build::number(value.clause));
        build::case([(applies, value.expr.clone())])
    });
    let query = query(guarded.collect())?;
    changes.write(session, target, &query, Some(plain)).await
}

fn check(clauses: &[When]) -> Result<()> {
    let conditions: Vec<_> = clauses.iter().filter_map(|clause| clause.condition.clone()).collect();
    let is_random = ast::visit_expressions(&conditions, |expr| match expr {
        Expr::Function(call) if call.name.to_string() == "rand" => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    refuse([
        (is_random.is_break(), "RAND() in the condition of a WHEN"),
        (clauses.len() > usize::from(u8::MAX), "a MERGE with more than 255 clauses"),
    ])?;
    let hides = |(at, clause): (usize, &When)| {
        clause.condition.is_none()
            && clauses[at + 1..].iter().any(|later| later.side == clause.side)
    };
    match clauses.iter().enumerate().any(hides) {
        true => Err(Error::invalid("a WHEN with no condition must be the last of its kind")),
        false => Ok(()),
    }
}

fn star() -> SelectItem {
    SelectItem::Wildcard(ast::WildcardAdditionalOptions::default())
}

/// `(SELECT *, ids…, 1 AS present FROM side) AS side`
fn marked(side: TableFactor, row_id: &[String]) -> Result<TableFactor> {
    let ids = row_id.iter().enumerate();
    let ids = ids.map(|(at, name)| {
        build::aliased(Expr::Identifier(build::quoted(name)), &format!("$id{at}"))
    });
    let items =
        [star(), build::aliased(build::number(1), PRESENT)].into_iter().chain(ids).collect();
    let alias = build::alias(&called(&side));
    let subquery = build::select(items, vec![build::alone(side)], None)?;
    Ok(TableFactor::Derived { lateral: false, subquery, alias, sample: None })
}

/// An INSERT with no list gives all the table's columns.
fn with_names(table: &dyn Table, sets: Sets) -> Result<Sets> {
    if sets.first().is_none_or(|(name, _)| !name.is_empty()) {
        return Ok(sets);
    }
    let schema = table.schema();
    check_count(table, schema.fields().len(), sets.len(), "INSERT")?;
    Ok(schema
        .fields()
        .iter()
        .zip(sets)
        .map(|(field, (_, value))| (field.name().clone(), value))
        .collect())
}

/// What `*` stands for: each column gets the source's of its name. Only a computed one may have none.
async fn all_columns(
    session: &mut Session,
    table: &dyn Table,
    source: &TableFactor,
) -> Result<Sets> {
    let all = Query::new(build::select(vec![star()], vec![build::alone(source.clone())], None)?);
    let (given, mut sets) =
        (Planned::new(session, &all, &Retyped::new()).await?.schema, Vec::new());
    for column in table.schema().fields() {
        match find_column(&given, column.name()) {
            Ok(_) => {
                sets.push((column.name().clone(), build::column_of(&called(source), column.name())))
            }
            Err(_) if table.assignment(column).absent == Absent::Computed => {}
            Err(error) => return Err(error.context("the source of * in MERGE")),
        }
    }
    Ok(sets)
}

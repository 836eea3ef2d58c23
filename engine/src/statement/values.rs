//! The rows of INSERT … VALUES. Each value is converted by itself to its column's type, where
//! DataFusion would first find one type for all the values of a column.

use std::sync::Arc;

use connector_sdk::arrow::array::{Array, ArrayRef, RecordBatch, StringViewArray};
use connector_sdk::arrow::compute::interleave;
use connector_sdk::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use connector_sdk::write::Absent;
use connector_sdk::{Error, Result, Table, eval};
use datafusion::sql::sqlparser::ast::{self, Expr, SelectItem, SetExpr, UnaryOperator, Value};
use futures::TryStreamExt;

use super::insert::{check_count, is_text};
use super::plan::Planned;
use crate::Session;
use crate::files::Retyped;
use crate::sql::{Query, parse_select};

/// How many computed values go in one query. DataFusion plans wide queries slowly.
const VALUES_A_QUERY: usize = 100;

enum Cell {
    /// A constant that its text describes, or NULL. Nearly all are, and they need no planning.
    Text(Option<String>),
    Default,
    /// Its place among the expressions to compute.
    Computed(usize),
}

pub(super) async fn evaluate(
    session: &mut Session,
    table: &dyn Table,
    listed: Vec<FieldRef>,
    values: ast::Values,
) -> Result<RecordBatch> {
    let count = values.rows.len();
    let all_defaults = values.rows.iter().all(|row| row.content.is_empty());
    let targets =
        if listed.is_empty() && !all_defaults { table.schema().fields().to_vec() } else { listed };
    let in_zone = |target: FieldRef| match target.data_type() {
        DataType::Timestamp(unit, Some(_)) => {
            Arc::new(target.as_ref().clone().with_data_type(session.instant_type(*unit)))
        }
        _ => target,
    };
    let targets: Vec<_> = targets.into_iter().map(in_zone).collect();
    let mut cells: Vec<Vec<Cell>> = targets.iter().map(|_| Vec::with_capacity(count)).collect();
    let mut expressions = Vec::new();
    for (number, row) in values.rows.into_iter().enumerate() {
        check_count(table, targets.len(), row.content.len(), &format!("row {}", number + 1))?;
        for ((value, column), target) in row.content.into_iter().zip(&mut cells).zip(&targets) {
            column.push(constant(&value, target).unwrap_or_else(|| {
                expressions.push(value);
                Cell::Computed(expressions.len() - 1)
            }));
        }
    }
    let mut computed = Vec::new();
    for expressions in expressions.chunks(VALUES_A_QUERY) {
        computed.extend(compute(session, expressions).await?);
    }

    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (target, cells) in targets
        .iter()
        .zip(cells)
        .filter(|(_, cells)| !cells.iter().all(|cell| matches!(cell, Cell::Default)))
    {
        let place = || format!("column {} of {}", target.name(), table.name());
        columns.push(
            column(table, target, &cells, &computed).map_err(|error| error.context(place()))?,
        );
        fields.push(Field::new(target.name(), target.data_type().clone(), true));
    }
    eval::batch_of(Arc::new(Schema::new(fields)), columns, count)
}

fn constant(value: &Expr, target: &Field) -> Option<Cell> {
    let (sign, value) = match value {
        Expr::Identifier(word) if word.quote_style.is_none() && word.value == "default" => {
            return Some(Cell::Default);
        }
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => ("-", expr.as_ref()),
        other => ("", other),
    };
    let Expr::Value(value) = value else { return None };
    match (sign, &value.value) {
        ("", Value::Null) => Some(Cell::Text(None)),
        ("", Value::SingleQuotedString(text) | Value::DoubleQuotedString(text)) => {
            Some(Cell::Text(Some(text.clone())))
        }
        // A double rounds in its own way, and as text `007` is `7`.
        (_, Value::Number(digits, _)) if !digits.contains(['e', 'E']) && !is_text(target) => {
            Some(Cell::Text(Some(format!("{sign}{digits}"))))
        }
        _ => None,
    }
}

/// An array of one value for each expression.
async fn compute(session: &mut Session, expressions: &[Expr]) -> Result<Vec<ArrayRef>> {
    let mut tree = parse_select("SELECT 1")?;
    if let SetExpr::Select(select) = tree.body.as_mut() {
        let aliased = |(position, expr): (usize, &Expr)| SelectItem::ExprWithAlias {
            expr: expr.clone(),
            alias: format!("v{position}").as_str().into(),
        };
        select.projection = expressions.iter().enumerate().map(aliased).collect();
    }
    let rows = Planned::new(session, &Query::new(tree), &Retyped::new())
        .await?
        .unrounded()?
        .stream()
        .await?;
    let batches: Vec<_> = rows.try_collect().await?;
    let row = batches.iter().find(|batch| batch.num_rows() == 1);
    Ok(row.ok_or_else(|| Error::invalid("a value did not give one row"))?.columns().to_vec())
}

fn column(
    table: &dyn Table,
    target: &Field,
    cells: &[Cell],
    computed: &[ArrayRef],
) -> Result<ArrayRef> {
    let texts =
        cells.iter().map(|cell| if let Cell::Text(text) = cell { text.as_deref() } else { None });
    let mut sources: Vec<ArrayRef> = vec![Arc::new(texts.collect::<StringViewArray>())];
    let mut picks = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        let single = match cell {
            Cell::Text(_) => None,
            Cell::Computed(position) => Some(computed[*position].clone()),
            Cell::Default => match table.assignment(target).absent {
                Absent::Default(value) => Some(value.array().clone()),
                Absent::Refused => return Err(Error::invalid("it has no default")),
                Absent::Computed => {
                    return Err(Error::unsupported(
                        "its DEFAULT is computed, so all rows must use it or none",
                    ));
                }
            },
        };
        picks.push(if single.is_some() { (sources.len(), 0) } else { (0, row) });
        sources.extend(single);
    }
    let sources = sources
        .iter()
        .map(|values| eval::cast(values, target.data_type()))
        .collect::<Result<Vec<_>>>()?;
    Ok(interleave(&sources.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &picks)?)
}

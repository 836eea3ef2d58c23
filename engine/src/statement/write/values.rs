//! The rows of INSERT … VALUES. Each value is converted by itself to its column's type, where
//! DataFusion would first find one type for all the values of a column.

use std::sync::Arc;

use connector_sdk::arrow::array::{
    Array, ArrayRef, Int64Array, RecordBatch, StringViewArray, new_null_array,
};
use connector_sdk::arrow::compute::interleave;
use connector_sdk::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use connector_sdk::write::{Absent, Casts};
use connector_sdk::{Error, Result, Table, eval};
use datafusion::sql::sqlparser::ast::{Expr, UnaryOperator, Value};
use futures::TryStreamExt;

use super::source::{binary_literal, check_count, is_text};
use crate::Session;
use crate::files::Retyped;
use crate::sql::{Query, build, is_default};
use crate::statement::plan::Planned;

/// How many computed values go in one query. DataFusion plans wide queries slowly.
const VALUES_A_QUERY: usize = 100;

enum Cell {
    /// A constant that its text describes, or NULL. Nearly all are, and they need no planning.
    Text(Option<String>),
    /// To some columns, such as an ENUM, a number means something other than its text.
    Integer(i64),
    Default,
    /// Its place among the expressions to compute.
    Computed(usize),
}

pub(super) async fn evaluate(
    session: &mut Session,
    table: &dyn Table,
    listed: Vec<FieldRef>,
    rows: Vec<Vec<Expr>>,
) -> Result<RecordBatch> {
    let count = rows.len();
    let all_defaults = rows.iter().all(Vec::is_empty);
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
    let casts: Vec<_> =
        targets.iter().map(|target| (target, table.assignment(target).casts)).collect();
    let mut expressions = Vec::new();
    for (number, row) in rows.into_iter().enumerate() {
        check_count(table, targets.len(), row.len(), &format!("row {}", number + 1))?;
        for ((value, column), (target, casts)) in row.into_iter().zip(&mut cells).zip(&casts) {
            column.push(constant(&value, target, *casts).unwrap_or_else(|| {
                expressions.push((binary_literal(value, target), FieldRef::clone(target)));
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

fn constant(value: &Expr, target: &Field, casts: Casts) -> Option<Cell> {
    let (sign, value) = match value {
        _ if is_default(value) => return Some(Cell::Default),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => ("-", expr.as_ref()),
        other => ("", other),
    };
    let Expr::Value(value) = value else { return None };
    match (sign, &value.value) {
        ("", Value::Null) => Some(Cell::Text(None)),
        ("", Value::SingleQuotedString(text) | Value::DoubleQuotedString(text)) => {
            Some(Cell::Text(Some(text.clone())))
        }
        (_, Value::Number(digits, _)) if casts == Casts::Own => {
            format!("{sign}{digits}").parse().ok().map(Cell::Integer)
        }
        // A double rounds in its own way, and as text `007` is `7`.
        (_, Value::Number(digits, _)) if !digits.contains(['e', 'E']) && !is_text(target) => {
            Some(Cell::Text(Some(format!("{sign}{digits}"))))
        }
        _ => None,
    }
}

/// An array of one value for each expression.
async fn compute(session: &mut Session, expressions: &[(Expr, FieldRef)]) -> Result<Vec<ArrayRef>> {
    let (values, targets): (Vec<_>, Vec<_>) = expressions.iter().cloned().unzip();
    let tree = build::select(build::numbered(values), Vec::new(), None)?;
    let rows = Planned::new(session, &Query::new(tree), &Retyped::new())
        .await?
        .stored_in(&targets)?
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
    let integers =
        cells.iter().map(|cell| if let Cell::Integer(it) = cell { Some(*it) } else { None });
    let convert = |values: ArrayRef| match values.logical_null_count() == values.len() {
        true => Ok(new_null_array(target.data_type(), values.len())),
        false => table.cast(target, &values),
    };
    let mut sources = vec![
        convert(Arc::new(texts.collect::<StringViewArray>()))?,
        convert(Arc::new(integers.collect::<Int64Array>()))?,
    ];
    let (mut picks, mut default) = (Vec::with_capacity(cells.len()), None);
    // A statement has one CURRENT_TIMESTAMP, but each row a UUID of its own.
    let varies =
        table.assignment(target).absent == Absent::Computed && !target.data_type().is_temporal();
    for (row, cell) in cells.iter().enumerate() {
        let mut add = |single: ArrayRef| {
            sources.push(convert(single)?);
            Ok::<_, Error>((sources.len() - 1, 0))
        };
        picks.push(match (cell, default) {
            (Cell::Text(_), _) => (0, row),
            (Cell::Integer(_), _) => (1, row),
            (Cell::Computed(position), _) => add(computed[*position].clone())?,
            (Cell::Default, Some(known)) if !varies => known,
            (Cell::Default, _) => {
                *default.insert(add(table.default_value(target)?.array().clone())?)
            }
        });
    }
    Ok(interleave(&sources.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &picks)?)
}

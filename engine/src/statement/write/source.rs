//! The rows of a query or a data frame, on their way into a table's columns.

use std::sync::Arc;

use connector_sdk::arrow::array::{AsArray, BooleanArray, RecordBatch};
use connector_sdk::arrow::compute::nullif;
use connector_sdk::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use connector_sdk::{BatchStream, Error, FieldExt, Result, Table, find_column};
use datafusion::sql::sqlparser::ast::{Expr, Value};
use futures::StreamExt;

use super::values;
use crate::Session;
use crate::error::Convert;
use crate::files::Retyped;
use crate::sql::{Query, Source};
use crate::statement::plan::Planned;

/// Rows, and their columns under the names of those that they go into.
pub(super) type Input = (SchemaRef, Vec<BatchStream>);

/// The columns that a table needs to hold the source's rows.
pub(in crate::statement) async fn columns_of(
    session: &mut Session,
    source: &Source,
) -> Result<Vec<FieldRef>> {
    match source {
        Source::Query(query) | Source::Named(query) => {
            Planned::new(session, query, &Retyped::new()).await?.definitions()
        }
        Source::Frame(frame) => Ok(frame.schema().fields().to_vec()),
        Source::Values(_) => Err(Error::unsupported("VALUES has no names for its columns")),
    }
}

pub(super) async fn read(
    session: &mut Session,
    table: &dyn Table,
    listed: Vec<FieldRef>,
    source: Source,
) -> Result<Input> {
    let (is_named, schema) = (matches!(source, Source::Named(_)), table.schema());
    let query = match source {
        Source::Values(rows) => {
            let batch = values::evaluate(session, table, listed, rows).await?;
            return Ok((batch.schema(), vec![futures::stream::iter([Ok(batch)]).boxed()]));
        }
        Source::Frame(frame) => {
            let columns = Arc::clone(frame.schema().inner());
            let streams = frame.execute_stream_partitioned().await.convert()?.into_iter();
            return Ok((columns, streams.map(|rows| rows.map(Convert::convert).boxed()).collect()));
        }
        Source::Query(query) | Source::Named(query) => query,
    };
    let planned = Planned::new(session, &query, &Retyped::new()).await?;
    // A whole file says by its header which column is which.
    let is_whole_file = planned.reads_one_file && query.headings == [None];
    let named = find_all(table, planned.schema.fields().iter().map(|field| field.name()));
    let mut targets = match listed {
        _ if is_named => named?,
        none if none.is_empty() => {
            named.ok().filter(|_| is_whole_file).unwrap_or_else(|| schema.fields().to_vec())
        }
        listed => listed,
    };
    check_count(table, targets.len(), planned.schema.fields().len(), "the query")?;
    if is_whole_file {
        targets =
            by_header(&planned.schema, targets).map_err(|error| error.context(table.name()))?;
    }
    into_columns(session, planned, None, &query, &targets).await
}

pub(super) fn find_all<'a>(
    table: &dyn Table,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<Vec<FieldRef>> {
    let schema = table.schema();
    let found = names.into_iter().map(|name| Ok(find_column(&schema, name)?.1.clone()));
    found.collect::<Result<_>>().map_err(|error| error.context(table.name()))
}

/// Runs `query`, whose last columns go into `targets`. Those of `plain` show which of them come
/// straight from a file, if `planned` hides that.
pub(super) async fn into_columns(
    session: &mut Session,
    mut planned: Planned,
    plain: Option<Planned>,
    query: &Query,
    targets: &[FieldRef],
) -> Result<Input> {
    let (traced, first) =
        (plain.as_ref().unwrap_or(&planned), planned.lineage.len() - targets.len());
    let columns =
        || targets.iter().zip(&traced.schema.fields()[first..]).zip(&traced.lineage[first..]);
    // Read as a number, `1.5` beside `1.25` would reach a text column as `1.50`, and a double
    // would reach a decimal one without its last digits.
    let misread = columns().filter(|((to, from), _)| {
        (is_text(to) && to.data_type() != from.data_type())
            || (to.data_type().is_decimal() && from.data_type().is_floating())
    });
    let retyped: Retyped = misread
        .flat_map(|((to, _), lineage)| {
            lineage.file_columns.iter().map(|id| (id.clone(), to.data_type().clone()))
        })
        .collect();
    // One `007` makes a file's column text, but its empty fields are still missing numbers.
    let blanks =
        columns().map(|((to, _), lineage)| !is_text(to) && !lineage.file_columns.is_empty());
    let blank_is_null: Arc<[bool]> = std::iter::repeat_n(false, first).chain(blanks).collect();
    if !retyped.is_empty() {
        planned = Planned::new(session, query, &retyped).await?;
    }
    let planned = planned.stored_in(targets)?;
    let fields = targets.iter().zip(&planned.schema.fields()[first..]);
    let fields = fields.map(|(to, from)| Field::new(to.name(), from.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let streams = planned.streams(session.memory_limit).await?.into_iter().map(|stream| {
        let blank_is_null = blank_is_null.clone();
        stream.map(move |batch| without_blanks(&batch?, &blank_is_null)).boxed()
    });
    Ok((schema, streams.collect()))
}

fn without_blanks(batch: &RecordBatch, chosen: &[bool]) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(chosen).map(|(column, is_chosen)| {
        match column.as_string_view_opt().filter(|_| *is_chosen) {
            Some(texts) => {
                nullif(column, &BooleanArray::from_unary(texts, |text| text.trim().is_empty()))
            }
            None => Ok(column.clone()),
        }
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_, _>>()?)?)
}

/// The targets in the order of a file's columns. A header that names none out of place leaves them be.
fn by_header(header: &Schema, targets: Vec<FieldRef>) -> Result<Vec<FieldRef>> {
    let targets = Schema::new(targets);
    let found: Vec<_> =
        header.fields().iter().map(|field| find_column(&targets, field.name())).collect();
    let is_in_place = found
        .iter()
        .enumerate()
        .all(|(position, found)| !matches!(found, Ok((at, _)) if *at != position));
    if is_in_place && found.iter().any(Result::is_err) {
        return Ok(targets.fields().to_vec());
    }
    found.into_iter().map(|found| Ok(found?.1.clone())).collect()
}

/// A literal such as `b'11'` or `0xff` is a number to a column of numbers, and bytes to one of text.
pub(super) fn binary_literal(value: Expr, to: &Field) -> Expr {
    let Expr::Value(literal) = &value else { return value };
    match &literal.value {
        Value::HexStringLiteral(digits)
            if to.data_type().is_numeric()
                && let Ok(number) = u64::from_str_radix(digits, 16) =>
        {
            Expr::value(Value::Number(number.to_string(), false))
        }
        Value::SingleQuotedByteStringLiteral(bits)
            if is_text(to)
                && to.members().is_none()
                && let Ok(number) = u64::from_str_radix(bits, 2) =>
        {
            Expr::value(Value::HexStringLiteral(format!(
                "{number:0digits$x}",
                digits = bits.len().div_ceil(8) * 2
            )))
        }
        _ => value,
    }
}

pub(super) fn is_text(field: &Field) -> bool {
    field.data_type().is_string() || field.data_type().is_binary()
}

pub(super) fn check_count(
    table: &dyn Table,
    wanted: usize,
    given: usize,
    source: &str,
) -> Result<()> {
    if wanted != given {
        let table = table.name();
        return Err(Error::invalid(format!(
            "{source} has {given} values for {wanted} columns of {table}"
        )));
    }
    Ok(())
}

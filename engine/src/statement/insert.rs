//! INSERT, REPLACE and INSERT OVERWRITE.

use std::sync::Arc;

use connector_sdk::arrow::array::{AsArray, BooleanArray, RecordBatch};
use connector_sdk::arrow::compute::nullif;
use connector_sdk::arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use connector_sdk::write::{self, Mode};
use connector_sdk::{Access, BatchStream, Error, Result, Table, find_column};
use datafusion::sql::sqlparser::ast::{self, SetExpr, TableObject};
use futures::{StreamExt, stream};

use super::plan::Planned;
use super::values;
use crate::Session;
use crate::error::refuse;
use crate::files::Retyped;
use crate::sql::{Query, name_parts};

pub(crate) async fn insert(session: &mut Session, insert: ast::Insert) -> Result<u64> {
    refuse([
        (insert.ignore, "INSERT IGNORE"),
        (insert.on.is_some(), "ON DUPLICATE KEY UPDATE"),
        (insert.or.is_some(), "INSERT OR"),
        (insert.partitioned.is_some(), "INSERT … PARTITION"),
        (insert.returning.is_some(), "RETURNING"),
    ])?;
    let (TableObject::TableName(name), Some(source)) = (&insert.table, insert.source) else {
        return Err(Error::unsupported("INSERT takes a table's name, and VALUES or a query"));
    };
    let mode = match (insert.overwrite, insert.replace_into) {
        (true, _) => Mode::Overwrite(None),
        (_, true) => Mode::Replace,
        _ => Mode::Append,
    };
    let target = session.load(&name_parts(name), Access::Insert).await?;
    if mode != Mode::Append {
        session.authorize(&target.catalog, &target.name, Access::Delete).await?;
    }
    let (table, schema) = (target.table.as_ref(), target.table.schema());
    let listed = insert.columns.iter().map(|name| {
        let found = find_column(&schema, &name_parts(name).join("."));
        Ok(found.map_err(|error| error.context(table.name()))?.1.clone())
    });
    let listed = listed.collect::<Result<Vec<_>>>()?;
    let is_bare =
        source.with.is_none() && source.order_by.is_none() && source.limit_clause.is_none();
    let (columns, rows) = match *source.body {
        SetExpr::Values(rows) if is_bare => {
            let batch = values::evaluate(session, table, listed, rows).await?;
            (batch.schema(), vec![stream::iter([Ok(batch)]).boxed()])
        }
        _ => from_query(session, table, listed, Query::new(source)).await?,
    };
    let planned = write::plan(table, &columns, mode, session.in_transaction()).await?;
    session.write(target, planned, rows).await
}

/// The query's rows, and their columns under the names of those that they go into.
async fn from_query(
    session: &mut Session,
    table: &dyn Table,
    listed: Vec<FieldRef>,
    query: Query,
) -> Result<(SchemaRef, Vec<BatchStream>)> {
    let mut planned = Planned::new(session, &query, &Retyped::new()).await?;
    let mut targets = if listed.is_empty() { table.schema().fields().to_vec() } else { listed };
    check_count(table, targets.len(), planned.schema.fields().len(), "the query")?;
    // A whole file says by its header which column is which.
    if planned.reads_one_file && query.headings == [None] {
        targets =
            by_header(&planned.schema, targets).map_err(|error| error.context(table.name()))?;
    }

    // Read as a number, `1.5` beside `1.25` would reach a text column as `1.50`, and a double
    // would reach a decimal one without its last digits.
    let columns = targets.iter().zip(planned.schema.fields()).zip(&planned.lineage);
    let columns = columns.filter(|((to, from), _)| {
        (is_text(to) && to.data_type() != from.data_type())
            || (to.data_type().is_decimal() && from.data_type().is_floating())
    });
    let retyped: Retyped = columns
        .flat_map(|((to, _), lineage)| {
            lineage.file_columns.iter().map(|id| (id.clone(), to.data_type().clone()))
        })
        .collect();
    if !retyped.is_empty() {
        planned = Planned::new(session, &query, &retyped).await?;
    }
    let planned = planned.unrounded()?;
    // One `007` makes a file's column text, but its empty fields are still missing numbers.
    let columns = targets.iter().zip(&planned.lineage);
    let blank_is_null: Arc<[bool]> =
        columns.map(|(to, lineage)| !is_text(to) && !lineage.file_columns.is_empty()).collect();
    let fields = targets.iter().zip(planned.schema.fields());
    let fields = fields.map(|(to, from)| Field::new(to.name(), from.data_type().clone(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let streams = planned.streams().await?.into_iter().map(|stream| {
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

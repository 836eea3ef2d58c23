//! Row-level changes: a host plans DELETE, UPDATE or MERGE as a query that yields them.
//!
//! A row of that query has the number of its [`Clause`] as a UInt8, then the id of the row to
//! change, then the values that the clauses pick from.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt8Type};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::assign::{assigned, positions};
use super::{Assigner, Write};
use crate::{Error, Result, Table, eval, find_column};

/// A table whose rows can be updated and deleted one by one.
#[async_trait]
pub trait RowChanges: Send + Sync {
    /// The columns by which a change names its row, which may be
    /// [hidden](Table::with_hidden_columns). The host reads them in the same transaction.
    fn row_id(&self) -> Vec<String>;

    /// As [`BatchWrites::build`](super::BatchWrites::build). The commit must be rejected with
    /// `Conflict` if a changed row was also changed by another transaction since the snapshot. Two
    /// changes to one row are an error.
    async fn build(&self, request: ChangeRequest) -> Result<Write>;
}

/// What happens to one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// The new values make a row, whose other columns take their defaults. The id is NULL.
    Insert = 0,
    /// The row with the id takes the new values, and keeps its other columns as they are stored.
    Update = 1,
    /// The row with the id goes.
    Delete = 2,
}

/// One kind of change, to one set of columns. An UPDATE has one, and a MERGE one for each WHEN.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clause {
    /// What it does.
    pub change: Change,
    /// The columns that it sets, each with its place among the values. `None` is its default.
    pub columns: Vec<(String, Option<usize>)>,
}

/// Row changes that a host wants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeRequest {
    /// The batches' columns. All are nullable, so the writer checks NOT NULL.
    pub schema: SchemaRef,
    /// What the batches mean.
    pub clauses: Clauses,
    /// As [`WriteRequest::joint`](super::WriteRequest::joint).
    pub joint: bool,
}

/// Takes the batches of a [`ChangeRequest`] apart. It can travel in a spec.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Clauses {
    row_id: Vec<String>,
    clauses: Vec<Clause>,
}

/// The rows of a batch that one [`Clause`] applies to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Changes {
    /// What happens to each.
    pub change: Change,
    /// Their ids, under the names of [`RowChanges::row_id`].
    pub ids: RecordBatch,
    /// Their new values, under their columns' names.
    pub values: RecordBatch,
    /// The columns that are set to their defaults.
    pub defaults: Vec<String>,
}

impl Clauses {
    /// The clauses, with their columns as the table spells them.
    pub fn all(&self) -> &[Clause] {
        &self.clauses
    }

    /// The changes of each clause that has any in `batch`.
    pub fn split(&self, batch: &RecordBatch) -> Result<Vec<Changes>> {
        let numbers = batch.columns().first().and_then(|it| it.as_primitive_opt::<UInt8Type>());
        let is_known =
            |number: Option<u8>| number.is_some_and(|it| usize::from(it) < self.clauses.len());
        let numbers = numbers.filter(|numbers| numbers.iter().all(is_known));
        let numbers =
            numbers.ok_or_else(|| Error::invalid("a change must start with its clause"))?;
        let mut all = Vec::new();
        for (clause, number) in self.clauses.iter().zip(0..=u8::MAX) {
            let rows = BooleanArray::from_unary(numbers, |it| it == number);
            if rows.true_count() > 0 {
                all.push(self.changes(clause, &filter_record_batch(batch, &rows)?)?);
            }
        }
        Ok(all)
    }

    fn changes(&self, clause: &Clause, rows: &RecordBatch) -> Result<Changes> {
        let first_value = 1 + self.row_id.len();
        let given =
            clause.columns.iter().filter_map(|(name, at)| Some((name, first_value + (*at)?)));
        let defaults = clause.columns.iter().filter(|(_, at)| at.is_none());
        Ok(Changes {
            change: clause.change,
            ids: renamed(rows, self.row_id.iter().zip(1..))?,
            values: renamed(rows, given)?,
            defaults: defaults.map(|(name, _)| name.clone()).collect(),
        })
    }
}

fn renamed<'a>(
    rows: &RecordBatch,
    columns: impl Iterator<Item = (&'a String, usize)>,
) -> Result<RecordBatch> {
    let (names, places): (Vec<_>, Vec<_>) = columns.unzip();
    let (schema, columns, count) = rows.project(&places)?.into_parts();
    let fields = schema.fields().iter().zip(names).map(|(it, name)| (**it).clone().with_name(name));
    eval::batch_of(Arc::new(Schema::new(fields.collect::<Vec<_>>())), columns, count)
}

/// Like [`plan`](super::plan), for rows that hold a [`Change`], the row id and then `new_values`.
pub async fn plan_changes(
    table: &dyn Table,
    new_values: &SchemaRef,
    joint: bool,
) -> Result<(Write, Assigner)> {
    let named = new_values.fields().iter().enumerate();
    let columns: Vec<_> = named.map(|(at, field)| (field.name().clone(), Some(at))).collect();
    let clauses = vec![
        Clause { change: Change::Insert, columns: columns.clone() },
        Clause { change: Change::Update, columns },
        Clause { change: Change::Delete, columns: Vec::new() },
    ];
    plan_clauses(table, new_values, clauses, joint).await
}

/// Like [`plan`](super::plan), for rows that hold a clause's number, the row id and then `values`.
/// A value goes into one column, and is NULL in the rows of the clauses that do not pick it.
pub async fn plan_clauses(
    table: &dyn Table,
    values: &SchemaRef,
    mut clauses: Vec<Clause>,
    joint: bool,
) -> Result<(Write, Assigner)> {
    let refusal =
        || Error::unsupported(format!("{} does not offer changes to single rows", table.name()));
    let changes = table.row_changes().ok_or_else(refusal)?;
    let (schema, row_id) = (table.schema(), changes.row_id());
    let all_columns = table.with_hidden_columns().map_or(schema.clone(), |wider| wider.schema());
    let mut assigner = Assigner::empty(table);
    assigner.take(0, Field::new("$change", DataType::UInt8, true));
    for (position, name) in row_id.iter().enumerate() {
        let field = find_column(&all_columns, name)?.1.as_ref().clone();
        assigner.take(1 + position, field.with_name(format!("$old.{name}")).with_nullable(true));
    }
    let mut fields: Vec<_> = values.fields().iter().map(|field| (**field).clone()).collect();
    for clause in &mut clauses {
        let positions = positions(table, clause.columns.iter().map(|(name, _)| name))?;
        for (column, position) in schema.fields().iter().zip(positions) {
            let Some((name, place)) = position.map(|at| &mut clause.columns[at]) else { continue };
            *name = column.name().clone();
            if let Some(place) = *place {
                let given = values.fields().get(place);
                let given = given.ok_or_else(|| Error::invalid(format!("{name} has no value")))?;
                fields[place] = assigned(table, column, given).with_nullable(true);
            }
        }
    }
    for (place, field) in fields.into_iter().enumerate() {
        assigner.take(1 + row_id.len() + place, field);
    }
    let clauses = Clauses { row_id, clauses };
    let write = changes.build(ChangeRequest { schema: assigner.schema(), clauses, joint }).await?;
    Ok((write.of(table, assigner.schema()), assigner))
}

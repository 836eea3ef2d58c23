//! Row-level changes: a host plans DELETE, UPDATE or MERGE as a query that yields them.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, SchemaRef, UInt8Type};
use async_trait::async_trait;

use super::assign::{assigned, positions};
use super::{Assigner, Write};
use crate::{Error, Result, Table, find_column};

/// A table whose rows can be updated and deleted one by one.
#[async_trait]
pub trait RowChanges: Send + Sync {
    /// The columns by which a change names its row. The host reads them in the same transaction.
    fn row_id(&self) -> Vec<String>;

    /// As [`BatchWrites::build`](super::BatchWrites::build). The commit must be rejected with
    /// `Conflict` if a changed row was also changed by another transaction since the snapshot.
    async fn build(&self, request: ChangeRequest) -> Result<Write>;
}

/// What happens to one row. In a batch it is a UInt8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The new values make a row. The id is NULL.
    Insert = 0,
    /// The row with the id takes the new values, and keeps its other columns as they are stored.
    Update = 1,
    /// The row with the id goes. The new values are NULL.
    Delete = 2,
}

/// Row changes that a host wants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ChangeRequest {
    /// The batches' columns: the [`Change`], the row id, then the columns that get new values. All
    /// are nullable, so the writer checks NOT NULL.
    pub schema: SchemaRef,
    /// As [`WriteRequest::joint`](super::WriteRequest::joint).
    pub joint: bool,
}

/// A batch of a [`ChangeRequest`], taken apart.
#[derive(Clone, Debug)]
pub struct Changes {
    /// What happens to each row.
    pub kinds: Vec<Change>,
    /// Each row's id, in the order of [`RowChanges::row_id`].
    pub ids: RecordBatch,
    /// Each row's new values, under their columns' names.
    pub values: RecordBatch,
}

impl Changes {
    /// Takes apart a batch whose row id has `id_columns` columns.
    pub fn of(batch: &RecordBatch, id_columns: usize) -> Result<Self> {
        let codes = batch.columns().first().and_then(|codes| codes.as_primitive_opt::<UInt8Type>());
        let kind = |code: Option<u8>| {
            [Change::Insert, Change::Update, Change::Delete].get(code? as usize).copied()
        };
        let kinds = codes.and_then(|codes| codes.iter().map(kind).collect());
        Ok(Self {
            kinds: kinds
                .ok_or_else(|| Error::invalid("a batch of changes must start with their kinds"))?,
            ids: batch.project(&(1..=id_columns).collect::<Vec<_>>())?,
            values: batch.project(&(id_columns + 1..batch.num_columns()).collect::<Vec<_>>())?,
        })
    }
}

/// Like [`plan`](super::plan), for rows that hold a [`Change`], the row id and then `new_values`.
pub async fn plan_changes(
    table: &dyn Table,
    new_values: &SchemaRef,
    joint: bool,
) -> Result<(Write, Assigner)> {
    let refusal =
        || Error::unsupported(format!("{} does not offer changes to single rows", table.name()));
    let changes = table.row_changes().ok_or_else(refusal)?;
    let (schema, row_id) = (table.schema(), changes.row_id());
    let mut assigner = Assigner::empty(table);
    assigner.take(0, Field::new("$change", DataType::UInt8, true));
    for (position, name) in row_id.iter().enumerate() {
        let field = find_column(&schema, name)?.1.as_ref().clone();
        assigner.take(1 + position, field.with_name(format!("$old.{name}")).with_nullable(true));
    }
    for (column, position) in schema.fields().iter().zip(positions(table, new_values.fields())?) {
        if let Some(position) = position {
            let field = assigned(table, column, new_values.field(position));
            assigner.take(1 + row_id.len() + position, field.with_nullable(true));
        }
    }
    let write = changes.build(ChangeRequest { schema: assigner.schema(), joint }).await?;
    Ok((write.of(table, assigner.schema()), assigner))
}

//! Matching a write's input to a table's columns, by the table's own rules.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use futures::StreamExt;
use serde::{Deserialize, Serialize};

use super::{Duplicates, Mode, WriteRequest};
use crate::{BatchStream, Error, Result, Scalar, Table, Zone, eval, find_column};

/// How a column gets its values. The table decides, so that no host refuses a valid write.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    /// What happens if the input lacks the column.
    pub absent: Absent,
    /// Who converts values of another type. See also [`Table::cast`].
    pub casts: Casts,
}

/// What a column holds when the input leaves it out.
#[derive(Clone, Debug, PartialEq)]
pub enum Absent {
    /// Nothing: the write is refused.
    Refused,
    /// This constant, which the driver fills in.
    Default(Scalar),
    /// A value that the writer makes, such as an automatic id. It gets batches without the column.
    Computed,
}

/// Who converts a column's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Casts {
    /// The driver, by [`eval::cast`]. It also refuses NULL in a column that is not nullable.
    Strict,
    /// The writer, which gets the values as they were given.
    Own,
}

impl Assignment {
    /// Strict casts, and NULL for a nullable column that is left out.
    pub fn standard(column: &Field) -> Self {
        let null = Absent::Default(Scalar::null(column.data_type()));
        Self {
            absent: if column.is_nullable() { null } else { Absent::Refused },
            casts: Casts::Strict,
        }
    }
}

/// Turns input batches into the ones that a writer was promised.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assigner {
    table: String,
    columns: Vec<(FieldRef, Source)>,
    zone: Option<Arc<str>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Source {
    Input(usize),
    Constant(Scalar),
}

impl Assigner {
    /// For whole rows. Input columns are matched by name, in any case and order.
    pub(super) fn new(table: &dyn Table, input: &Schema) -> Result<Self> {
        let mut assigner = Self::empty(table);
        let given = positions(table, input.fields().iter().map(|field| field.name()))?;
        for (column, position) in table.schema().fields().iter().zip(given) {
            match (position, table.assignment(column).absent) {
                (Some(position), _) => {
                    assigner.take(position, assigned(table, column, input.field(position)))
                }
                (None, Absent::Default(value)) => {
                    assigner.columns.push((column.clone(), Source::Constant(value)))
                }
                (None, Absent::Computed) => {}
                (None, Absent::Refused) => {
                    let (table, column) = (table.name(), column.name());
                    return Err(Error::invalid(format!(
                        "column {column} of {table} has no default, and was not given"
                    )));
                }
            }
        }
        Ok(assigner)
    }

    pub(super) fn empty(table: &dyn Table) -> Self {
        Self { table: table.name(), columns: Vec::new(), zone: None }
    }

    /// Adds a column that comes from `position` in the input.
    pub(super) fn take(&mut self, position: usize, field: Field) {
        self.columns.push((field.into(), Source::Input(position)));
    }

    pub(super) fn request(&self, mode: Mode, joint: bool) -> WriteRequest {
        let given = self.columns.iter().filter(|(_, source)| matches!(source, Source::Input(_)));
        let given = given.map(|(field, _)| field.name().clone()).collect();
        WriteRequest { mode, duplicates: Duplicates::Refused, schema: self.schema(), given, joint }
    }

    /// Has a time with no zone be read on the clocks of `zone`, and not on those of its column's.
    #[must_use]
    pub fn in_zone(self, zone: &Zone) -> Self {
        Self { zone: Some(zone.name()), ..self }
    }

    /// The columns that it gives.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(
            self.columns.iter().map(|(field, _)| field.clone()).collect::<Vec<_>>(),
        ))
    }

    /// Converts each batch. An error names the column and the value.
    pub fn apply(&self, rows: BatchStream) -> BatchStream {
        let (assigner, schema) = (self.clone(), self.schema());
        let convert = move |batch: RecordBatch| {
            let columns = assigner.columns.iter().map(|(field, source)| {
                let place = || format!("column {} of {}", field.name(), assigner.table);
                values(field, source, &batch, assigner.zone.as_ref())
                    .map_err(|error| error.context(place()))
            });
            eval::batch_of(schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
        };
        rows.map(move |batch| convert(batch?)).boxed()
    }
}

fn values(
    field: &Field,
    source: &Source,
    batch: &RecordBatch,
    zone: Option<&Arc<str>>,
) -> Result<ArrayRef> {
    let values = match source {
        Source::Input(position) => {
            let given = batch.columns().get(*position);
            let mut given = given.ok_or_else(|| Error::invalid("a batch lacks it"))?.clone();
            if let (DataType::Timestamp(unit, Some(_)), Some(zone)) = (field.data_type(), zone) {
                given = eval::cast(&given, &DataType::Timestamp(*unit, Some(zone.clone())))?;
            }
            eval::cast(&given, field.data_type())?
        }
        Source::Constant(value) => value.cast(field.data_type())?.repeat(batch.num_rows())?,
    };
    if !field.is_nullable() && values.logical_null_count() > 0 {
        return Err(Error::invalid("cannot be NULL"));
    }
    Ok(values)
}

/// The field in which a writer gets `column`, when it is given as `input`.
pub(super) fn assigned(table: &dyn Table, column: &Field, input: &Field) -> Field {
    match table.assignment(column).casts {
        Casts::Strict => column.clone(),
        Casts::Own => Field::new(column.name(), input.data_type().clone(), true),
    }
}

/// For each column of the table, its position among `input`.
pub(super) fn positions<'a>(
    table: &dyn Table,
    input: impl Iterator<Item = &'a String>,
) -> Result<Vec<Option<usize>>> {
    let schema = table.schema();
    let mut positions = vec![None; schema.fields().len()];
    for (position, name) in input.enumerate() {
        let (column, _) =
            find_column(&schema, name).map_err(|error| error.context(table.name()))?;
        if positions[column].replace(position).is_some() {
            return Err(Error::invalid(format!("column {name} is given twice")));
        }
    }
    Ok(positions)
}

//! Serde rows to Arrow batches, and back. A field goes with the column of exactly its name.
//!
//! ```
//! use connector_sdk::rows;
//!
//! #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
//! struct City {
//!     name: String,
//!     people: Option<u32>,
//! }
//!
//! let cities = [City { name: "Oslo".into(), people: None }];
//! let batch = rows::to_batch(&rows::schema_of::<City>()?, &cities)?;
//! assert_eq!(rows::from_batch::<City>(&batch)?, cities);
//! # Ok::<(), connector_sdk::Error>(())
//! ```

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use serde_arrow::schema::{SchemaLike, TracingOptions};

use crate::{Error, Result, eval};

/// A column for each field of the struct `T`. An `Option` makes it nullable.
///
/// Serde shows dates and decimals as text, so for those write the schema yourself.
pub fn schema_of<'de, T: Deserialize<'de>>() -> Result<SchemaRef> {
    let options = TracingOptions::default()
        .strings_as_large_utf8(false)
        .bytes_as_large_binary(false)
        .sequence_as_large_list(false);
    let fields = Vec::<FieldRef>::from_type::<T>(options).map_err(|error| {
        let name = std::any::type_name::<T>();
        Error::invalid(format!("cannot tell the columns of {name}; write its schema out: {error}"))
    })?;
    Ok(Arc::new(Schema::new(fields)))
}

/// The columns of `schema`, from the fields of the same names. Other fields are passed over.
///
/// Decimals, dates and times are read from their text by [`eval::cast`]. A value that does not fit
/// is an error that names the column.
pub fn to_batch<T: Serialize>(schema: &SchemaRef, rows: &[T]) -> Result<RecordBatch> {
    let carrier = |field: &FieldRef| match field.data_type() {
        DataType::Float32 => retyped(field, DataType::Float64),
        DataType::Date32 | DataType::Timestamp(..) => retyped(field, DataType::Utf8),
        other if other.is_decimal() => retyped(field, DataType::Utf8),
        _ => field.clone(),
    };
    let carriers: Vec<_> = schema.fields().iter().map(carrier).collect();
    let carried = serde_arrow::to_arrow(&carriers, rows).map_err(Error::invalid)?;
    let columns = schema.fields().iter().zip(&carried).map(|(field, values)| {
        eval::cast(values, field.data_type())
            .map_err(|error| error.context(format!("column {}", field.name())))
    });
    eval::batch_of(schema.clone(), columns.collect::<Result<_>>()?, rows.len())
}

/// For the types that serde_arrow would fill with a value that has been cut.
fn retyped(field: &FieldRef, data_type: DataType) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// A `T` for each row. Columns that `T` lacks are passed over.
pub fn from_batch<'de, T: Deserialize<'de>>(batch: &'de RecordBatch) -> Result<Vec<T>> {
    serde_arrow::from_record_batch(batch).map_err(Error::invalid)
}

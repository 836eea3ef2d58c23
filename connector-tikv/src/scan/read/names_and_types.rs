//! A schema as it travels to a reader. Its metadata would be most of what a lookup by key costs, and
//! the host puts that back.

use connector_sdk::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(schema: &SchemaRef, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(schema.fields().iter().map(|field| (field.name(), field.data_type())))
}

pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SchemaRef, D::Error> {
    let columns = Vec::<(String, DataType)>::deserialize(from)?.into_iter();
    let fields = columns.map(|(name, data_type)| Field::new(name, data_type, true));
    Ok(Schema::new(fields.collect::<Vec<_>>()).into())
}

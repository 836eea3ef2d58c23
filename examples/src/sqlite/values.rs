//! Types and values, between SQLite and Arrow.

use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::{Error, Result, Value, eval};
use rusqlite::types::{FromSql, FromSqlResult, ValueRef};

/// The type of a column that was declared so, in capitals. `None` where it may hold any kind.
pub(super) fn affinity(declared: &str) -> Option<DataType> {
    let rules = [
        (&["INT"][..], DataType::Int64),
        (&["CHAR", "CLOB", "TEXT"], DataType::Utf8),
        (&["BLOB"], DataType::Binary),
        (&["REAL", "FLOA", "DOUB"], DataType::Float64),
    ];
    let rule =
        rules.into_iter().find(|(words, _)| words.iter().any(|word| declared.contains(word)));
    rule.map(|(_, data_type)| data_type)
}

/// The STRICT type that holds every value of `data_type`, if one does.
pub(super) fn storage(data_type: &DataType) -> Option<&'static str> {
    match data_type {
        DataType::UInt64 => None,
        _ if data_type.is_integer() || *data_type == DataType::Boolean => Some("INTEGER"),
        _ if data_type.is_floating() => Some("REAL"),
        _ if data_type.is_string() => Some("TEXT"),
        _ if data_type.is_binary() => Some("BLOB"),
        _ => None,
    }
}

pub(super) fn to_sql(value: Value) -> Result<ValueRef> {
    Ok(match value {
        Value::Null => ValueRef::Null,
        Value::Boolean(truth) => ValueRef::Integer(truth.into()),
        Value::Integer(whole) => ValueRef::Integer(whole.try_into().map_err(Error::invalid)?),
        Value::Float(float) => return to_sql(Value::Double(float.into())),
        // SQLite would store NaN as NULL.
        Value::Double(float) if !float.is_nan() => ValueRef::Real(float),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
        other => return Err(Error::invalid(format!("SQLite cannot hold {other}"))),
    })
}

/// Whether text reads back the same from a column that turns what looks like a number into one.
pub(super) fn survives_as_number(text: &str) -> bool {
    let is_integer = text.parse::<i64>().is_ok_and(|whole| whole.to_string() == text);
    let is_short = text.len() <= 15 && text.contains('.');
    is_integer
        || text
            .trim()
            .parse::<f64>()
            .map_or(true, |real| is_short && real.abs() >= 1e-4 && real.to_string() == text)
}

/// One column of an answer, as it is read.
pub(super) enum Builder {
    Integers(Int64Builder),
    Reals(Float64Builder),
    Texts(LargeStringBuilder),
    Blobs(LargeBinaryBuilder),
    Sums(Decimal128Builder),
}

impl Builder {
    pub fn new(field: &Field) -> Self {
        match field.data_type() {
            real if real.is_floating() => Self::Reals(Default::default()),
            text if text.is_string() => Self::Texts(Default::default()),
            blob if blob.is_binary() => Self::Blobs(Default::default()),
            sum if sum.is_decimal() => {
                Self::Sums(Decimal128Builder::new().with_data_type(DataType::Decimal128(38, 0)))
            }
            _ => Self::Integers(Default::default()),
        }
    }

    pub fn push(&mut self, value: ValueRef) -> FromSqlResult<()> {
        match self {
            Self::Integers(all) => all.append_option(value.as_i64_or_null()?),
            Self::Reals(all) => all.append_option(value.as_f64_or_null()?),
            Self::Texts(all) => all.append_option(value.as_str_or_null()?),
            Self::Blobs(all) => all.append_option(value.as_blob_or_null()?),
            Self::Sums(all) => all.append_option(Option::<i128>::column_result(value)?),
        }
        Ok(())
    }

    pub fn finish(self, field: &Field) -> Result<ArrayRef> {
        let values: ArrayRef = match self {
            Self::Integers(mut all) => Arc::new(all.finish()),
            Self::Reals(mut all) => Arc::new(all.finish()),
            Self::Texts(mut all) => Arc::new(all.finish()),
            Self::Blobs(mut all) => Arc::new(all.finish()),
            Self::Sums(mut all) => Arc::new(all.finish()),
        };
        eval::cast(&values, field.data_type())
    }
}

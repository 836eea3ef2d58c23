//! Arrays that hold stored values with no loss.
//!
//! A zero date, an ENUM's number 0, a date inside JSON and text that is not UTF-8 have no place in
//! a column's Arrow type. In its [raw type](FieldType::raw_type) they survive being read and
//! written again.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, StringViewArray, UInt64Array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Date32Type, Float32Type, TimestampMicrosecondType, UInt64Type};

use crate::codec::{DateTime, json};
use crate::schema::{FieldType, TypeCode};
use crate::{Error, Form, Result};

/// From the column's Arrow type. An ENUM or a SET must be given as its numbers.
pub fn from_arrow(field_type: &FieldType, values: &ArrayRef) -> Result<ArrayRef> {
    let outside = || Error::invalid("a date lies outside the years 0 to 9999");
    let pack = |time: Option<DateTime>| time.map(DateTime::to_packed).ok_or_else(outside);
    match (field_type.code, values.data_type()) {
        (_, DataType::Date32) => {
            let days = values.as_primitive::<Date32Type>();
            Ok(Arc::new(days.try_unary::<_, UInt64Type, _>(|day| pack(DateTime::from_days(day)))?))
        }
        (_, DataType::Timestamp(..)) => {
            let times =
                values.as_primitive_opt::<TimestampMicrosecondType>().ok_or_else(outside)?;
            Ok(Arc::new(times.try_unary::<_, UInt64Type, _>(|at| pack(DateTime::from_micros(at)))?))
        }
        (TypeCode::JSON, DataType::Utf8View) => {
            let documents = values.as_string_view().iter();
            let documents = documents.map(|text| text.map(json::from_text).transpose());
            Ok(Arc::new(documents.collect::<Result<BinaryViewArray>>()?))
        }
        (TypeCode::VECTOR, DataType::List(_)) => {
            let encode = |vector: ArrayRef| {
                let floats = vector.as_primitive_opt::<Float32Type>();
                let floats = floats.ok_or_else(|| Error::invalid("a vector holds Float32"))?;
                let count = (floats.len() as u32).to_le_bytes();
                let floats = floats.values().iter().flat_map(|float| float.to_le_bytes());
                Ok(count.into_iter().chain(floats).collect::<Vec<_>>())
            };
            let vectors = values.as_list::<i32>().iter().map(|it| it.map(encode).transpose());
            Ok(Arc::new(vectors.collect::<Result<BinaryViewArray>>()?))
        }
        (_, DataType::Utf8View) if !field_type.has_members() => {
            Ok(Arc::new(values.as_string_view().clone().to_binary_view()))
        }
        _ => converted(values, &field_type.raw_type()),
    }
}

/// To the column's Arrow type, or an error for a value that has no place in it.
pub fn to_arrow(field_type: &FieldType, raw: &ArrayRef) -> Result<ArrayRef> {
    if *raw.data_type() != field_type.raw_type() {
        return Err(Error::invalid(format_args!("expected the raw values of a {field_type}")));
    }
    let to = field_type.arrow_type();
    let Some(kind) = field_type.time_kind() else {
        return match Form::of(field_type) {
            Form::Plain(_) => converted(raw, &to),
            form => form.finish(raw.clone()),
        };
    };
    let packed: &UInt64Array = raw.as_primitive();
    let dateless = |packed| {
        let text = DateTime::from_packed(packed).to_text(kind);
        Error::invalid(format_args!("nothing can be computed from the date {text}"))
    };
    Ok(match to {
        DataType::Date32 => Arc::new(packed.try_unary::<_, Date32Type, _>(|packed| {
            DateTime::from_packed(packed).to_days().ok_or_else(|| dateless(packed))
        })?),
        _ => {
            let times = packed.try_unary::<_, TimestampMicrosecondType, _>(|packed| {
                DateTime::from_packed(packed).to_micros().ok_or_else(|| dateless(packed))
            })?;
            Arc::new(times.with_data_type(to))
        }
    })
}

/// Raw JSON as text in which a whole float still looks like a float.
pub fn to_exact_json(raw: &ArrayRef) -> Result<ArrayRef> {
    let documents = raw.as_binary_view_opt().ok_or_else(|| Error::invalid("expected raw JSON"))?;
    let texts = documents.iter().map(|document| document.map(json::to_exact_text).transpose());
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}

fn converted(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(values, to, &CastOptions { safe: false, ..Default::default() })
        .map_err(Error::invalid)
}

//! The types whose stored values are not yet what Arrow holds.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float32Array, ListArray, StringViewArray, StringViewBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, UInt64Type};
use serde::{Deserialize, Serialize};

use super::ZeroDates;
use super::array::{self, EncodedColumn};
use crate::codec::json;
use crate::schema::{FieldType, TypeCode};
use crate::{Error, Result};

/// How a column's values become an Arrow array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// Straight into this type.
    Plain(DataType),
    /// From a member's number to its name.
    Enum(Vec<String>),
    /// From bits to the members' names, joined by commas.
    Set(Vec<String>),
    /// From binary JSON to the text that TiDB prints.
    Json,
    /// From a count and floats to a list.
    Vector,
}

impl From<DataType> for Form {
    fn from(data_type: DataType) -> Self {
        Self::Plain(data_type)
    }
}

impl Form {
    /// The form that gives the type's [Arrow type](FieldType::arrow_type). In a chunk, the column
    /// must have been declared as its [stored type](FieldType::stored_type).
    pub fn of(field_type: &FieldType) -> Self {
        match field_type.code {
            TypeCode::ENUM => Self::Enum(field_type.elements.clone()),
            TypeCode::SET => Self::Set(field_type.elements.clone()),
            TypeCode::JSON => Self::Json,
            TypeCode::VECTOR => Self::Vector,
            _ => Self::Plain(field_type.arrow_type()),
        }
    }

    /// The type that the values are first read as.
    pub(super) fn stored(&self) -> &DataType {
        match self {
            Self::Plain(data_type) => data_type,
            Self::Enum(_) | Self::Set(_) => &DataType::UInt64,
            Self::Json | Self::Vector => &DataType::BinaryView,
        }
    }

    pub(super) fn build(
        &self,
        column: &impl EncodedColumn,
        zero_dates: ZeroDates,
    ) -> Result<ArrayRef> {
        self.finish(array::build(column, self.stored(), zero_dates)?)
    }

    /// Converts an ENUM's or a SET's numbers, as UInt64, or the bytes of JSON or a vector.
    pub fn finish(&self, stored: ArrayRef) -> Result<ArrayRef> {
        if stored.data_type() != self.stored() {
            return Err(Error::invalid(format_args!("expected an array of {}", self.stored())));
        }
        let numbers = || stored.as_primitive::<UInt64Type>();
        let no_member = || Error::corrupt("a stored value is not among the members");
        match self {
            Self::Plain(_) => Ok(stored),
            Self::Enum(members) => {
                // Number 0 is what a lax mode stores for any other text.
                let names = [""].into_iter().chain(members.iter().map(String::as_str));
                if numbers().iter().flatten().any(|number| number > members.len() as u64) {
                    return Err(no_member());
                }
                take(&StringViewArray::from_iter_values(names), numbers(), None)
                    .map_err(Error::corrupt)
            }
            Self::Set(members) => texts(numbers().iter(), |bits, text| {
                if bits.checked_shr(members.len() as u32).is_some_and(|beyond| beyond != 0) {
                    return Err(no_member());
                }
                let chosen = members.iter().zip(0..64).filter(|(_, bit)| bits >> bit & 1 == 1);
                for (position, (member, _)) in chosen.enumerate() {
                    text.extend([if position == 0 { "" } else { "," }, member]);
                }
                Ok(())
            }),
            Self::Json => texts(stored.as_binary_view().iter(), json::append_text),
            Self::Vector => vectors(&stored),
        }
    }
}

fn texts<T>(
    values: impl Iterator<Item = Option<T>>,
    print: impl Fn(T, &mut String) -> Result<()>,
) -> Result<ArrayRef> {
    let (mut texts, mut text) =
        (StringViewBuilder::with_capacity(values.size_hint().0), String::new());
    for value in values {
        text.clear();
        texts
            .append_option(value.map(|value| print(value, &mut text)).transpose()?.map(|()| &text));
    }
    Ok(Arc::new(texts.finish()))
}

fn vectors(stored: &ArrayRef) -> Result<ArrayRef> {
    let (mut lengths, mut floats) = (Vec::new(), Vec::new());
    for vector in stored.as_binary_view() {
        let ([count, values @ ..], []) = vector.unwrap_or(&[0; 4]).as_chunks() else {
            return Err(Error::corrupt("a vector is cut short"));
        };
        if u32::from_le_bytes(*count) as usize != values.len()
            || floats.len() + values.len() > i32::MAX as usize
        {
            return Err(Error::corrupt("a vector does not have the length that it states"));
        }
        lengths.push(values.len());
        floats.extend(values.iter().map(|value| f32::from_le_bytes(*value)));
    }
    let item = Arc::new(Field::new_list_field(DataType::Float32, false));
    let (offsets, floats) = (OffsetBuffer::from_lengths(lengths), Float32Array::from(floats));
    let lists = ListArray::try_new(item, offsets, Arc::new(floats), stored.nulls().cloned());
    Ok(Arc::new(lists.map_err(Error::corrupt)?))
}

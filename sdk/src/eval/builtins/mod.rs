//! The functions that an expression can call, with MySQL's names and meanings.

mod choice;
mod json;
mod number;
mod text;
mod time;

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDateTime};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use choice::common_type;
pub use json::{JSON_EXTRACT, JSON_ROUNDED};
pub use number::{NUMBER_OF, QUOTIENT};
pub use time::{EPOCH_SECONDS, IN_CALENDAR, ROUNDED, SHIFTED, SIGNED_AS, WEEK_SPECIFIERS};

use super::types::DATETIME;
use crate::{Error, Result, Value, eval};

/// A function of the SDK's. It gives NULL for an argument that is NULL, unless MySQL's does not.
#[derive(Clone, Debug)]
pub struct Builtin {
    names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    /// What each argument is converted to. The last stands for any that follow.
    takes: &'static [Takes],
    body: Body,
}

/// What a function converts an argument to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Takes {
    /// Text.
    Text,
    /// A binary string, or text as its character set encodes it.
    Bytes,
    /// An integer.
    Integer,
    /// Float64.
    Double,
    /// A date and time with no zone.
    Time,
    /// The same, unless it is given a duration.
    Clock,
    /// Whatever it is given.
    Any,
}

/// How a result is computed. For all but the last it is a row at a time, and `None` is NULL.
#[derive(Clone, Copy, Debug)]
enum Body {
    Text(fn(&Row) -> Option<String>),
    Integer(fn(&Row) -> Option<i64>),
    Bits(fn(&Row) -> Option<u64>),
    /// A result that is not a number is NULL, and an infinite one an error.
    Double(fn(&Row) -> Option<f64>),
    Date(fn(&Row) -> Option<i32>),
    Time(fn(&Row) -> Option<i64>),
    /// The result's type, from the arguments' types and the second if it is a constant; and the
    /// results, from whole arrays.
    Whole(
        fn(&[DataType], Option<i64>) -> Result<DataType>,
        fn(&[ArrayRef], &DataType) -> Result<ArrayRef>,
    ),
}

const fn function(
    names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    takes: &'static [Takes],
    body: Body,
) -> Builtin {
    Builtin { names, arity, takes, body }
}

/// One row of a call's arguments. Each accessor gives `None` for NULL, and past the last argument.
struct Row<'a>(&'a [ArrayRef], usize);

impl Row<'_> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn value(&self, argument: usize) -> Value<'_> {
        self.0.get(argument).map_or(Value::Null, |values| Value::at(values, self.1))
    }

    fn text(&self, argument: usize) -> Option<&str> {
        if let Value::Text(text) = self.value(argument) { Some(text) } else { None }
    }

    fn integer(&self, argument: usize) -> Option<i128> {
        if let Value::Integer(whole) = self.value(argument) { Some(whole) } else { None }
    }

    fn double(&self, argument: usize) -> Option<f64> {
        if let Value::Double(float) = self.value(argument) { Some(float) } else { None }
    }

    /// Microseconds since midnight, or the size of a duration.
    fn clock(&self, argument: usize) -> Option<i64> {
        match self.value(argument) {
            Value::Duration(micros) => micros.checked_abs(),
            Value::Timestamp(micros) => Some(micros.rem_euclid(86_400_000_000)),
            _ => None,
        }
    }

    fn time(&self, argument: usize) -> Option<NaiveDateTime> {
        let Value::Timestamp(micros) = self.value(argument) else { return None };
        Some(DateTime::from_timestamp_micros(micros)?.naive_utc())
    }
}

impl Builtin {
    /// The function of this name, in lower case. Any other name is an `Unsupported` error.
    pub fn named(name: &str) -> Result<&'static Self> {
        let mut all =
            [text::ALL, number::ALL, time::ALL, choice::ALL, json::ALL].into_iter().flatten();
        all.find(|function| function.names.contains(&name))
            .ok_or_else(|| Error::unsupported(format!("function {name} is not supported")))
    }

    /// Its name. Of several, such as `substring` and `mid`, it is always the same one.
    pub fn name(&self) -> &'static str {
        self.names.first().unwrap_or(&"")
    }

    /// What the argument at this position is converted to.
    pub fn takes(&self, argument: usize) -> Takes {
        self.takes.get(argument).or(self.takes.last()).copied().unwrap_or(Takes::Any)
    }

    /// Whether its text has the collation of the argument at this position.
    pub fn is_collated_by(&self, argument: usize) -> bool {
        match self.name() {
            "date_format" | "json_unquote" => false,
            "left" | "right" | "substring" | "substring_index" | "replace" | "repeat" | "ltrim"
            | "rtrim" => argument == 0,
            "lpad" | "rpad" => argument != 1,
            _ => true,
        }
    }

    /// The type of its results. `second` is the second argument, if that is a constant integer.
    pub fn result_type(&self, arguments: &[DataType], second: Option<i64>) -> Result<DataType> {
        self.checked_type(arguments, second).map_err(|error| error.context(self.name()))
    }

    /// Its results, as the type `to` that [`Builtin::result_type`] gave for such arguments. Each
    /// of them has `rows` values.
    pub fn call(&self, arguments: &[ArrayRef], rows: usize, to: &DataType) -> Result<ArrayRef> {
        if !self.arity.contains(&arguments.len()) || arguments.iter().any(|it| it.len() != rows) {
            return Err(Error::internal(format!("wrong arguments for {}", self.name())));
        }
        self.compute(arguments, rows, to).map_err(|error| error.context(self.name()))
    }

    fn checked_type(&self, arguments: &[DataType], second: Option<i64>) -> Result<DataType> {
        if !self.arity.contains(&arguments.len()) {
            return Err(Error::invalid(format!("it does not take {} arguments", arguments.len())));
        }
        if arguments
            .iter()
            .enumerate()
            .any(|(position, given)| given.is_binary() && self.takes(position) == Takes::Text)
        {
            return Err(Error::unsupported("it takes text; CAST a binary string AS CHAR first"));
        }
        Ok(match self.body {
            Body::Text(_) => DataType::Utf8View,
            Body::Integer(_) => DataType::Int64,
            Body::Bits(_) => DataType::UInt64,
            Body::Double(_) => DataType::Float64,
            Body::Date(_) => DataType::Date32,
            Body::Time(_) => DATETIME,
            Body::Whole(result_type, _) => result_type(arguments, second)?,
        })
    }

    fn compute(&self, arguments: &[ArrayRef], rows: usize, to: &DataType) -> Result<ArrayRef> {
        let converted =
            arguments.iter().enumerate().map(|(position, values)| match self.takes(position) {
                Takes::Text => eval::cast(values, &DataType::Utf8View),
                Takes::Bytes => eval::cast(values, &DataType::BinaryView),
                Takes::Integer if !values.data_type().is_integer() => {
                    eval::cast(values, &DataType::Int64)
                }
                Takes::Double => eval::cast(values, &DataType::Float64),
                Takes::Clock if matches!(values.data_type(), DataType::Duration(_)) => {
                    Ok(values.clone())
                }
                Takes::Time | Takes::Clock => eval::cast(values, &DATETIME),
                Takes::Integer | Takes::Any => Ok(values.clone()),
            });
        let arguments = converted.collect::<Result<Vec<_>>>()?;
        let rows = (0..rows).map(|row| Row(&arguments, row));
        Ok(match self.body {
            Body::Text(each) => Arc::new(rows.map(|row| each(&row)).collect::<StringViewArray>()),
            Body::Integer(each) => Arc::new(rows.map(|row| each(&row)).collect::<Int64Array>()),
            Body::Bits(each) => Arc::new(rows.map(|row| each(&row)).collect::<UInt64Array>()),
            Body::Date(each) => Arc::new(rows.map(|row| each(&row)).collect::<Date32Array>()),
            Body::Time(each) => {
                Arc::new(rows.map(|row| each(&row)).collect::<TimestampMicrosecondArray>())
            }
            Body::Double(each) => {
                let results: Float64Array =
                    rows.map(|row| each(&row).filter(|result| !result.is_nan())).collect();
                if results.iter().flatten().any(f64::is_infinite) {
                    return Err(Error::invalid("the result is out of range"));
                }
                Arc::new(results)
            }
            Body::Whole(_, all) => all(&arguments, to)?,
        })
    }
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for Builtin {}

impl Hash for Builtin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl Serialize for Builtin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for &'static Builtin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Builtin::named(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

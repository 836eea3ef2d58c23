//! The functions that SQL can call. Many of DataFusion's have MySQL's name and another meaning, so
//! only those listed here are offered, and the scalar ones are the engine's own.

mod choice;
mod number;
mod text;
mod time;

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, NaiveDateTime};
use connector_sdk::{Error, Result, Value, eval};
use datafusion::arrow::array::*;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

pub(crate) use choice::common_type;
pub(crate) use time::{IN_CALENDAR, ROUNDED, WEEK_SPECIFIERS};

use crate::error::Convert;

pub(crate) const DATETIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// MySQL's aggregate and window functions that DataFusion has with the same meaning.
const BORROWED: [&str; 20] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "stddev_pop",
    "stddev_samp",
    "var_pop",
    "var_samp",
    "row_number",
    "rank",
    "dense_rank",
    "ntile",
    "percent_rank",
    "cume_dist",
    "lag",
    "lead",
    "first_value",
    "last_value",
    "nth_value",
];

/// DataFusion's name for one of MySQL's aggregate or window functions.
pub(crate) fn borrowed(name: &str) -> Option<&'static str> {
    match name {
        "std" | "stddev" => Some("stddev_pop"),
        "variance" => Some("var_pop"),
        _ => BORROWED.into_iter().find(|known| *known == name),
    }
}

pub(crate) fn scalar(name: &str) -> Option<Arc<ScalarUDF>> {
    if name == "rand" {
        return Some(datafusion::functions::math::random());
    }
    let mut all = [text::ALL, number::ALL, time::ALL, choice::ALL].into_iter().flatten();
    all.find(|function| function.names.contains(&name))
        .map(|function| Arc::new(ScalarUDF::new_from_impl(function.clone())))
}

pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> datafusion::error::Result<Expr> {
    Ok(scalar(name)
        .ok_or_else(|| Error::internal(format!("no function is named {name}")))
        .convert()?
        .call(arguments))
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    /// What each argument is converted to. The last stands for any that follow.
    takes: &'static [Takes],
    body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Takes {
    Text,
    Bytes,
    Integer,
    Double,
    Time,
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
) -> Function {
    Function { names, arity, takes, body }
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

    fn time(&self, argument: usize) -> Option<NaiveDateTime> {
        let Value::Timestamp(micros) = self.value(argument) else { return None };
        Some(DateTime::from_timestamp_micros(micros)?.naive_utc())
    }
}

impl Function {
    pub fn takes(&self, argument: usize) -> Takes {
        self.takes.get(argument).or(self.takes.last()).copied().unwrap_or(Takes::Any)
    }

    fn result_type(&self, arguments: &[DataType], second: Option<i64>) -> Result<DataType> {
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
                Takes::Time => eval::cast(values, &DATETIME),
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

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

pub(crate) fn any_arguments() -> &'static Signature {
    static ANY: LazyLock<Signature> =
        LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
    &ANY
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.names.first().unwrap_or(&"")
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, arguments: &[DataType]) -> datafusion::error::Result<DataType> {
        self.result_type(arguments, None).convert()
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> datafusion::error::Result<FieldRef> {
        let types: Vec<_> = call.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        let second = if let Some(Some(ScalarValue::Int64(second))) = call.scalar_arguments.get(1) {
            *second
        } else {
            None
        };
        let data_type = self
            .result_type(&types, second)
            .map_err(|error| error.context(self.name()))
            .convert()?;
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    fn invoke_with_args(
        &self,
        call: ScalarFunctionArgs,
    ) -> datafusion::error::Result<ColumnarValue> {
        let arguments = call.args.iter().map(|argument| argument.to_array(call.number_rows));
        let arguments = arguments.collect::<datafusion::error::Result<Vec<_>>>()?;
        let results = self.compute(&arguments, call.number_rows, call.return_type());
        Ok(ColumnarValue::Array(results.map_err(|error| error.context(self.name())).convert()?))
    }
}

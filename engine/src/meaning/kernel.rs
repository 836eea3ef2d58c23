//! The SDK's kernels as DataFusion functions.

use std::sync::Arc;

use connector_sdk::eval::Builtin;
use connector_sdk::expr::Arithmetic;
use connector_sdk::{Collation, Value, eval};
use datafusion::arrow::array::{ArrayRef, AsArray, BinaryViewArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use crate::error::Convert;
use crate::functions::any_arguments;

/// The digits by which DataFusion's own SUM widens a decimal.
const DATAFUSION_SUM_DIGITS: u8 = 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kernel {
    Arithmetic(Arithmetic),
    Cast(DataType),
    /// A division with the digits that MySQL carries within an expression.
    Quotient,
    /// The end of such an expression, rounded to its declared type.
    Rounded(DataType),
    /// A time as text, with this many digits of a second.
    TimeText(u8),
    /// Widens a number so far that DataFusion's SUM of it cannot wrap, and has the SDK's type.
    Addend,
    /// The mean, from a SUM of addends and a count.
    Average,
    /// Text and a pattern, under the named collation.
    Like(&'static str),
    /// Text as the bytes that it has in the character set of a collation.
    Encoded(&'static str),
    /// The sort key of text.
    Key(&'static str),
    /// Bytes that order as the text's key does, and still hold the text, for MIN and MAX.
    Pack(&'static str),
    /// The text back from those bytes.
    Unpack(&'static str),
}

impl Kernel {
    pub fn call(self, arguments: impl Into<Vec<Expr>>) -> Expr {
        ScalarUDF::new_from_impl(self).call(arguments.into())
    }

    /// The kernel and its arguments, if `expr` is a call of one.
    pub fn of(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        Some((call.func.inner().downcast_ref()?, &call.args))
    }

    fn result_type(&self, arguments: &[DataType]) -> connector_sdk::Result<DataType> {
        Ok(match (self, arguments) {
            (Self::Arithmetic(op), [left, right]) => eval::arithmetic_type(*op, left, right)?,
            (Self::Cast(to) | Self::Rounded(to), _) => to.clone(),
            (Self::Quotient, _) => Builtin::named(eval::QUOTIENT)?.result_type(arguments, None)?,
            (Self::Addend, [value]) => match eval::sum_type(value)? {
                DataType::Decimal128(digits, scale) => {
                    DataType::Decimal128(digits - DATAFUSION_SUM_DIGITS, scale)
                }
                DataType::Decimal256(digits, scale) => {
                    DataType::Decimal256(digits - DATAFUSION_SUM_DIGITS, scale)
                }
                float => float,
            },
            (Self::Average, [sum, _]) => match eval::exact_digits(sum) {
                // A sum that met the limit of 76 digits no longer tells how many its argument had.
                Some((whole, scale)) if whole + scale == 76 => {
                    eval::average_type(&eval::decimal_type(65 - scale, scale))?
                }
                Some((whole, scale)) => {
                    eval::average_type(&eval::decimal_type(whole.saturating_sub(22), scale))?
                }
                None => DataType::Float64,
            },
            (Self::Like(_), _) => DataType::Boolean,
            (Self::Unpack(_) | Self::TimeText(_), _) => DataType::Utf8View,
            _ => DataType::BinaryView,
        })
    }

    fn compute(&self, arguments: &[ArrayRef], to: &DataType) -> connector_sdk::Result<ArrayRef> {
        let keys = |name, texts| eval::comparison_keys(texts, Some(Collation::named(name)?));
        match (self, arguments) {
            (Self::Arithmetic(op), [left, right]) => eval::arithmetic(*op, left, right),
            (Self::Average, [sum, count]) => {
                eval::cast(&eval::arithmetic(Arithmetic::Divide, sum, count)?, to)
            }
            (Self::Cast(_) | Self::Rounded(_) | Self::Addend, [value]) => eval::cast(value, to),
            (Self::Quotient, [left, right]) => eval::divide_truncating(left, right, to),
            (Self::TimeText(digits), [times]) => {
                let times = (0..times.len())
                    .map(|row| Some(Value::shown_at(times, row)).filter(|time| !time.is_null()));
                Ok(Arc::new(
                    times
                        .map(|time| Some(format!("{:.1$}", time?, (*digits).into())))
                        .collect::<StringViewArray>(),
                ))
            }
            (Self::Like(name), [texts, patterns]) => {
                Ok(Arc::new(eval::like(texts, patterns, Some(Collation::named(name)?))?))
            }
            (Self::Encoded(name), [texts]) => Ok(Arc::new(
                Collation::named(name)?
                    .encoded(eval::cast(texts, &DataType::Utf8View)?.as_string_view()),
            )),
            (Self::Key(name), [texts]) => keys(name, texts),
            (Self::Pack(name), [texts]) => {
                let (keys, texts) = (keys(name, texts)?, eval::cast(texts, &DataType::Utf8View)?);
                let pairs = keys.as_binary_view().iter().zip(texts.as_string_view());
                Ok(Arc::new(
                    pairs.map(|(key, text)| Some(pack(key?, text?))).collect::<BinaryViewArray>(),
                ))
            }
            (Self::Unpack(_), [packed]) => Ok(Arc::new(
                packed
                    .as_binary_view()
                    .iter()
                    .map(|packed| unpack(packed?))
                    .collect::<StringViewArray>(),
            )),
            _ => Err(connector_sdk::Error::internal(format!("wrong arguments for {self:?}"))),
        }
    }
}

/// Each zero in the key becomes `00 01`, so that `00 00` ends it and sorts before any more key.
fn pack(key: &[u8], text: &str) -> Vec<u8> {
    let mut packed = Vec::with_capacity(key.len() + 2 + text.len());
    for byte in key {
        packed.push(*byte);
        packed.extend((*byte == 0).then_some(1));
    }
    packed.extend([0, 0].into_iter().chain(text.bytes()));
    packed
}

fn unpack(packed: &[u8]) -> Option<&str> {
    let end = packed.windows(2).position(|pair| pair == [0, 0])?;
    str::from_utf8(&packed[end + 2..]).ok()
}

impl ScalarUDFImpl for Kernel {
    fn name(&self) -> &str {
        match self {
            Self::Arithmetic(Arithmetic::Add) => "add",
            Self::Arithmetic(Arithmetic::Subtract) => "subtract",
            Self::Arithmetic(Arithmetic::Multiply) => "multiply",
            Self::Arithmetic(Arithmetic::Divide) => "divide",
            Self::Arithmetic(Arithmetic::IntegerDivide) => "div",
            Self::Arithmetic(Arithmetic::Remainder) => "mod",
            Self::Cast(_) | Self::TimeText(_) | Self::Encoded(_) => "convert",
            Self::Quotient => "quotient",
            Self::Rounded(_) => "rounded",
            Self::Addend => "widen",
            Self::Average => "average",
            Self::Like(_) => "like",
            Self::Key(_) => "sort_key",
            Self::Pack(_) => "keyed",
            Self::Unpack(_) => "unkeyed",
        }
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.result_type(arguments).convert()
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // A constant stays one value, which the kernels take for every row.
        let arguments = call.args.iter().map(|argument| match argument {
            ColumnarValue::Array(values) => Ok(values.clone()),
            ColumnarValue::Scalar(value) => value.to_array(),
        });
        let results =
            self.compute(&arguments.collect::<Result<Vec<_>>>()?, call.return_type()).convert()?;
        if call.args.iter().any(|argument| matches!(argument, ColumnarValue::Array(_))) {
            return Ok(ColumnarValue::Array(results));
        }
        if results.len() != 1 {
            return internal_err!("{} of constants gave {} values", self.name(), results.len());
        }
        Ok(ColumnarValue::Scalar(ScalarValue::try_from_array(&results, 0)?))
    }
}

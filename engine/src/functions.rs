//! The functions that SQL can call. Many of DataFusion's have MySQL's name and another meaning, so
//! only those listed here are offered, and the scalar ones are the SDK's.

use std::sync::{Arc, LazyLock};

use connector_sdk::Error;
use connector_sdk::eval::Builtin;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};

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
    Some(Arc::new(ScalarUDF::new_from_impl(Function(Builtin::named(name).ok()?))))
}

pub(crate) fn call(name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    Ok(scalar(name)
        .ok_or_else(|| Error::internal(format!("no function is named {name}")))
        .convert()?
        .call(arguments))
}

/// The SDK's function and its arguments, if `expr` is a call of one.
pub(crate) fn builtin_of(expr: &Expr) -> Option<(&'static Builtin, &[Expr])> {
    let Expr::ScalarFunction(call) = expr else { return None };
    Some((call.func.inner().downcast_ref::<Function>()?.0, &call.args))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function(&'static Builtin);

pub(crate) fn any_arguments() -> &'static Signature {
    static ANY: LazyLock<Signature> =
        LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
    &ANY
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.result_type(arguments, None).convert()
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let types: Vec<_> = call.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        let second = if let Some(Some(ScalarValue::Int64(second))) = call.scalar_arguments.get(1) {
            *second
        } else {
            None
        };
        let data_type = self.0.result_type(&types, second).convert()?;
        Ok(Arc::new(Field::new(self.name(), data_type, true)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = call.args.iter().map(|argument| argument.to_array(call.number_rows));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        Ok(ColumnarValue::Array(
            self.0.call(&arguments, call.number_rows, call.return_type()).convert()?,
        ))
    }
}

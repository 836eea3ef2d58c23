//! The choices that fix an expression's type, made while SQL is planned.

use std::sync::Arc;

use connector_sdk::eval;
use connector_sdk::expr::Arithmetic;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::functions::unicode::{character_length, substr};
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawWindowExpr, TypePlanner,
};
use datafusion::logical_expr::{AggregateUDF, Expr, lit, when};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, ExactNumberInfo};

use super::Kernel;
use super::compare::{convert, operand};

const DATETIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

#[derive(Debug)]
pub(super) struct Operators;

impl ExprPlanner for Operators {
    fn plan_binary_op(
        &self,
        mut raw: RawBinaryExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawBinaryExpr>> {
        let op = match raw.op {
            BinaryOperator::Plus => Arithmetic::Add,
            BinaryOperator::Minus => Arithmetic::Subtract,
            BinaryOperator::Multiply => Arithmetic::Multiply,
            BinaryOperator::Divide => Arithmetic::Divide,
            BinaryOperator::MyIntegerDivide => Arithmetic::IntegerDivide,
            BinaryOperator::Modulo => Arithmetic::Remainder,
            _ => return Ok(PlannerResult::Original(raw)),
        };
        // In HAVING and ORDER BY a name may be an alias, whose type is not known yet.
        let (Ok(left), Ok(right)) = (operand(&raw.left, schema), operand(&raw.right, schema))
        else {
            return Ok(PlannerResult::Planned(Kernel::Arithmetic(op).call([raw.left, raw.right])));
        };
        if let DataType::Interval(_) = right.data_type() {
            let whole_days = matches!(&raw.right, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(step)), _) if step.nanoseconds == 0);
            if left.data_type().is_string()
                || (*left.data_type() == DataType::Date32 && !whole_days)
            {
                raw.left = convert(raw.left, &DATETIME, schema)?;
            }
            return Ok(PlannerResult::Original(raw));
        }
        if let DataType::Interval(_) = left.data_type() {
            return Ok(PlannerResult::Original(raw));
        }
        let (left, right) = eval::operand_types(&left, &right);
        let sides = [convert(raw.left, &left, schema)?, convert(raw.right, &right, schema)?];
        Ok(PlannerResult::Planned(Kernel::Arithmetic(op).call(sides)))
    }

    /// A position below 1 counts from the end, and 0 or one before the start gives nothing.
    fn plan_substring(&self, mut arguments: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        let is_positive =
            |expr: &Expr| matches!(expr, Expr::Literal(ScalarValue::Int64(Some(1..)), _));
        if let [text, position, ..] = arguments.as_mut_slice()
            && !is_positive(position)
        {
            let past_end = character_length().call(vec![text.clone()]) + lit(1_i64);
            let from_end = past_end.clone() + position.clone();
            *position = when(position.clone().gt(lit(0_i64)), position.clone())
                .when(from_end.clone().gt(lit(0_i64)), from_end)
                .when(position.clone().is_not_null(), past_end)
                .end()?;
        }
        Ok(PlannerResult::Planned(substr().call(arguments)))
    }

    fn plan_aggregate(&self, raw: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        let RawAggregateExpr { distinct, filter, order_by, null_treatment, .. } = &raw;
        let call = |function, argument| {
            let (filter, order_by) = (filter.clone(), order_by.clone());
            Expr::AggregateFunction(AggregateFunction::new_udf(
                function,
                vec![argument],
                *distinct,
                filter,
                order_by,
                *null_treatment,
            ))
        };
        Ok(total(raw.func.name(), &raw.args, call)
            .map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }

    fn plan_window(&self, raw: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        let call = |function: Arc<AggregateUDF>, argument| {
            let RawWindowExpr {
                partition_by,
                order_by,
                window_frame,
                filter,
                null_treatment,
                distinct,
                ..
            } = raw.clone();
            let args = vec![argument];
            let params = WindowFunctionParams {
                args,
                partition_by,
                order_by,
                window_frame,
                filter,
                null_treatment,
                distinct,
            };
            Expr::from(WindowFunction { fun: function.into(), params })
        };
        Ok(total(raw.func_def.name(), &raw.args, call)
            .map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }
}

/// SUM or AVG, from calls of DataFusion's SUM and COUNT.
fn total(
    name: &str,
    arguments: &[Expr],
    call: impl Fn(Arc<AggregateUDF>, Expr) -> Expr,
) -> Option<Expr> {
    let [value] = arguments else { return None };
    let sum = || call(sum_udaf(), Kernel::Addend.call([value.clone()]));
    match name {
        "sum" => Some(sum()),
        "avg" => Some(Kernel::Average.call([sum(), call(count_udaf(), value.clone())])),
        _ => None,
    }
}

/// MySQL's types, in CAST and in typed literals.
#[derive(Debug)]
pub(crate) struct Types;

impl TypePlanner for Types {
    fn plan_type_field(&self, sql_type: &ast::DataType) -> Result<Option<FieldRef>> {
        Ok(arrow_type(sql_type)?.map(|data_type| Arc::new(Field::new("", data_type, true))))
    }
}

/// `None` for a type that the SDK gives no meaning to.
pub(crate) fn arrow_type(sql_type: &ast::DataType) -> Result<Option<DataType>> {
    use ast::DataType::*;
    Ok(Some(match sql_type {
        Bool | Boolean => DataType::Boolean,
        TinyInt(_) => DataType::Int8,
        SmallInt(_) => DataType::Int16,
        Int(_) | Integer(_) => DataType::Int32,
        BigInt(_) | Signed | SignedInteger => DataType::Int64,
        TinyIntUnsigned(_) => DataType::UInt8,
        SmallIntUnsigned(_) => DataType::UInt16,
        IntUnsigned(_) | IntegerUnsigned(_) => DataType::UInt32,
        BigIntUnsigned(_) | Unsigned | UnsignedInteger => DataType::UInt64,
        Float(ExactNumberInfo::None) => DataType::Float32,
        Double(ExactNumberInfo::None) | DoublePrecision | Real => DataType::Float64,
        Decimal(digits) | Numeric(digits) => match *digits {
            ExactNumberInfo::None => eval::decimal_type(10, 0),
            ExactNumberInfo::Precision(digits @ 1..=65) => eval::decimal_type(digits as u8, 0),
            ExactNumberInfo::PrecisionAndScale(digits @ 1..=65, scale @ 0..=30)
                if scale as u64 <= digits =>
            {
                eval::decimal_type(digits as u8 - scale as u8, scale as u8)
            }
            _ => {
                return plan_err!(
                    "{sql_type} is out of range: at most 65 digits, 30 of them after the point"
                );
            }
        },
        Date => DataType::Date32,
        Datetime(_) | Timestamp(_, ast::TimezoneInfo::None) => DATETIME,
        Char(_) | Varchar(_) | Text => DataType::Utf8View,
        Binary(None) | Varbinary(_) | Blob(_) => DataType::BinaryView,
        _ => return Ok(None),
    }))
}

//! The choices that fix an expression's type, made while SQL is planned.

use std::sync::Arc;

use connector_sdk::eval::{self, IN_CALENDAR, Operand};
use connector_sdk::expr::Arithmetic;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue, plan_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::{AggregateFunction, WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawWindowExpr, TypePlanner,
};
use datafusion::logical_expr::{
    AggregateUDF, Expr, Operator, WindowFunctionDefinition, binary_expr, cast,
};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, ExactNumberInfo};

use super::Kernel;
use super::compare::operand;
use super::values::convert;
use crate::error::Convert;
use crate::functions::{self, DATETIME};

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
            BinaryOperator::Eq
            | BinaryOperator::NotEq
            | BinaryOperator::Lt
            | BinaryOperator::LtEq
            | BinaryOperator::Gt
            | BinaryOperator::GtEq
            | BinaryOperator::Spaceship => {
                return with_one_type(raw, schema).map(PlannerResult::Original);
            }
            _ => return Ok(PlannerResult::Original(raw)),
        };
        // In HAVING and ORDER BY a name may be an alias, whose type is not known yet.
        let (Ok(left), Ok(right)) = (operand(&raw.left, schema), operand(&raw.right, schema))
        else {
            return Ok(PlannerResult::Planned(Kernel::Arithmetic(op).call([raw.left, raw.right])));
        };
        if let DataType::Interval(_) = right.data_type() {
            let whole_days = matches!(&raw.right, Expr::Literal(ScalarValue::IntervalMonthDayNano(Some(step)), _) if step.nanoseconds == 0);
            let is_date = match &left {
                Operand::Constant(text) if text.data_type().is_string() => {
                    text.value().to_string().len() <= "2000-01-01".len()
                }
                other => *other.data_type() == DataType::Date32,
            };
            raw.left = convert(
                raw.left,
                if is_date && whole_days { &DataType::Date32 } else { &DATETIME },
                schema,
            )?;
            let op = match op {
                Arithmetic::Add => Operator::Plus,
                Arithmetic::Subtract => Operator::Minus,
                _ => return plan_err!("an INTERVAL can only be added or subtracted"),
            };
            return Ok(PlannerResult::Planned(functions::call(
                IN_CALENDAR,
                vec![binary_expr(raw.left, op, raw.right)],
            )?));
        }
        let (mut left, right) = eval::operand_types(&left, &right);
        // This is how a minus sign arrives, and it makes an unsigned number signed.
        if op == Arithmetic::Multiply
            && left.is_unsigned_integer()
            && raw.right == Expr::Literal((-1_i64).into(), None)
        {
            left = DataType::Int64;
        }
        let sides = [convert(raw.left, &left, schema)?, convert(raw.right, &right, schema)?];
        Ok(PlannerResult::Planned(Kernel::Arithmetic(op).call(sides)))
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
        let call = |fun: WindowFunctionDefinition, args| {
            let RawWindowExpr {
                partition_by,
                order_by,
                window_frame,
                filter,
                null_treatment,
                distinct,
                ..
            } = raw.clone();
            let params = WindowFunctionParams {
                args,
                partition_by,
                order_by,
                window_frame,
                filter,
                null_treatment,
                distinct,
            };
            Expr::from(WindowFunction { fun, params })
        };
        let planned = match raw.func_def.name() {
            // DataFusion's are unsigned, so that `id - ROW_NUMBER()` could not go below zero.
            "row_number" | "rank" | "dense_rank" | "ntile" => {
                Some(cast(call(raw.func_def.clone(), raw.args.clone()), DataType::Int64))
            }
            name => {
                total(name, &raw.args, |function, argument| call(function.into(), vec![argument]))
            }
        };
        Ok(planned.map_or(PlannerResult::Original(raw), PlannerResult::Planned))
    }
}

/// DataFusion gives no type to a comparison of a truth value with a number, or of a TIME with text.
fn with_one_type(mut raw: RawBinaryExpr, schema: &DFSchema) -> Result<RawBinaryExpr> {
    if let (Ok(left), Ok(right)) = (operand(&raw.left, schema), operand(&raw.right, schema))
        && left.data_type() != right.data_type()
        && [&left, &right]
            .iter()
            .any(|side| matches!(side.data_type(), DataType::Boolean | DataType::Duration(_)))
    {
        let common = eval::comparison_type(&[left, right]).convert()?;
        (raw.left, raw.right) =
            (convert(raw.left, &common, schema)?, convert(raw.right, &common, schema)?);
    }
    Ok(raw)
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
        Time(_, ast::TimezoneInfo::None) => DataType::Duration(TimeUnit::Microsecond),
        Datetime(_) | Timestamp(_, ast::TimezoneInfo::None) => DATETIME,
        Char(_) | Varchar(_) | Text => DataType::Utf8View,
        Binary(None) | Varbinary(_) | Blob(_) => DataType::BinaryView,
        _ => return Ok(None),
    }))
}

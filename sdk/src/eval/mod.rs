//! The one meaning of every expression, on Arrow kernels. It follows MySQL.
//!
//! It does the work that a connector declines when there is no engine, engines call it wherever
//! their own meaning differs, and it is the oracle that pushdown is tested against.
//!
//! - Integer and decimal arithmetic is exact, and overflow is an error. Division by zero is NULL.
//! - `-0.0` equals `0.0`. NaN equals itself and is greater than every number.
//! - A comparison widens its sides and never truncates ([`comparison_type`]). Times of two
//!   units meet as microseconds.
//! - A cast rounds digits that do not fit after the point, and refuses any other loss ([`cast`]).

mod aggregate;
mod arithmetic;
mod builtins;
mod case;
mod cast;
mod like;
mod order;
mod parse;
mod types;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Datum, RecordBatch, RecordBatchOptions,
};
use arrow::compute::kernels::cmp;
use arrow::compute::{and_kleene, filter_record_batch, is_null, not, or_kleene};
use arrow::datatypes::{DataType, SchemaRef};
use arrow::row::{RowConverter, SortField};

pub use aggregate::Aggregator;
pub use arithmetic::{arithmetic, divide_truncating};
pub use builtins::{
    Builtin, EPOCH_SECONDS, IN_CALENDAR, JSON_EXTRACT, JSON_ROUNDED, NUMBER_OF, QUOTIENT, ROUNDED,
    SHIFTED, SIGNED_AS, Takes, WEEK_SPECIFIERS, common_type,
};
pub use cast::cast;
pub(crate) use cast::decimal_from_text;
pub use like::{is_like, like};
pub use order::{RowKeys, comparison_keys, sort};
pub use parse::is_time;
pub use types::{
    Operand, arithmetic_type, average_type, comparison_type, decimal_type, exact_digits,
    is_lossless, operand_types, sum_type,
};

use crate::expr::{Comparison, Expr};
use crate::{Collation, Result, Scalar, find_column};

/// The value of `expr` for each row of `batch`, whose columns are found by name.
pub fn evaluate(expr: &Expr, batch: &RecordBatch) -> Result<ArrayRef> {
    let values = compute(expr, batch)?;
    if values.len() == batch.num_rows() {
        return Ok(values);
    }
    Scalar::at(&values, 0)?.repeat(batch.num_rows())
}

/// The rows for which every filter is true.
pub fn filter(filters: &[Expr], batch: &RecordBatch) -> Result<RecordBatch> {
    filters.iter().try_fold(batch.clone(), |rows, filter| {
        Ok(filter_record_batch(&rows, &truth(filter, &rows)?)?)
    })
}

/// A batch of `rows` rows, which keeps that count even if it has no columns.
pub fn batch_of(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// The same rows, in buffers of their own. A few rows of a view array keep all of its buffers alive.
pub fn compact(batch: RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| {
        let texts = column.as_string_view_opt().map(|texts| Arc::new(texts.gc()) as ArrayRef);
        let bytes = || column.as_binary_view_opt().map(|bytes| Arc::new(bytes.gc()) as ArrayRef);
        texts.or_else(bytes).unwrap_or_else(|| column.clone())
    });
    batch_of(batch.schema(), columns.collect(), batch.num_rows())
}

/// The columns of `schema`, taken from `batch` by name.
pub fn select(schema: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch> {
    let column = |name: &str| Ok(batch.column(find_column(batch.schema_ref(), name)?.0).clone());
    let columns = schema.fields().iter().map(|field| column(field.name()));
    batch_of(schema.clone(), columns.collect::<Result<_>>()?, batch.num_rows())
}

/// Like [`evaluate`], but a constant stays an array of one value.
#[recursive::recursive]
fn compute(expr: &Expr, batch: &RecordBatch) -> Result<ArrayRef> {
    let value = |operand: &Expr| compute(operand, batch);
    Ok(match expr {
        Expr::Column(field) => {
            batch.column(find_column(batch.schema_ref(), field.name())?.0).clone()
        }
        Expr::Literal(constant) => constant.array().clone(),
        Expr::Cast(text, to)
            if to.is_binary()
                && let Some(charset) = text.encoding() =>
        {
            let texts = cast(&value(text)?, &DataType::Utf8View)?;
            cast(&(Arc::new(charset.encoded(texts.as_string_view())) as ArrayRef), to)?
        }
        Expr::Call(function, arguments) => {
            let arguments = arguments.iter().map(|argument| evaluate(argument, batch));
            function.call(
                &arguments.collect::<Result<Vec<_>>>()?,
                batch.num_rows(),
                &expr.data_type()?,
            )?
        }
        Expr::Case(branches, otherwise) => case::case(branches, otherwise, batch)?,
        Expr::Cast(operand, to) => cast(&value(operand)?, to)?,
        Expr::Arithmetic(op, left, right) => arithmetic(*op, &value(left)?, &value(right)?)?,
        Expr::Compare(op, left, right) => {
            Arc::new(compare(*op, &value(left)?, &value(right)?, expr.collation()?)?)
        }
        Expr::In(operand, list) => Arc::new(is_in(&value(operand)?, list, expr.collation()?)?),
        Expr::Like(text, pattern) => Arc::new(like(
            &value(text)?,
            Scalar::from(pattern.as_str()).array(),
            expr.collation()?,
        )?),
        Expr::IsNull(operand) => Arc::new(is_null(&value(operand)?)?),
        Expr::Not(operand) => Arc::new(not(&truth(operand, batch)?)?),
        Expr::And(left, right) => {
            Arc::new(and_kleene(&truth(left, batch)?, &truth(right, batch)?)?)
        }
        Expr::Or(left, right) => Arc::new(or_kleene(&truth(left, batch)?, &truth(right, batch)?)?),
    })
}

fn truth(expr: &Expr, batch: &RecordBatch) -> Result<BooleanArray> {
    let values = cast(&evaluate(expr, batch)?, &DataType::Boolean)?;
    Ok(values.as_boolean().clone())
}

/// An array that stands for every row if it has just one value.
struct Broadcast<'a>(&'a dyn Array);

impl Datum for Broadcast<'_> {
    fn get(&self) -> (&dyn Array, bool) {
        (self.0, self.0.len() == 1)
    }
}

/// How many rows two operands have, when either may be one value that stands for all.
fn broadcast_len(left: &dyn Array, right: &dyn Array) -> usize {
    if left.len() == 1 { right.len() } else { left.len() }
}

fn compare(
    op: Comparison,
    left: &ArrayRef,
    right: &ArrayRef,
    collation: Option<&Collation>,
) -> Result<BooleanArray> {
    let kernel = match op {
        Comparison::Eq => cmp::eq,
        Comparison::NotEq => cmp::neq,
        Comparison::Lt => cmp::lt,
        Comparison::LtEq => cmp::lt_eq,
        Comparison::Gt => cmp::gt,
        Comparison::GtEq => cmp::gt_eq,
        Comparison::NullSafeEq => cmp::not_distinct,
    };
    let (left, right) = (comparison_keys(left, collation)?, comparison_keys(right, collation)?);
    Ok(kernel(&Broadcast(&left), &Broadcast(&right))?)
}

fn is_in(
    values: &ArrayRef,
    list: &[Scalar],
    collation: Option<&Collation>,
) -> Result<BooleanArray> {
    let keys = comparison_keys(values, collation)?;
    let converter = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?;
    let mut listed = converter.empty_rows(list.len(), 0);
    for item in list {
        converter.append(&mut listed, &[comparison_keys(item.array(), collation)?])?;
    }
    let listed: HashSet<_> = listed.iter().collect();
    let no_match = if list.iter().any(|item| item.value().is_null()) { None } else { Some(false) };
    let rows = converter.convert_columns(&[keys])?;
    let answers = rows.iter().enumerate().map(|(row, key)| match values.is_valid(row) {
        true if listed.contains(&key) => Some(true),
        true => no_match,
        false => None,
    });
    Ok(answers.collect())
}

//! Which side does the work on each row: TiKV's coprocessor, or the client.
//!
//! Costs are nanoseconds of a store's CPU, as measured on TiKV 8.1. The setting `byte_cost` says
//! how many of those a byte sent to the client is worth.

use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::expr::{Aggregation, Expr};
use connector_tikv_format::schema::{ColumnInfo, TypeCode};

use crate::catalog::TikvTable;

const RAW_ROW: f64 = 1050.0;
const COPROCESSOR_ROW: f64 = 870.0;
/// For each column that the coprocessor takes out of a row, and again if it sends it.
const COLUMN: f64 = 40.0;
/// For each sum or product of decimals in an aggregate. Integers and counts cost next to nothing.
const SLOW_STEP: f64 = 130.0;
/// An aggregate stays in TiKV unless it costs this many times as much: it also spares the client.
const CLEAR_LOSS: f64 = 1.5;
const KEY_BYTES: f64 = 24.0;
/// A decimal's size in the coprocessor's answer, whatever its digits.
const SENT_DECIMAL_BYTES: f64 = 40.0;
/// A guess at a value whose type sets it no useful limit.
const LONG_VALUE_BYTES: f64 = 1000.0;

/// What a scan that neither sorts nor groups must do with each row.
pub(in crate::scan) struct Plain<'a> {
    pub returned: &'a [&'a ColumnInfo],
    pub filters: &'a [Expr],
    /// The share of rows that pass them.
    pub passing: f64,
}

impl Plain<'_> {
    /// Whether it is cheaper to send whole rows, and have the client filter and take them apart.
    pub fn is_cheaper_raw(&self, table: &TikvTable) -> bool {
        let byte_cost = table.settings().byte_cost;
        let stored = table.definition.info.public_columns().filter(|column| !column.is_virtual());
        let raw = RAW_ROW + byte_cost * (KEY_BYTES + stored.map(stored_bytes).sum::<f64>());
        let tested = distinct(self.filters.iter()).len() as f64;
        let sent = self.returned.iter().map(|column| 2.0 * COLUMN + byte_cost * sent_bytes(column));
        // A filter that drops most rows spares the client as much as the network.
        self.passing >= 0.5
            && raw < COPROCESSOR_ROW + 2.0 * COLUMN * tested + self.passing * sent.sum::<f64>()
    }
}

/// Whether TiKV would clearly spend more on computing it than on sending its columns.
pub(in crate::scan) fn is_dearer_than_rows(table: &TikvTable, aggregation: &Aggregation) -> bool {
    fn slow_steps(expr: &Expr) -> usize {
        let is_slow = matches!(expr, Expr::Arithmetic(..)) && is_decimal(expr);
        usize::from(is_slow) + expr.operands().into_iter().map(slow_steps).sum::<usize>()
    }
    let sums = aggregation.measures.iter().filter(|measure| {
        measure.function == connector_sdk::expr::Function::Sum && is_decimal(&measure.argument)
    });
    let steps = sums.count() + aggregation.inputs().map(slow_steps).sum::<usize>();
    let columns = distinct(aggregation.inputs()).into_iter();
    let columns = columns.filter_map(|field| table.definition.column(field.name()).ok());
    let sending = columns.map(|column| COLUMN + table.settings().byte_cost * sent_bytes(column));
    steps as f64 * SLOW_STEP > CLEAR_LOSS * sending.sum::<f64>().max(2.0 * SLOW_STEP)
}

fn is_decimal(expr: &Expr) -> bool {
    expr.data_type().as_ref().is_ok_and(DataType::is_decimal)
}

fn distinct<'a>(exprs: impl Iterator<Item = &'a Expr>) -> Vec<&'a Field> {
    let mut fields: Vec<&Field> = exprs.flat_map(Expr::columns).map(AsRef::as_ref).collect();
    fields.sort_by_key(|field| field.name());
    fields.dedup_by_key(|field| field.name());
    fields
}

/// With its id and offset. Text is taken to fill half of its column.
fn stored_bytes(column: &ColumnInfo) -> f64 {
    3.0 + variable_bytes(column).unwrap_or(5.0)
}

fn sent_bytes(column: &ColumnInfo) -> f64 {
    match column.field_type.code {
        TypeCode::DECIMAL => SENT_DECIMAL_BYTES,
        _ => 8.0 + variable_bytes(column).unwrap_or(0.0),
    }
}

fn variable_bytes(column: &ColumnInfo) -> Option<f64> {
    let (code, length) = (column.field_type.code, column.field_type.length as f64);
    let is_short = code.is_string() && (0.0..2.0 * LONG_VALUE_BYTES).contains(&length);
    (code.is_string() || matches!(code, TypeCode::JSON | TypeCode::VECTOR)).then_some(if is_short {
        length / 2.0
    } else {
        LONG_VALUE_BYTES
    })
}

//! Virtual generated columns, which no row stores.

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::{FieldRef, Schema};
use connector_sdk::expr::Expr;
use connector_sdk::{Error, Result, eval};
use connector_tikv_format::schema::{ColumnInfo, TypeCode};
use serde::{Deserialize, Serialize};

use super::TikvTable;
use super::grammar::{is_json, parse_expression};
use crate::write::stored_value;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Generated {
    pub field: FieldRef,
    /// Of the columns before it, and of its type.
    pub expr: Expr,
    column: ColumnInfo,
}

impl TikvTable {
    /// How to compute a virtual column, or why that cannot be done.
    pub fn generated(&self, column: &ColumnInfo) -> Result<Generated> {
        let (field, field_type, sql) =
            (self.field(column), &column.field_type, &column.generated_expr_string);
        let expr = (|| {
            let plain = parse_expression(sql, &self.schema, None)?;
            let is_stored_as_cast = match field_type.code {
                TypeCode::JSON => is_json(&plain),
                TypeCode::YEAR => {
                    matches!(&plain, Expr::Call(function, _) if function.name() == "year")
                }
                TypeCode::FLOAT | TypeCode::DOUBLE => field_type.decimals < 0,
                TypeCode::TIMESTAMP | TypeCode::BIT => true,
                _ => field_type.is_writable(),
            };
            if !is_stored_as_cast || field_type.array {
                return Err(Error::unsupported(format!(
                    "converting it to {field_type} is not supported"
                )));
            }
            parse_expression(sql, &self.schema, Some(field.data_type()))
        })();
        let expr = expr.map_err(|error| {
            Error::unsupported(format!(
                "virtual column {} cannot be computed as {sql}: {error}",
                column.name
            ))
        })?;
        Ok(Generated { field: field.into(), expr, column: column.clone() })
    }
}

impl Generated {
    /// The rows, with this column after their others.
    pub fn add_to(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let values =
            eval::evaluate(&self.expr, rows).and_then(|values| stored_value(&self.column, &values));
        let values = values
            .map_err(|error| error.context(format!("virtual column {}", self.column.name)))?;
        let fields = [&rows.schema_ref().fields()[..], std::slice::from_ref(&self.field)].concat();
        eval::batch_of(
            Schema::new(fields).into(),
            [rows.columns(), &[values]].concat(),
            rows.num_rows(),
        )
    }
}

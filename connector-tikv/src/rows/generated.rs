//! Generated columns, and the hidden ones that expression indexes are on.

use std::collections::HashSet;
use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::buffer::OffsetBuffer;
use connector_sdk::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use connector_sdk::expr::Expr;
use connector_sdk::{Error, Result, Scalar, eval};
use connector_tikv_format::schema::{ColumnInfo, FieldType, TypeCode};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::cast::{self, Target};
use super::limits::misfit;
use crate::catalog::{is_json, parse_expression};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Generated {
    pub field: FieldRef,
    /// Of the table's other columns.
    pub expr: Expr,
    pub column: ColumnInfo,
    new_collations: bool,
}

impl Generated {
    /// How to compute `column`, whose field is `field`, from `columns`; or why that cannot be done.
    pub fn new(
        column: &ColumnInfo,
        field: Field,
        columns: &Schema,
        new_collations: bool,
    ) -> Result<Self> {
        let sql = &column.generated_expr_string;
        let expr = parse(sql, &column.field_type, field.data_type(), columns).map_err(|error| {
            let kind = if column.generated_stored { "generated" } else { "virtual" };
            Error::unsupported(format!(
                "{kind} column {} cannot be computed as {sql}: {error}",
                column.name
            ))
        })?;
        Ok(Self { field: field.into(), expr, column: column.clone(), new_collations })
    }

    pub fn as_constant(&self, value: Scalar) -> Self {
        Self { expr: Expr::Literal(value), ..self.clone() }
    }

    fn target(&self) -> Target<'_> {
        let (field_type, new_collations) = (&self.column.field_type, self.new_collations);
        Target { field_type, data_type: self.field.data_type(), new_collations }
    }

    /// The rows, with this column after their others.
    pub fn add_to(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let values = eval::evaluate(&self.expr, rows).and_then(|it| self.target().convert(&it));
        let values = values
            .map_err(|error| error.context(format!("virtual column {}", self.column.name)))?;
        let fields = [&rows.schema_ref().fields()[..], std::slice::from_ref(&self.field)].concat();
        eval::batch_of(
            Schema::new(fields).into(),
            [rows.columns(), &[values]].concat(),
            rows.num_rows(),
        )
    }

    /// Its raw values.
    pub(super) fn store(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        let values = eval::evaluate(&self.expr, rows)?;
        match self.column.field_type.array {
            true => elements(&self.column, &eval::cast(&values, &DataType::Utf8View)?),
            false => self.target().store(&values),
        }
    }

    /// Whether it depends on which of the numbers in JSON are floats.
    pub(super) fn holds_json(&self) -> bool {
        self.column.field_type.array || self.column.field_type.code == TypeCode::JSON
    }
}

fn parse(sql: &str, field_type: &FieldType, to: &DataType, columns: &Schema) -> Result<Expr> {
    let refusal = || Error::unsupported(format!("converting it to {field_type} is not supported"));
    if field_type.array {
        // It is `cast(<document> as <type> array)`.
        let document = sql.get("cast(".len()..sql.to_ascii_lowercase().rfind(" as ").unwrap_or(0));
        let is_known = !field_type.code.has_date() && field_type.code != TypeCode::TIME;
        return parse_expression(document.filter(|_| is_known).ok_or_else(refusal)?, columns, None);
    }
    if !cast::is_own(field_type) {
        return parse_expression(sql, columns, Some(to));
    }
    let plain = parse_expression(sql, columns, to.is_floating().then_some(&DataType::Float64))?;
    if is_json(&plain) && field_type.code != TypeCode::JSON { Err(refusal()) } else { Ok(plain) }
}

/// The different elements of each JSON array, which must all be of the index's type. Any other
/// value stands for an array of itself.
fn elements(column: &ColumnInfo, documents: &ArrayRef) -> Result<ArrayRef> {
    let (field_type, sql) = (&column.field_type, column.generated_expr_string.to_ascii_lowercase());
    // The column is binary either way.
    let is_text = sql.rsplit(" as ").next().is_some_and(|to| to.starts_with("char"));
    let (mut all, mut lengths) = (Vec::new(), Vec::new());
    for text in documents.as_string_view() {
        let mut members =
            match text.map(serde_json::from_str).transpose().map_err(Error::invalid)? {
                Some(Json::Array(members)) => members,
                other => other.into_iter().collect(),
            };
        if field_type.code == TypeCode::DOUBLE {
            members = members
                .into_iter()
                .map(|it| it.as_f64().map_or(it, |it| (it + 0.0).into()))
                .collect();
        }
        let mut seen = HashSet::new();
        members.retain(|member| seen.insert(member.to_string()));
        lengths.push(members.len());
        all.extend(members);
    }
    fn each<'a, A: Array + FromIterator<Option<T>> + 'static, T>(
        all: &'a [Json],
        read: impl Fn(&'a Json) -> Option<T>,
    ) -> Result<ArrayRef, &'a Json> {
        Ok(Arc::new(all.iter().map(|it| read(it).map(Some).ok_or(it)).collect::<Result<A, _>>()?))
    }
    let (element, room) = (field_type.element_type(), usize::try_from(field_type.length));
    let length = |text: &str| if is_text { text.chars().count() } else { text.len() };
    let values = match element.raw_type() {
        DataType::Int64 => each::<Int64Array, _>(&all, Json::as_i64),
        DataType::UInt64 => each::<UInt64Array, _>(&all, Json::as_u64),
        DataType::Float64 => each::<Float64Array, _>(&all, Json::as_f64),
        _ => each::<BinaryViewArray, _>(&all, |member| {
            member
                .as_str()
                .filter(|text| room.is_err() || room.is_ok_and(|room| length(text) <= room))
        }),
    };
    let values = values.map_err(|member| misfit(member, field_type))?;
    let item = Arc::new(Field::new_list_field(element.raw_type(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Ok(Arc::new(ListArray::try_new(item, offsets, values, documents.nulls().cloned())?))
}

//! Order and equality, for sorting, grouping and dividing rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{SortOptions, take_record_batch};
use arrow::datatypes::{DataType, Float64Type};
use arrow::row::{Row, RowConverter, Rows, SortField};

use super::{cast, evaluate};
use crate::expr::SortKey;
use crate::{Collation, Result};

/// Values that Arrow's own kernels order as the SDK orders `values`: sort keys for collated text,
/// and floats with one zero and one NaN.
pub fn comparison_keys(values: &ArrayRef, collation: Option<&Collation>) -> Result<ArrayRef> {
    Ok(match collation {
        Some(collation) => {
            Arc::new(collation.keys(cast(values, &DataType::Utf8View)?.as_string_view()))
        }
        None if values.data_type().is_floating() => {
            let doubles = cast(values, &DataType::Float64)?;
            let one_form = |float: f64| if float.is_nan() { f64::NAN } else { float + 0.0 };
            Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(one_form))
        }
        None if values.data_type().is_null() => new_null_array(&DataType::Boolean, values.len()),
        None => values.clone(),
    })
}

/// Turns rows into bytes that compare as the rows do under some sort keys.
pub struct RowKeys {
    keys: Vec<SortKey>,
    converter: RowConverter,
}

impl RowKeys {
    /// For an ordering by `keys`, of which there must be at least one.
    pub fn new(keys: Vec<SortKey>) -> Result<Self> {
        let fields = keys.iter().map(|SortKey { expr, descending, nulls_first }| {
            let none = new_null_array(&expr.data_type()?, 0);
            let key_type = comparison_keys(&none, expr.collation()?)?.data_type().clone();
            Ok(SortField::new_with_options(key_type, SortOptions::new(*descending, *nulls_first)))
        });
        Ok(Self { converter: RowConverter::new(fields.collect::<Result<_>>()?)?, keys })
    }

    /// The key of each row.
    pub fn of(&self, batch: &RecordBatch) -> Result<Rows> {
        let columns = self.keys.iter().map(|SortKey { expr, .. }| {
            comparison_keys(&evaluate(expr, batch)?, expr.collation()?)
        });
        Ok(self.converter.convert_columns(&columns.collect::<Result<Vec<_>>>()?)?)
    }
}

/// The first `limit` rows in the order of `keys`. Equal rows keep their order.
pub fn sort(keys: &[SortKey], limit: Option<usize>, batch: &RecordBatch) -> Result<RecordBatch> {
    let limit = limit.unwrap_or(usize::MAX).min(batch.num_rows());
    if keys.is_empty() || batch.num_columns() == 0 {
        return Ok(batch.slice(0, limit));
    }
    let rows = RowKeys::new(keys.to_vec())?.of(batch)?;
    if limit == batch.num_rows() && rows.iter().is_sorted() {
        return Ok(batch.clone());
    }
    // Most comparisons are settled by the bytes after those that all rows share, held as a number.
    let first = rows.iter().next().map_or(&[][..], |row| row.data());
    let shared = rows.iter().fold(first.len(), |shared, row| {
        match row.data().starts_with(&first[..shared]) {
            true => shared,
            false => first.iter().zip(row.data()).take_while(|(a, b)| a == b).count(),
        }
    });
    let lead = |row: Row| {
        let (rest, mut lead) = (&row.data()[shared..], [0; 16]);
        let length = rest.len().min(lead.len());
        lead[..length].copy_from_slice(&rest[..length]);
        u128::from_be_bytes(lead)
    };
    let mut order: Vec<_> = rows.iter().map(lead).zip(0_u32..).collect();
    order.sort_unstable();
    for tied in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
        tied.sort_unstable_by_key(|(_, row)| (rows.row(*row as usize), *row));
    }
    let positions = UInt32Array::from_iter_values(order.iter().take(limit).map(|(_, row)| *row));
    drop((order, rows));
    Ok(take_record_batch(batch, &positions)?)
}

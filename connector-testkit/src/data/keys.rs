//! A key for each row number, such that leaving any of its columns out makes two rows collide.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use connector_sdk::Result;
use connector_sdk::arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use connector_sdk::arrow::compute::{cast, concat, take};
use connector_sdk::arrow::datatypes::{Field, Schema};

use super::{Lines, values};
use crate::outcome::{Checked, skip};

/// More rows than any check writes.
const ENDLESS: usize = 300_000;

/// One column counts. For each count there is a row, and one more for each other column, which
/// differs from it in just that column.
#[derive(Clone)]
pub(super) struct Keys {
    /// Those of one value first, and the one that counts last.
    parts: Vec<Part>,
}

#[derive(Clone)]
struct Part {
    column: usize,
    field: Field,
    values: ArrayRef,
    /// Whether serial values follow those.
    is_endless: bool,
}

impl Keys {
    /// Each column comes with its position, its values, and whether it can hold no others.
    pub fn new(columns: Vec<(usize, Field, ArrayRef, bool)>) -> Result<Self> {
        let mut parts = Vec::new();
        for (column, field, mut values, is_closed) in columns {
            let data_type = field.data_type();
            let is_endless = !is_closed && values::serials(data_type, ENDLESS..ENDLESS + 1).is_ok();
            if !is_closed && !is_endless && data_type.is_numeric() {
                // Those that do not fit become NULL.
                let small = cast(
                    &(Arc::new(Int64Array::from_iter_values(0..1 << 15)) as ArrayRef),
                    data_type,
                )?;
                values = concat(&[&values, &small.slice(0, small.len() - small.null_count())])?;
            }
            parts.push(Part { column, values: distinct(&field, &values)?, field, is_endless });
        }
        parts.sort_by_key(Part::capacity);
        Ok(Self { parts })
    }

    pub fn has(&self, column: usize) -> bool {
        self.parts.iter().any(|part| part.column == column)
    }

    fn rows_a_count(&self) -> usize {
        self.parts.iter().filter(|part| part.capacity() > 1).count().max(1)
    }

    /// How many rows there are keys for.
    pub fn capacity(&self) -> usize {
        self.parts.last().map_or(ENDLESS, |counter| counter.capacity() * self.rows_a_count())
    }

    /// The column's values in those rows, if it is in the key.
    pub fn values(&self, column: usize, rows: Range<usize>) -> Checked<Option<ArrayRef>> {
        let from_last = self.parts.iter().rev().enumerate().find(|(_, part)| part.column == column);
        let Some((place, part)) = from_last else { return Ok(None) };
        if rows.end > self.capacity() {
            let (wanted, capacity) = (rows.end, self.capacity());
            return skip(format!("it needs {wanted} rows, and the key has values for {capacity}"));
        }
        let (each, known) = (self.rows_a_count(), part.values.len());
        let pick = |row: usize| match place {
            0 => row / each,
            _ => (row / each / 2 + usize::from(row % each == place)) % known,
        };
        let serials = known..rows.clone().map(|row| pick(row) + 1).max().unwrap_or(0);
        let values = concat(&[&part.values, &values::serials(part.field.data_type(), serials)?])?;
        Ok(Some(take(
            &values,
            &UInt32Array::from_iter_values(rows.map(|row| pick(row) as u32)),
            None,
        )?))
    }
}

impl Part {
    fn capacity(&self) -> usize {
        if self.is_endless { ENDLESS } else { self.values.len() }
    }
}

/// The values of which no two are equal under the field's collation.
fn distinct(field: &Field, values: &ArrayRef) -> Result<ArrayRef> {
    let schema = Arc::new(Schema::new(vec![field.clone()]));
    let lines = Lines::collated(&RecordBatch::try_new(schema, vec![values.clone()])?)?;
    let mut seen = HashSet::new();
    let firsts = (0..).zip(lines.iter()).filter(|(_, line)| seen.insert(*line)).map(|(row, _)| row);
    Ok(take(values, &UInt32Array::from_iter_values(firsts), None)?)
}

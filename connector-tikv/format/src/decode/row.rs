//! Stored rows, as a raw scan returns them.

use arrow::array::ArrayRef;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, i256};
use serde::{Deserialize, Serialize};

use super::array::EncodedColumn;
use super::{Form, ZeroDates};
use crate::codec::DateTime;
use crate::codec::decimal::ShortDecimals;
use crate::key::{Handle, TableKey};
use crate::row::{Cell, Row};
use crate::schema::{ColumnInfo, ROW_ID_COLUMN, TableInfo};
use crate::{Error, Result};

/// Decodes a table's record keys and values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowDecoder {
    outputs: Vec<Output>,
    /// For each leading part of the handle, the output that it fills, if any.
    from_key: Vec<Option<usize>>,
    /// The columns to find in the row's value, in order of id.
    from_value: Vec<ValueColumn>,
    /// For each column asked for, its output. A column asked for twice is decoded once.
    order: Vec<usize>,
    common_handle: bool,
    zero_dates: ZeroDates,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Output {
    name: String,
    form: Form,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ValueColumn {
    id: i64,
    output: usize,
    /// The datum for a row that lacks the column, if one may. An error counts only if there is such a row.
    origin_default: Result<Option<Vec<u8>>>,
}

impl RowDecoder {
    /// A decoder that gives these columns, in this order. [`ROW_ID_COLUMN`] is `_tidb_rowid`.
    pub fn new(
        table: &TableInfo,
        column_ids: &[i64],
        new_collations: bool,
        zero_dates: ZeroDates,
    ) -> Result<Self> {
        let mut ids = column_ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        let mut decoder = Self {
            outputs: Vec::new(),
            from_key: Vec::new(),
            from_value: Vec::new(),
            order: column_ids.iter().map(|id| ids.partition_point(|other| other < id)).collect(),
            common_handle: table.is_common_handle,
            zero_dates,
        };
        for id in ids {
            decoder.add_output(table, id, new_collations)?;
        }
        Ok(decoder)
    }

    /// Like [`Self::new`], but it gives [raw](crate::raw) arrays.
    pub fn raw(table: &TableInfo, column_ids: &[i64], new_collations: bool) -> Result<Self> {
        let mut decoder = Self::new(table, column_ids, new_collations, ZeroDates::Error)?;
        for (id, output) in column_ids.iter().zip(&decoder.order) {
            if let Some(column) = table.column_by_id(*id) {
                decoder.outputs[*output].form = column.field_type.raw_type().into();
            }
        }
        Ok(decoder)
    }

    /// Decodes `(record key, value)` pairs into one array for each column.
    ///
    /// The arrays share no memory with the pairs. A NOT NULL column holds NULL only for a zero
    /// date, under [`ZeroDates::Null`].
    pub fn decode<'a>(
        &self,
        pairs: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Result<Vec<ArrayRef>> {
        let pairs = pairs.into_iter();
        let (rows, _) = pairs.size_hint();
        let mut columns: Vec<_> = self.outputs.iter().map(|_| Vec::with_capacity(rows)).collect();
        let (mut positions, mut laid_out) = (Vec::new(), None);
        let mut found = vec![None; self.from_value.len()];
        for (key, value) in pairs {
            if !self.from_key.is_empty() {
                self.split_key(key, &mut columns)?;
            }
            let row = Row::parse(value)?;
            if let Some(row) = row.indexed() {
                // Neighbouring rows mostly keep their columns in the same places.
                if !laid_out.is_some_and(|last| row.is_laid_out_as(&last)) {
                    positions.clear();
                    positions.extend(self.from_value.iter().map(|column| row.position(column.id)));
                    laid_out = Some(*row);
                }
                for (column, position) in self.from_value.iter().zip(&positions) {
                    let cell = match position {
                        Some(position) => row.cell(*position)?,
                        None => self.default_of(column)?,
                    };
                    columns[column.output].push(cell);
                }
            } else {
                self.find_in_one_pass(&row, &mut found)?;
                for (column, cell) in self.from_value.iter().zip(&mut found) {
                    columns[column.output]
                        .push(cell.take().map_or_else(|| self.default_of(column), Ok)?);
                }
            }
        }
        let build = |(cells, output): (&Vec<Cell<'_>>, &Output)| {
            output
                .form
                .build(&CellColumn(cells), self.zero_dates)
                .map_err(|error| error.in_column(&output.name))
        };
        let arrays = columns.iter().zip(&self.outputs).map(build).collect::<Result<Vec<_>>>()?;
        Ok(self.order.iter().map(|&output| arrays[output].clone()).collect())
    }

    fn add_output(&mut self, table: &TableInfo, id: i64, new_collations: bool) -> Result<()> {
        let output = self.outputs.len();
        if id == ROW_ID_COLUMN && table.has_row_id() {
            self.outputs.push(Output { name: "_tidb_rowid".into(), form: DataType::Int64.into() });
            self.from_key.push(Some(output));
            return Ok(());
        }
        let column = table.column_by_id(id).ok_or_else(|| {
            Error::invalid(format_args!("table `{}` has no column with id {id}", table.name))
        })?;
        column.convertible_type()?;
        self.outputs
            .push(Output { name: column.name.to_string(), form: Form::of(&column.field_type) });

        let whole_in_key = |&(part, prefix): &(&ColumnInfo, Option<usize>)| {
            part.id == id && prefix.is_none() && !part.field_type.needs_restore_data(new_collations)
        };
        match table.handle_columns()?.iter().position(whole_in_key) {
            Some(part) => {
                self.from_key.resize(self.from_key.len().max(part + 1), None);
                self.from_key[part] = Some(output);
            }
            None => {
                let origin_default = encode_origin_default(column);
                self.from_value.push(ValueColumn { id, output, origin_default });
            }
        }
        Ok(())
    }

    fn split_key<'a>(&self, key: &'a [u8], columns: &mut [Vec<Cell<'a>>]) -> Result<()> {
        match (TableKey::parse(key)?, self.from_key.as_slice()) {
            (TableKey::Record { handle: Handle::Int(id), .. }, &[Some(output)])
                if !self.common_handle =>
            {
                columns[output].push(Cell::Handle(id));
            }
            (TableKey::Record { handle: Handle::Common(mut datums), .. }, outputs)
                if self.common_handle =>
            {
                for output in outputs {
                    let cell = Cell::cut(&mut datums)?;
                    if let Some(output) = *output {
                        columns[output].push(cell);
                    }
                }
            }
            _ => return Err(Error::corrupt("a key is not a record key of its table's kind")),
        }
        Ok(())
    }

    fn find_in_one_pass<'a>(&self, row: &Row<'a>, found: &mut [Option<Cell<'a>>]) -> Result<()> {
        for entry in row.cells() {
            let (id, cell) = entry?;
            if let Ok(wanted) = self.from_value.binary_search_by_key(&id, |column| column.id) {
                found[wanted] = Some(cell);
            }
        }
        Ok(())
    }

    fn default_of<'a>(&self, column: &'a ValueColumn) -> Result<Cell<'a>> {
        let lacking = || {
            let name = &self.outputs[column.output].name;
            Error::corrupt("a row lacks this NOT NULL column").in_column(name)
        };
        let datum = column.origin_default.as_ref().map_err(Error::clone)?;
        Cell::cut(&mut datum.as_deref().ok_or_else(lacking)?)
    }
}

fn encode_origin_default(column: &ColumnInfo) -> Result<Option<Vec<u8>>> {
    if column.origin_default.is_none()
        && column.origin_default_bit.is_none()
        && !column.is_nullable()
    {
        return Ok(None);
    }
    let mut datum = Vec::new();
    column.origin_default_datum()?.encode_value(&mut datum)?;
    Ok(Some(datum))
}

/// One column of a page of rows.
struct CellColumn<'a>(&'a [Cell<'a>]);

impl CellColumn<'_> {
    fn map<T: Default>(&self, mut read: impl FnMut(Cell<'_>) -> Result<T>) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.0.len());
        for &cell in self.0 {
            values.push(if is_null(&cell) { T::default() } else { read(cell)? });
        }
        Ok(values)
    }
}

impl EncodedColumn for CellColumn<'_> {
    fn nulls(&self) -> Option<NullBuffer> {
        let cells = self.0;
        let validity = || BooleanBuffer::collect_bool(cells.len(), |row| !is_null(&cells[row]));
        cells.iter().any(is_null).then(|| validity().into())
    }

    fn signed<T: Default>(&self, mut convert: impl FnMut(i64) -> T) -> Result<Vec<T>> {
        self.map(|cell| cell.int().map(&mut convert))
    }

    fn unsigned<T: Default>(&self, mut convert: impl FnMut(u64) -> T) -> Result<Vec<T>> {
        self.map(|cell| cell.uint().map(&mut convert))
    }

    fn floats(&self) -> Result<Vec<f32>> {
        self.map(|cell| Ok(cell.float()? as f32))
    }

    fn doubles(&self) -> Result<Vec<f64>> {
        self.map(|cell| cell.float())
    }

    fn decimals(&self, scale: u8) -> Result<Vec<i128>> {
        let mut short = None::<ShortDecimals>;
        self.map(|cell| {
            let Cell::Bare(bytes) = cell else { return cell.decimal_i128(scale) };
            if let Some(value) = short.as_ref().and_then(|short| short.read(bytes)) {
                return Ok(value.into());
            }
            short = ShortDecimals::like(bytes, scale);
            cell.decimal_i128(scale)
        })
    }

    fn wide_decimals(&self, scale: u8) -> Result<Vec<i256>> {
        self.map(|cell| cell.decimal()?.rescaled(scale))
    }

    fn times<T: Default>(&self, mut convert: impl FnMut(DateTime) -> T) -> Result<Vec<T>> {
        self.unsigned(|packed| convert(DateTime::from_packed(packed)))
    }

    fn strings(&self) -> Result<(Vec<i64>, Vec<u8>)> {
        let length_bound = |cell: &Cell<'_>| match cell {
            Cell::Bare(bytes) | Cell::Flagged(bytes) => bytes.len(),
            Cell::Null | Cell::Handle(_) => 0,
        };
        let mut bytes = Vec::with_capacity(self.0.iter().map(length_bound).sum());
        let mut offsets = Vec::with_capacity(self.0.len() + 1);
        offsets.push(0);
        for cell in self.0 {
            match cell {
                Cell::Null => {}
                Cell::Bare(value) => bytes.extend_from_slice(value),
                other => other.append_bytes(&mut bytes)?,
            }
            offsets.push(bytes.len() as i64);
        }
        Ok((offsets, bytes))
    }
}

#[inline]
fn is_null(cell: &Cell<'_>) -> bool {
    matches!(cell, Cell::Null)
}

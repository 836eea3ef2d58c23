//! Whole rows, as a table's definition has them be.
//!
//! Rows are [`raw`] arrays, so that what a statement does not assign keeps its stored bytes. Only
//! the columns that an expression reads are converted to their Arrow types.

use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch};
use connector_sdk::arrow::datatypes::{DataType, Field, Schema};
use connector_sdk::expr::Expr;
use connector_sdk::{Error, Result, Value, eval};
use connector_tikv_format::key::{Handle, TableKey};
use connector_tikv_format::schema::{CheckConstraint, ColumnInfo, TypeCode};
use connector_tikv_format::{RowDecoder, Rows, TableEncoder, raw};

use super::cast::Target;
use super::{Generated, Placer};
use crate::catalog::{Definition, Settings, field_of, parse_expression};
use crate::error::FromFormat;

/// In place of a row id that is yet to be reserved, or that the table has no use for.
pub(crate) const UNNUMBERED: i64 = i64::MIN;

/// What cannot be computed is an error only once it is needed: a DELETE needs little.
pub(crate) struct Rules {
    pub table: Arc<Definition>,
    pub encoder: TableEncoder,
    /// One for each column, hidden ones too.
    fields: Vec<Field>,
    generated: Vec<Option<Result<Generated>>>,
    checks: Vec<(CheckConstraint, Result<Expr>)>,
    placer: Result<Option<Placer>>,
    physical_ids: Vec<i64>,
    /// For each column, whether its values are stored, in the row or in an index.
    is_kept: Vec<bool>,
    decoder: RowDecoder,
}

impl Rules {
    /// Times with no zone are read on the clocks of `zone`.
    pub fn new(table: Arc<Definition>, zone: Arc<str>) -> Result<Self> {
        let (info, new_collations) = (&table.info, table.new_collations);
        let encoder = TableEncoder::new(info, new_collations).sdk()?;
        let settings = Settings { zone, ..Settings::default() };
        let field = |column| field_of(column, new_collations, &settings);
        let schema = Schema::new(info.public_columns().map(field).collect::<Vec<_>>());
        let generated = info.columns.iter().map(|column| {
            column
                .is_generated()
                .then(|| Generated::new(column, field(column), &schema, new_collations))
        });
        let checks = info.constraint_info.iter().filter(|check| check.enforced).map(|check| {
            let expr = parse_expression(&check.expr_string, &schema, None).map_err(|error| {
                Error::unsupported(format!(
                    "CHECK constraint {} cannot be computed: {error}",
                    check.name
                ))
            });
            (check.clone(), expr)
        });
        let is_indexed =
            |at| info.stored_indexes().flat_map(|it| &it.columns).any(|it| it.offset == at);
        let stored: Vec<_> =
            info.columns.iter().filter(|it| !it.is_virtual()).map(|it| it.id).collect();
        Ok(Self {
            fields: info.columns.iter().map(field).collect(),
            generated: generated.collect(),
            checks: checks.collect(),
            placer: Placer::of(&table, &schema),
            physical_ids: info.physical_ids(),
            is_kept: info
                .columns
                .iter()
                .map(|it| !it.is_virtual() || is_indexed(it.offset))
                .collect(),
            decoder: RowDecoder::raw(info, &stored, new_collations).sdk()?,
            encoder,
            table,
        })
    }

    /// No rows, in arrays of the types that rows have.
    pub fn empty(&self) -> Result<Rows> {
        self.decode(&[])
    }

    /// Fails unless the index entries of stored rows can be computed and, if `new_rows`, all else.
    pub fn check_computable(&self, new_rows: bool) -> Result<()> {
        let mut rows = self.empty()?;
        for column in self.columns().iter().filter(|column| self.is_kept[column.offset]) {
            if column.is_virtual()
                && self.depends_on_zone(&Expr::Column(self.field(column.offset).clone().into()))
            {
                let reason = "its entries depend on the time zone of each row's writer";
                return Err(self.in_column(column.offset, Error::unsupported(reason)));
            }
        }
        if new_rows {
            self.complete(&mut rows, None).and_then(|()| self.check(&rows))
        } else {
            Ok(())
        }
    }

    /// Whether a value that is computed as it is read takes the clocks' time of a TIMESTAMP.
    fn depends_on_zone(&self, expr: &Expr) -> bool {
        let is_instant =
            |expr: &Expr| matches!(expr.data_type(), Ok(DataType::Timestamp(_, Some(_))));
        let takes_instants = is_instant(expr)
            || matches!(expr, Expr::IsNull(_))
            || matches!(expr, Expr::Call(function, _) if function.name() == eval::EPOCH_SECONDS);
        let Expr::Column(field) = expr else {
            let depends =
                |it: &Expr| (is_instant(it) && !takes_instants) || self.depends_on_zone(it);
            return expr.operands().into_iter().any(depends);
        };
        let mut virtuals =
            self.generated.iter().flatten().flatten().filter(|it| it.column.is_virtual());
        virtuals.any(|it| it.field.name() == field.name() && self.depends_on_zone(&it.expr))
    }

    pub fn field(&self, at: usize) -> &Field {
        &self.fields[at]
    }

    pub fn columns(&self) -> &[ColumnInfo] {
        &self.table.info.columns
    }

    pub fn target(&self, at: usize) -> Target<'_> {
        let (field_type, data_type) = (&self.columns()[at].field_type, self.fields[at].data_type());
        Target { field_type, data_type, new_collations: self.table.new_collations }
    }

    /// Values of any type as the raw values of the column at `at`.
    pub fn store(&self, at: usize, values: Result<ArrayRef>) -> Result<ArrayRef> {
        values.and_then(|it| self.target(at).store(&it)).map_err(|error| self.in_column(at, error))
    }

    pub fn in_column(&self, at: usize, error: Error) -> Error {
        let (column, table) = (&self.columns()[at], &self.table);
        let has_it = |index: &&_| {
            table.info.index_columns(index).is_ok_and(|it| it.iter().any(|it| it.0.id == column.id))
        };
        match table.info.indexes.iter().find(has_it).filter(|_| column.hidden) {
            Some(index) => error.context(format!("index {} of {table}", index.name)),
            None => error.context(format!("column {} of {table}", column.name)),
        }
    }

    /// Rows with no values yet.
    pub fn blank(&self, rows: usize) -> Rows {
        Rows {
            columns: vec![absent(rows); self.fields.len()],
            partitions: vec![self.table.info.id; rows],
            row_ids: vec![UNNUMBERED; rows],
        }
    }

    /// Stored records, with the virtual columns that indexes are on.
    pub fn decode(&self, records: &[(Bytes, Bytes)]) -> Result<Rows> {
        let mut rows = self.blank(records.len());
        let stored = self.decoder.decode(records.iter().map(|(key, value)| (&key[..], &value[..])));
        let stored =
            stored.sdk().map_err(|error| error.context(format!("table {}", self.table)))?;
        for (column, values) in self.columns().iter().filter(|it| !it.is_virtual()).zip(stored) {
            rows.columns[column.offset] = values;
        }
        for (row, (key, _)) in records.iter().enumerate() {
            if let TableKey::Record { table_id, handle } = TableKey::parse(key).sdk()? {
                rows.partitions[row] = table_id;
                if let (true, Handle::Int(id)) = (self.table.info.has_row_id(), handle) {
                    rows.row_ids[row] = id;
                }
            }
        }
        let mut kept = (0..self.fields.len()).filter(|at| self.is_kept[*at]);
        kept.try_for_each(|at| self.compute(&mut rows.columns, at))?;
        self.forget_unkept(&mut rows.columns);
        Ok(rows)
    }

    /// The columns at `assigned`, and the generated ones that follow from them.
    pub fn affected(&self, assigned: &[usize]) -> Vec<bool> {
        let mut affected: Vec<_> =
            (0..self.fields.len()).map(|at| assigned.contains(&at)).collect();
        // A generated column reads only the generated ones before it.
        for (at, generated) in self.generated.iter().enumerate() {
            affected[at] |= match generated {
                Some(Ok(generated)) => self.reads_any(&generated.expr, &affected),
                other => other.is_some(),
            };
        }
        affected
    }

    pub fn affects_partition(&self, affected: &[bool]) -> bool {
        let is_affected = |placer: &Placer| placer.columns.iter().any(|it| affected[it.offset]);
        self.placer.as_ref().map_or(true, |placer| placer.as_ref().is_some_and(is_affected))
    }

    /// Computes generated columns and finds partitions: all of them for new rows, and for stored
    /// ones those that the `assigned` columns bear on.
    pub fn complete(&self, rows: &mut Rows, assigned: Option<&[usize]>) -> Result<()> {
        let affected = assigned.map_or(vec![true; self.fields.len()], |it| self.affected(it));
        let stale =
            || (0..affected.len()).filter(|at| affected[*at] && self.generated[*at].is_some());
        let (count, columns) = (rows.partitions.len(), &mut rows.columns);
        stale().for_each(|at| columns[at] = absent(count));
        stale().try_for_each(|at| self.compute(columns, at))?;
        if self.affects_partition(&affected) {
            let partitions = self.partitions(columns)?;
            // After EXCHANGE PARTITION, another partition may have a row with the same id.
            for (row, _) in
                partitions.iter().enumerate().filter(|(at, id)| rows.partitions[*at] != **id)
            {
                rows.row_ids[row] = UNNUMBERED;
            }
            rows.partitions = partitions;
        }
        self.forget_unkept(&mut rows.columns);
        Ok(())
    }

    /// Fails if a row violates a CHECK constraint.
    pub fn check(&self, rows: &Rows) -> Result<()> {
        let mut columns = rows.columns.clone();
        self.checks.iter().try_for_each(|(check, expr)| {
            self.check_one(check, expr.as_ref().map_err(Error::clone)?, &mut columns)
        })
    }

    fn check_one(
        &self,
        check: &CheckConstraint,
        expr: &Expr,
        columns: &mut [ArrayRef],
    ) -> Result<()> {
        let inputs = self.inputs(expr, columns, false)?;
        let holds = eval::cast(&eval::evaluate(expr, &inputs)?, &DataType::Boolean)?;
        match holds.as_boolean().iter().position(|holds| holds == Some(false)) {
            Some(row) => Err(Error::invalid(format!(
                "CHECK constraint {} of {}, {}, is violated by a row with {}",
                check.name,
                self.table,
                check.expr_string,
                describe(&inputs, row)
            ))),
            None => Ok(()),
        }
    }

    /// The id that each row is to be stored under.
    pub fn partitions(&self, columns: &mut [ArrayRef]) -> Result<Vec<i64>> {
        let rows = columns.first().map_or(0, |values| values.len());
        let Some(placer) = self.placer.as_ref().map_err(Error::clone)? else {
            return Ok(vec![self.table.info.id; rows]);
        };
        let inputs = self.batch(placer.columns.iter().map(|it| it.offset), columns, false)?;
        let places = placer.places(&inputs)?.into_iter().enumerate().map(|(row, place)| {
            place.map(|place| self.physical_ids[place]).ok_or_else(|| {
                Error::invalid(format!(
                    "{} has no partition for {}",
                    self.table,
                    describe(&inputs, row)
                ))
            })
        });
        places.collect()
    }

    /// The column at `at`, in its Arrow type.
    pub fn values(&self, columns: &mut [ArrayRef], at: usize) -> Result<ArrayRef> {
        self.compute(columns, at)?;
        let values = raw::to_arrow(&self.columns()[at].field_type, &columns[at]).sdk();
        let values = values.and_then(|it| eval::cast(&it, self.fields[at].data_type()));
        values.map_err(|error| self.in_column(at, error))
    }

    pub fn offset(&self, name: &str) -> Result<usize> {
        let column = self.table.info.column(name).map(|column| column.offset);
        column.ok_or_else(|| Error::not_found(format!("table {} has no column {name}", self.table)))
    }

    /// Gives a generated column its values, unless it has them.
    fn compute(&self, columns: &mut [ArrayRef], at: usize) -> Result<()> {
        let Some(generated) =
            self.generated[at].as_ref().filter(|_| columns[at].data_type().is_null())
        else {
            return Ok(());
        };
        let generated = generated.as_ref().map_err(Error::clone)?;
        let inputs = self.inputs(&generated.expr, columns, generated.holds_json())?;
        columns[at] = generated.store(&inputs).map_err(|error| self.in_column(at, error))?;
        Ok(())
    }

    fn forget_unkept(&self, columns: &mut [ArrayRef]) {
        for (values, _) in columns.iter_mut().zip(&self.is_kept).filter(|(_, is_kept)| !**is_kept) {
            *values = absent(values.len());
        }
    }

    fn reads_any(&self, expr: &Expr, columns: &[bool]) -> bool {
        expr.columns().iter().any(|field| self.offset(field.name()).is_ok_and(|at| columns[at]))
    }

    fn inputs(
        &self,
        expr: &Expr,
        columns: &mut [ArrayRef],
        exact_json: bool,
    ) -> Result<RecordBatch> {
        let offsets = expr.columns().into_iter().map(|field| self.offset(field.name()));
        let offsets = offsets.collect::<Result<std::collections::BTreeSet<_>>>()?;
        self.batch(offsets.into_iter(), columns, exact_json)
    }

    fn batch(
        &self,
        offsets: impl Iterator<Item = usize>,
        columns: &mut [ArrayRef],
        exact_json: bool,
    ) -> Result<RecordBatch> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for at in offsets {
            fields.push(self.fields[at].clone().with_nullable(true));
            arrays.push(match exact_json && self.columns()[at].field_type.code == TypeCode::JSON {
                true => self
                    .compute(columns, at)
                    .and_then(|()| raw::to_exact_json(&columns[at]).sdk())?,
                false => self.values(columns, at)?,
            });
        }
        eval::batch_of(Schema::new(fields).into(), arrays, columns.first().map_or(0, |it| it.len()))
    }
}

fn absent(rows: usize) -> ArrayRef {
    Arc::new(NullArray::new(rows))
}

fn describe(rows: &RecordBatch, row: usize) -> String {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    let values = columns.map(|(field, values)| {
        format!("{} = {:.80}", field.name(), Value::shown_at(values, row).to_string())
    });
    values.collect::<Vec<_>>().join(", ")
}

//! The partitions that can hold rows that pass the filters. In any doubt, a partition is kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, Date32Array, RecordBatch, TimestampMicrosecondArray};
use connector_sdk::arrow::compute::concat;
use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::expr::Expr;
use connector_sdk::scan::{Edge, Side};
use connector_sdk::{Scalar, Value, eval};
use connector_tikv_format::codec::flag;
use connector_tikv_format::schema::{ColumnInfo, TypeCode};

use super::spans::Spans;
use super::values::{Domain, Position, Values};
use crate::catalog::TikvTable;
use crate::rows::{Placer, Rule, numbers};

/// The most combinations of values that are each placed in their partition.
const MOST_POINTS: usize = 100_000;
/// The functions of a time that never fall as it rises.
const RISING: [&str; 4] = ["year", "to_days", "to_seconds", eval::EPOCH_SECONDS];

/// The ids that rows are to be read under, ascending.
pub(super) fn physical_ids(table: &TikvTable, filters: &[Expr]) -> Vec<i64> {
    let mut ids = table.definition.info.physical_ids();
    if let Some(kept) = Partitioning::of(table).and_then(|partitioning| partitioning.kept(filters))
    {
        ids = kept.into_iter().filter_map(|place| ids.get(place).copied()).collect();
    }
    ids.sort_unstable();
    ids
}

pub(super) struct Partitioning<'a> {
    table: &'a TikvTable,
    /// The columns that decide, in the order of [`Placer::columns`].
    pub domains: Vec<Domain<'a>>,
}

impl<'a> Partitioning<'a> {
    pub fn of(table: &'a TikvTable) -> Option<Self> {
        let info = table.definition.info.partitioning().filter(|info| !info.is_changing())?;
        let (_, columns) = Placer::inputs(&table.definition, info, &table.schema).ok()?;
        let domain = |column: &'a ColumnInfo| {
            Domain::of(table, column).filter(|_| !column.field_type.has_members())
        };
        Some(Self { table, domains: columns.into_iter().map(domain).collect::<Option<_>>()? })
    }

    /// The places of the partitions to read, or `None` for all.
    fn kept(&self, filters: &[Expr]) -> Option<BTreeSet<usize>> {
        if self.domains.iter().all(|domain| domain.values(filters).is_none()) {
            return None;
        }
        let placer = Placer::of(&self.table.definition, &self.table.schema).ok()??;
        match (&placer.rule, self.points(filters)) {
            (Rule::Key, _) if !placer.columns.iter().all(hashes_as_printed) => None,
            (_, Some(points)) => Some(placer.places(&points).ok()?.into_iter().flatten().collect()),
            (Rule::Range(expr, bounds), _) => self.by_range(expr, bounds, filters),
            (Rule::RangeColumns(bounds), _) => self.by_range_columns(bounds, filters),
            (Rule::ListColumns(members), _) => {
                let values: Vec<_> = self.domains.iter().map(|it| it.values(filters)).collect();
                let passes = |(key, values): (&Vec<u8>, &Option<Values>)| match values {
                    Some(values) if *key == [flag::NULL] => values.has_null,
                    Some(values) => values.contains(key.clone()),
                    None => true,
                };
                let wanted =
                    members.iter().filter(|(keys, _)| keys.iter().zip(&values).all(passes));
                Some(wanted.map(|(_, place)| *place).chain(placer.default).collect())
            }
            _ => None,
        }
    }

    /// Every combination of values that the partitioning columns can have, if there are few.
    fn points(&self, filters: &[Expr]) -> Option<RecordBatch> {
        let mut rows: Vec<Vec<ArrayRef>> = vec![Vec::new()];
        for domain in &self.domains {
            let (values, data_type) =
                (domain.values(filters)?, self.table.field(domain.column).data_type().clone());
            let points =
                values.points().filter(|points| rows.len() * points.len() <= MOST_POINTS)?;
            // A constant that the column's own type cannot hold is in no row.
            let typed = |point: Option<&Scalar>| {
                point.map_or(Ok(Scalar::null(&data_type)), |it| it.cast(&data_type)).ok()
            };
            let points: Vec<_> =
                points.into_iter().filter_map(typed).map(|point| point.array().clone()).collect();
            rows = rows
                .iter()
                .flat_map(|row| {
                    points.iter().map(|point| [row, std::slice::from_ref(point)].concat())
                })
                .collect();
        }
        let fields = Arc::new(Schema::new(
            self.domains
                .iter()
                .map(|it| self.table.field(it.column).with_nullable(true))
                .collect::<Vec<_>>(),
        ));
        if rows.is_empty() {
            return Some(RecordBatch::new_empty(fields));
        }
        let column = |place: usize| {
            concat(&rows.iter().map(|row| row[place].as_ref()).collect::<Vec<_>>()).ok()
        };
        RecordBatch::try_new(fields, (0..self.domains.len()).map(column).collect::<Option<_>>()?)
            .ok()
    }

    fn by_range(&self, expr: &Expr, bounds: &[i128], filters: &[Expr]) -> Option<BTreeSet<usize>> {
        let place = |number: Option<i128>| bounds.partition_point(|bound| Some(*bound) <= number);
        let is_rising = match expr {
            Expr::Call(function, arguments) => {
                RISING.contains(&function.name()) && matches!(arguments[..], [Expr::Column(_)])
            }
            other => matches!(other, Expr::Column(_)),
        };
        let domain = self.domains.first().filter(|_| is_rising)?;
        let values = domain.values(filters)?;
        let number = |edge: &Edge<Position>, outside: Side, step: i64| {
            let Edge::At(position, side) = edge else { return None };
            let value = position.value.as_ref()?;
            let step = if *side == outside { step } else { 0 };
            if let Value::Integer(whole) = value.value() {
                return matches!(expr, Expr::Column(_)).then_some(whole + i128::from(step));
            }
            let row =
                RecordBatch::try_from_iter([(domain.column.name.as_str(), later(value, step)?)])
                    .ok()?;
            numbers(expr, &row).ok()?.pop()?
        };
        // A date that is not in the calendar has no day number, and so is where NULL is.
        let may_be_dateless =
            matches!(expr, Expr::Call(function, _) if function.name().starts_with("to_"));
        let mut kept: BTreeSet<_> =
            (values.has_null || may_be_dateless).then_some(0).into_iter().collect();
        for span in &values.spans {
            let last =
                number(&span.end, Side::Before, -1).map_or(bounds.len(), |end| place(Some(end)));
            kept.extend(place(number(&span.start, Side::After, 1))..=last);
        }
        Some(kept)
    }

    fn by_range_columns(&self, bounds: &[Vec<u8>], filters: &[Expr]) -> Option<BTreeSet<usize>> {
        let columns: Vec<_> = self.domains.iter().map(|domain| (domain.column, None)).collect();
        let ranges = Spans::of(self.table, &columns, filters).ranges().into_iter();
        let places = ranges.flat_map(|keys| {
            bounds.partition_point(|bound| *bound <= keys.start)
                ..=bounds.partition_point(|bound| *bound < keys.end)
        });
        Some(places.collect())
    }
}

/// What TiDB hashes of other types depends on the writer, as on its time zone.
fn hashes_as_printed(column: &ColumnInfo) -> bool {
    let code = column.field_type.code;
    code.is_integer()
        || code.is_string()
        || matches!(code, TypeCode::DECIMAL | TypeCode::DATE | TypeCode::DATETIME)
}

/// A date so many days later, or a time so many microseconds.
fn later(time: &Scalar, step: i64) -> Option<ArrayRef> {
    match time.value() {
        Value::Date(days) => Some(Arc::new(Date32Array::from(vec![days + step as i32]))),
        Value::Timestamp(micros) => Some(Arc::new(
            TimestampMicrosecondArray::from(vec![micros + step])
                .with_data_type(time.data_type().clone()),
        )),
        _ => None,
    }
}

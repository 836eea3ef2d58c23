//! The partitions that can hold rows that pass the filters. In any doubt, a partition is kept.

use std::collections::BTreeSet;
use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, Date32Array, RecordBatch, TimestampMicrosecondArray};
use connector_sdk::arrow::compute::concat;
use connector_sdk::arrow::datatypes::{DataType, Schema};
use connector_sdk::expr::Expr;
use connector_sdk::scan::{Edge, Side};
use connector_sdk::{Scalar, Value, eval};
use connector_tikv_format::codec::flag;
use connector_tikv_format::schema::{ColumnInfo, PartitionInfo, TypeCode};

use super::spans::Spans;
use super::values::{Domain, Position};
use crate::catalog::{TikvTable, parse_expression};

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
    info: &'a PartitionInfo,
    /// `None` for KEY, RANGE COLUMNS and LIST COLUMNS.
    expr: Option<Expr>,
    pub domains: Vec<Domain<'a>>,
}

impl<'a> Partitioning<'a> {
    pub fn of(table: &'a TikvTable) -> Option<Self> {
        let info = table
            .definition
            .info
            .partitioning()
            .filter(|info| !info.is_changing() && !info.definitions.is_empty())?;
        let expr = info
            .columns
            .is_empty()
            .then(|| parse_expression(&info.expr, &table.schema, None))
            .transpose()
            .ok()?;
        let mut names: Vec<_> = info.columns.iter().map(|name| name.as_str()).collect();
        names.extend(
            expr.iter()
                .flat_map(Expr::columns)
                .map(|field| field.name().as_str())
                .collect::<BTreeSet<_>>(),
        );
        let domain = |name| {
            let column = table
                .definition
                .column(name)
                .ok()
                .filter(|column| !column.field_type.has_members())?;
            Domain::of(table, column)
        };
        let domains = names.into_iter().map(domain).collect::<Option<_>>()?;
        Some(Self { table, info, expr, domains })
    }

    /// The places of the partitions to read, or `None` for all.
    fn kept(&self, filters: &[Expr]) -> Option<BTreeSet<usize>> {
        if self.domains.iter().all(|domain| domain.values(filters).is_none()) {
            return None;
        }
        let count = self.info.definitions.len();
        match (self.info.kind, &self.expr) {
            (PartitionInfo::RANGE, None) => self.by_range_columns(filters),
            (PartitionInfo::RANGE, Some(expr)) => self.by_range(expr, filters),
            (PartitionInfo::LIST, None | Some(Expr::Column(_))) => self.by_list_columns(filters),
            (PartitionInfo::LIST, Some(expr)) => self.by_list(expr, filters),
            (PartitionInfo::HASH, Some(expr)) => {
                // TiDB takes an unsigned number for the signed one with its bits.
                let place = |number: Option<i128>| {
                    (number.unwrap_or(0) as i64 % count as i64).unsigned_abs() as usize
                };
                Some(numbers(expr, &self.points(filters)?)?.into_iter().map(place).collect())
            }
            (PartitionInfo::KEY, None) => {
                let points = self.points(filters)?;
                (0..points.num_rows())
                    .map(|row| Some(self.hash(&points, row)? as usize % count))
                    .collect()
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

    fn by_range(&self, expr: &Expr, filters: &[Expr]) -> Option<BTreeSet<usize>> {
        let bound = |text: &String| {
            if is_word(text, "maxvalue") { Some(i128::MAX) } else { integer(text)? }
        };
        let bounds = self
            .info
            .definitions
            .iter()
            .map(|each| bound(each.less_than.first()?))
            .collect::<Option<Vec<_>>>()?;
        let place = |number: Option<i128>| {
            number.map_or(0, |number| bounds.partition_point(|bound| *bound <= number))
        };
        if let Some(points) = self.points(filters) {
            return Some(numbers(expr, &points)?.into_iter().map(place).collect());
        }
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
            numbers(expr, &row)?.pop()?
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

    fn by_range_columns(&self, filters: &[Expr]) -> Option<BTreeSet<usize>> {
        let bound = |texts: &[String]| {
            let mut key = Vec::new();
            for (text, domain) in texts.iter().zip(&self.domains) {
                if is_word(text, "maxvalue") {
                    key.push(flag::MAX);
                    break;
                }
                key.extend(domain.key_of(&constant(text)?)?);
            }
            Some(key)
        };
        let bounds = self
            .info
            .definitions
            .iter()
            .map(|each| bound(&each.less_than))
            .collect::<Option<Vec<_>>>()?;
        let columns: Vec<_> = self.domains.iter().map(|domain| (domain.column, None)).collect();
        let ranges = Spans::of(self.table, &columns, filters).ranges().into_iter();
        let places = ranges.flat_map(|keys| {
            bounds.partition_point(|bound| *bound <= keys.start)
                ..=bounds.partition_point(|bound| *bound < keys.end)
        });
        bounds.is_sorted().then(|| places.collect())
    }

    fn by_list(&self, expr: &Expr, filters: &[Expr]) -> Option<BTreeSet<usize>> {
        let wanted: BTreeSet<_> = numbers(expr, &self.points(filters)?)?.into_iter().collect();
        self.listing(Some(wanted.len()), |member| Some(wanted.contains(&integer(member.first()?)?)))
    }

    fn by_list_columns(&self, filters: &[Expr]) -> Option<BTreeSet<usize>> {
        let values: Vec<_> = self.domains.iter().map(|domain| domain.values(filters)).collect();
        let points = values
            .iter()
            .try_fold(1_usize, |count, values| count.checked_mul(values.as_ref()?.points()?.len()));
        self.listing(points, |member| {
            let mut parts = member.iter().zip(&self.domains).zip(&values);
            parts.try_fold(true, |so_far, ((text, domain), values)| {
                let Some(values) = values else { return Some(so_far) };
                let passes = if is_word(text, "null") {
                    values.has_null
                } else {
                    values.contains(domain.key_of(&constant(text)?)?)
                };
                Some(so_far && passes)
            })
        })
    }

    /// The partitions with a member that `is_wanted`, and the default one unless all the `points`
    /// that are wanted were found.
    fn listing(
        &self,
        points: Option<usize>,
        is_wanted: impl Fn(&[String]) -> Option<bool>,
    ) -> Option<BTreeSet<usize>> {
        let (mut kept, mut found, mut default) = (BTreeSet::new(), BTreeSet::new(), None);
        for (place, partition) in self.info.definitions.iter().enumerate() {
            default = default.or(partition.in_values.is_empty().then_some(place));
            for member in &partition.in_values {
                if matches!(&member[..], [word] if is_word(word, "default")) {
                    default = Some(place);
                } else if is_wanted(member)? {
                    kept.insert(place);
                    found.insert(member);
                }
            }
        }
        kept.extend(default.filter(|_| points != Some(found.len())));
        Some(kept)
    }

    /// KEY hashes a string's sort key, and the text of anything else.
    fn hash(&self, points: &RecordBatch, row: usize) -> Option<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for (values, Domain { column, sort_key, .. }) in points.columns().iter().zip(&self.domains)
        {
            match Value::at(values, row) {
                _ if !hashes_as_printed(column) => return None,
                Value::Null => hasher.update(&[0]),
                Value::Text(text) => hasher.update(&sort_key.of(text.as_bytes())),
                Value::Bytes(bytes) => hasher.update(bytes),
                time @ Value::Timestamp(_) => {
                    hasher.update(format!("{time:.*}", column.field_type.scale().into()).as_bytes())
                }
                other => hasher.update(other.to_string().as_bytes()),
            }
        }
        Some(hasher.finalize())
    }
}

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

/// The partitioning expression's value for each row. NULL is `None`.
fn numbers(expr: &Expr, rows: &RecordBatch) -> Option<Vec<Option<i128>>> {
    let numbers =
        eval::evaluate(expr, rows).ok().filter(|numbers| numbers.data_type().is_integer())?;
    Some(
        (0..numbers.len())
            .map(
                |row| if let Value::Integer(n) = Value::at(&numbers, row) { Some(n) } else { None },
            )
            .collect(),
    )
}

fn is_word(text: &str, word: &str) -> bool {
    text.eq_ignore_ascii_case(word)
}

fn constant(text: &str) -> Option<Scalar> {
    let no_columns = Arc::new(Schema::empty());
    let expr = parse_expression(text, &no_columns, None).ok()?;
    Scalar::at(&eval::evaluate(&expr, &eval::batch_of(no_columns, Vec::new(), 1).ok()?).ok()?, 0)
        .ok()
}

/// An integer or NULL.
fn integer(text: &str) -> Option<Option<i128>> {
    let constant = constant(text)?;
    match constant.value() {
        Value::Integer(number) => Some(Some(number)),
        _ => (*constant.data_type() == DataType::Null).then_some(None),
    }
}

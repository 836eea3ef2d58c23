//! The values of one column that filters leave, as ranges of the column's encoding in keys.

use std::cmp::Ordering;
use std::ops::Range;

use connector_sdk::arrow::array::make_comparator;
use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::expr::Expr;
use connector_sdk::scan::Side::{After, Before};
use connector_sdk::scan::{Edge, KeyRanges};
use connector_sdk::{FieldExt, Scalar, Value, eval};
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::{ColumnInfo, SortKey, TypeCode};
use connector_tikv_format::{KeyColumn, ZeroDates};

use crate::catalog::TikvTable;

/// Where a constant stands among a column's values.
#[derive(Clone)]
pub(super) struct Position {
    /// The key datum of the nearest value. Empty if the constant is below them all, and 0xFF if above.
    pub key: Vec<u8>,
    /// How the constant compares with that value, as 2.5 does with 3.
    offset: Ordering,
    /// That value, unless the position comes from a pattern.
    pub value: Option<Scalar>,
}

pub(super) struct Values {
    /// Ascending and apart. Each edge is beside a value that the column can hold.
    pub spans: Vec<Range<Edge<Position>>>,
    pub has_null: bool,
    /// Whether the spans are no wider than the filters' comparisons with constants make them.
    pub is_tight: bool,
}

/// Reads filters for what they say of one column.
pub(super) struct Domain<'a> {
    pub column: &'a ColumnInfo,
    pub sort_key: SortKey,
    /// The Arrow type that constants are converted to.
    data_type: DataType,
    encoder: KeyColumn,
}

impl<'a> Domain<'a> {
    /// `None` if the column's keys do not order as its values do.
    pub fn of(table: &TikvTable, column: &'a ColumnInfo) -> Option<Self> {
        let (field_type, new_collations) =
            (column.field_type.stored_type(), table.definition.new_collations);
        let hides_dates = table.settings().zero_dates == ZeroDates::Null
            && (field_type.code.has_date() || column.is_virtual());
        if hides_dates
            || field_type.array
            || matches!(field_type.code, TypeCode::JSON | TypeCode::VECTOR)
        {
            return None;
        }
        Some(Self {
            column,
            sort_key: field_type.sort_key(new_collations).ok()?,
            data_type: match column.field_type.code {
                TypeCode::TIMESTAMP => table.field(column).data_type().clone(),
                _ => field_type.arrow_type(),
            },
            encoder: KeyColumn::new(column, None, new_collations).ok()?,
        })
    }

    /// Whether `expr` is the column, perhaps widened.
    pub fn is(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(field) => {
                field.name() == self.column.name.as_str() && field.members().is_none()
            }
            Expr::Cast(value, to) => {
                self.is(value) && value.data_type().is_ok_and(|from| eval::is_lossless(&from, to))
            }
            _ => false,
        }
    }

    pub fn ranges(&self, filters: &[Expr]) -> KeyRanges<Position> {
        KeyRanges::of_value(
            |side| self.is(side),
            filters,
            |constant| self.position(constant),
            |pattern| self.matching(pattern),
        )
    }

    /// `None` if the filters rule nothing out.
    pub fn values(&self, filters: &[Expr]) -> Option<Values> {
        let ranges = self.ranges(filters);
        let count = ranges.spans().len();
        let ranges = Some(ranges.without_holes()).filter(|ranges| !ranges.is_all())?;
        let beside_value = |edge: &Edge<Position>| match edge {
            Edge::At(position, _) if position.key.is_empty() => Edge::First,
            Edge::At(position, _) if position.key == [u8::MAX] => Edge::Last,
            Edge::At(position, side) => Edge::At(
                Position { offset: Ordering::Equal, ..position.clone() },
                match position.offset {
                    Ordering::Less => Before,
                    Ordering::Equal => *side,
                    Ordering::Greater => After,
                },
            ),
            open => open.clone(),
        };
        let spans =
            ranges.spans().iter().map(|span| beside_value(&span.start)..beside_value(&span.end));
        Some(Values {
            spans: spans.filter(|span| !span.is_empty()).collect(),
            has_null: ranges.has_null() && self.column.is_nullable(),
            is_tight: ranges.spans().len() == count,
        })
    }

    fn encode(&self, value: &Scalar) -> Option<Vec<u8>> {
        let mut key = Vec::new();
        let mut array = value.array().clone();
        if let DataType::Timestamp(unit, Some(_)) = self.data_type {
            // Arrow's own cast keeps the time in UTC.
            array = connector_sdk::arrow::compute::cast(&array, &DataType::Timestamp(unit, None))
                .ok()?;
        }
        self.encoder.append(&array, 0, &mut key).ok().map(|()| key)
    }

    fn position(&self, constant: &Scalar) -> Option<Position> {
        let value = constant.cast(&self.data_type).ok();
        let Some((key, value)) = value.and_then(|value| Some((self.encode(&value)?, value))) else {
            let is_below = match constant.value() {
                Value::Integer(number) => number < 0,
                Value::Decimal(digits, _) => digits.is_negative(),
                Value::Float(float) => float < 0.0,
                Value::Double(float) => float < 0.0,
                Value::Date(days) => days < 0,
                Value::Timestamp(micros) | Value::Duration(micros) => micros < 0,
                _ => return None,
            };
            return Some(Position {
                key: if is_below { Vec::new() } else { vec![u8::MAX] },
                offset: Ordering::Equal,
                value: None,
            });
        };
        let mut offset = Ordering::Equal;
        if *constant.data_type() != self.data_type {
            let (given, back) = (constant.array(), value.cast(constant.data_type()).ok()?);
            let (given, back) = (
                eval::comparison_keys(given, None).ok()?,
                eval::comparison_keys(back.array(), None).ok()?,
            );
            offset = make_comparator(&given, &back, Default::default()).ok()?(0, 0);
        }
        Some(Position { key, offset, value: Some(value) })
    }

    /// The keys that begin as the text before the pattern's first wildcard does.
    fn matching(&self, pattern: &str) -> Option<Range<Edge<Position>>> {
        let (mut characters, mut start) = (pattern.chars(), String::new());
        while let Some(character) = characters.next().filter(|character| !"%_".contains(*character))
        {
            start.push(if character == '\\' {
                characters.next().unwrap_or(character)
            } else {
                character
            });
        }
        // A match may end in spaces, which its key lacks, where the pattern has what weighs the same.
        let (mut lowest, with_space) =
            (self.sort_key.of(start.as_bytes()).into_owned(), self.sort_key.of(b" x"));
        let space = with_space.strip_suffix(&*self.sort_key.of(b"x"))?;
        while lowest.ends_with(space) {
            lowest.truncate(lowest.len() - space.len());
        }
        let mut above = lowest[..=lowest.iter().rposition(|byte| *byte != u8::MAX)?].to_vec();
        *above.last_mut()? += 1;
        let before = |sort_key: &[u8]| {
            Edge::At(
                Position { key: string_key(sort_key), offset: Ordering::Equal, value: None },
                Before,
            )
        };
        Some(before(&lowest)..before(&above))
    }
}

impl Values {
    /// The values, NULL among them as `None`, if each span is just one.
    pub fn points(&self) -> Option<Vec<Option<&Scalar>>> {
        let values = self.spans.iter().map(|span| single(span)?.value.as_ref().map(Some));
        values.chain(self.has_null.then_some(Some(None))).collect()
    }

    pub fn contains(&self, key: Vec<u8>) -> bool {
        let at = Edge::At(Position { key, offset: Ordering::Equal, value: None }, Before);
        self.spans
            .get(self.spans.partition_point(|span| span.end <= at))
            .is_some_and(|span| span.start <= at)
    }
}

/// The one key of a span that has only one.
pub(super) fn single<K: PartialEq>(span: &Range<Edge<K>>) -> Option<&K> {
    match (&span.start, &span.end) {
        (Edge::At(start, Before), Edge::At(end, After)) if start == end => Some(start),
        _ => None,
    }
}

pub(super) fn string_key(sort_key: &[u8]) -> Vec<u8> {
    let mut key = Vec::new();
    let _ = Datum::Bytes(sort_key.into()).encode_key(&mut key);
    key
}

impl Ord for Position {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.key, self.offset).cmp(&(&other.key, other.offset))
    }
}

impl PartialOrd for Position {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Position {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Position {}

//! The values of one column for which filters can be true, as ranges of a key.

use std::ops::{Range, RangeInclusive};

use crate::expr::{Comparison, Expr};
use crate::{Scalar, Value};

/// A place among keys. No key lies on one, so ranges need no open and closed ends.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge<K> {
    /// Before all keys.
    First,
    /// Beside a key.
    At(K, Side),
    /// After all keys.
    Last,
}

/// Which side of a key an [`Edge`] is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// Just before it.
    Before,
    /// Just after it.
    After,
}

/// The keys outside which no row can pass some filters. It reads comparisons with constants, IN,
/// IS NULL, AND, OR and NOT.
///
/// ```
/// use connector_sdk::arrow::datatypes::{DataType, Field, Schema};
/// use connector_sdk::expr::{col, lit};
/// use connector_sdk::scan::KeyRanges;
///
/// let schema = Schema::new(vec![Field::new("id", DataType::Int64, false)]);
/// let filter = col("id").gt(lit(10)).and(col("id").lt_eq(lit(20))).or(col("id").eq(lit(3)));
/// let ids = KeyRanges::of_integers("id", &[filter.bind(&schema)?]);
/// assert!(ids.is_exact());
/// assert_eq!(ids.inclusive(), [3..=3, 11..=20]);
/// # Ok::<(), connector_sdk::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRanges<K> {
    spans: Vec<Range<Edge<K>>>,
    null: bool,
    exact: bool,
}

impl<K: Ord + Clone> KeyRanges<K> {
    /// The ranges of `column` under all of `filters`.
    ///
    /// `key` gets constants of the column's type, never NULL. Its keys must compare just as the
    /// values do, under the column's collation too. Where it gives `None`, nothing is ruled out.
    pub fn of(column: &str, filters: &[Expr], key: impl Fn(&Scalar) -> Option<K>) -> Self {
        Self::of_value(
            |side| matches!(side, Expr::Column(f) if f.name() == column),
            filters,
            key,
            |_| None,
        )
    }

    /// [`KeyRanges::of`] for whatever side of a comparison `is_value` recognises, such as a cast of
    /// a column. `matching` gives a range that holds every key that is LIKE a pattern, if it can.
    pub fn of_value(
        is_value: impl Fn(&Expr) -> bool,
        filters: &[Expr],
        key: impl Fn(&Scalar) -> Option<K>,
        matching: impl Fn(&str) -> Option<Range<Edge<K>>>,
    ) -> Self {
        let reader = Reader { is_value: &is_value, key: &key, matching: &matching };
        let each = filters.iter().map(|filter| reader.giving(true, filter)).collect();
        pairwise(each, Self::and).unwrap_or(Self { exact: true, ..Self::unknown() })
    }

    /// The same with each gap of a single key closed. NOT IN leaves many, which save little.
    #[must_use]
    pub fn without_holes(mut self) -> Self {
        let count = self.spans.len();
        self.spans.dedup_by(|next, kept| {
            let is_hole =
                matches!((&kept.end, &next.start), (Edge::At(a, _), Edge::At(b, _)) if a == b);
            if is_hole {
                kept.end = next.end.clone();
            }
            is_hole
        });
        Self { exact: self.exact && self.spans.len() == count, ..self }
    }

    /// The ranges, ascending and apart.
    pub fn spans(&self) -> &[Range<Edge<K>>] {
        &self.spans
    }

    /// The parts of the ranges that lie within `span`.
    pub fn within(&self, span: Range<Edge<K>>) -> Vec<Range<Edge<K>>> {
        self.and(&Self::exactly([span], false)).spans
    }

    /// Whether a row may pass if its column is NULL.
    pub fn has_null(&self) -> bool {
        self.null
    }

    /// Whether every row within the ranges passes the filters, so that they need not run again.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// Whether nothing is ruled out.
    pub fn is_all(&self) -> bool {
        self.null && self.spans == [Edge::First..Edge::Last]
    }

    /// Whether a key from `least` to `greatest` may pass, as for a file with those statistics.
    pub fn overlaps(&self, least: K, greatest: K) -> bool {
        let (start, end) = (Edge::At(least, Side::Before), Edge::At(greatest, Side::After));
        let next = self.spans.partition_point(|span| span.end <= start);
        self.spans.get(next).is_some_and(|span| span.start < end)
    }

    /// Spans may come in any order, and overlap.
    fn exactly(spans: impl IntoIterator<Item = Range<Edge<K>>>, null: bool) -> Self {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_by(|a, b| a.start.cmp(&b.start));
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches && next.end > kept.end {
                kept.end = next.end.clone();
            }
            touches
        });
        Self { spans, null, exact: true }
    }

    fn unknown() -> Self {
        Self { spans: vec![Edge::First..Edge::Last], null: true, exact: false }
    }

    /// The keys that are not in it, and NULL if `null`.
    fn others(&self, null: bool) -> Self {
        let starts = [Edge::First].into_iter().chain(self.spans.iter().map(|s| s.end.clone()));
        let ends = self.spans.iter().map(|span| span.start.clone()).chain([Edge::Last]);
        Self::exactly(starts.zip(ends).map(|(start, end)| start..end), null)
    }

    fn and(&self, other: &Self) -> Self {
        let (mut left, mut right, mut spans) = (&self.spans[..], &other.spans[..], Vec::new());
        while let (Some(a), Some(b)) = (left.first(), right.first()) {
            let overlap = (&a.start).max(&b.start).clone()..(&a.end).min(&b.end).clone();
            spans.extend((!overlap.is_empty()).then_some(overlap));
            if a.end <= b.end { left = &left[1..] } else { right = &right[1..] }
        }
        Self { spans, null: self.null && other.null, exact: self.exact && other.exact }
    }

    fn or(&self, other: &Self) -> Self {
        let (null, exact) = (self.null || other.null, self.exact && other.exact);
        Self { exact, ..Self::exactly(self.spans.iter().chain(&other.spans).cloned(), null) }
    }
}

impl KeyRanges<i64> {
    /// [`KeyRanges::of`] for a column of signed integers.
    pub fn of_integers(column: &str, filters: &[Expr]) -> Self {
        Self::of(column, filters, |constant| match constant.value() {
            Value::Integer(value) => value.try_into().ok(),
            _ => None,
        })
    }

    /// The first and last integer of each range that has any.
    pub fn inclusive(&self) -> Vec<RangeInclusive<i64>> {
        let next = |edge: &Edge<i64>| match edge {
            Edge::First => i128::from(i64::MIN),
            Edge::At(key, side) => i128::from(*key) + i128::from(*side == Side::After),
            Edge::Last => i128::from(i64::MAX) + 1,
        };
        let ranges = self.spans.iter().filter_map(|span| {
            Some(next(&span.start).try_into().ok()?..=(next(&span.end) - 1).try_into().ok()?)
        });
        ranges.filter(|range| !range.is_empty()).collect()
    }
}

struct Reader<'a, K> {
    is_value: &'a dyn Fn(&Expr) -> bool,
    key: &'a dyn Fn(&Scalar) -> Option<K>,
    matching: &'a dyn Fn(&str) -> Option<Range<Edge<K>>>,
}

impl<K: Ord + Clone> Reader<'_, K> {
    /// The keys for which `filter` can be `wanted`. Those for which it is NULL are in neither set.
    #[recursive::recursive]
    fn giving(&self, wanted: bool, filter: &Expr) -> KeyRanges<K> {
        let is_column = self.is_value;
        let known = match filter {
            Expr::Not(inner) => Some(self.giving(!wanted, inner)),
            Expr::And(..) | Expr::Or(..) => {
                let needs_all = matches!(filter, Expr::And(..)) == wanted;
                let join = if needs_all { KeyRanges::and } else { KeyRanges::or };
                pairwise(
                    filter.terms().into_iter().map(|it| self.giving(wanted, it)).collect(),
                    join,
                )
            }
            Expr::IsNull(value) if is_column(value) => Some(only_null(wanted)),
            Expr::Like(text, pattern) if wanted && is_column(text) => (self.matching)(pattern)
                .map(|span| KeyRanges { exact: false, ..KeyRanges::exactly([span], false) }),
            Expr::In(value, list) if is_column(value) => self.listed(wanted, list),
            Expr::Compare(op, left, right) => match (&**left, &**right) {
                (side, Expr::Literal(value)) if is_column(side) => {
                    self.compared(wanted, *op, value)
                }
                (Expr::Literal(value), side) if is_column(side) => {
                    self.compared(wanted, op.flipped(), value)
                }
                _ => None,
            },
            _ => None,
        };
        known.unwrap_or_else(KeyRanges::unknown)
    }

    fn compared(&self, wanted: bool, op: Comparison, constant: &Scalar) -> Option<KeyRanges<K>> {
        let is_null_safe = op == Comparison::NullSafeEq;
        if constant.value().is_null() {
            return Some(if is_null_safe { only_null(wanted) } else { nothing() });
        }
        let Range { start: before, end: after } = self.point(constant)?;
        let spans = match op {
            Comparison::Eq | Comparison::NullSafeEq => vec![before..after],
            Comparison::NotEq => vec![Edge::First..before, after..Edge::Last],
            Comparison::Lt => vec![Edge::First..before],
            Comparison::LtEq => vec![Edge::First..after],
            Comparison::Gt => vec![after..Edge::Last],
            Comparison::GtEq => vec![before..Edge::Last],
        };
        let passing = KeyRanges::exactly(spans, false);
        Some(if wanted { passing } else { passing.others(is_null_safe) })
    }

    fn listed(&self, wanted: bool, list: &[Scalar]) -> Option<KeyRanges<K>> {
        let values = list.iter().filter(|item| !item.value().is_null());
        let points = values.map(|item| self.point(item)).collect::<Option<Vec<_>>>()?;
        Some(match (wanted, points.len() < list.len()) {
            (true, _) => KeyRanges::exactly(points, false),
            (false, true) => nothing(),
            (false, false) => KeyRanges::exactly(points, false).others(false),
        })
    }

    fn point(&self, constant: &Scalar) -> Option<Range<Edge<K>>> {
        let key = (self.key)(constant)?;
        Some(Edge::At(key.clone(), Side::Before)..Edge::At(key, Side::After))
    }
}

/// Joins neighbours, and then those, so that a long list does not take quadratic time.
fn pairwise<T: Clone>(mut items: Vec<T>, join: fn(&T, &T) -> T) -> Option<T> {
    while items.len() > 1 {
        let joined = |pair: &[T]| if let [a, b] = pair { join(a, b) } else { pair[0].clone() };
        items = items.chunks(2).map(joined).collect();
    }
    items.pop()
}

fn nothing<K: Ord + Clone>() -> KeyRanges<K> {
    KeyRanges::exactly([], false)
}

/// The keys for which `IS NULL` is `wanted`.
fn only_null<K: Ord + Clone>(wanted: bool) -> KeyRanges<K> {
    KeyRanges::exactly((!wanted).then_some(Edge::First..Edge::Last), wanted)
}

//! The key ranges outside which no row can pass the filters. The filters still run on the rest.

use std::ops::Range;

use connector_sdk::Scalar;
use connector_sdk::Value;
use connector_sdk::expr::{Comparison, Expr};
use connector_tikv_format::KeyColumn;
use connector_tikv_format::key::{prefix_successor, record_prefix};
use connector_tikv_format::schema::{ColumnInfo, HandleKind};

use crate::catalog::Definition;
use crate::cluster::KeyRange;

/// Equalities on several key columns multiply. Past this many ranges, later columns are not used.
const MOST_RANGES: usize = 10_000;
const SIGN_BIT: u64 = 1 << 63;

/// A place among the encoded values of a key's columns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    First,
    /// Just before every key that begins so or, if true, just after.
    At(Vec<u8>, bool),
    Last,
}

/// Ascending and disjoint.
type Spans = Vec<Range<Edge>>;

/// Ascending ranges of record keys, over all the table's partitions.
pub(super) fn key_ranges(table: &Definition, filters: &[Expr]) -> Vec<KeyRange> {
    let spans = match table.info.handle_kind() {
        Ok(HandleKind::Int(column)) => int_spans(column, filters),
        Ok(HandleKind::Common(_)) => common_spans(table, filters),
        _ => everything(),
    };
    let mut ids = table.info.physical_ids();
    ids.sort_unstable();
    let ranges = ids.into_iter().flat_map(|id| {
        let prefix = record_prefix(id);
        let key = move |edge: &Edge| match edge {
            Edge::First => prefix.clone(),
            Edge::At(value, false) => [&prefix, &value[..]].concat(),
            Edge::At(value, true) => prefix_successor(&[&prefix, &value[..]].concat()),
            Edge::Last => prefix_successor(&prefix),
        };
        spans.iter().map(move |span| key(&span.start).into()..key(&span.end).into())
    });
    ranges.filter(|range: &KeyRange| !range.is_empty()).collect()
}

fn everything() -> Spans {
    vec![Edge::First..Edge::Last]
}

fn int_spans(column: &ColumnInfo, filters: &[Expr]) -> Spans {
    let unsigned = column.field_type.is_unsigned();
    let encode = |constant: &Scalar| match constant.value() {
        Value::Integer(value) => {
            Some((value as u64 ^ if unsigned { 0 } else { SIGN_BIT }).to_be_bytes().to_vec())
        }
        _ => None,
    };
    let spans = column_spans(column, filters, &encode);
    if !unsigned {
        return spans;
    }
    // An unsigned handle is stored as if signed, so the values from 2^63 up come first.
    let middle = || Edge::At(SIGN_BIT.to_be_bytes().to_vec(), false);
    let stored = |edge: Edge, is_end: bool| match edge {
        Edge::First | Edge::Last => middle(),
        edge if is_end && edge == middle() => Edge::Last,
        Edge::At(mut value, after) => {
            value[0] ^= 0x80;
            Edge::At(value, after)
        }
    };
    let halves =
        [middle()..Edge::Last, Edge::First..middle()].map(|half| intersect(&spans, &[half]));
    halves
        .concat()
        .into_iter()
        .map(|span| stored(span.start, false)..stored(span.end, true))
        .collect()
}

/// Narrows by each key column in turn, for as long as those before it are fixed to single values.
fn common_spans(table: &Definition, filters: &[Expr]) -> Spans {
    let mut spans = vec![Edge::At(Vec::new(), false)..Edge::At(Vec::new(), true)];
    for (column, prefix) in table.info.handle_columns().unwrap_or_default() {
        // A prefix loses the value's end, and a float has two keys for zero.
        let usable = prefix.is_none() && !column.field_type.arrow_type().is_floating();
        let fixed: Option<Vec<_>> = spans.iter().map(single_value).collect();
        let (true, Some(fixed), Ok(key)) =
            (usable, fixed, KeyColumn::new(column, None, table.new_collations))
        else {
            break;
        };
        let encode = |constant: &Scalar| {
            let mut value = Vec::new();
            key.append(constant.array(), 0, &mut value).ok().map(|()| value)
        };
        let next = column_spans(column, filters, &encode);
        if fixed.len() > 1 && fixed.len() * next.len() > MOST_RANGES {
            break;
        }
        let within = |before: &[u8], edge: &Edge| match edge {
            Edge::At(value, after) => Edge::At([before, value].concat(), *after),
            end => Edge::At(before.to_vec(), *end == Edge::Last),
        };
        let narrowed = fixed.iter().flat_map(|before| {
            next.iter().map(|span| within(before, &span.start)..within(before, &span.end))
        });
        let narrowed = narrowed.collect();
        spans = narrowed;
        if !next.iter().all(|span| single_value(span).is_some()) {
            break;
        }
    }
    spans
}

fn single_value(span: &Range<Edge>) -> Option<&[u8]> {
    match (&span.start, &span.end) {
        (Edge::At(start, false), Edge::At(end, true)) if start == end => Some(start),
        _ => None,
    }
}

type Encode<'a> = &'a dyn Fn(&Scalar) -> Option<Vec<u8>>;

fn column_spans(column: &ColumnInfo, filters: &[Expr], encode: Encode) -> Spans {
    filters
        .iter()
        .fold(everything(), |spans, filter| intersect(&spans, &allowed(column, filter, encode)))
}

/// The values of `column`, which is never NULL, for which `filter` can be true.
fn allowed(column: &ColumnInfo, filter: &Expr, encode: Encode) -> Spans {
    let is_column =
        |side: &Expr| matches!(side, Expr::Column(field) if column.name.matches(field.name()));
    let compared = |op: Comparison, constant: &Scalar| {
        if constant.value().is_null() {
            return Vec::new();
        }
        let Some(value) = encode(constant) else { return everything() };
        let (before, after) = (Edge::At(value.clone(), false), Edge::At(value, true));
        vec![match op {
            Comparison::Eq | Comparison::NullSafeEq => before..after,
            Comparison::Lt => Edge::First..before,
            Comparison::LtEq => Edge::First..after,
            Comparison::Gt => after..Edge::Last,
            Comparison::GtEq => before..Edge::Last,
            Comparison::NotEq => Edge::First..Edge::Last,
        }]
    };
    match filter {
        Expr::Compare(op, left, right) => match (&**left, &**right) {
            (side, Expr::Literal(constant)) if is_column(side) => compared(*op, constant),
            (Expr::Literal(constant), side) if is_column(side) => compared(op.flipped(), constant),
            _ => everything(),
        },
        Expr::In(value, list) if is_column(value) => {
            union(list.iter().flat_map(|item| compared(Comparison::Eq, item)).collect())
        }
        Expr::And(left, right) => {
            intersect(&allowed(column, left, encode), &allowed(column, right, encode))
        }
        Expr::Or(left, right) => {
            union([allowed(column, left, encode), allowed(column, right, encode)].concat())
        }
        _ => everything(),
    }
}

fn union(mut spans: Vec<Range<Edge>>) -> Spans {
    spans.sort_by(|a, b| a.start.cmp(&b.start));
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches && next.end > kept.end {
            kept.end = next.end.clone();
        }
        touches
    });
    spans
}

fn intersect(mut left: &[Range<Edge>], mut right: &[Range<Edge>]) -> Spans {
    let mut both = Vec::new();
    while let (Some(a), Some(b)) = (left.first(), right.first()) {
        let overlap = (&a.start).max(&b.start).clone()..(&a.end).min(&b.end).clone();
        both.extend((!overlap.is_empty()).then_some(overlap));
        if a.end <= b.end { left = &left[1..] } else { right = &right[1..] }
    }
    both
}

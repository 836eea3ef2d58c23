//! The key ranges outside which no row can pass the filters. The filters still run on the rest.

use std::ops::Range;

use connector_sdk::Scalar;
use connector_sdk::Value;
use connector_sdk::expr::Expr;
use connector_sdk::scan::KeyRanges;
use connector_sdk::scan::Side::{After, Before};
use connector_tikv_format::KeyColumn;
use connector_tikv_format::key::{prefix_successor, record_prefix};
use connector_tikv_format::schema::{ColumnInfo, HandleKind};

use crate::catalog::Definition;
use crate::cluster::KeyRange;

/// Equalities on several key columns multiply. Past this many ranges, later columns are not used.
const MOST_RANGES: usize = 10_000;
const SIGN_BIT: u64 = 1 << 63;

/// A place among the encoded values of a key's columns: beside every key that begins so.
type Edge = connector_sdk::scan::Edge<Vec<u8>>;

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
            Edge::At(value, Before) => [&prefix, &value[..]].concat(),
            Edge::At(value, After) => prefix_successor(&[&prefix, &value[..]].concat()),
            Edge::Last => prefix_successor(&prefix),
        };
        spans.iter().map(move |span| key(&span.start).into()..key(&span.end).into())
    });
    ranges.filter(|range: &KeyRange| !range.is_empty()).collect()
}

fn everything() -> Spans {
    vec![Edge::First..Edge::Last]
}

fn column_ranges(
    column: &ColumnInfo,
    filters: &[Expr],
    encode: impl Fn(&Scalar) -> Option<Vec<u8>>,
) -> KeyRanges<Vec<u8>> {
    KeyRanges::of(column.name.as_str(), filters, encode).without_holes()
}

fn int_spans(column: &ColumnInfo, filters: &[Expr]) -> Spans {
    let unsigned = column.field_type.is_unsigned();
    let encode = |constant: &Scalar| match constant.value() {
        Value::Integer(value) => {
            Some((value as u64 ^ if unsigned { 0 } else { SIGN_BIT }).to_be_bytes().to_vec())
        }
        _ => None,
    };
    let ranges = column_ranges(column, filters, encode);
    if !unsigned {
        return ranges.spans().to_vec();
    }
    // An unsigned handle is stored as if signed, so the values from 2^63 up come first.
    let middle = || Edge::At(SIGN_BIT.to_be_bytes().to_vec(), Before);
    let stored = |edge: Edge, is_end: bool| match edge {
        Edge::First | Edge::Last => middle(),
        edge if is_end && edge == middle() => Edge::Last,
        Edge::At(mut value, side) => {
            value[0] ^= 0x80;
            Edge::At(value, side)
        }
    };
    let halves = [middle()..Edge::Last, Edge::First..middle()].map(|half| ranges.within(half));
    halves
        .concat()
        .into_iter()
        .map(|span| stored(span.start, false)..stored(span.end, true))
        .collect()
}

/// Narrows by each key column in turn, for as long as those before it are fixed to single values.
fn common_spans(table: &Definition, filters: &[Expr]) -> Spans {
    let mut spans = vec![Edge::At(Vec::new(), Before)..Edge::At(Vec::new(), After)];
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
        let next = column_ranges(column, filters, encode);
        let next = next.spans();
        if fixed.len() > 1 && fixed.len() * next.len() > MOST_RANGES {
            break;
        }
        let within = |before: &[u8], edge: &Edge| match edge {
            Edge::At(value, side) => Edge::At([before, value].concat(), *side),
            Edge::First => Edge::At(before.to_vec(), Before),
            Edge::Last => Edge::At(before.to_vec(), After),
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
        (Edge::At(start, Before), Edge::At(end, After)) if start == end => Some(start),
        _ => None,
    }
}

//! The spans of a key of several columns outside which no row can pass the filters.

use std::ops::Range;

use connector_sdk::Value;
use connector_sdk::expr::Expr;
use connector_sdk::scan::Side::{After, Before};
use connector_tikv_format::codec::{Datum, flag};
use connector_tikv_format::key::prefix_successor;
use connector_tikv_format::schema::SortKey;

use super::values::{Domain, Position, Values, single, string_key};
use crate::catalog::{KeyPart, TikvTable};
use crate::cluster::disjoint;

/// Equalities on several key columns multiply. Past this many spans, later columns are not used.
const MOST_SPANS: usize = 10_000;

/// A place among the datums of a key's columns: beside every key that begins so.
type Edge = connector_sdk::scan::Edge<Vec<u8>>;
type Span = Range<Edge>;

#[derive(Clone)]
pub(super) struct Spans {
    spans: Vec<Span>,
    /// How many leading columns narrow them.
    pub narrowed: usize,
    /// How many leading columns have the same value in all of them.
    pub fixed: usize,
    /// Whether each is one whole key, with no NULL.
    pub are_points: bool,
    /// The ids of the columns whose comparisons with constants every key within them passes.
    pub tight: Vec<i64>,
}

impl Spans {
    pub fn all() -> Self {
        Self {
            spans: vec![point(Vec::new())],
            narrowed: 0,
            fixed: 0,
            are_points: false,
            tight: Vec::new(),
        }
    }

    pub fn of(table: &TikvTable, key: &[KeyPart], filters: &[Expr]) -> Self {
        let by_columns = Self::by_columns(table, key, filters);
        match Self::by_alternatives(table, key, filters) {
            Some(other)
                if (other.narrowed, by_columns.spans.len())
                    > (by_columns.narrowed, other.spans.len()) =>
            {
                other
            }
            _ => by_columns,
        }
    }

    /// Narrows by each column in turn, for as long as those before it are fixed to single values.
    fn by_columns(table: &TikvTable, key: &[KeyPart], filters: &[Expr]) -> Self {
        let (mut so_far, mut has_null) = (Self::all(), false);
        for &(column, prefix) in key {
            let Some(domain) = Domain::of(table, column) else { break };
            let Some(values) = domain.values(filters) else { break };
            let next = match prefix {
                Some(length) => cut(&domain, &values, length),
                None => column_spans(&values),
            };
            if so_far.spans.len() > 1 && so_far.spans.len() * next.len() > MOST_SPANS {
                break;
            }
            let within = |before: &[u8], edge: &Edge| match edge {
                Edge::At(value, side) => Edge::At([before, value].concat(), *side),
                Edge::First => Edge::At(before.to_vec(), Before),
                Edge::Last => Edge::At(before.to_vec(), After),
            };
            let narrowed = so_far.spans.iter().filter_map(single).flat_map(|before| {
                next.iter().map(|span| within(before, &span.start)..within(before, &span.end))
            });
            so_far.spans = narrowed.collect();
            so_far.narrowed += 1;
            so_far.tight.extend((values.is_tight && prefix.is_none()).then_some(column.id));
            has_null |= values.has_null;
            if !next.iter().all(|span| single(span).is_some()) {
                break;
            }
            so_far.fixed += usize::from(
                so_far.spans.len() == 1 && prefix.is_none() && so_far.fixed + 1 == so_far.narrowed,
            );
            so_far.are_points = so_far.narrowed == key.len() && !has_null;
        }
        so_far
    }

    /// For `(a, b) IN ((1, 2), (3, 4))`, which column by column would also read (1, 4) and (3, 2).
    fn by_alternatives(table: &TikvTable, key: &[KeyPart], filters: &[Expr]) -> Option<Self> {
        let names = |filter: &Expr, (column, _): &KeyPart| {
            filter.columns().iter().any(|field| field.name() == column.name.as_str())
        };
        let spans_columns = |filter: &&Expr| {
            matches!(filter, Expr::Or(..))
                && key.iter().filter(|part| names(filter, part)).count() > 1
        };
        let alternatives = filters.iter().find(spans_columns)?.terms();
        let others =
            filters.iter().filter(|filter| matches!(filter, Expr::Compare(..) | Expr::IsNull(_)));
        let mut union =
            Self { spans: Vec::new(), narrowed: key.len(), are_points: true, ..Self::all() };
        for alternative in &alternatives {
            let conditions: Vec<_> = others.clone().chain([*alternative]).cloned().collect();
            let own = Self::by_columns(table, key, &conditions);
            union.narrowed = union.narrowed.min(own.narrowed);
            union.are_points &= own.are_points;
            union.spans.extend(own.spans);
            if union.narrowed == 0 || union.spans.len() > MOST_SPANS.max(2 * alternatives.len()) {
                return None;
            }
        }
        Some(union)
    }

    pub fn count(&self) -> usize {
        self.spans.len()
    }

    /// Ascending, disjoint ranges of what follows a key's prefix. An end of 0xFF is open.
    pub fn ranges(&self) -> Vec<Range<Vec<u8>>> {
        byte_ranges(&self.spans)
    }
}

pub(super) fn byte_ranges(spans: &[Span]) -> Vec<Range<Vec<u8>>> {
    let bytes = |edge: &Edge| match edge {
        Edge::First => Vec::new(),
        Edge::At(datums, Before) => datums.clone(),
        Edge::At(datums, After) if !datums.is_empty() => prefix_successor(datums),
        _ => vec![u8::MAX],
    };
    disjoint(spans.iter().map(|span| bytes(&span.start)..bytes(&span.end)).collect())
}

fn point(datums: Vec<u8>) -> Span {
    Edge::At(datums.clone(), Before)..Edge::At(datums, After)
}

fn key_edge(edge: &connector_sdk::scan::Edge<Position>) -> Edge {
    match edge {
        connector_sdk::scan::Edge::First => Edge::At(vec![flag::NULL], After),
        connector_sdk::scan::Edge::At(position, side) => Edge::At(position.key.clone(), *side),
        connector_sdk::scan::Edge::Last => Edge::Last,
    }
}

pub(super) fn column_spans(values: &Values) -> Vec<Span> {
    let spans = values.spans.iter().map(|span| key_edge(&span.start)..key_edge(&span.end));
    values.has_null.then(|| point(vec![flag::NULL])).into_iter().chain(spans).collect()
}

/// The spans of a column whose keys hold only the first `length` characters of a value.
///
/// Such a key is a prefix of the whole value's. So it is within a span that the value is in, or else
/// it is a prefix of that span's start.
fn cut(domain: &Domain, values: &Values, length: usize) -> Vec<Span> {
    let is_one_to_one =
        !matches!(domain.sort_key, SortKey::Weighted(weights) if !weights.is_one_to_one());
    let counts_bytes = domain.column.field_type.charset.eq_ignore_ascii_case("ascii");
    let mut spans: Vec<_> = values.has_null.then(|| point(vec![flag::NULL])).into_iter().collect();
    for span in &values.spans {
        let only =
            single(span).and_then(|position| position.value.as_ref()).filter(|_| is_one_to_one);
        let kept = match only.map(|value| value.value()) {
            Some(Value::Text(text)) if !counts_bytes => Some(
                &text.as_bytes()
                    [..text.char_indices().nth(length).map_or(text.len(), |(at, _)| at)],
            ),
            Some(Value::Bytes(bytes)) => Some(&bytes[..length.min(bytes.len())]),
            _ => None,
        };
        if let Some(kept) = kept {
            spans.push(point(string_key(&domain.sort_key.of(kept))));
            continue;
        }
        let mut whole = key_edge(&span.start)..key_edge(&span.end);
        if let Edge::At(start, side) = &mut whole.start
            && let Ok(Datum::Bytes(sort_key)) = Datum::decode(&mut &start[..])
        {
            // No character has more than 16 bytes of weight.
            spans.extend(
                (0..sort_key.len().min(16 * length + 1))
                    .map(|end| point(string_key(&sort_key[..end]))),
            );
            *side = Before;
        }
        spans.push(whole);
    }
    spans
}

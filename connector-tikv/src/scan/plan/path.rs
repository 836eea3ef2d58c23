//! The ways to the rows: the record keys, or an index.

use std::collections::HashSet;
use std::ops::Range;

use bytes::Bytes;
use connector_sdk::Result;
use connector_sdk::expr::{Expr, SortKey};
use connector_tikv_format::codec::flag;
use connector_tikv_format::key::{
    index_prefix, pad_common_handle, prefix_successor, record_prefix,
};
use connector_tikv_format::schema::{IndexInfo, TypeCode};

use super::spans::Spans;
use super::values::Domain;
use crate::catalog::{KeyPart, TikvTable};
use crate::cluster::KeyRange;
use crate::error::FromFormat;

#[derive(Clone)]
pub(super) struct Path<'a> {
    table: &'a TikvTable,
    /// `None` for the record keys.
    pub index: Option<&'a IndexInfo>,
    pub key: Vec<KeyPart<'a>>,
    pub handle: Vec<KeyPart<'a>>,
    pub spans: Spans,
}

impl<'a> Path<'a> {
    /// Every path, the record keys first, each over all its keys.
    pub fn all(table: &'a TikvTable) -> Result<Vec<Self>> {
        let (info, handle) = (&table.definition.info, table.definition.handle()?);
        let path =
            |index, key| Self { table, index, key, handle: handle.clone(), spans: Spans::all() };
        let mut paths = vec![path(None, handle.clone())];
        // The first release of clustered keys laid index entries out in another way.
        if info.is_common_handle && info.common_handle_version != 1 {
            return Ok(paths);
        }
        let partitions_change =
            info.partition.as_ref().is_some_and(|partition| partition.is_changing());
        for index in info.stored_indexes() {
            let lacks_rows = index.mv_index || !index.condition_expr_string.is_empty();
            let is_unsettled =
                index.is_global && (partitions_change || index.global_index_version != 0);
            if !index.is_invisible && !lacks_rows && !is_unsettled {
                paths.push(path(Some(index), info.index_columns(index).sdk()?));
            }
        }
        // An entry made from a TIMESTAMP holds what it was in its writer's time zone.
        let depends_on_zone = |part: &KeyPart| {
            part.0.is_virtual()
                && info.columns.iter().any(|column| {
                    column.field_type.code == TypeCode::TIMESTAMP
                        && part
                            .0
                            .generated_expr_string
                            .to_lowercase()
                            .contains(&format!("`{}`", column.name.lower))
                })
        };
        paths.retain(|path| !path.key.iter().any(depends_on_zone));
        Ok(paths)
    }

    #[must_use]
    pub fn narrowed_by(self, filters: &[Expr]) -> Self {
        let hidden = self.key.iter().filter(|(column, _)| column.hidden);
        let hidden: Vec<_> =
            hidden.filter_map(|(column, _)| self.table.generated(column).ok()).collect();
        // An expression index is one on a hidden column, which stands for its expression.
        let as_column = |part: &Expr| {
            let column = hidden.iter().find(|column| column.expr == *part)?;
            (part.collation().ok()?.map(|it| it.name())
                == Expr::Column(column.field.clone()).collation().ok()?.map(|it| it.name()))
            .then(|| Expr::Column(column.field.clone()))
        };
        let spans = match hidden.is_empty() {
            true => Spans::of(self.table, &self.key, filters),
            false => Spans::of(
                self.table,
                &self.key,
                &filters.iter().map(|it| it.replacing(&as_column)).collect::<Vec<_>>(),
            ),
        };
        Self { spans, ..self }
    }

    pub fn is_global(&self) -> bool {
        self.index.is_some_and(|index| index.is_global)
    }

    /// Whether each range holds at most one key, the one that it starts at.
    pub fn is_by_points(&self) -> bool {
        self.spans.are_points && self.index.is_none_or(|index| index.is_unique)
    }

    /// Whether every key in the ranges passes `filter`.
    pub fn ensures(&self, filter: &Expr) -> bool {
        let tight = self.key.iter().filter(|(column, _)| self.spans.tight.contains(&column.id));
        let names = |domain: &Domain| {
            filter
                .columns()
                .first()
                .is_some_and(|field| field.name() == domain.column.name.as_str())
        };
        let mut domains =
            tight.filter_map(|(column, _)| Domain::of(self.table, column)).filter(names);
        domains.any(|domain| domain.ranges(std::slice::from_ref(filter)).is_exact())
    }

    /// The names of the columns that the coprocessor can read whole from the index's entries, with
    /// those of a common handle if `with_handle`.
    pub fn columns_in_entries(&self, with_handle: bool) -> HashSet<&'a str> {
        let has_int_handle = !self.table.definition.info.is_common_handle;
        let parts = || {
            self.key.iter().chain(self.handle.iter().filter(move |_| with_handle || has_int_handle))
        };
        // A column that is listed twice is read from where it comes first.
        let is_cut = |id| {
            parts().find(|(column, _)| column.id == id).is_some_and(|(_, prefix)| prefix.is_some())
        };
        let whole = parts()
            .filter(|(column, _)| !is_cut(column.id) && !column.is_virtual() && !self.is_global());
        whole.map(|(column, _)| column.name.as_str()).collect()
    }

    /// Whether its keys give `order`, and if so whether they must be read backwards for that.
    pub fn gives(&self, order: &[SortKey]) -> Option<bool> {
        let info = &self.table.definition.info;
        let is_unsigned = !info.is_common_handle
            && self.handle.iter().any(|(column, _)| column.field_type.is_unsigned());
        // Entries with equal values are in the order of their handles, as signed numbers.
        let suffix = self
            .handle
            .iter()
            .filter(|_| self.index.is_some() && !self.is_global() && !is_unsigned);
        let domain = |&(column, prefix): &KeyPart<'a>| {
            Domain::of(self.table, column).filter(|_| prefix.is_none())
        };
        let domains: Vec<_> = self.key.iter().chain(suffix).map_while(domain).collect();
        let (mut passed, mut descending) = (self.spans.fixed.min(domains.len()), None);
        for key in order {
            if domains[..passed].iter().any(|domain| domain.is(&key.expr)) {
                continue;
            }
            let next = domains.get(passed).filter(|next| next.is(&key.expr))?;
            let has_nulls_in_place =
                key.nulls_first != key.descending || !next.column.is_nullable();
            if !has_nulls_in_place || *descending.get_or_insert(key.descending) != key.descending {
                return None;
            }
            passed += 1;
        }
        Some(descending.unwrap_or(false))
    }

    /// The key ranges, in runs within which the order of the keys is that of the values.
    pub fn runs(&self, physical_ids: &[i64]) -> Vec<Vec<KeyRange>> {
        let (info, ranges) = (&self.table.definition.info, self.spans.ranges());
        let suffixes = match self.index {
            None if !info.is_common_handle => {
                int_handle_runs(&ranges, self.key.iter().any(|(it, _)| it.field_type.is_unsigned()))
            }
            _ => vec![ranges],
        };
        let ids =
            if self.is_global() && !physical_ids.is_empty() { &[info.id] } else { physical_ids };
        let run = |id: i64, suffixes: &[Range<Vec<u8>>]| -> Vec<KeyRange> {
            let prefix =
                self.index.map_or_else(|| record_prefix(id), |index| index_prefix(id, index.id));
            let range = |Range { start, end }: &Range<Vec<u8>>| {
                let mut start = [&prefix, &start[..]].concat();
                if self.index.is_none() && info.is_common_handle && self.is_by_points() {
                    pad_common_handle(&mut start, prefix.len());
                }
                let end = if *end == [u8::MAX] {
                    prefix_successor(&prefix)
                } else {
                    [&prefix, &end[..]].concat()
                };
                Bytes::from(start)..Bytes::from(end)
            };
            suffixes.iter().map(range).collect()
        };
        let runs = ids.iter().flat_map(|id| suffixes.iter().map(|suffixes| run(*id, suffixes)));
        runs.filter(|run| !run.is_empty()).collect()
    }
}

/// Ranges of integer datums as ranges of handles. An unsigned one is stored as if it were signed, so
/// the values from 2^63 up come first, and are a run of their own.
fn int_handle_runs(ranges: &[Range<Vec<u8>>], is_unsigned: bool) -> Vec<Vec<Range<Vec<u8>>>> {
    const HALF: u128 = 1 << 63;
    let own_flag = if is_unsigned { flag::UINT } else { flag::INT };
    let place = |datum: &[u8]| match datum.split_first() {
        Some((first, rest)) if *first == own_flag => {
            rest.iter().fold(0, |place, byte| place << 8 | u128::from(*byte))
        }
        Some((first, _)) if *first > own_flag => 2 * HALF,
        _ => 0,
    };
    // Each is the places that a run takes, and the handle that the first of them has.
    let runs = if is_unsigned {
        vec![(HALF..2 * HALF, 0), (0..HALF, HALF)]
    } else {
        vec![(0..2 * HALF, 0)]
    };
    let run = |(places, first): (Range<u128>, u128)| {
        let handle = |place: u128| {
            u64::try_from(place - places.start + first)
                .map_or(vec![u8::MAX], |it| it.to_be_bytes().into())
        };
        let clipped = ranges
            .iter()
            .map(|range| place(&range.start).max(places.start)..place(&range.end).min(places.end));
        clipped
            .filter(|part| !part.is_empty())
            .map(|part| handle(part.start)..handle(part.end))
            .collect()
    };
    runs.into_iter().map(run).collect()
}

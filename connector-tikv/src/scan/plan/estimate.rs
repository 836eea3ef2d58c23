//! How many keys a path reads, and how many rows pass the filters.
//!
//! TiDB's statistics say, where they exist. Otherwise the regions do: a few of them are counted up
//! to a small limit, and one that reaches it is taken to be of the usual size.

use std::collections::BTreeSet;
use std::sync::Arc;

use connector_sdk::Result;
use connector_sdk::expr::{Comparison, Expr};
use connector_sdk::scan::Reader;
use futures::TryStreamExt;
use futures::future::try_join_all;

use super::path::Path;
use super::recipe;
use super::spans::{byte_ranges, column_spans};
use super::values::Domain;
use crate::catalog::{Histogram, Statistics, Subject, TikvTable};
use crate::cluster::KeyRange;
use crate::scan::read::{Partition, TikvReader};

const COUNT_UP_TO: usize = 2000;
const ROWS_A_REGION: f64 = 400_000.0;
/// A whole table of more regions is not counted at all.
const FEW_REGIONS: usize = 3;
/// Statistics that give the regions fewer rows than this each are from before a load.
const FEWEST_ROWS_A_REGION: f64 = 1000.0;
/// The share of rows that an equality passes, and any other filter, if nothing else says.
const EQUAL_SHARE: f64 = 0.02;
const FILTER_SHARE: f64 = 0.3;
const LEAST_GUESSED_SHARE: f64 = 0.002;

pub(super) struct Estimator<'a> {
    table: &'a TikvTable,
    pub statistics: Option<Arc<Statistics>>,
    /// The share of the table's partitions that are read.
    partitions: f64,
}

impl<'a> Estimator<'a> {
    pub fn without_statistics(table: &'a TikvTable) -> Self {
        Self { table, statistics: None, partitions: 1.0 }
    }

    pub async fn new(table: &'a TikvTable, whole: &Path<'_>, physical_ids: &[i64]) -> Result<Self> {
        let all = table.definition.info.physical_ids().len();
        let partitions = physical_ids.len() as f64 / all.max(1) as f64;
        let mut statistics = table.statistics().await;
        if statistics.is_some() {
            let regions = table
                .transaction
                .cluster()
                .by_region(whole.runs(physical_ids).concat())
                .await?
                .len();
            let filled = regions.saturating_sub(FEW_REGIONS * physical_ids.len()) as f64;
            statistics = statistics.filter(|it| it.rows >= filled * FEWEST_ROWS_A_REGION);
        }
        Ok(Self { table, statistics, partitions })
    }

    /// How many keys there are in the path's ranges, which `regions` has region by region.
    pub async fn keys(
        &self,
        path: &Path<'_>,
        filters: &[Expr],
        regions: &[Vec<KeyRange>],
    ) -> Result<f64> {
        if path.is_by_points() || regions.is_empty() {
            return Ok(regions.iter().map(Vec::len).sum::<usize>() as f64);
        }
        if let Some(statistics) = &self.statistics
            && let Some(share) = self.share_of(statistics, path, filters).await
        {
            // Pruning and ranges often come of the same filter.
            return Ok((statistics.rows * share.min(self.partitions)).max(1.0));
        }
        if path.spans.narrowed == 0 && regions.len() > FEW_REGIONS {
            return Ok(regions.len() as f64 * ROWS_A_REGION);
        }
        let sampled: BTreeSet<_> = [0, regions.len() / 2, regions.len() - 1].into();
        let counts =
            try_join_all(sampled.iter().map(|place| self.count(path, &regions[*place]))).await?;
        // The first and the last region are seldom read whole.
        let size = |(place, count): (&usize, usize)| match count < COUNT_UP_TO {
            true => count as f64,
            false if path.spans.narrowed == 0 || (1..regions.len() - 1).contains(place) => {
                ROWS_A_REGION
            }
            false => ROWS_A_REGION / 4.0,
        };
        let sizes: Vec<_> = sampled.iter().zip(counts).map(size).collect();
        Ok(sizes.iter().sum::<f64>()
            + sizes[sizes.len() / 2] * (regions.len() - sizes.len()) as f64)
    }

    async fn count(&self, path: &Path<'_>, ranges: &[KeyRange]) -> Result<usize> {
        if path.is_global() {
            return self.table.transaction.snapshot().count_up_to(ranges, COUNT_UP_TO).await;
        }
        let partition = Partition {
            ranges: ranges.to_vec(),
            recipe: recipe::counting(self.table, path, COUNT_UP_TO)?.into(),
        };
        let batches = TikvReader(self.table.transaction.cluster().clone())
            .read(partition, Default::default())
            .await?;
        batches.try_fold(0, async |count, batch| Ok(count + batch.num_rows())).await
    }

    async fn share_of(
        &self,
        statistics: &Statistics,
        path: &Path<'_>,
        filters: &[Expr],
    ) -> Option<f64> {
        if path.spans.narrowed == 0 {
            return Some(1.0);
        }
        let info = &self.table.definition.info;
        let index = path.index.or_else(|| {
            info.indexes.iter().find(|index| index.is_primary && info.is_common_handle)
        });
        if let Some(index) = index
            && let Some(histogram) =
                statistics.histogram(self.table, Subject::Index(index.id)).await
        {
            return Some(share(statistics, histogram, &path.spans.ranges()));
        }
        let mut product = 1.0;
        for (column, _) in path.key.iter().take(path.spans.narrowed) {
            product *= self.share_by(&Domain::of(self.table, column)?, filters).await?;
        }
        Some(product)
    }

    /// The share of rows whose value in one column the filters leave.
    async fn share_by(&self, domain: &Domain<'_>, filters: &[Expr]) -> Option<f64> {
        let (statistics, values) = (self.statistics.as_ref()?, domain.values(filters)?);
        let histogram = statistics.histogram(self.table, Subject::Column(domain.column.id)).await?;
        Some(share(statistics, histogram, &byte_ranges(&column_spans(&values))))
    }

    /// TiKV tests a row by one filter after another, until it fails. One that computes may raise an
    /// error, which those before it may be there to prevent, so no such filter moves forward.
    pub async fn strictest_first(&self, filters: &[Expr]) -> Vec<Expr> {
        let is_plain = |value: &Expr| matches!(value, Expr::Column(_) | Expr::Literal(_));
        let mut shares = Vec::new();
        for filter in filters {
            let may_move = self.statistics.is_some()
                && matches!(filter, Expr::Compare(..) | Expr::In(..))
                && filter.operands().into_iter().all(is_plain);
            let share =
                if may_move { self.share_passing(std::slice::from_ref(filter)).await } else { 2.0 };
            shares.push((share, filter.clone()));
        }
        shares.sort_by(|a, b| a.0.total_cmp(&b.0));
        shares.into_iter().map(|(_, filter)| filter).collect()
    }

    /// The share of rows that pass all of `filters`, taken to be independent.
    pub async fn share_passing(&self, filters: &[Expr]) -> f64 {
        let (mut known, mut guessed, mut measured) = (1.0, 1.0, BTreeSet::new());
        for filter in filters {
            let names: BTreeSet<_> =
                filter.columns().into_iter().map(|field| field.name()).collect();
            let column = names
                .first()
                .filter(|_| names.len() == 1)
                .and_then(|name| self.table.definition.column(name).ok());
            let domain = column
                .filter(|_| self.statistics.is_some())
                .and_then(|column| Domain::of(self.table, column));
            if let Some(domain) =
                domain.filter(|domain| domain.values(std::slice::from_ref(filter)).is_some())
                && let Some(share) = self.share_by(&domain, filters).await
            {
                known *= if measured.insert(domain.column.id) { share } else { 1.0 };
                continue;
            }
            guessed *= guess(filter);
        }
        known * f64::max(guessed, LEAST_GUESSED_SHARE)
    }
}

fn guess(filter: &Expr) -> f64 {
    match filter {
        Expr::Compare(Comparison::Eq | Comparison::NullSafeEq, ..) => EQUAL_SHARE,
        Expr::Compare(Comparison::NotEq, ..) => 1.0 - EQUAL_SHARE,
        Expr::In(_, list) => (EQUAL_SHARE * list.len() as f64).min(FILTER_SHARE),
        Expr::Not(filter) => 1.0 - guess(filter),
        _ => FILTER_SHARE,
    }
}

fn share(
    statistics: &Statistics,
    histogram: &Histogram,
    ranges: &[std::ops::Range<Vec<u8>>],
) -> f64 {
    let is_open =
        ranges.last().is_some_and(|last| last.end == [u8::MAX] && histogram.ends_before(last));
    let written_since =
        if is_open { statistics.changed / statistics.rows.max(1.0) / 2.0 } else { 0.0 };
    (ranges.iter().map(|range| histogram.share(range)).sum::<f64>() + written_since).min(1.0)
}

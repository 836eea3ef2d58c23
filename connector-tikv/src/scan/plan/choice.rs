//! Choosing a path by what it costs TiKV. The unit is about one row of a plain scan.

use connector_sdk::Result;
use connector_sdk::expr::Expr;
use futures::future::try_join_all;

use super::estimate::Estimator;
use super::path::Path;
use super::spans::Spans;
use crate::catalog::AccessPath;
use crate::cluster::KeyRange;
use crate::scan::builder::Wanted;

const ROW: f64 = 0.7;
const INDEX_ENTRY: f64 = 0.8;
/// For each column that a row or an entry stores.
const COLUMN: f64 = 0.03;
const SEEK: f64 = 4.0;
/// For each row that an index leads to.
const LOOKUP: f64 = 8.0;
/// Of waiting for the index before the rows can be asked for.
const ROUND_TRIP: f64 = 200.0;
const SORT: f64 = 0.5;
/// Each run of an ordered scan is open until the merge ends.
const MOST_ORDERED_RUNS: usize = 64;
/// Each partition has every span as a range of its own. Past this many, they are read whole.
const MOST_RANGES: usize = 1_000_000;
/// A scan that stops at a limit reads on and on if its filters pass fewer rows than was guessed.
const LEAST_SHARE_READ: f64 = 0.01;

pub(super) struct Choice<'a> {
    pub path: Path<'a>,
    /// The key ranges, in runs that each have the order of the keys.
    pub runs: Vec<Vec<KeyRange>>,
    /// The same ranges region by region, never two runs together.
    pub regions: Vec<Vec<KeyRange>>,
    /// The filters that the ranges do not ensure.
    pub filters: Vec<Expr>,
    /// Whether an index has all the columns that are needed.
    pub is_covering: bool,
    /// `Some` if it gives the wanted order, and then whether it is read backwards.
    pub descending: Option<bool>,
    pub keys: f64,
    /// How many rows pass the filters and the hints.
    pub rows: f64,
}

impl Choice<'_> {
    pub fn looks_up(&self) -> bool {
        self.path.index.is_some() && !self.is_covering
    }

    fn cost(&self, wanted: &Wanted, rows: f64) -> f64 {
        let each = match self.path.index {
            None => ROW + COLUMN * wanted.table.schema.fields().len() as f64,
            Some(_) => INDEX_ENTRY + COLUMN * self.path.key.len() as f64,
        };
        let seeks = SEEK * self.runs.iter().map(Vec::len).sum::<usize>() as f64;
        let (each, fixed) = if self.looks_up() { (each + LOOKUP, ROUND_TRIP) } else { (each, 0.0) };
        let is_in_order = self.descending.is_some() || wanted.order.is_empty();
        let least =
            if self.filters.is_empty() && wanted.hints.is_empty() { 0.0 } else { LEAST_SHARE_READ };
        let stops_at =
            wanted.kept.filter(|_| is_in_order).map(|limit| limit as f64 * self.runs.len() as f64);
        let read = stops_at.map_or(1.0, |limit| (limit / rows.max(1.0)).clamp(least, 1.0));
        fixed + seeks + read * self.keys * each + if is_in_order { 0.0 } else { SORT * rows }
    }
}

/// `needed` names the columns that are returned or aggregated.
pub(super) async fn choose<'a>(
    wanted: &'a Wanted,
    needed: &[&str],
    physical_ids: &[i64],
) -> Result<(Choice<'a>, Estimator<'a>)> {
    let (table, access_path) = (&wanted.table, wanted.table.settings().access_path);
    let conditions = [&wanted.filters[..], &wanted.hints].concat();
    let mut paths = Path::all(table)?;
    paths.truncate(if access_path == AccessPath::Table { 1 } else { usize::MAX });
    let mut choices: Vec<_> = paths
        .iter()
        .map(|path| describe(path.clone().narrowed_by(&conditions), wanted, needed, physical_ids))
        .collect();

    // A few rows by their keys need no second thought.
    let is_quick = |choice: &Choice| {
        let is_allowed = choice.path.index.is_some() || access_path != AccessPath::Index;
        choice.runs.is_empty()
            || (is_allowed
                && choice.path.is_by_points()
                && choice.runs.iter().map(Vec::len).sum::<usize>() <= 16)
    };
    let estimator = match choices.iter().position(is_quick) {
        Some(quick) => {
            choices = vec![choices.swap_remove(quick)];
            Estimator::without_statistics(table)
        }
        None => {
            let is_useful = |choice: &Choice| {
                choice.path.spans.narrowed > 0 || choice.descending.is_some() || choice.is_covering
            };
            choices.retain(|choice| choice.path.index.is_none() || is_useful(choice));
            if access_path == AccessPath::Index && choices.len() > 1 {
                choices.remove(0);
            }
            Estimator::new(table, &paths[0], physical_ids).await?
        }
    };
    let measured = choices.into_iter().map(|mut choice| {
        let (estimator, conditions) = (&estimator, &conditions);
        async move {
            for run in &choice.runs {
                choice.regions.extend(table.transaction.cluster().by_region(run.clone()).await?);
            }
            choice.keys = estimator.keys(&choice.path, conditions, &choice.regions).await?;
            let hints = wanted.hints.iter().filter(|hint| !choice.path.ensures(hint)).cloned();
            choice.rows = choice.keys
                * estimator
                    .share_passing(&hints.chain(choice.filters.clone()).collect::<Vec<_>>())
                    .await;
            Ok::<_, connector_sdk::Error>(choice)
        }
    });
    let mut choices = try_join_all(measured).await?;
    // An index over all the rows has as many keys as the table, whatever its regions suggest.
    let of_all =
        choices.iter().find(|choice| choice.path.spans.narrowed == 0).map(|choice| choice.keys);
    for choice in choices.iter_mut().filter(|choice| choice.path.spans.narrowed == 0) {
        choice.rows *= of_all.unwrap_or(0.0) / choice.keys.max(1.0);
        choice.keys = of_all.unwrap_or(0.0);
    }
    // The path that the filters narrow most has the best idea of how many rows pass them.
    let rows =
        choices.iter().min_by(|a, b| a.keys.total_cmp(&b.keys)).map_or(0.0, |choice| choice.rows);
    let cheapest =
        choices.into_iter().min_by(|a, b| a.cost(wanted, rows).total_cmp(&b.cost(wanted, rows)));
    let cheapest = cheapest
        .ok_or_else(|| connector_sdk::Error::internal("a table has no path to its rows"))?;
    let filters = estimator.strictest_first(&cheapest.filters).await;
    Ok((Choice { rows, filters, ..cheapest }, estimator))
}

fn describe<'a>(
    mut path: Path<'a>,
    wanted: &Wanted,
    needed: &[&str],
    physical_ids: &[i64],
) -> Choice<'a> {
    let copies = if path.is_global() { 1 } else { physical_ids.len() };
    if copies > 1 && copies * path.spans.count() > MOST_RANGES {
        path.spans = Spans::all();
    }
    let filters: Vec<_> =
        wanted.filters.iter().filter(|filter| !path.ensures(filter)).cloned().collect();
    let in_entries = path.columns_in_entries(true);
    let computed = filters.iter().chain(wanted.order.iter().map(|key| &key.expr));
    let mut read = computed
        .flat_map(Expr::columns)
        .map(|field| field.name().as_str())
        .chain(needed.iter().copied());
    let is_covering =
        path.index.is_some() && !path.is_global() && read.all(|name| in_entries.contains(name));
    let runs = path.runs(physical_ids);
    let can_order = !wanted.order.is_empty() && runs.len() <= MOST_ORDERED_RUNS;
    let descending = path.gives(&wanted.order).filter(|_| can_order);
    Choice {
        path,
        runs,
        regions: Vec::new(),
        filters,
        is_covering,
        descending,
        keys: 0.0,
        rows: 0.0,
    }
}

//! Planning a scan: which partitions, by which path, with which requests.

mod choice;
mod estimate;
mod method;
mod partitions;
mod path;
mod pieces;
mod recipe;
mod spans;
mod values;

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::Result;
use connector_sdk::expr::{Expr, Function, SortKey};
use connector_sdk::scan::{Batch, Scan};

use choice::Choice;
pub(super) use method::is_dearer_than_rows;
use partitions::Partitioning;
use path::Path;
use recipe::Columns;
use values::Domain;

use super::builder::Wanted;
use super::read::{Method, Partition, Recipe, TikvReader};
use super::stored::stored;
use crate::catalog::{Statistics, Subject, TikvTable};
use crate::cluster::KeyRange;

/// The longest list of a join's keys that TiKV is asked to check every row against.
const MOST_KEYS_CHECKED: usize = 50_000;
/// How many rows a scan reads in the time that TiKV takes to seek one of a join's keys, or to get
/// ready to check one.
const ROWS_A_KEY: f64 = 5.0;
/// Below this many keys, one task that asks all their regions at once beats a task for each.
const FEW_KEYS: f64 = 20_000.0;

/// Whether a filter that TiKV cannot run would still spare it some keys.
pub(super) fn narrows_a_key(table: &TikvTable, filter: &Expr) -> bool {
    let (filters, paths) = (std::slice::from_ref(filter), Path::all(table).unwrap_or_default());
    let keyed =
        paths.iter().flat_map(|path| &path.key).filter_map(|(column, _)| Domain::of(table, column));
    let mut domains = keyed.chain(Partitioning::of(table).into_iter().flat_map(|it| it.domains));
    domains.any(|domain| domain.values(filters).is_some())
        || paths.iter().any(|path| path.clone().narrowed_by(filters).spans.narrowed > 0)
}

pub(super) struct TikvScan {
    wanted: Wanted,
    recipe: Arc<Recipe>,
    partitions: Vec<Vec<KeyRange>>,
    description: String,
    is_ordered: bool,
    /// How many keys it reads, if statistics tell.
    keys: Option<f64>,
    rows: f64,
    statistics: Option<Arc<Statistics>>,
}

impl TikvScan {
    pub async fn plan(as_asked: Wanted) -> Result<Self> {
        let wanted = as_first_row(&as_asked).unwrap_or_else(|| as_asked.clone());
        let columns = Columns::of(&wanted)?;
        let needed: Vec<_> = columns.stored.iter().map(|column| column.name.as_str()).collect();
        let physical_ids =
            partitions::physical_ids(&wanted.table, &[&wanted.filters[..], &wanted.hints].concat());
        let (mut choice, estimator) = choice::choose(&wanted, &needed, &physical_ids).await?;
        // Without an order to stop early by, the aggregate is quicker than a top-N before it.
        let planned = if as_asked.aggregation.is_some() && choice.descending.is_none() {
            &as_asked
        } else {
            &wanted
        };
        let recipe = recipe::reading(planned, &choice, columns, &physical_ids)?;
        let description = describe(&wanted.table, &choice, &recipe, physical_ids.len());

        let is_scattered = choice.path.is_by_points() || choice.looks_up();
        let is_by_runs = choice.descending.is_some() || (choice.keys < FEW_KEYS && is_scattered);
        let partitions = match std::mem::take(&mut choice.regions) {
            _ if is_by_runs => std::mem::take(&mut choice.runs),
            regions if recipe.likely.is_some() => regions,
            regions => {
                pieces::cut(wanted.table.transaction.snapshot(), regions, choice.keys).await?
            }
        };
        let partitions = match choice.descending {
            Some(_) => partitions,
            None => pieces::joined(partitions, choice.looks_up()),
        };
        let (is_ordered, statistics) =
            (choice.descending.is_some() && as_asked.aggregation.is_none(), estimator.statistics);
        let mut scan = Self {
            recipe: recipe.into(),
            partitions,
            description,
            is_ordered,
            keys: statistics.is_some().then_some(choice.keys),
            rows: choice.rows,
            statistics,
            wanted: as_asked,
        };
        scan.rows = scan.rows_returned();
        Ok(scan)
    }

    fn rows_returned(&self) -> f64 {
        let parts = self.partitions.len() as f64;
        let distinct = |group: &Expr| match group {
            Expr::Column(field) => self.distinct(field.name()),
            _ => None,
        };
        let at_most = match (&self.wanted.aggregation, self.wanted.limit) {
            (Some(aggregation), _) => {
                parts
                    * aggregation
                        .groups
                        .iter()
                        .map(|group| distinct(group).unwrap_or(self.rows / 4.0 / parts.max(1.0)))
                        .product::<f64>()
            }
            (None, Some(limit)) => parts * limit as f64,
            (None, None) => f64::MAX,
        };
        self.rows.min(at_most)
    }

    fn distinct(&self, column: &str) -> Option<f64> {
        self.statistics
            .as_ref()?
            .distinct(Subject::Column(self.wanted.table.definition.column(column).ok()?.id))
    }
}

/// A lone MIN or MAX of a column is its first value in an order, which a key may give.
fn as_first_row(wanted: &Wanted) -> Option<Wanted> {
    let aggregation =
        wanted.aggregation.as_ref().filter(|aggregation| aggregation.groups.is_empty())?;
    let [measure] = &aggregation.measures[..] else { return None };
    let Expr::Column(field) = &measure.argument else { return None };
    let key = match measure.function {
        Function::Min => measure.argument.clone().asc(),
        Function::Max => measure.argument.clone().desc(),
        _ => return None,
    };
    let mut first = Wanted { order: vec![key], limit: Some(1), kept: Some(1), ..wanted.clone() };
    first.filters.extend(
        field
            .is_nullable()
            .then(|| Expr::Not(Expr::IsNull(measure.argument.clone().into()).into())),
    );
    Some(first)
}

fn describe(table: &TikvTable, choice: &Choice, recipe: &Recipe, partitions: usize) -> String {
    let method = match recipe.method {
        Method::Raw { by_points: true, .. } => "rows by key",
        Method::Raw { .. } => "raw rows",
        Method::Coprocessor(_) => "coprocessor",
    };
    let mut parts = vec![match choice.path.index {
        Some(index) if choice.is_covering => format!("covering index {}", index.name),
        Some(index) => format!("index {}, then {method}", index.name),
        None => method.into(),
    }];
    parts.extend(
        choice
            .descending
            .map(|descending| if descending { "in reverse" } else { "in order" }.into()),
    );
    let info = &table.definition.info;
    parts.extend(
        info.partitioning()
            .map(|all| format!("partitions: {partitions} of {}", all.definitions.len())),
    );
    parts.push(match choice.path.spans.narrowed {
        0 => "key ranges: all".into(),
        _ => format!("key ranges: {}", choice.runs.iter().map(Vec::len).sum::<usize>()),
    });
    parts.push(format!("regions: {}", choice.regions.len()));
    parts.join(", ")
}

#[async_trait]
impl Scan for TikvScan {
    async fn batch(&self) -> Result<Batch> {
        let partitions = self
            .partitions
            .iter()
            .map(|ranges| Partition { ranges: ranges.clone(), recipe: self.recipe.clone() });
        Batch::new(TikvReader(self.wanted.table.transaction.cluster().clone()), partitions)
    }

    fn describe(&self) -> String {
        self.description.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        Some(self.rows.ceil() as u64)
    }

    fn estimated_distinct(&self, column: &str) -> Option<u64> {
        Some(self.distinct(column)?.min(self.rows).max(1.0) as u64)
    }

    fn ordering(&self) -> Vec<SortKey> {
        if self.is_ordered { self.wanted.order_as_given.clone() } else { Vec::new() }
    }

    fn narrows_by(&self, column: &str) -> bool {
        self.wanted
            .table
            .definition
            .column(column)
            .is_ok_and(|column| Domain::of(&self.wanted.table, column).is_some())
    }

    async fn narrowed(&self, filters: &[Expr]) -> Result<Option<Box<dyn Scan>>> {
        let mut wanted = self.wanted.clone();
        let is_too_long = |filter: &&Expr| {
            matches!((filter, self.keys), (Expr::In(_, list), Some(keys))
                if list.len() as f64 > FEW_KEYS && list.len() as f64 * ROWS_A_KEY > keys)
        };
        for filter in filters.iter().filter(|filter| !is_too_long(filter)).map(stored) {
            // Checking rows costs TiKV too, so it is worth it only if most of them fail.
            let is_selective = |field: &connector_sdk::arrow::datatypes::FieldRef, keys: usize| {
                keys <= MOST_KEYS_CHECKED
                    && (keys as f64)
                        < self.distinct(field.name()).unwrap_or(self.rows / 100.0) / 4.0
            };
            let is_checked = matches!(&filter, Expr::In(value, list) if value.columns().iter().all(|it| is_selective(it, list.len())));
            if is_checked && wanted.translator().expr(&filter).is_ok() {
                wanted.filters.push(filter);
            } else if narrows_a_key(&wanted.table, &filter) {
                wanted.hints.push(filter);
            }
        }
        if (wanted.filters.len(), wanted.hints.len())
            == (self.wanted.filters.len(), self.wanted.hints.len())
        {
            return Ok(None);
        }
        Ok(Some(Box::new(Self::plan(wanted).await?)))
    }
}

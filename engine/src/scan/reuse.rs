//! Reading a table once where a statement names it twice.
//!
//! A scan keeps its rows if they are few. A later scan that wants none but those takes them from
//! memory. It never waits for them: if they are not complete when it starts, it reads the table.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::expr::{Aggregation, Expr};
use connector_sdk::scan::{Remaining, ScanRequest};
use connector_sdk::{Result, Value, eval};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;

use super::ScanExec;

/// What one scan may keep.
const MOST_BYTES: usize = 32 << 20;

/// The rows that the scans of one table have kept.
#[derive(Default)]
pub(super) struct Kept(Mutex<Vec<Arc<Reading>>>);

/// What a scan returns.
pub(super) struct Wanted {
    /// No row is left out that passes all of these.
    filters: Vec<Expr>,
    /// The same, but rows that fail them may be returned too, and may be wrong.
    keys: Vec<Expr>,
    /// Those of the filters that every row passes.
    exact: Vec<Expr>,
    aggregation: Option<Aggregation>,
    schema: SchemaRef,
}

pub(super) struct Reading {
    wanted: Wanted,
    /// `None` once there are too many, or one of its streams has failed.
    rows: Mutex<Option<Rows>>,
}

struct Rows {
    batches: Vec<RecordBatch>,
    bytes: usize,
    unopened: HashSet<usize>,
    streams_left: usize,
}

/// Lets the scans of each table that `plan` reads more than once see each other's rows.
pub(crate) fn share_rows(plan: &Arc<dyn ExecutionPlan>) -> datafusion::error::Result<()> {
    let mut tables = HashMap::<_, Vec<&ScanExec>>::new();
    plan.apply(|node| {
        if let Some(scan) = node.downcast_ref::<ScanExec>() {
            tables.entry(scan.table_address()).or_default().push(scan);
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    for scans in tables.values().filter(|scans| scans.len() > 1) {
        let kept = Arc::new(Kept::default());
        scans.iter().for_each(|scan| scan.share(kept.clone()));
    }
    Ok(())
}

impl Wanted {
    pub fn new(request: &ScanRequest, remaining: &Remaining, keys: Vec<Expr>) -> Self {
        let exact = request.filters.iter().filter(|it| !remaining.filters.contains(it));
        Self {
            filters: request.filters.clone(),
            keys,
            exact: exact.cloned().collect(),
            aggregation: remaining.aggregate.as_ref().map(|work| work.aggregation.clone()),
            schema: remaining.input.clone(),
        }
    }

    /// These rows, from those that `earlier` gave. `None` if some may be missing there.
    fn taken_from(
        &self,
        earlier: &Self,
        batches: &[RecordBatch],
    ) -> Option<Result<Vec<RecordBatch>>> {
        let own = || self.filters.iter().chain(&self.keys);
        if !earlier.filters.iter().chain(&earlier.keys).all(|it| own().any(|own| implies(own, it)))
        {
            return None;
        }
        let unchecked = self.exact.iter().filter(|filter| !earlier.exact.contains(filter));
        let unchecked: Vec<_> = unchecked.cloned().collect();
        if earlier.aggregation.is_some() {
            let is_same = earlier.aggregation == self.aggregation && unchecked.is_empty();
            return is_same.then(|| Ok(batches.to_vec()));
        }
        let computed =
            unchecked.iter().chain(self.aggregation.iter().flat_map(Aggregation::inputs));
        let returned = self.schema.fields().iter().filter(|_| self.aggregation.is_none());
        let mut read = computed.flat_map(Expr::columns).chain(returned);
        if !read.all(|field| earlier.schema.index_of(field.name()).is_ok()) {
            return None;
        }
        let passed = batches.iter().map(|batch| eval::filter(&unchecked, batch));
        let Some(aggregation) = &self.aggregation else { return Some(passed.collect()) };
        let aggregated = || {
            let mut aggregator = eval::Aggregator::new(aggregation)?;
            for batch in passed {
                aggregator.update(&batch?)?;
            }
            Ok(vec![aggregator.finish()?])
        };
        Some(aggregated())
    }
}

/// Whether every row that passes `narrow` is known to pass `wide`.
fn implies(narrow: &Expr, wide: &Expr) -> bool {
    let (Expr::In(value, few), Expr::In(other, many)) = (narrow, wide) else {
        return narrow == wide;
    };
    let integer = |key: &connector_sdk::Scalar| match key.value() {
        Value::Integer(key) => Some(key),
        _ => None,
    };
    let integers: HashSet<_> = many.iter().filter_map(integer).collect();
    value == other
        && (few.iter().all(|key| integer(key).is_some_and(|key| integers.contains(&key)))
            || few == many)
}

impl Kept {
    /// The rows that are `wanted`, if a scan that has ended has them.
    pub fn find(&self, wanted: &Wanted) -> Option<Vec<RecordBatch>> {
        let readings = self.0.lock().clone();
        readings.iter().find_map(|reading| {
            let rows = reading.rows.lock();
            let rows = rows.as_ref().filter(|rows| rows.streams_left == 0)?;
            // A failure here may come of a row that the connector would have left out.
            wanted.taken_from(&reading.wanted, &rows.batches)?.ok()
        })
    }

    pub fn start(&self, wanted: Wanted, streams: usize) -> Arc<Reading> {
        let rows = Rows {
            batches: Vec::new(),
            bytes: 0,
            unopened: (0..streams).collect(),
            streams_left: streams,
        };
        let reading = Arc::new(Reading { wanted, rows: Some(rows).into() });
        self.0.lock().push(reading.clone());
        reading
    }
}

impl Reading {
    /// False if the stream has been read before, as in a recursive query.
    pub fn open(&self, stream: usize) -> bool {
        self.rows.lock().as_mut().is_some_and(|rows| rows.unopened.remove(&stream))
    }

    /// Takes each item of a stream, and then `None` if it has come to its end.
    pub fn note(&self, item: Option<&Result<RecordBatch>>) {
        let mut kept = self.rows.lock();
        let Some(rows) = &mut *kept else { return };
        match item {
            None => rows.streams_left = rows.streams_left.saturating_sub(1),
            Some(Ok(batch)) if rows.bytes + batch.get_array_memory_size() <= MOST_BYTES => {
                rows.bytes += batch.get_array_memory_size();
                rows.batches.push(batch.clone());
            }
            Some(_) => *kept = None,
        }
    }
}

//! Gathering the keys of a join's build side as its rows pass.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use connector_sdk::expr::{Comparison, Expr};
use connector_sdk::{Scalar, eval};
use datafusion::arrow::array::{Array, ArrayRef, UInt32Array};
use datafusion::arrow::compute::{SortOptions, concat, sort_limit, take};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::internal_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::{TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::error::Convert;

/// Of more keys than this, only the least and the greatest are kept.
const MOST_KEYS: usize = 262_144;

/// The streams of a join end within moments of each other, unless one is not being read at all.
const PATIENCE: Duration = Duration::from_millis(250);

pub(super) struct JoinKeys {
    gathered: Mutex<Gathered>,
    streams: usize,
    streams_ended: watch::Sender<usize>,
}

#[derive(Default)]
struct Gathered {
    pieces: Vec<ArrayRef>,
    count: usize,
}

impl JoinKeys {
    fn add(&self, keys: ArrayRef) -> Result<()> {
        let mut gathered = self.gathered.lock();
        gathered.count += keys.len();
        gathered.pieces.push(keys);
        if gathered.count > MOST_KEYS {
            // Only these order the same in Arrow as in the SDK.
            gathered
                .pieces
                .retain(|keys| keys.data_type().is_integer() || keys.data_type().is_temporal());
            gathered.pieces = extremes(&gathered.pieces)?;
        }
        Ok(())
    }

    /// If a part of the join has all its rows, gives the other parts a moment to get theirs.
    pub async fn settle(&self) {
        let mut ended = self.streams_ended.subscribe();
        let settled = ended.wait_for(|ended| *ended == 0 || *ended >= self.streams);
        let _ = tokio::time::timeout(PATIENCE, settled).await;
    }

    /// What the probe side's `value` must pass to find a match. `None` if nothing is known: not all
    /// the build side has passed through here yet, or it had too many keys.
    pub fn filters(&self, value: &Expr) -> Result<Option<Vec<Expr>>> {
        let gathered = self.gathered.lock();
        if *self.streams_ended.borrow() < self.streams {
            return Ok(None);
        }
        let to = value.data_type().convert()?;
        if gathered.count > MOST_KEYS {
            let bound = |(op, key): (Comparison, &ArrayRef)| {
                Ok(Expr::Compare(
                    op,
                    value.clone().into(),
                    Expr::Literal(Scalar::at(key, 0)?.cast(&to)?).into(),
                ))
            };
            let bounds =
                [Comparison::GtEq, Comparison::LtEq].into_iter().zip(&gathered.pieces).map(bound);
            return bounds.collect::<connector_sdk::Result<_>>().map(Some).convert();
        }
        let mut list = Vec::new();
        if gathered.count > 0 {
            let keys = eval::cast(&distinct(joined(&gathered.pieces)?)?, &to).convert()?;
            list = (0..keys.len())
                .map(|row| Scalar::at(&keys, row).convert())
                .collect::<Result<_>>()?;
        }
        Ok(Some(vec![Expr::In(value.clone().into(), list)]))
    }
}

fn joined(pieces: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

fn extremes(pieces: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    if pieces.is_empty() {
        return Ok(Vec::new());
    }
    let keys = joined(pieces)?;
    let first = |descending| {
        sort_limit(&keys, Some(SortOptions { descending, nulls_first: false }), Some(1))
    };
    Ok(vec![first(false)?, first(true)?])
}

/// Without NULL, which matches nothing.
fn distinct(keys: ArrayRef) -> Result<ArrayRef> {
    let rows = RowConverter::new(vec![SortField::new(keys.data_type().clone())])?
        .convert_columns(std::slice::from_ref(&keys))?;
    let mut seen = HashSet::new();
    let firsts = (0..keys.len()).filter(|row| keys.is_valid(*row) && seen.insert(rows.row(*row)));
    Ok(take(&keys, &UInt32Array::from_iter_values(firsts.map(|row| row as u32)), None)?)
}

/// Passes its input on unchanged.
pub(crate) struct JoinKeysExec {
    input: Arc<dyn ExecutionPlan>,
    key: Arc<dyn PhysicalExpr>,
    pub(super) keys: Arc<JoinKeys>,
}

impl JoinKeysExec {
    pub(super) fn new(input: Arc<dyn ExecutionPlan>, key: Arc<dyn PhysicalExpr>) -> Self {
        let keys = JoinKeys {
            gathered: Mutex::default(),
            streams: input.output_partitioning().partition_count(),
            streams_ended: watch::Sender::new(0),
        };
        Self { input, key, keys: keys.into() }
    }
}

impl fmt::Debug for JoinKeysExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for JoinKeysExec {
    fn fmt_as(&self, _style: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinKeysExec: {}", self.key)
    }
}

impl ExecutionPlan for JoinKeysExec {
    fn name(&self) -> &str {
        "JoinKeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        visit(&self.key)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [input] = &children[..] else { return internal_err!("a join's side is one plan") };
        Ok(Arc::new(Self { input: input.clone(), key: self.key.clone(), keys: self.keys.clone() }))
    }

    fn execute(
        &self,
        stream: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let state = (self.input.execute(stream, context)?, self.key.clone(), self.keys.clone());
        let rows = stream::try_unfold(state, async |(mut rows, key, keys)| {
            let Some(batch) = rows.try_next().await? else {
                keys.streams_ended.send_modify(|ended| *ended += 1);
                return Ok(None);
            };
            keys.add(key.evaluate(&batch)?.into_array(batch.num_rows())?)?;
            Ok(Some((batch, (rows, key, keys))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::StreamExt::fuse(rows))))
    }
}

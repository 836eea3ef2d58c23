//! The operator that reads a scan's partitions.
//!
//! The serialized partitions are the rows of its child, and not a field of its own. A scheduler
//! that gives each task a piece of every leaf then divides the scan without knowing of it.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use connector_sdk::expr::Expr;
use connector_sdk::scan::{
    AnyReader, Batch, Decision, Metrics, Negotiated, Pushdown, Remaining, Scan, ScanRequest,
};
use connector_sdk::{BatchStream, Envelope, Table, eval};
use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::Source;
use super::join_keys::JoinKeys;
use super::reuse::{Kept, Reading, Wanted};
use crate::error::{Convert, to_datafusion};

/// Reading mostly waits for a server, so each stream keeps this many partitions going.
const PARTITIONS_AT_ONCE: usize = 2;
/// A merge keeps all its streams open. More partitions than this are sorted instead.
const MOST_MERGED: usize = 64;
/// A guess at the size of a value whose type does not fix it.
const VARIABLE_WIDTH: usize = 32;

pub(crate) struct ScanExec {
    partitions: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
    shared: Arc<Shared>,
}

struct Shared {
    table: Arc<dyn Table>,
    scan: Box<dyn Scan>,
    reader: Arc<dyn AnyReader>,
    remaining: Remaining,
    decisions: Vec<Decision>,
    schema: SchemaRef,
    /// The order of each stream, if it has one.
    order: Vec<PhysicalSortExpr>,
    metrics: Metrics,
    rows_returned: AtomicUsize,
    may_narrow: bool,
    /// The values that joins match, and the keys that they match them with.
    joined: Mutex<Vec<(Expr, Arc<JoinKeys>)>>,
    request: ScanRequest,
    /// What the statement's other scans of the table have kept.
    kept: OnceLock<Arc<Kept>>,
    /// The first stream to read decides for all.
    origin: OnceCell<Origin>,
}

/// Where the rows come from.
enum Origin {
    Table {
        /// The scan that the joins' keys made of it, if any.
        narrowed: Option<(Box<dyn Scan>, Batch)>,
        keeping: Option<Arc<Reading>>,
    },
    EarlierScan(Vec<RecordBatch>),
}

impl ScanExec {
    /// Builds the scan, and deals its partitions to at most `streams` streams. If it has the `order`
    /// that was asked for, each partition is a stream of its own.
    pub(super) async fn plan(
        source: &Source,
        negotiated: Negotiated,
        schema: SchemaRef,
        mut order: Vec<PhysicalSortExpr>,
        mut streams: usize,
    ) -> Result<Self> {
        let Negotiated { builder, remaining, decisions, .. } = negotiated;
        let scan = builder.build().await.convert()?;
        let batch = scan.batch().await.convert()?;
        let is_ordered =
            remaining.aggregate.is_none() && scan.ordering().starts_with(&source.request.order);
        if is_ordered && !order.is_empty() && batch.partitions.len() <= MOST_MERGED {
            streams = batch.partitions.len();
        } else {
            order.clear();
        }
        let listing = Arc::new(Schema::new(vec![Field::new("partition", DataType::Binary, false)]));
        let mut dealt = vec![Vec::new(); streams.min(batch.partitions.len()).max(1)];
        for (partition, hand) in batch.partitions.iter().zip((0..dealt.len()).cycle()) {
            let row = BinaryArray::from_iter_values([partition.to_bytes().convert()?]);
            dealt[hand].push(RecordBatch::try_new(listing.clone(), vec![Arc::new(row)])?);
        }
        let shared = Shared {
            table: source.table.clone(),
            scan,
            reader: batch.reader,
            remaining,
            decisions,
            schema,
            metrics: source.metrics.part(),
            rows_returned: AtomicUsize::new(0),
            may_narrow: source.pushdown == Pushdown::On
                && source.request.limit.is_none()
                && order.is_empty(),
            order,
            joined: Mutex::default(),
            request: source.request.clone(),
            kept: OnceLock::new(),
            origin: OnceCell::new(),
        };
        Ok(Self::new(MemorySourceConfig::try_new_exec(&dealt, listing, None)?, Arc::new(shared)))
    }

    fn new(partitions: Arc<dyn ExecutionPlan>, shared: Arc<Shared>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new_with_orderings(
                shared.schema.clone(),
                Some(shared.order.clone()).filter(|order| !order.is_empty()),
            ),
            Partitioning::UnknownPartitioning(partitions.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { partitions, properties: Arc::new(properties), shared }
    }

    /// What was pushed, and what was declined and why.
    pub fn notes(&self) -> Vec<String> {
        let joined = self.shared.joined.lock();
        let joined = joined
            .iter()
            .map(|(value, _)| format!("narrowed at run time by the join's keys: {value}"));
        self.shared.decisions.iter().map(Decision::to_string).chain(joined).collect()
    }

    /// What it has done, once it has run.
    pub fn report(&self) -> Vec<String> {
        let Shared { scan, metrics, rows_returned, origin, .. } = &*self.shared;
        let returned = format!("rows returned: {}", rows_returned.load(Ordering::Relaxed));
        let narrowed = match origin.get() {
            Some(Origin::EarlierScan(_)) => {
                return vec![format!("{returned}, from an earlier scan")];
            }
            Some(Origin::Table { narrowed: Some((scan, _)), .. }) => Some(scan),
            _ => None,
        };
        let estimate =
            narrowed.unwrap_or(scan).estimated_rows().map(|rows| format!("estimated: {rows}"));
        let counts = Some(metrics.to_string()).filter(|counts| !counts.is_empty());
        let counts: Vec<_> = [returned].into_iter().chain(estimate).chain(counts).collect();
        narrowed
            .map(|scan| format!("narrowed to: {}", scan.describe()))
            .into_iter()
            .chain([counts.join(", ")])
            .collect()
    }

    /// The same for all scans of one table of a statement.
    pub(super) fn table_address(&self) -> usize {
        Arc::as_ptr(&self.shared.table).addr()
    }

    pub(super) fn share(&self, kept: Arc<Kept>) {
        // The same scans that can be narrowed: all their rows are wanted, and in any order.
        if self.shared.may_narrow {
            let _ = self.shared.kept.set(kept);
        }
    }

    /// The table's column that is at `position` here, if a join's keys can narrow the scan by it.
    pub(super) fn narrowing_column(&self, position: usize) -> Option<FieldRef> {
        let Shared { remaining, scan, may_narrow, .. } = &*self.shared;
        let field = remaining.output.fields().get(position)?;
        let is_grouped = |groups: &[Expr]| {
            groups
                .iter()
                .any(|group| matches!(group, Expr::Column(it) if it.name() == field.name()))
        };
        let is_of_table =
            remaining.aggregate.as_ref().is_none_or(|work| is_grouped(&work.aggregation.groups));
        (*may_narrow && is_of_table && scan.narrows_by(field.name())).then(|| field.clone())
    }

    pub(super) fn narrow_by(&self, value: Expr, keys: Arc<JoinKeys>) {
        self.shared.joined.lock().push((value, keys));
    }
}

impl Shared {
    async fn origin(&self, streams: usize) -> connector_sdk::Result<Origin> {
        let (joined, mut filters) = (self.joined.lock().clone(), Vec::new());
        for (value, keys) in joined {
            keys.settle().await;
            filters.extend(keys.filters(&value).convert()?.into_iter().flatten());
        }
        let wanted = |keys: &[Expr]| Wanted::new(&self.request, &self.remaining, keys.to_vec());
        if let Some(batches) = self.kept.get().and_then(|kept| kept.find(&wanted(&filters))) {
            return Ok(Origin::EarlierScan(batches));
        }
        let scan = if filters.is_empty() { None } else { self.scan.narrowed(&filters).await? };
        let narrowed = match scan {
            Some(scan) => Some(scan.batch().await.map(|batch| (scan, batch))?),
            None => None,
        };
        let keys = if narrowed.is_some() { &filters[..] } else { &[] };
        let keeping = self.kept.get().map(|kept| kept.start(wanted(keys), streams));
        Ok(Origin::Table { narrowed, keeping })
    }

    /// The rows of the partitions that are `listed`, or of this stream's share of a narrowed scan's.
    async fn read(
        self: Arc<Self>,
        listed: SendableRecordBatchStream,
        (stream, streams): (usize, usize),
    ) -> connector_sdk::Result<BatchStream> {
        let (narrowed, keeping) = match self.origin.get_or_try_init(|| self.origin(streams)).await?
        {
            Origin::Table { narrowed, keeping } => {
                (narrowed, keeping.clone().filter(|it| it.open(stream)))
            }
            Origin::EarlierScan(batches) => {
                let own = batches.iter().skip(stream).step_by(streams);
                let own: Vec<_> = own.map(|it| self.output(&self.remaining.conform(it)?)).collect();
                return Ok(stream::iter(own).boxed());
            }
        };
        let (reader, partitions) = match narrowed {
            Some((_, batch)) => (
                batch.reader.clone(),
                batch.partitions.iter().skip(stream).step_by(streams).cloned().collect(),
            ),
            None => {
                let listed: Vec<_> = listed.try_collect().await.convert()?;
                let listed =
                    listed.iter().flat_map(|batch| batch.column(0).as_binary::<i32>()).flatten();
                (
                    self.reader.clone(),
                    listed.map(Envelope::from_bytes).collect::<connector_sdk::Result<Vec<_>>>()?,
                )
            }
        };
        let shared = self.clone();
        let open = move |partition: Envelope| {
            let (shared, reader) = (shared.clone(), reader.clone());
            let rows = async move {
                let rows = reader.read_any(&partition, shared.metrics.clone()).await?;
                Ok::<_, connector_sdk::Error>(rows.map(move |it| shared.remaining.conform(&it?)))
            };
            stream::once(rows).try_flatten().boxed()
        };
        let mut rows = stream::iter(partitions).map(open).flatten_unordered(PARTITIONS_AT_ONCE);
        let noted = stream::poll_fn(move |context| {
            let item = std::task::ready!(rows.poll_next_unpin(context));
            keeping.iter().for_each(|reading| reading.note(item.as_ref()));
            Poll::Ready(item)
        });
        Ok(noted.fuse().map(move |batch| self.output(&batch?)).boxed())
    }

    /// The columns that the plan wants, under its names for them.
    fn output(&self, batch: &RecordBatch) -> connector_sdk::Result<RecordBatch> {
        let wanted = eval::select(&self.remaining.output, batch)?;
        self.rows_returned.fetch_add(wanted.num_rows(), Ordering::Relaxed);
        eval::batch_of(self.schema.clone(), wanted.columns().to_vec(), wanted.num_rows())
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _style: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ScanExec: {}", self.shared.table.name())?;
        match self.shared.scan.describe() {
            path if path.is_empty() => Ok(()),
            path => write!(f, ", {path}"),
        }
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.partitions]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [partitions] = &children[..] else { return internal_err!("a scan has one child") };
        Ok(Arc::new(Self::new(partitions.clone(), self.shared.clone())))
    }

    fn execute(
        &self,
        stream: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (listed, streams) = (
            self.partitions.execute(stream, context)?,
            self.properties.partitioning.partition_count(),
        );
        let rows = stream::once(self.shared.clone().read(listed, (stream, streams))).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.map_err(to_datafusion))))
    }

    /// The connector's own guess. The child's statistics count partitions, not rows.
    fn statistics_from_inputs(
        &self,
        _inputs: &[Arc<Statistics>],
        args: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.shared.schema);
        if let Some(rows) = self.shared.scan.estimated_rows() {
            let streams = self.properties.partitioning.partition_count();
            let rows = rows as usize / if args.partition().is_some() { streams } else { 1 };
            let widths =
                self.shared.schema.fields().iter().map(|field| field.data_type().primitive_width());
            let width: usize = widths.map(|width| width.unwrap_or(VARIABLE_WIDTH)).sum();
            statistics.num_rows = Precision::Inexact(rows);
            statistics.total_byte_size = Precision::Inexact(rows.saturating_mul(width));
            // DataFusion takes every column for unique, and so a join of facts with their dimension
            // for as small as the dimension. It would then hold that join in memory to probe it.
            let key = self.shared.table.primary_key();
            for (field, column) in
                self.shared.remaining.output.fields().iter().zip(&mut statistics.column_statistics)
            {
                if let Some(distinct) = self.shared.scan.estimated_distinct(field.name()) {
                    column.distinct_count =
                        Precision::Inexact((distinct as usize).min(rows).max(1));
                } else if self.shared.remaining.aggregate.is_none()
                    && key != [field.name().as_str()]
                {
                    column.distinct_count = Precision::Inexact(rows.isqrt().max(1));
                }
            }
        }
        Ok(Arc::new(statistics))
    }
}

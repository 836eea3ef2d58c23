//! The operator that reads a scan's partitions.
//!
//! The serialized partitions are the rows of its child, and not a field of its own. A scheduler
//! that gives each task a piece of every leaf then divides the scan without knowing of it.

use std::fmt;
use std::sync::Arc;

use connector_sdk::scan::{AnyReader, Decision, Metrics, Negotiated, Remaining, Scan};
use connector_sdk::{BatchStream, Envelope, Table, eval};
use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Statistics, internal_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt, stream};

use crate::error::{Convert, from_datafusion, to_datafusion};

/// Reading mostly waits for a server, so each stream keeps this many partitions going.
const PARTITIONS_AT_ONCE: usize = 2;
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
    metrics: Metrics,
}

impl ScanExec {
    /// Builds the scan, and deals its partitions to at most `streams` streams.
    pub(super) async fn plan(
        table: Arc<dyn Table>,
        negotiated: Negotiated,
        schema: SchemaRef,
        streams: usize,
        metrics: Metrics,
    ) -> Result<Self> {
        let Negotiated { builder, remaining, decisions, .. } = negotiated;
        let scan = builder.build().await.convert()?;
        let batch = scan.batch().await.convert()?;
        let listing = Arc::new(Schema::new(vec![Field::new("partition", DataType::Binary, false)]));
        let mut dealt = vec![Vec::new(); streams.min(batch.partitions.len()).max(1)];
        for (partition, hand) in batch.partitions.iter().zip((0..dealt.len()).cycle()) {
            let row = BinaryArray::from_iter_values([partition.to_bytes().convert()?]);
            dealt[hand].push(RecordBatch::try_new(listing.clone(), vec![Arc::new(row)])?);
        }
        let shared =
            Shared { table, scan, reader: batch.reader, remaining, decisions, schema, metrics };
        Ok(Self::new(MemorySourceConfig::try_new_exec(&dealt, listing, None)?, Arc::new(shared)))
    }

    fn new(partitions: Arc<dyn ExecutionPlan>, shared: Arc<Shared>) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(shared.schema.clone()),
            Partitioning::UnknownPartitioning(partitions.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Self { partitions, properties: Arc::new(properties), shared }
    }

    /// What was pushed, and what was declined and why.
    pub fn decisions(&self) -> &[Decision] {
        &self.shared.decisions
    }
}

impl Shared {
    fn read(self: Arc<Self>, listed: RecordBatch) -> BatchStream {
        let partitions =
            listed.column(0).as_binary::<i32>().iter().flatten().map(Envelope::from_bytes);
        let open = move |partition: Envelope| {
            let shared = self.clone();
            async move {
                let rows = shared.reader.read_any(&partition, shared.metrics.clone()).await?;
                Ok(rows.map(move |batch| shared.output(&batch?)))
            }
        };
        stream::iter(partitions.collect::<Vec<_>>()).and_then(open).try_flatten().boxed()
    }

    /// The columns that the plan wants, under its names for them.
    fn output(&self, batch: &RecordBatch) -> connector_sdk::Result<RecordBatch> {
        let wanted = eval::select(&self.remaining.output, &self.remaining.conform(batch)?)?;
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
        let shared = self.shared.clone();
        let listed = self.partitions.execute(stream, context)?.map_err(from_datafusion);
        let rows = listed
            .map_ok(move |listed| shared.clone().read(listed))
            .try_flatten_unordered(PARTITIONS_AT_ONCE);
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
                if self.shared.remaining.aggregate.is_none() && key != [field.name().as_str()] {
                    column.distinct_count = Precision::Inexact(rows.isqrt().max(1));
                }
            }
        }
        Ok(Arc::new(statistics))
    }
}

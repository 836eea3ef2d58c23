//! What the write driver needs from whoever has the rows and the machines.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

use super::{AnyWriter, Stage};
use crate::expr::SortKey;
use crate::scan::Metrics;
use crate::{Envelope, Result};

/// Holds, divides and runs tasks over rows. [`LocalHost`](super::LocalHost) does it in one process.
#[async_trait]
pub trait Host: Send + Sync {
    /// A handle on rows that are divided into parts. Until materialized, they can be read once.
    type Rows: Clone + Send + Sync;

    /// How many tasks to divide materialized rows among. By default, as the stage suggests.
    fn tasks(&self, stage: &Stage, size: Size) -> usize {
        size.bytes.div_ceil(stage.task_bytes.max(1)).min(size.rows) as usize
    }

    /// Whether it may run a task again whatever [`Work::may_retry`] says, as a cluster does when it
    /// loses a machine. The first attempt may then still be running.
    fn repeats_tasks(&self) -> bool {
        false
    }

    /// Where a write counts its work.
    fn metrics(&self) -> Metrics {
        Metrics::default()
    }

    /// Evaluates the rows, once, and keeps them for as long as a handle lives.
    async fn materialize(&self, rows: Self::Rows) -> Result<(Self::Rows, Size)>;

    /// About `count` of the materialized rows, spread evenly over their bytes, in any order.
    async fn sample(&self, rows: &Self::Rows, count: usize) -> Result<Vec<RecordBatch>>;

    /// Divides materialized rows anew, and has each part read in `order`.
    async fn exchange(
        &self,
        rows: Self::Rows,
        exchange: Exchange,
        order: Vec<SortKey>,
    ) -> Result<Self::Rows>;

    /// Runs one task for each part, and returns the rows that they passed on.
    ///
    /// Each task that ends adds a report, even if another fails. On a failure, no task may still be
    /// running when this returns.
    async fn run(
        &self,
        work: Work,
        rows: Self::Rows,
        reports: &mut Vec<Report>,
    ) -> Result<Self::Rows>;
}

/// How much data there is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Rows.
    pub rows: u64,
    /// Bytes, as Arrow.
    pub bytes: u64,
}

/// How to divide rows.
#[derive(Clone, Debug)]
pub enum Exchange {
    /// Leave them in their parts.
    Keep,
    /// Gather them into one part.
    Gather,
    /// Into this many parts, by a hash of the keys.
    Hash(Vec<SortKey>, usize),
    /// By range of the keys, with bounds as in [`StageInput::bounds`](super::StageInput::bounds).
    Ranges(Vec<SortKey>, RecordBatch),
}

/// The tasks of one stage.
#[derive(Clone)]
#[non_exhaustive]
pub struct Work {
    /// The table, for progress reports.
    pub table: String,
    /// The step, for progress reports.
    pub name: &'static str,
    /// The stage's place among the write's stages.
    pub stage: usize,
    /// The writer in this process.
    pub writer: Arc<dyn AnyWriter>,
    /// Which of the writer's methods to call.
    pub step: Step,
    /// The columns of the rows that tasks pass on, if they do.
    pub output: Option<SchemaRef>,
    /// Whether a task that failed may be run again.
    pub may_retry: bool,
}

/// One of a writer's two methods, with its argument.
#[derive(Clone, Debug)]
pub enum Step {
    /// [`AnyWriter::write_any`], with the spec.
    Write(Envelope),
    /// [`AnyWriter::finish_any`], with the receipt.
    Finish(Envelope),
}

/// What a task that ended did.
#[derive(Clone, Debug)]
pub struct Report {
    /// How many rows it took in.
    pub rows: u64,
    /// Its message, if it wrote.
    pub message: Option<Envelope>,
}

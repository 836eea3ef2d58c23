//! The workers' side of a write.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;

use crate::scan::Metrics;
use crate::{BatchStream, Envelope, Error, Payload, Result};

/// Runs a write's tasks. It holds the clients and secrets that specs must not.
#[async_trait]
pub trait DataWriter: Send + Sync + 'static {
    /// What the coordinator tells every task of a stage.
    type Spec: Payload;
    /// What a task tells the coordinator when it is done.
    type Message: Payload;

    /// Takes in all of `task.input`, leaving it invisible to readers. Tasks run at the same time.
    /// When one fails the others are dropped, wherever they are.
    async fn write(&self, spec: Self::Spec, task: Task) -> Result<Self::Message>;

    /// Tidies up after the commit point, given the receipt of
    /// [`Outcome::Committed`](super::Outcome::Committed) and the same input again, for each task of
    /// a [finishing](super::Stage::finishes) stage. The write stands even if this fails or never
    /// runs.
    async fn finish(&self, _receipt: &Envelope, _task: Task) -> Result<()> {
        Ok(())
    }
}

/// Which piece of a write a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TaskId {
    /// Its stage's place among the write's stages.
    pub stage: usize,
    /// Its number in the stage. Under ranges, the number of its range.
    pub index: usize,
    /// Zero, unless the task is being run again.
    pub attempt: u32,
}

/// One task's rows.
#[non_exhaustive]
pub struct Task {
    /// Which piece it is.
    pub id: TaskId,
    /// Its rows, distributed and ordered as the stage asked. There may be none.
    pub input: BatchStream,
    /// Where rows for the next stage go.
    pub output: Output,
    /// Where it counts its work.
    pub metrics: Metrics,
}

impl Task {
    /// For hosts: an attempt at task `index` of `stage`.
    pub fn new(
        stage: usize,
        index: usize,
        attempt: u32,
        input: BatchStream,
        output: Output,
    ) -> Self {
        Self { id: TaskId { stage, index, attempt }, input, output, metrics: Metrics::default() }
    }
}

/// Takes the rows that a task passes on.
#[derive(Clone, Default)]
pub struct Output(Option<Arc<dyn Fn(RecordBatch) -> Result<()> + Send + Sync>>);

impl Output {
    /// For hosts: an output that calls `keep` with each batch. The default refuses all rows.
    pub fn new(keep: impl Fn(RecordBatch) -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(keep)))
    }

    /// Passes on rows with the columns of [`Stage::output`](super::Stage::output).
    pub fn send(&self, batch: RecordBatch) -> Result<()> {
        let keep = self.0.as_ref();
        keep.ok_or_else(|| Error::internal("a stage with no output schema passed rows on"))?(batch)
    }
}

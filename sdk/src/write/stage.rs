//! The steps of a write, and the shape of input that each needs.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::Size;
use crate::Envelope;
use crate::scan::Metrics;

/// How a stage's rows are divided among its tasks. Columns compare as in [`eval`](crate::eval).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Distribution {
    /// As they come. The input streams through, and is never held.
    Any,
    /// Rows that are equal in these columns meet in one task. With no columns, all rows do.
    Clustered(Vec<String>),
    /// Task `n` gets the `n`th range of these columns. The bounds are sampled, and shown to
    /// [`BatchWrite::plan`](super::BatchWrite::plan).
    Ranges(Vec<String>),
}

/// One pass over a write's rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[must_use]
pub struct Stage {
    /// A word for progress reports.
    pub name: &'static str,
    /// How rows are divided among tasks.
    pub distribution: Distribution,
    /// The columns that each task's rows ascend by, NULLs first.
    pub order: Vec<String>,
    /// About how much Arrow data a task gets, unless the distribution is `Any`.
    pub task_bytes: u64,
    /// The columns of the rows that its tasks pass on. Every stage but the last has them.
    pub output: Option<SchemaRef>,
    /// Whether [`DataWriter::finish`](super::DataWriter::finish) gets this stage's input again.
    pub finishes: bool,
}

impl Stage {
    /// A stage that takes rows as they come and passes none on.
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            distribution: Distribution::Any,
            order: Vec::new(),
            task_bytes: 32 << 20,
            output: None,
            finishes: false,
        }
    }

    /// Sets [`Stage::distribution`].
    pub fn distributed(self, distribution: Distribution) -> Self {
        Self { distribution, ..self }
    }

    /// Sets [`Stage::order`].
    pub fn ordered_by(self, order: Vec<String>) -> Self {
        Self { order, ..self }
    }

    /// Sets [`Stage::task_bytes`].
    pub fn task_bytes(self, task_bytes: u64) -> Self {
        Self { task_bytes, ..self }
    }

    /// Sets [`Stage::output`].
    pub fn passing_on(self, output: SchemaRef) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Sets [`Stage::finishes`].
    pub fn finishing(self) -> Self {
        Self { finishes: true, ..self }
    }

    /// Whether all of its input must be at hand before it starts.
    pub(super) fn needs_whole_input(&self) -> bool {
        self.distribution != Distribution::Any || !self.order.is_empty() || self.finishes
    }
}

/// What is known of a stage's input before its tasks start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageInput {
    /// The stage's place among the write's stages.
    pub stage: usize,
    /// Its size, unless it streams through.
    pub size: Option<Size>,
    /// For [`Distribution::Ranges`], ascending rows of those columns. Row `n` is the least that
    /// task `n + 1` can get. A small input has none, and so one task.
    pub bounds: Option<RecordBatch>,
    /// The messages of this write's earlier stages.
    pub messages: Vec<Envelope>,
    /// Whether the host [repeats tasks](super::Host::repeats_tasks), so that a write which cannot
    /// bear that must guard against it.
    pub may_repeat: bool,
    /// Where the coordinator counts its work.
    pub metrics: Metrics,
}

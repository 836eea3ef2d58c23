//! The one driver that takes a write through its stages, its commit and its finish.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::{Schema, SchemaRef};

use super::erased::AnyWrite;
use super::{
    AnyWriter, Committer, Counts, Distribution, Exchange, Host, JointWrites, Outcome, Report,
    Stage, StageInput, Step, Work, Write,
};
use crate::eval::{self, RowKeys};
use crate::expr::{Expr, SortKey};
use crate::{Envelope, Error, ErrorKind, Result, find_column};

const SAMPLES_A_RANGE: usize = 32;
/// The waits before asking again about a commit whose outcome is unknown.
const ASK_AGAIN_AFTER: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// A write that is visible.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Written {
    /// How many rows were given to it.
    pub rows: u64,
    /// What it did with them, if its connector tells.
    pub counts: Option<Counts>,
    /// Whether an earlier run had committed, so that this one changed nothing.
    pub already_committed: bool,
}

/// Runs a write and commits it. After any error but `OutcomeUnknown`, nothing was written.
///
/// If the future is dropped before the commit, the write is aborted in the background. A commit
/// that has started runs to its end.
pub async fn run<H: Host>(host: &H, write: Write, rows: H::Rows) -> Result<Written> {
    let (coordinator, plan) = Plan::split(write);
    let mut open = Open { committer: Some(coordinator), reports: Vec::new() };
    let Open { committer: Some(coordinator), reports } = &mut open else { return Err(ended()) };
    match plan.run_stages(host, coordinator.as_mut(), rows, reports).await {
        Ok(staged) => open.commit(host, staged).await,
        Err(error) => Err(open.abort_after(error).await),
    }
}

/// Writes to several tables of one transaction, which commit together. Dropping it aborts them.
pub struct JointWrite<H: Host> {
    open: Open<dyn Committer>,
    staged: Staged<H>,
    last: Written,
}

impl<H: Host> JointWrite<H> {
    /// Starts with no writes.
    pub fn new(transaction: &dyn JointWrites) -> Result<Self> {
        let open = Open { committer: Some(transaction.committer()?), reports: Vec::new() };
        Ok(Self { open, staged: Staged::new(), last: Written::default() })
    }

    /// Runs the stages of a write that was planned as joint, and returns how many rows it took.
    /// An error aborts all the writes.
    pub async fn add(mut self, host: &H, write: Write, rows: H::Rows) -> Result<(Self, u64)> {
        let (mut coordinator, plan) = Plan::split(write);
        match plan.run_stages(host, coordinator.as_mut(), rows, &mut self.open.reports).await {
            Ok(Staged { rows, counts, finishes }) => {
                self.last = Written { rows, counts, already_committed: false };
                self.staged.rows += rows;
                self.staged.counts = self.staged.counts.zip(counts).map(|(mut sum, more)| {
                    sum += more;
                    sum
                });
                self.staged.finishes.extend(finishes);
                Ok((self, rows))
            }
            Err(error) => Err(self.open.abort_after(error).await),
        }
    }

    /// What the write that was added last will have done.
    pub fn last(&self) -> &Written {
        &self.last
    }

    /// Commits them all, as [`run`] commits one.
    pub async fn commit(self, host: &H) -> Result<Written> {
        self.open.commit(host, self.staged).await
    }

    /// Aborts them all.
    pub async fn abort(mut self) -> Result<()> {
        let (committer, messages) = self.open.take()?;
        committer.abort(messages).await
    }
}

/// What stages leave for after the commit.
struct Staged<H: Host> {
    rows: u64,
    counts: Option<Counts>,
    finishes: Vec<(Work, H::Rows)>,
}

impl<H: Host> Staged<H> {
    fn new() -> Self {
        Self { rows: 0, counts: Some(Counts::default()), finishes: Vec::new() }
    }
}

struct Plan {
    writer: Arc<dyn AnyWriter>,
    stages: Vec<Stage>,
    may_retry: bool,
    table: String,
    input: SchemaRef,
}

impl Plan {
    fn split(write: Write) -> (Box<dyn AnyWrite>, Self) {
        let Write { coordinator, writer, stages, may_retry, table, input } = write;
        (coordinator, Self { writer, stages, may_retry, table, input })
    }

    async fn run_stages<H: Host>(
        self,
        host: &H,
        coordinator: &mut dyn AnyWrite,
        mut rows: H::Rows,
        reports: &mut Vec<Report>,
    ) -> Result<Staged<H>> {
        coordinator.begin().await?;
        let mut staged = Staged::new();
        let (first_report, mut schema) = (reports.len(), Some(self.input));
        for (index, stage) in self.stages.into_iter().enumerate() {
            let columns =
                schema.ok_or_else(|| Error::internal("a stage follows one with no output"))?;
            let messages = messages(&reports[first_report..]);
            let (may_repeat, metrics) = (host.repeats_tasks(), host.metrics());
            let mut input = StageInput {
                stage: index,
                size: None,
                bounds: None,
                messages,
                may_repeat,
                metrics,
            };
            if stage.needs_whole_input() {
                rows = arrange(host, &stage, &columns, rows, &mut input).await?;
            }
            let work = Work {
                table: self.table.clone(),
                name: stage.name,
                stage: index,
                writer: self.writer.clone(),
                step: Step::Write(coordinator.plan(&input).await?),
                output: stage.output.clone(),
                may_retry: self.may_retry,
            };
            if stage.finishes {
                staged.finishes.push((work.clone(), rows.clone()));
            }
            rows = host.run(work, rows, reports).await?;
            if index == 0 {
                staged.rows = reports[first_report..].iter().map(|report| report.rows).sum();
            }
            schema = stage.output;
        }
        staged.counts = coordinator.counts(&messages(&reports[first_report..]))?;
        Ok(staged)
    }
}

fn messages(reports: &[Report]) -> Vec<Envelope> {
    reports.iter().filter_map(|report| report.message.clone()).collect()
}

/// Gives rows the distribution and order of `stage`, and notes in `input` what that showed.
async fn arrange<H: Host>(
    host: &H,
    stage: &Stage,
    schema: &SchemaRef,
    rows: H::Rows,
    input: &mut StageInput,
) -> Result<H::Rows> {
    let keys = |names: &[String]| {
        let key = |name: &String| Ok(Expr::Column(find_column(schema, name)?.1.clone()).asc());
        names.iter().map(key).collect::<Result<Vec<_>>>()
    };
    let (rows, size) = host.materialize(rows).await?;
    input.size = Some(size);
    let tasks = host.tasks(stage, size);
    let exchange = match &stage.distribution {
        Distribution::Any => Exchange::Keep,
        Distribution::Clustered(names) if names.is_empty() || tasks <= 1 => Exchange::Gather,
        Distribution::Clustered(names) => Exchange::Hash(keys(names)?, tasks),
        Distribution::Ranges(names) => {
            let keys = keys(names)?;
            let sample =
                if tasks > 1 { host.sample(&rows, tasks * SAMPLES_A_RANGE).await? } else { vec![] };
            let bounds = input.bounds.insert(bounds(&keys, &sample, tasks)?).clone();
            if bounds.num_rows() == 0 { Exchange::Gather } else { Exchange::Ranges(keys, bounds) }
        }
    };
    host.exchange(rows, exchange, keys(&stage.order)?).await
}

/// The distinct keys that cut `sample` into `ranges` equal pieces.
fn bounds(keys: &[SortKey], sample: &[RecordBatch], ranges: usize) -> Result<RecordBatch> {
    let fields = keys.iter().map(|key| key.expr.field()).collect::<Result<Vec<_>>>()?;
    let schema = Arc::new(Schema::new(fields));
    let sample =
        sample.iter().map(|batch| eval::select(&schema, batch)).collect::<Result<Vec<_>>>()?;
    let sorted = eval::sort(keys, None, &concat_batches(&schema, &sample)?)?;
    let sorted_keys = RowKeys::new(keys.to_vec())?.of(&sorted)?;
    let mut cuts: Vec<_> = (1..ranges).map(|range| range * sorted.num_rows() / ranges).collect();
    cuts.retain(|row| *row > 0);
    cuts.dedup_by_key(|row| sorted_keys.row(*row));
    Ok(take_record_batch(
        &sorted,
        &UInt32Array::from_iter_values(cuts.into_iter().map(|row| row as u32)),
    )?)
}

/// A write that has begun and not ended. Dropping it aborts the write.
struct Open<C: Ends + ?Sized> {
    committer: Option<Box<C>>,
    reports: Vec<Report>,
}

trait Ends: Send + 'static {
    fn into_committer(self: Box<Self>) -> Box<dyn Committer>;
}

impl Ends for dyn Committer {
    fn into_committer(self: Box<Self>) -> Box<dyn Committer> {
        self
    }
}

impl Ends for dyn AnyWrite {
    fn into_committer(self: Box<Self>) -> Box<dyn Committer> {
        self
    }
}

fn ended() -> Error {
    Error::internal("the write has already ended")
}

impl<C: Ends + ?Sized> Open<C> {
    fn take(&mut self) -> Result<(Box<dyn Committer>, Vec<Envelope>)> {
        Ok((self.committer.take().ok_or_else(ended)?.into_committer(), messages(&self.reports)))
    }

    async fn abort_after(mut self, error: Error) -> Error {
        if let Ok((committer, messages)) = self.take() {
            // On a task of its own, so that dropping the caller cannot leave it half done.
            let _ = tokio::spawn(abort(committer, messages)).await;
        }
        error
    }

    async fn commit<H: Host>(mut self, host: &H, staged: Staged<H>) -> Result<Written> {
        let (committer, messages) = self.take()?;
        let ended = tokio::spawn(settle(committer, messages)).await;
        let (receipt, already_committed) = ended.map_err(unknown)??;
        if let Some(receipt) = receipt {
            for (work, rows) in staged.finishes {
                let step = Step::Finish(receipt.clone());
                let work = Work { name: "finish", step, output: None, ..work };
                if let Err(error) = host.run(work, rows, &mut Vec::new()).await {
                    tracing::warn!(%error, "the write is committed, but was not tidied up");
                }
            }
        }
        let counts = if already_committed { Some(Counts::default()) } else { staged.counts };
        Ok(Written { rows: staged.rows, counts, already_committed })
    }
}

impl<C: Ends + ?Sized> Drop for Open<C> {
    fn drop(&mut self) {
        if let (Ok((committer, messages)), Ok(runtime)) =
            (self.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(abort(committer, messages));
        }
    }
}

/// The error that led here matters more than one from the abort, which is only logged.
async fn abort(committer: Box<dyn Committer>, messages: Vec<Envelope>) {
    if let Err(error) = committer.abort(messages).await {
        tracing::warn!(%error, "the write is not visible, but was not cleaned up");
    }
}

/// Commits, and gives the receipt and whether an earlier run had committed.
async fn settle(
    mut committer: Box<dyn Committer>,
    messages: Vec<Envelope>,
) -> Result<(Option<Envelope>, bool)> {
    let mut waits = ASK_AGAIN_AFTER.into_iter();
    loop {
        match committer.commit(messages.clone()).await {
            Outcome::Committed(receipt) => return Ok((receipt, false)),
            Outcome::AlreadyCommitted => return Ok((None, true)),
            Outcome::Rejected(error, rejected) => {
                abort(rejected, messages).await;
                return Err(error);
            }
            Outcome::Unknown(error, again) => {
                tokio::time::sleep(waits.next().ok_or_else(|| unknown(error))?).await;
                committer = again;
            }
        }
    }
}

fn unknown(cause: impl std::fmt::Display) -> Error {
    let message = format!("the write may or may not have been committed: {cause}");
    Error::new(ErrorKind::OutcomeUnknown, message)
}

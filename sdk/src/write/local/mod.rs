//! The host that runs a write in this process.

mod divide;
mod shelf;
mod temp_files;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};

use shelf::{Shelf, Shelved};
pub use shelf::{Spill, Spilled};
pub use temp_files::temp_files;

use super::{Exchange, Host, Output, Report, Size, Stage, Step, Task, Work};
use crate::expr::SortKey;
use crate::scan::Metrics;
use crate::{BatchStream, Error, Result, eval};

/// How far a step of a write has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The table being written.
    pub table: &'a str,
    /// The stage's name, or `finish`.
    pub step: &'static str,
    /// The rows that its tasks have taken in.
    pub rows: u64,
    /// The rows that there are, if that is known.
    pub total: Option<u64>,
}

type OnProgress = Arc<dyn Fn(Progress) + Send + Sync>;

/// Runs tasks on the current Tokio runtime, and holds rows in memory up to a limit. Past it, rows
/// go to a [`Spill`]; with none, the write fails with a `Limit` error. It never retries a task.
///
/// Each running task holds its own input besides, twice over while it is sorted.
#[derive(Clone)]
pub struct LocalHost {
    shelf: Arc<Shelf>,
    /// What the tasks that run at one time may hold between them.
    task_memory: u64,
    on_progress: Option<OnProgress>,
    stop: Option<watch::Receiver<bool>>,
    metrics: Option<Metrics>,
}

/// A host [within](LocalHost::within) [`LocalHost::DEFAULT_MEMORY`].
impl Default for LocalHost {
    fn default() -> Self {
        Self::new(0, None).within(Self::DEFAULT_MEMORY)
    }
}

impl LocalHost {
    /// 2 GiB.
    pub const DEFAULT_MEMORY: u64 = 2 << 30;

    /// A host that holds up to `memory_limit` bytes of rows, among all its writes.
    pub fn new(memory_limit: u64, spill: Option<Arc<dyn Spill>>) -> Self {
        let shelf = Arc::new(Shelf::new(memory_limit, spill));
        Self { shelf, task_memory: u64::MAX, on_progress: None, stop: None, metrics: None }
    }

    /// The same host, holding its rows as [`LocalHost::new`] says.
    #[must_use]
    pub fn holding(self, memory_limit: u64, spill: Option<Arc<dyn Spill>>) -> Self {
        Self { shelf: Self::new(memory_limit, spill).shelf, ..self }
    }

    /// The same host, for a program that is to stay under `memory` bytes. An eighth holds rows, and
    /// the rest of them go to [`temp_files`]. Tasks get a quarter. What remains is for the input,
    /// and for the allocator's slack.
    #[must_use]
    pub fn within(self, memory: u64) -> Self {
        Self { task_memory: memory / 4, ..self.holding(memory / 8, Some(temp_files())) }
    }

    /// The most that a task gets, of which it holds several copies.
    fn task_bytes(&self) -> u64 {
        (self.task_memory / (TASK_COPIES * tasks_at_once() as u64)).max(LEAST_TASK_BYTES)
    }

    /// Has its writes count their work in `metrics`.
    #[must_use]
    pub fn counting_in(self, metrics: &Metrics) -> Self {
        Self { metrics: Some(metrics.clone()), ..self }
    }

    /// Calls `report` as each step starts, and each time a task takes in a batch.
    #[must_use]
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(report)), ..self }
    }

    /// Once `stop` holds true, fails the stage that is running, so that the write is aborted. A
    /// write that has begun to commit goes on to its end.
    #[must_use]
    pub fn stopped_by(self, stop: watch::Receiver<bool>) -> Self {
        Self { stop: Some(stop), ..self }
    }

    async fn unless_stopped<T>(self, job: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(mut stop) = self.stop else { return job.await };
        tokio::select! {
            biased;
            true = async { stop.wait_for(|stop| *stop).await.is_ok() } => Err(Error::invalid("interrupted; nothing was written")),
            ended = job => ended,
        }
    }
}

/// A [`LocalHost`]'s rows.
#[derive(Clone)]
pub struct LocalRows {
    parts: Vec<Part>,
    order: Vec<SortKey>,
}

#[derive(Clone)]
enum Part {
    Live(Arc<Mutex<Option<BatchStream>>>),
    Kept(Vec<Arc<Shelved>>),
}

impl LocalRows {
    /// Rows that are yet to be evaluated. The streams are all polled at the same time.
    pub fn new(streams: impl IntoIterator<Item = BatchStream>) -> Self {
        let parts = streams.into_iter().map(|rows| Part::Live(Arc::new(Mutex::new(Some(rows)))));
        Self { parts: parts.collect(), order: Vec::new() }
    }

    fn kept(parts: Vec<Vec<Arc<Shelved>>>, order: Vec<SortKey>) -> Self {
        Self { parts: parts.into_iter().map(Part::Kept).collect(), order }
    }

    /// The batches of each part, if the rows are materialized.
    fn batches(&self) -> Option<Vec<Vec<Arc<Shelved>>>> {
        let batches =
            |part: &Part| if let Part::Kept(kept) = part { Some(kept.clone()) } else { None };
        self.parts.iter().map(batches).collect()
    }

    fn materialized(&self) -> Result<Vec<Vec<Arc<Shelved>>>> {
        self.batches().ok_or_else(|| Error::internal("the rows were not materialized"))
    }

    fn size(&self) -> Option<Size> {
        let add = |sum: Size, batch: &Arc<Shelved>| Size {
            rows: sum.rows + batch.size.rows,
            bytes: sum.bytes + batch.size.bytes,
        };
        Some(self.batches()?.iter().flatten().fold(Size::default(), add))
    }
}

impl Part {
    fn read(self, order: Vec<SortKey>) -> Result<BatchStream> {
        let kept = match self {
            Self::Live(rows) => {
                return rows.lock().take().ok_or_else(|| Error::internal("rows were read twice"));
            }
            Self::Kept(kept) if order.is_empty() => {
                return Ok(stream::iter(kept).map(|b| b.load()).boxed());
            }
            Self::Kept(kept) => kept,
        };
        let sort = move || -> Result<Vec<RecordBatch>> {
            let batches = kept.iter().map(|batch| batch.load()).collect::<Result<Vec<_>>>()?;
            let Some(first) = batches.first() else { return Ok(Vec::new()) };
            let all = concat_batches(first.schema_ref(), &batches)?;
            drop(batches);
            let sorted = eval::sort(&order, None, &all)?;
            let starts = (0..sorted.num_rows()).step_by(SORTED_BATCH_ROWS);
            Ok(starts
                .map(|at| sorted.slice(at, SORTED_BATCH_ROWS.min(sorted.num_rows() - at)))
                .collect())
        };
        let sorted = async { Ok::<_, Error>(stream::iter(spawn_blocking(sort).await??).map(Ok)) };
        Ok(stream::once(sorted).try_flatten().boxed())
    }
}

const SORTED_BATCH_ROWS: usize = 16_384;
/// The batches as they were loaded, as one, their sort keys, and the sorted batch.
const TASK_COPIES: u64 = 4;
const LEAST_TASK_BYTES: u64 = 1 << 20;

fn tasks_at_once() -> usize {
    crate::cores().clamp(4, 16)
}

/// Runs `jobs`, `at_once` at a time, and hands each result to `done` with its job's number. On the
/// first failure it stops the others, and waits until they have stopped.
async fn run_all<T: Send + 'static>(
    jobs: Vec<impl Future<Output = Result<T>> + Send + 'static>,
    at_once: usize,
    mut done: impl FnMut(usize, T),
) -> Result<()> {
    let mut waiting = jobs.into_iter().enumerate();
    let (mut running, mut failure) = (JoinSet::new(), None);
    loop {
        while failure.is_none() && running.len() < at_once {
            let Some((number, job)) = waiting.next() else { break };
            running.spawn(async move { Ok((number, job.await?)) });
        }
        let Some(ended) = running.join_next().await else { return failure.map_or(Ok(()), Err) };
        match ended.unwrap_or_else(|error| Err(Error::from(error))) {
            Ok((number, result)) => done(number, result),
            Err(error) => {
                failure.get_or_insert(error);
                running.abort_all();
            }
        }
    }
}

#[async_trait]
impl Host for LocalHost {
    type Rows = LocalRows;

    fn tasks(&self, stage: &Stage, size: Size) -> usize {
        size.bytes.div_ceil(stage.task_bytes.clamp(1, self.task_bytes())).min(size.rows) as usize
    }

    fn metrics(&self) -> Metrics {
        self.metrics.clone().unwrap_or_default()
    }

    async fn materialize(&self, mut rows: LocalRows) -> Result<(LocalRows, Size)> {
        if rows.size().is_none() {
            let mut parts = vec![Vec::new(); rows.parts.len()];
            let jobs = rows.parts.into_iter().map(|part| {
                let shelf = self.shelf.clone();
                self.clone().unless_stopped(async move {
                    part.read(Vec::new())?.map(|batch| shelf.put(batch?)).try_collect().await
                })
            });
            run_all(jobs.collect(), usize::MAX, |number, kept| parts[number] = kept).await?;
            rows = LocalRows::kept(parts, Vec::new());
        }
        let size = rows.size().unwrap_or_default();
        Ok((rows, size))
    }

    async fn sample(&self, rows: &LocalRows, count: usize) -> Result<Vec<RecordBatch>> {
        let step = (rows.size().unwrap_or_default().bytes / count.max(1) as u64).max(1);
        let batches = rows.materialized()?.concat();
        let pick = move || {
            let (mut sample, mut next) = (Vec::new(), step / 2);
            for batch in batches {
                let Size { rows, bytes } = batch.size;
                let picks: Vec<_> = (next..bytes)
                    .step_by(step as usize)
                    .map(|at| (at * rows / bytes) as u32)
                    .collect();
                next = next + picks.len() as u64 * step - bytes;
                if rows > 0 && !picks.is_empty() {
                    sample.push(eval::compact(take_record_batch(
                        &batch.load()?,
                        &UInt32Array::from(picks),
                    )?)?);
                }
            }
            Ok(sample)
        };
        spawn_blocking(pick).await?
    }

    async fn exchange(
        &self,
        rows: LocalRows,
        exchange: Exchange,
        order: Vec<SortKey>,
    ) -> Result<LocalRows> {
        let (parts, shelf) = (rows.materialized()?, self.shelf.clone());
        drop(rows);
        let parts = match exchange {
            Exchange::Keep => parts,
            Exchange::Gather => vec![parts.concat()],
            Exchange::Hash(keys, count) => {
                spawn_blocking(move || divide::by_hash(&shelf, parts, keys, count)).await??
            }
            Exchange::Ranges(keys, bounds) => {
                spawn_blocking(move || divide::by_range(&shelf, parts, keys, &bounds)).await??
            }
        };
        Ok(LocalRows::kept(parts, order))
    }

    async fn run(
        &self,
        work: Work,
        rows: LocalRows,
        reports: &mut Vec<Report>,
    ) -> Result<LocalRows> {
        let total = rows.size().map(|size| size.rows);
        // Live streams may share a producer, which one that is never polled would stall.
        let at_once = if total.is_some() { tasks_at_once() } else { usize::MAX };
        let mut outputs = vec![Vec::new(); rows.parts.len()];
        let running =
            Arc::new(Running { host: self.clone(), work, total, done: AtomicU64::new(0) });
        running.advance(0);
        let jobs = rows.parts.into_iter().enumerate();
        let jobs = jobs.map(|(index, part)| running.clone().task(index, part, rows.order.clone()));
        let mut ended = BTreeMap::new();
        let ran = run_all(jobs.collect(), at_once, |index, (report, output)| {
            ended.insert(index, report);
            outputs[index] = output;
        })
        .await;
        // In the order of the tasks, so that the same input gives the same commit.
        reports.extend(ended.into_values());
        ran?;
        Ok(LocalRows::kept(outputs, Vec::new()))
    }
}

/// What the tasks of one step share.
struct Running {
    host: LocalHost,
    work: Work,
    total: Option<u64>,
    done: AtomicU64,
}

impl Running {
    async fn task(
        self: Arc<Self>,
        index: usize,
        part: Part,
        order: Vec<SortKey>,
    ) -> Result<(Report, Vec<Arc<Shelved>>)> {
        let taken = Arc::new(AtomicU64::new(0));
        let (running, counter) = (self.clone(), taken.clone());
        let input = part.read(order)?.inspect_ok(move |batch| {
            counter.fetch_add(batch.num_rows() as u64, Relaxed);
            running.advance(batch.num_rows() as u64);
        });
        let passed_on = Arc::new(Mutex::new(Vec::new()));
        let output = self.work.output.clone().map_or_else(Output::default, |schema| {
            let (shelf, passed_on) = (self.host.shelf.clone(), passed_on.clone());
            Output::new(move |batch| {
                let shelved = shelf.put(eval::select(&schema, &batch)?)?;
                passed_on.lock().push(shelved);
                Ok(())
            })
        });
        let mut task = Task::new(self.work.stage, index, 0, input.boxed(), output);
        task.metrics = self.host.metrics();
        let message = match &self.work.step {
            Step::Write(spec) => Some(
                self.host.clone().unless_stopped(self.work.writer.write_any(spec, task)).await?,
            ),
            Step::Finish(receipt) => {
                self.work.writer.finish_any(receipt, task).await.map(|()| None)?
            }
        };
        let passed_on = std::mem::take(&mut *passed_on.lock());
        Ok((Report { rows: taken.load(Relaxed), message }, passed_on))
    }

    fn advance(&self, by: u64) {
        let rows = self.done.fetch_add(by, Relaxed) + by;
        if let Some(report) = &self.host.on_progress {
            report(Progress {
                table: &self.work.table,
                step: self.work.name,
                rows,
                total: self.total,
            });
        }
    }
}

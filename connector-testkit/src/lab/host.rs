//! A host that runs several tasks however small the write, and does to them what clusters do.

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::expr::SortKey;
use connector_sdk::write::*;
use connector_sdk::{Envelope, Error, Result};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::harness::worker::{Elsewhere, collector};

#[derive(Clone)]
pub(crate) enum Trouble {
    None,
    /// The input ends with an error.
    InputFails,
    /// The first task of this stage fails after it has taken its rows.
    TaskFails(usize),
    /// The first task of this stage ends, but its message never reaches the coordinator.
    MessageLost(usize),
    /// Each task fails, then ends with its message lost, and then succeeds. This and the next two
    /// leave alone a write that may not be retried.
    Retried,
    /// Two attempts at each task run at once, and either may win.
    Rivals,
    /// An attempt at each task is given up on, and goes on after the write has ended.
    Stragglers,
    /// The process dies at the commit point.
    NoFinish,
    /// Each task runs in another process.
    Elsewhere(Elsewhere),
}

pub(super) fn injected() -> Error {
    Error::unavailable("a failure that the testkit injected")
}

/// What the host has learnt of the write so far.
#[derive(Default)]
pub(crate) struct Seen {
    pub may_retry: bool,
    pub reached_last_stage: bool,
    pub has_finish: bool,
    /// Every spec, message and receipt.
    pub envelopes: Vec<Envelope>,
    /// Attempts that are yet to run.
    pub stragglers: Vec<BoxFuture<'static, ()>>,
}

/// A write that waits after a stage.
pub(super) struct Pause {
    pub is_last: bool,
    pub resume: oneshot::Sender<()>,
}

pub(super) struct ScriptedHost {
    local: LocalHost,
    tasks: usize,
    trouble: Trouble,
    pauses: mpsc::UnboundedSender<Pause>,
    pub(super) seen: Arc<Mutex<Seen>>,
}

impl ScriptedHost {
    pub(super) fn new(
        tasks: usize,
        trouble: Trouble,
        pauses: mpsc::UnboundedSender<Pause>,
    ) -> Self {
        Self { local: LocalHost::default(), tasks, trouble, pauses, seen: Arc::default() }
    }
}

#[async_trait]
impl Host for ScriptedHost {
    type Rows = LocalRows;

    fn tasks(&self, _stage: &Stage, size: Size) -> usize {
        self.tasks.min(size.rows as usize)
    }

    async fn materialize(&self, rows: LocalRows) -> Result<(LocalRows, Size)> {
        self.local.materialize(rows).await
    }

    async fn sample(&self, rows: &LocalRows, count: usize) -> Result<Vec<RecordBatch>> {
        self.local.sample(rows, count).await
    }

    async fn exchange(
        &self,
        rows: LocalRows,
        by: Exchange,
        order: Vec<SortKey>,
    ) -> Result<LocalRows> {
        self.local.exchange(rows, by, order).await
    }

    async fn run(
        &self,
        mut work: Work,
        rows: LocalRows,
        reports: &mut Vec<Report>,
    ) -> Result<LocalRows> {
        let is_last = work.output.is_none();
        if let Step::Finish(receipt) = &work.step {
            self.seen.lock().has_finish = true;
            self.seen.lock().envelopes.push(receipt.clone());
            return match self.trouble {
                Trouble::NoFinish => Err(injected()),
                _ => self.local.run(work, rows, reports).await,
            };
        }
        self.seen.lock().may_retry = work.may_retry;
        self.seen.lock().reached_last_stage = is_last;
        work.writer = Arc::new(Troubled {
            writer: work.writer.clone(),
            trouble: match &self.trouble {
                Trouble::Retried | Trouble::Rivals | Trouble::Stragglers if !work.may_retry => {
                    Trouble::None
                }
                trouble => trouble.clone(),
            },
            seen: self.seen.clone(),
        });
        let rows = self.local.run(work, rows, reports).await?;
        let (resume, resumed) = oneshot::channel();
        let _ = self.pauses.send(Pause { is_last, resume });
        // If the check has dropped the write, this task is about to be cancelled.
        if resumed.await.is_err() {
            std::future::pending::<()>().await;
        }
        Ok(rows)
    }
}

struct Troubled {
    writer: Arc<dyn AnyWriter>,
    trouble: Trouble,
    seen: Arc<Mutex<Seen>>,
}

#[async_trait]
impl AnyWriter for Troubled {
    async fn write_any(&self, spec: &Envelope, task: Task) -> Result<Envelope> {
        let id = task.id;
        let is_hit = |stage: &usize| (id.stage, id.index) == (*stage, 0);
        let message = match &self.trouble {
            Trouble::None | Trouble::InputFails | Trouble::NoFinish => {
                self.writer.write_any(spec, task).await?
            }
            trouble => {
                let rows: Vec<_> = task.input.try_collect().await?;
                let attempt = |number, fails| self.attempt(spec, id, number, &rows, fails);
                let (message, passed_on) = match trouble {
                    Trouble::TaskFails(stage) => attempt(0, is_hit(stage)).await?,
                    Trouble::MessageLost(stage) if is_hit(stage) => {
                        attempt(0, false).await.and(Err(injected()))?
                    }
                    Trouble::Retried => {
                        let _ = (attempt(0, true).await, attempt(1, false).await);
                        attempt(2, false).await?
                    }
                    Trouble::Rivals => match futures::join!(attempt(0, false), attempt(1, false)) {
                        (first, second) if id.index.is_multiple_of(2) => first.or(second)?,
                        (first, second) => second.or(first)?,
                    },
                    Trouble::Stragglers => {
                        self.seen.lock().stragglers.push(attempt(0, false).map(drop).boxed());
                        attempt(1, false).await?
                    }
                    Trouble::Elsewhere(elsewhere) => elsewhere.write(spec, id, &rows).await?,
                    _ => attempt(0, false).await?,
                };
                passed_on.into_iter().try_for_each(|batch| task.output.send(batch))?;
                message
            }
        };
        self.seen.lock().envelopes.extend([spec.clone(), message.clone()]);
        Ok(message)
    }

    async fn finish_any(&self, receipt: &Envelope, task: Task) -> Result<()> {
        self.writer.finish_any(receipt, task).await
    }
}

impl Troubled {
    /// Gives the attempt's message and the rows that it passed on, which count only if it wins.
    fn attempt(
        &self,
        spec: &Envelope,
        id: TaskId,
        number: u32,
        rows: &[RecordBatch],
        fails: bool,
    ) -> BoxFuture<'static, Result<(Envelope, Vec<RecordBatch>)>> {
        let input = rows.iter().cloned().map(Ok).chain(fails.then(|| Err(injected())));
        let input = stream::iter(input.collect::<Vec<_>>()).boxed();
        let (writer, spec, (output, passed_on)) = (self.writer.clone(), spec.clone(), collector());
        Box::pin(async move {
            let task = Task::new(id.stage, id.index, number, input, output);
            let message = writer.write_any(&spec, task).await?;
            Ok((message, std::mem::take(&mut *passed_on.lock())))
        })
    }
}

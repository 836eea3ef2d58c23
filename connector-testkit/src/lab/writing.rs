//! A write that a check can pause after each stage, trouble, and drop.

use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::write::{self, Epoch, LocalRows, Mode, Write, Written};
use connector_sdk::{BatchStream, Envelope, Error, Payload, Result, Table};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::Place;
use super::host::{Pause, ScriptedHost, Seen, Trouble, injected};

/// The stream that [`Kind::NextEpoch`] writes.
const STREAM: &str = "testkit";

/// The offset of the kit's own streams.
#[derive(Serialize, Deserialize)]
pub(crate) struct Position(pub u64);

impl Payload for Position {
    const KIND: &'static str = "testkit.position";
}

#[derive(Clone)]
pub(crate) enum Kind {
    Rows(Mode),
    Epoch(Epoch, Mode),
    /// An append that follows whatever marker the table has.
    NextEpoch,
    /// Row changes, with these columns of new values.
    Changes(SchemaRef),
}

/// A write that is yet to start.
#[derive(Clone)]
pub(crate) struct Job {
    place: Place,
    kind: Kind,
    rows: RecordBatch,
    table: Option<Arc<dyn Table>>,
    trouble: Trouble,
}

impl Place {
    pub fn job(&self, kind: Kind, rows: &RecordBatch) -> Job {
        Job { place: self.clone(), kind, rows: rows.clone(), table: None, trouble: Trouble::None }
    }

    pub fn append(&self, rows: &RecordBatch) -> Job {
        self.job(Kind::Rows(Mode::Append), rows)
    }
}

impl Job {
    /// Writes through a table that was loaded earlier.
    pub fn through(self, table: &Arc<dyn Table>) -> Self {
        Self { table: Some(table.clone()), ..self }
    }

    pub fn with(self, trouble: Trouble) -> Self {
        Self { trouble, ..self }
    }

    pub fn without_rows(self) -> Self {
        Self { rows: self.rows.slice(0, 0), ..self }
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub async fn run(self) -> Result<Written> {
        self.start().end().await
    }

    /// Like [`Job::run`], with what the host saw of it.
    pub async fn watch(self) -> (Result<Written>, Seen) {
        let write = self.start();
        let seen = write.seen.clone();
        (write.end().await, std::mem::take(&mut *seen.lock()))
    }

    /// Runs it in the background, as far as the end of its first stage.
    pub fn start(self) -> Writing {
        let (pauses, paused) = mpsc::unbounded_channel();
        let host = ScriptedHost::new(self.place.tasks, self.trouble.clone(), pauses);
        let seen = host.seen.clone();
        let mut running = JoinSet::new();
        running.spawn(async move {
            let (write, rows) = self.plan(false).await?;
            write::run(&host, write, rows).await
        });
        Writing { seen, paused, resume: None, running }
    }

    pub async fn plan(&self, joint: bool) -> Result<(Write, LocalRows)> {
        let table = match &self.table {
            Some(table) => table.clone(),
            None => self.place.load().await?,
        };
        let (table, schema) = (table.as_ref(), self.rows.schema_ref());
        let (write, assigner) = match self.kind.clone() {
            Kind::Rows(mode) => write::plan(table, schema, mode, joint).await?,
            Kind::Changes(values) => write::plan_changes(table, &values, joint).await?,
            Kind::Epoch(epoch, mode) => write::plan_epoch(table, schema, mode, epoch).await?,
            Kind::NextEpoch => {
                let from = match table.streaming_writes() {
                    Some(sink) => sink.marker(STREAM).await?,
                    None => None,
                };
                let offset = Position(from.as_ref().map_or(0, |marker| marker.epoch));
                let epoch = Epoch::after(STREAM, from, Envelope::seal(&offset)?);
                write::plan_epoch(table, schema, Mode::Append, epoch).await?
            }
        };
        Ok((write, LocalRows::new(self.inputs().map(|rows| assigner.apply(rows)))))
    }

    /// A stream for each task, of batches that are slices, with an empty one among them.
    fn inputs(&self) -> impl Iterator<Item = BatchStream> {
        let (count, tasks) = (self.rows.num_rows(), self.place.tasks);
        (0..tasks).map(move |task| {
            let cut = |half: usize| (2 * task + half) * count / (2 * tasks);
            let slice = |from, to| Ok(self.rows.slice(cut(from), cut(to) - cut(from)));
            let mut batches = vec![slice(0, 1), slice(1, 1), slice(1, 2)];
            if matches!(self.trouble, Trouble::InputFails) && task == tasks - 1 {
                batches.push(Err(injected()));
            }
            stream::iter(batches).boxed()
        })
    }
}

/// A write under way. Dropping it drops the write's future.
pub(crate) struct Writing {
    seen: Arc<parking_lot::Mutex<Seen>>,
    paused: mpsc::UnboundedReceiver<Pause>,
    resume: Option<oneshot::Sender<()>>,
    running: JoinSet<Result<Written>>,
}

impl Writing {
    /// Goes on to the end of the next stage, and says whether that is the last. `None` if the write
    /// ended instead.
    pub async fn step(&mut self) -> Option<bool> {
        self.resume.take().map(|resume| resume.send(()));
        let Pause { is_last, resume } = self.paused.recv().await?;
        self.resume = Some(resume);
        Some(is_last)
    }

    /// Goes on until only the commit is left, or the write has failed.
    pub async fn until_commit(&mut self) {
        while self.step().await == Some(false) {}
    }

    pub async fn end(mut self) -> Result<Written> {
        while self.step().await.is_some() {}
        self.running.join_next().await.ok_or_else(|| Error::internal("no write is running"))??
    }
}

//! Where an author's typed write and writer lose their types, once, for every host.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;

use super::{BatchWrite, Committer, Counts, DataWriter, Outcome, Stage, StageInput, Task};
use crate::{Envelope, Payload, Result, Table};

/// A write that is ready to run.
pub struct Write {
    pub(super) coordinator: Box<dyn AnyWrite>,
    pub(super) writer: Arc<dyn AnyWriter>,
    pub(super) stages: Vec<Stage>,
    pub(super) may_retry: bool,
    pub(super) table: String,
    pub(super) input: SchemaRef,
}

impl Write {
    /// Wraps a connector's write.
    pub fn new(write: impl BatchWrite) -> Self {
        Self {
            writer: Arc::new(write.writer()),
            stages: write.stages(),
            may_retry: write.may_retry(),
            coordinator: Box::new(Typed(write)),
            table: String::new(),
            input: Arc::new(Schema::empty()),
        }
    }

    pub(super) fn of(self, table: &dyn Table, input: SchemaRef) -> Self {
        Self { table: table.name(), input, ..self }
    }
}

#[async_trait]
pub(super) trait AnyWrite: Committer {
    async fn begin(&mut self) -> Result<()>;
    async fn plan(&mut self, input: &StageInput) -> Result<Envelope>;
    fn counts(&self, messages: &[Envelope]) -> Result<Option<Counts>>;
}

struct Typed<W>(W);

fn open_all<T: Payload>(messages: &[Envelope]) -> Result<Vec<T>> {
    messages.iter().map(Envelope::open).collect()
}

#[async_trait]
impl<W: BatchWrite> AnyWrite for Typed<W> {
    async fn begin(&mut self) -> Result<()> {
        self.0.begin().await
    }

    async fn plan(&mut self, input: &StageInput) -> Result<Envelope> {
        Envelope::seal(&self.0.plan(input).await?)
    }

    fn counts(&self, messages: &[Envelope]) -> Result<Option<Counts>> {
        Ok(self.0.counts(&open_all(messages)?))
    }
}

#[async_trait]
impl<W: BatchWrite> Committer for Typed<W> {
    async fn commit(self: Box<Self>, messages: Vec<Envelope>) -> Outcome<Box<dyn Committer>> {
        match open_all(&messages) {
            Ok(messages) => self.0.commit(messages).await.map(|write| Box::new(Typed(write)) as _),
            Err(error) => Outcome::Rejected(error, self),
        }
    }

    async fn abort(self: Box<Self>, messages: Vec<Envelope>) -> Result<()> {
        self.0.abort(messages.iter().filter_map(|message| message.open().ok()).collect()).await
    }
}

/// A [`DataWriter`] as hosts see it.
#[async_trait]
pub trait AnyWriter: Send + Sync {
    /// Opens the spec, runs the task and seals its message.
    async fn write_any(&self, spec: &Envelope, task: Task) -> Result<Envelope>;

    /// See [`DataWriter::finish`].
    async fn finish_any(&self, receipt: &Envelope, task: Task) -> Result<()>;
}

#[async_trait]
impl<W: DataWriter> AnyWriter for W {
    async fn write_any(&self, spec: &Envelope, task: Task) -> Result<Envelope> {
        Envelope::seal(&self.write(spec.open()?, task).await?)
    }

    async fn finish_any(&self, receipt: &Envelope, task: Task) -> Result<()> {
        self.finish(receipt, task).await
    }
}

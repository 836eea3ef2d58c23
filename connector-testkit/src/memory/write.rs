//! Writes: tasks stage batches in the store, and a commit applies them to the latest version.

use std::sync::Arc;

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::write::*;
use connector_sdk::{Envelope, Error, ErrorKind, Payload, Result, Table};
use futures::TryStreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::apply::{self, Action};
use super::catalog::MemoryTable;
use super::store::{Store, Stored, Version};
use crate::Fault;

#[async_trait]
impl BatchWrites for MemoryTable {
    fn offers(&self, mode: &Mode) -> bool {
        !matches!(mode, Mode::Upsert | Mode::Replace) || !self.stored.primary_key.is_empty()
    }

    fn settles(&self, _duplicates: &Duplicates) -> bool {
        true
    }

    async fn build(&self, request: WriteRequest) -> Result<Write> {
        Ok(self.write(Action::Rows(request.clone()), request.schema, request.joint, None))
    }
}

#[async_trait]
impl RowChanges for MemoryTable {
    fn row_id(&self) -> Vec<String> {
        self.primary_key()
    }

    async fn build(&self, request: ChangeRequest) -> Result<Write> {
        Ok(self.write(Action::Changes(request.clauses), request.schema, request.joint, None))
    }
}

#[async_trait]
impl StreamingWrite for MemoryTable {
    fn offers(&self, mode: &Mode) -> bool {
        BatchWrites::offers(self, mode) && !matches!(mode, Mode::Overwrite(_))
    }

    async fn marker(&self, stream: &str) -> Result<Option<Marker>> {
        Ok(self.transaction.store.snapshot().table(&self.name)?.markers.get(stream).cloned())
    }

    async fn build(&self, epoch: Epoch, request: WriteRequest) -> Result<Write> {
        let action = Action::Rows(request.clone());
        Ok(self.write(action, request.schema, false, Some(epoch)))
    }
}

impl MemoryTable {
    fn write(&self, action: Action, schema: SchemaRef, joint: bool, epoch: Option<Epoch>) -> Write {
        let store = &self.transaction.store;
        let pending =
            if joint { self.transaction.joint.clone() } else { Pending::new(store.clone()) };
        let intent =
            Intent { id: store.next_id(), table: self.clone().detached(), action, schema, epoch };
        Write::new(MemoryWrite { pending, intent })
    }

    /// A copy that the transaction's own list of writes can hold without a cycle.
    fn detached(mut self) -> Self {
        self.transaction.joint = Pending::new(self.transaction.store.clone());
        self
    }
}

/// One write, but for its rows.
#[derive(Clone)]
struct Intent {
    id: u64,
    table: MemoryTable,
    action: Action,
    schema: SchemaRef,
    epoch: Option<Epoch>,
}

/// The writes that one commit covers.
#[derive(Clone)]
pub(super) struct Pending {
    store: Arc<Store>,
    intents: Arc<Mutex<Vec<Intent>>>,
}

impl Pending {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, intents: Arc::default() }
    }

    fn publish<W>(&self, messages: &[Staged], write: W) -> Outcome<W> {
        if let Err(lost) = self.store.meet(Fault::CommitRequestLost) {
            return Outcome::Unknown(lost, write);
        }
        // A commit takes its intents away, so being asked again applies nothing twice.
        let intents = self.intents.lock().clone();
        let applied = self.store.commit(|next| {
            intents
                .iter()
                .map(|intent| self.apply(intent, messages, next))
                .collect::<Result<Vec<_>>>()
        });
        let applied = match applied {
            Ok(applied) => applied,
            Err(error) => return Outcome::Rejected(error, write),
        };
        self.unstage();
        if let Err(lost) = self.store.meet(Fault::CommitReplyLost) {
            return Outcome::Unknown(lost, write);
        }
        if applied.contains(&false) { Outcome::AlreadyCommitted } else { Outcome::Committed(None) }
    }

    /// False if the write is an epoch that was applied before.
    fn apply(&self, intent: &Intent, messages: &[Staged], next: &mut Version) -> Result<bool> {
        let (name, read, number) = (&intent.table.name, &intent.table.stored, next.number);
        let conflict = |what: &str| Error::new(ErrorKind::Conflict, format!("table {name} {what}"));
        let table =
            next.namespace_mut(&name.namespace).ok().and_then(|all| all.get_mut(&name.table));
        let table = table
            .filter(|table| table.id == read.id)
            .ok_or_else(|| conflict("was dropped or altered"))?;
        if let Some(epoch) = &intent.epoch {
            match epoch.turn(table.markers.get(&epoch.stream)) {
                Turn::Due => table.markers.insert(epoch.stream.clone(), epoch.to.clone()),
                Turn::Done => return Ok(false),
                Turn::Missed => return Err(conflict("holds another offset for this stream")),
            };
        } else if !matches!(&intent.action, Action::Rows(request) if request.mode == Mode::Append)
            && table.changed != read.changed
        {
            return Err(conflict("was changed by another transaction"));
        }
        (table.rows, _) = self.applied(table, intent, messages)?;
        table.changed = number;
        Ok(true)
    }

    fn applied(
        &self,
        table: &Stored,
        intent: &Intent,
        messages: &[Staged],
    ) -> Result<(RecordBatch, Counts)> {
        let staged = self.store.staged.lock();
        let own = messages.iter().filter(|message| message.write == intent.id);
        let batches = own.filter_map(|message| staged.get(&(message.write, message.attempt)));
        apply::apply(table, &intent.action, &concat_batches(&intent.schema, batches)?)
    }

    fn unstage(&self) {
        let intents = std::mem::take(&mut *self.intents.lock());
        self.store
            .staged
            .lock()
            .retain(|(write, _), _| intents.iter().all(|intent| intent.id != *write));
    }
}

#[async_trait]
impl Committer for Pending {
    async fn commit(self: Box<Self>, messages: Vec<Envelope>) -> Outcome<Box<dyn Committer>> {
        match messages.iter().map(Envelope::open).collect::<Result<Vec<_>>>() {
            Ok(messages) => self.publish(&messages, self.clone() as _),
            Err(error) => Outcome::Rejected(error, self),
        }
    }

    async fn abort(self: Box<Self>, _messages: Vec<Envelope>) -> Result<()> {
        self.unstage();
        Ok(())
    }
}

struct MemoryWrite {
    pending: Pending,
    intent: Intent,
}

#[async_trait]
impl BatchWrite for MemoryWrite {
    type Writer = MemoryWriter;

    fn writer(&self) -> MemoryWriter {
        MemoryWriter(self.pending.store.clone())
    }

    /// Rows for a table with a key are passed on, and then cut into small sorted ranges. Nothing
    /// here needs that, but it has hosts do all that a staged write can ask of them.
    fn stages(&self) -> Vec<Stage> {
        let key = self.intent.table.primary_key();
        let may_sort =
            matches!(&self.intent.action, Action::Rows(it) if it.duplicates != Duplicates::InOrder);
        if key.is_empty() || !may_sort {
            return vec![Stage::new("stage")];
        }
        let ranges = Stage::new("stage").distributed(Distribution::Ranges(key.clone()));
        vec![
            Stage::new("pass").passing_on(self.intent.schema.clone()),
            ranges.ordered_by(key).task_bytes(4096),
        ]
    }

    fn may_retry(&self) -> bool {
        true
    }

    async fn begin(&mut self) -> Result<()> {
        self.pending.intents.lock().push(self.intent.clone());
        Ok(())
    }

    async fn plan(&mut self, input: &StageInput) -> Result<Spec> {
        Ok(Spec { write: self.intent.id, passes_on: input.stage + 1 < self.stages().len() })
    }

    /// By a trial on the snapshot. Only an append can commit on any other version.
    fn counts(&self, messages: &Vec<Staged>) -> Option<Counts> {
        Some(self.pending.applied(&self.intent.table.stored, &self.intent, messages).ok()?.1)
    }

    async fn commit(self, messages: Vec<Staged>) -> Outcome<Self> {
        self.pending.clone().publish(&messages, self)
    }

    async fn abort(self, _messages: Vec<Staged>) -> Result<()> {
        self.pending.unstage();
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Spec {
    write: u64,
    passes_on: bool,
}

impl Payload for Spec {
    const KIND: &'static str = "memory.spec";
}

/// Where an attempt staged its rows, if it had any.
#[derive(Serialize, Deserialize)]
pub(super) struct Staged {
    write: u64,
    attempt: u64,
}

impl Payload for Staged {
    const KIND: &'static str = "memory.staged";
}

pub(super) struct MemoryWriter(pub Arc<Store>);

#[async_trait]
impl DataWriter for MemoryWriter {
    type Spec = Spec;
    type Message = Staged;

    async fn write(&self, spec: Spec, task: Task) -> Result<Staged> {
        let batches: Vec<_> = task.input.try_collect().await?;
        let attempt = self.0.next_id();
        if spec.passes_on {
            batches.into_iter().try_for_each(|batch| task.output.send(batch))?;
        } else if let Some(first) = batches.first() {
            let rows = concat_batches(first.schema_ref(), &batches)?;
            self.0.staged.lock().insert((spec.write, attempt), rows);
        }
        Ok(Staged { write: spec.write, attempt })
    }
}

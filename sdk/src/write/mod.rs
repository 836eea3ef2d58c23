//! Writing a table, whole or not at all.
//!
//! ```text
//! coordinator:  begin ─ plan ──────── plan ──────── commit ──────────▶
//! workers:                ╰─ stage 0 ─╯ ╰─ stage 1 ─╯      ╰─ finish
//! ```
//!
//! A [`BatchWrite`] lives on the coordinator. It names its [`Stage`]s, each with the distribution
//! and order that it needs, so a write can see its whole input before it touches anything. A
//! [`DataWriter`] runs each stage's tasks, and may pass rows on to the next stage. Nothing may be
//! visible before the commit. Most writes have one stage and no finish. A connector whose system
//! cannot hide rows until then must tell its users so.
//!
//! One driver runs this over a [`Host`]: see [`run`], and [`JointWrite`] for several tables.

mod assign;
mod builder;
mod changes;
mod counts;
mod driver;
mod erased;
mod host;
mod local;
mod mode;
mod stage;
mod streaming;
mod writer;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

pub use assign::{Absent, Assigner, Assignment, Casts};
pub use builder::WriteBuilder;
pub use changes::{
    Change, ChangeRequest, Changes, Clause, Clauses, RowChanges, plan_changes, plan_clauses,
};
pub use counts::Counts;
pub use driver::{JointWrite, Written, run};
pub use erased::{AnyWriter, Write};
pub use host::{Exchange, Host, Report, Size, Step, Work};
pub use local::{LocalHost, LocalRows, Progress, Spill, Spilled, temp_files};
pub use mode::{Duplicates, Mode, Set};
pub use stage::{Distribution, Stage, StageInput};
pub use streaming::{Epoch, Marker, StreamingWrite, Turn, plan_epoch};
pub use writer::{DataWriter, Output, Task, TaskId};

use crate::{Envelope, Error, Result, Table, find_column};

/// A write that a host wants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WriteRequest {
    /// What happens to existing rows.
    pub mode: Mode,
    /// What happens to new rows that share a unique key.
    pub duplicates: Duplicates,
    /// The columns of the batches to come, in the table's order. It lacks only those that were
    /// left out and are [`Absent::Computed`].
    pub schema: SchemaRef,
    /// The columns that the user gave. The others in `schema` hold their defaults.
    pub given: Vec<String>,
    /// Whether the transaction's [`JointWrites`] will commit it. The write's own `commit` and
    /// `abort` are then never called.
    pub joint: bool,
}

/// A table that takes bounded writes.
#[async_trait]
pub trait BatchWrites: Send + Sync {
    /// Whether it takes `mode`. The driver refuses the others.
    fn offers(&self, mode: &Mode) -> bool {
        *mode == Mode::Append
    }

    /// Whether it can settle `duplicates` so. The driver refuses the other ways.
    fn settles(&self, duplicates: &Duplicates) -> bool {
        *duplicates == Duplicates::Refused
    }

    /// Checks the request, and refuses by name what it cannot do right. It must change nothing.
    async fn build(&self, request: WriteRequest) -> Result<Write>;
}

/// The messages of a [`BatchWrite`]'s tasks.
pub type Messages<W> = Vec<<<W as BatchWrite>::Writer as DataWriter>::Message>;

/// The coordinator's side of a write.
#[async_trait]
pub trait BatchWrite: Send + Sync + Sized + 'static {
    /// What runs its tasks.
    type Writer: DataWriter;

    /// The writer for this process. Others get one from [`Workers`](crate::Workers).
    fn writer(&self) -> Self::Writer;

    /// The stages, in order. By default there is one, which takes rows as they come.
    fn stages(&self) -> Vec<Stage> {
        vec![Stage::new("write")]
    }

    /// Whether a failed task may be run again. If so, the commit must publish only the work of the
    /// attempts whose messages it gets.
    fn may_retry(&self) -> bool {
        false
    }

    /// Runs before any row is read. From here on, a failure leads to `abort`.
    async fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs before each stage's tasks, and says what they are to do.
    async fn plan(&mut self, input: &StageInput) -> Result<<Self::Writer as DataWriter>::Spec>;

    /// What the write will have done, given the messages of all its tasks.
    fn counts(&self, _messages: &Messages<Self>) -> Option<Counts> {
        None
    }

    /// Makes all of the write visible at once. `messages` has one from each task of every stage.
    ///
    /// After [`Outcome::Unknown`] it is called again, and must then find out what happened.
    async fn commit(self, messages: Messages<Self>) -> Outcome<Self>;

    /// Removes what the tasks left. It follows a failure, a cancellation or a rejected commit, and
    /// never an unknown one. `messages` lacks those of tasks that did not end.
    async fn abort(self, messages: Messages<Self>) -> Result<()>;
}

/// How a commit ended. Where more is to be done, it hands back the `W` that it consumed.
#[must_use]
pub enum Outcome<W> {
    /// The write is visible. With a receipt, [`DataWriter::finish`] runs next.
    Committed(Option<Envelope>),
    /// An earlier run of the same epoch or job committed. This one changed nothing and left nothing.
    AlreadyCommitted,
    /// The write is not visible and never will be. The driver aborts it.
    Rejected(Error, W),
    /// The answer was lost. The driver asks again, and never aborts.
    Unknown(Error, W),
}

impl<W> Outcome<W> {
    /// The same outcome, with what it hands back converted.
    pub fn map<V>(self, convert: impl FnOnce(W) -> V) -> Outcome<V> {
        match self {
            Self::Committed(receipt) => Outcome::Committed(receipt),
            Self::AlreadyCommitted => Outcome::AlreadyCommitted,
            Self::Rejected(error, write) => Outcome::Rejected(error, convert(write)),
            Self::Unknown(error, write) => Outcome::Unknown(error, convert(write)),
        }
    }
}

/// A transaction that can commit writes to several of its tables at once.
pub trait JointWrites: Send + Sync {
    /// What will commit or abort every write built with [`WriteRequest::joint`]. A transaction
    /// has one commit, and may refuse a second call.
    fn committer(&self) -> Result<Box<dyn Committer>>;
}

/// Ends a write or several, under the contracts of [`BatchWrite`]'s methods of the same names.
#[async_trait]
pub trait Committer: Send + Sync {
    /// See [`BatchWrite::commit`].
    async fn commit(self: Box<Self>, messages: Vec<Envelope>) -> Outcome<Box<dyn Committer>>;

    /// See [`BatchWrite::abort`].
    async fn abort(self: Box<Self>, messages: Vec<Envelope>) -> Result<()>;
}

/// Builds a write of the columns in `input` to `table`. The host passes its rows through the
/// [`Assigner`] and hands them to [`run`] or, if `joint`, to a [`JointWrite`].
pub async fn plan(
    table: &dyn Table,
    input: &SchemaRef,
    mode: Mode,
    joint: bool,
) -> Result<(Write, Assigner)> {
    plan_settling(table, input, mode, Duplicates::Refused, joint).await
}

/// Like [`plan`], for an input whose rows may share keys.
pub async fn plan_settling(
    table: &dyn Table,
    input: &SchemaRef,
    mode: Mode,
    mut duplicates: Duplicates,
    joint: bool,
) -> Result<(Write, Assigner)> {
    let refuse = |what: &str| Error::unsupported(format!("{} {what}", table.name()));
    let writes = table.batch_writes().ok_or_else(|| refuse("cannot be written"))?;
    if !writes.offers(&mode) {
        return Err(refuse(&format!("does not offer {}", mode.name())));
    }
    if !writes.settles(&duplicates) {
        return Err(refuse("cannot choose among rows with one key"));
    }
    let assigner = Assigner::new(table, input)?;
    if let Duplicates::Greatest(column) = &mut duplicates {
        find_column(input, column).map_err(|error| error.context("choosing among duplicates"))?;
        *column = find_column(&table.schema(), column)?.1.name().clone();
    }
    let write = writes.build(WriteRequest { duplicates, ..assigner.request(mode, joint) }).await?;
    Ok((write.of(table, assigner.schema()), assigner))
}

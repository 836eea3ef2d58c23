//! Bugs in writing. Tasks stage files in a map, and the commit hands them to the memory connector.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::arrow::datatypes::{DataType, Float64Type, Schema, SchemaRef, TimeUnit};
use connector_sdk::expr::{Comparison, Expr, col};
use connector_sdk::write::{self, *};
use connector_sdk::{Envelope, Error, Payload, Result, Table, TableExt, Value, async_trait, eval};
use connector_testkit::Fault;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Bug::{self, *};
use crate::catalog::{BrokenTable, TOKEN};

/// Staged files, by their write's number and their own.
#[derive(Default)]
pub struct Staging {
    files: Mutex<BTreeMap<(u64, u64), Vec<RecordBatch>>>,
    committed: Mutex<BTreeSet<u64>>,
    turn: tokio::sync::Mutex<()>,
}

impl Staging {
    pub fn names(&self) -> Vec<String> {
        self.files.lock().keys().map(|(write, file)| format!("{write}/{file}")).collect()
    }
}

#[derive(Clone)]
enum Action {
    Rows(Box<WriteRequest>, Option<Epoch>),
    Changes(Clauses),
}

#[derive(Clone)]
struct BrokenWrite {
    table: BrokenTable,
    bug: Bug,
    number: u64,
    action: Action,
    schema: SchemaRef,
    /// The rows that the commit has taken from the staged files, once it has.
    taken: Arc<Mutex<Option<RecordBatch>>>,
}

impl BrokenTable {
    fn write(&self, action: Action, schema: SchemaRef) -> Write {
        let (bug, number) = (self.broken.bug, fastrand::u64(..));
        Write::new(BrokenWrite {
            table: self.clone(),
            bug,
            number,
            action,
            schema,
            taken: Arc::default(),
        })
    }

    fn stream_name(&self, stream: &str) -> String {
        match self.broken.bug {
            MarkerKeptInTheConnection => format!("{stream} of {}", self.broken.connection),
            OneMarkerForAllStreams => "stream".into(),
            _ => stream.into(),
        }
    }
}

#[async_trait]
impl BatchWrites for BrokenTable {
    fn offers(&self, mode: &Mode) -> bool {
        self.inner.batch_writes().unwrap().offers(mode)
    }

    async fn build(&self, request: WriteRequest) -> Result<Write> {
        if request.joint && self.broken.bug != JointWritesCommitOneByOne {
            return self.inner.batch_writes().unwrap().build(request).await;
        }
        Ok(self.write(Action::Rows(request.clone().into(), None), request.schema))
    }
}

#[async_trait]
impl RowChanges for BrokenTable {
    fn row_id(&self) -> Vec<String> {
        self.primary_key()
    }

    async fn build(&self, request: ChangeRequest) -> Result<Write> {
        Ok(self.write(Action::Changes(request.clauses), request.schema))
    }
}

#[async_trait]
impl StreamingWrite for BrokenTable {
    fn offers(&self, mode: &Mode) -> bool {
        self.inner.streaming_writes().unwrap().offers(mode)
    }

    async fn marker(&self, stream: &str) -> Result<Option<Marker>> {
        self.inner.streaming_writes().unwrap().marker(&self.stream_name(stream)).await
    }

    async fn build(&self, epoch: Epoch, request: WriteRequest) -> Result<Write> {
        Ok(self.write(Action::Rows(request.clone().into(), Some(epoch)), request.schema))
    }
}

/// The task's staged file, or else a spec, which may hold the token.
#[derive(Serialize, Deserialize)]
struct Note(u64, String);

impl Payload for Note {
    const KIND: &'static str = "broken.note";
}

impl BrokenWrite {
    fn staging(&self) -> &Staging {
        &self.table.broken.system.staging
    }

    /// Removes the staged files that `is_gone` names, and gives the rows of those that `counts` does.
    fn unstage(
        &self,
        is_gone: impl Fn(&(u64, u64)) -> bool,
        counts: impl Fn(&(u64, u64)) -> bool,
    ) -> RecordBatch {
        let gone: Vec<_> =
            self.staging().files.lock().extract_if(.., |name, _| is_gone(name)).collect();
        let batches = gone.iter().filter(|(name, _)| counts(name)).flat_map(|(_, batches)| batches);
        concat_batches(&self.schema, batches).unwrap()
    }

    /// Says whether an earlier run had committed.
    async fn publish(&self, rows: RecordBatch) -> Result<bool> {
        let BrokenTable { broken, name, inner, .. } = &self.table;
        let table = match self.bug {
            WriteFindsTableByName
            | LastWriterWins
            | ChangesNeverConflict
            | OverwriteDeletesAtBegin => broken.latest(name).await?,
            AppendReplacesDuplicates
            | KeysCheckedBeforeTheCommit
            | OverwriteDeletesOnlyWhatItSaw => broken.latest(name).await?,
            _ => inner.clone(),
        };
        if self.bug == CommitsOverwriteEachOther {
            let old = broken.latest(name).await?.scan().collect().await?;
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            let _turn = self.staging().turn.lock().await;
            return broken
                .latest(name)
                .await?
                .write()
                .overwrite(None, [old, rows])
                .await
                .map(|_| false);
        }
        let (request, epoch) = match &self.action {
            Action::Rows(request, epoch) => (request, epoch),
            Action::Changes(clauses) => return self.change(&table, clauses, rows).await,
        };
        let columns =
            rows.columns().iter().map(|values| stored(self.bug, broken.is_trimmed, values));
        let mut rows = RecordBatch::try_new(rows.schema(), columns.collect::<Result<_>>()?)?;
        if self.bug != UpsertResetsOtherColumns {
            let given = request.given.iter().map(|name| rows.schema_ref().index_of(name).unwrap());
            rows = rows.project(&given.collect::<Vec<_>>())?;
        }
        if rows.column_by_name("id").is_none() && self.table.has_serial_ids() {
            let stored = broken.latest(name).await?.scan().collect().await?.num_rows();
            let first = if self.bug == IdsStartAgainInEachWrite { 0 } else { stored as i64 };
            let ids = Arc::new(Int64Array::from_iter_values(first..first + rows.num_rows() as i64));
            let names = rows.schema_ref().fields().iter().map(|field| field.name().as_str());
            let columns = names.zip(rows.columns().to_vec()).chain([("id", ids as _)]);
            rows = RecordBatch::try_from_iter(columns)?;
        }
        let mode = match (self.bug, request.mode.clone()) {
            (AppendReplacesDuplicates | KeysCheckedBeforeTheCommit, Mode::Append) => Mode::Replace,
            (EpochUpsertsAppend, Mode::Upsert) if epoch.is_some() => Mode::Append,
            (AppendReplacesDuplicates, Mode::Ignore) => Mode::Replace,
            (ReplaceKeepsOtherColumns, Mode::Replace) => Mode::Upsert,
            (EmptyOverwriteDoesNothing, Mode::Overwrite(_)) if rows.num_rows() == 0 => Mode::Append,
            (OverwriteDeletesWhereNull, Mode::Overwrite(Some(filter))) => {
                let unknown = Expr::IsNull(filter.clone().into());
                Mode::Overwrite(Some(Expr::Or(filter.into(), unknown.into())))
            }
            (
                OverwriteDeletesItsBoundToo,
                Mode::Overwrite(Some(Expr::Compare(Comparison::Lt, a, b))),
            ) => Mode::Overwrite(Some(Expr::Compare(Comparison::LtEq, a, b))),
            (OverwriteDeletesOnlyWhatItSaw, Mode::Overwrite(_)) => {
                let seen = inner.scan().select(["id"]).collect().await?;
                let ids = (0..seen.num_rows())
                    .map(|row| connector_sdk::Scalar::at(seen.column(0), row).unwrap());
                Mode::Overwrite(Some(col("id").is_in(ids).bind(&table.schema())?))
            }
            (_, mode) => mode,
        };
        let write = match self.as_chained(epoch, &rows).await? {
            Some(epoch) => table.write().epoch(epoch),
            None => table.write(),
        };
        Ok(write
            .stream(mode, rows.schema(), stream::iter([Ok(rows)]).boxed())
            .await?
            .already_committed)
    }

    /// The epoch that the memory connector is told of, if any.
    async fn as_chained(&self, epoch: &Option<Epoch>, rows: &RecordBatch) -> Result<Option<Epoch>> {
        let Some(mut epoch) = epoch.clone() else { return Ok(None) };
        let stored = self.table.marker(&epoch.stream).await?;
        epoch.stream = self.table.stream_name(&epoch.stream);
        let number = |marker: &Option<Marker>| marker.as_ref().map(|marker| marker.epoch);
        match self.bug {
            EpochAppliedTwice | MarkerStoredBeforeRows if stored.as_ref() == Some(&epoch.to) => {
                return Ok(None);
            }
            EmptyEpochKeepsOldMarker if rows.num_rows() == 0 => return Ok(None),
            SkippedEpochAccepted => epoch.from = stored,
            OnlyEpochNumbersCompared if number(&stored) == number(&epoch.from) => {
                epoch.from = stored
            }
            _ => {}
        }
        Ok(Some(epoch))
    }

    async fn change(
        &self,
        table: &Arc<dyn Table>,
        clauses: &Clauses,
        rows: RecordBatch,
    ) -> Result<bool> {
        let mut clauses = clauses.all().to_vec();
        let ids = 1 + table.primary_key().len();
        let (mut fields, mut columns) = (rows.schema().fields().to_vec(), rows.columns().to_vec());
        for field in table.schema().fields().iter().filter(|_| self.bug == UpdateResetsOtherColumns)
        {
            if field.is_nullable() && !fields.contains(field) {
                let reset = (field.name().clone(), Some(fields.len() - ids));
                let updates = clauses.iter_mut().filter(|it| it.change == Change::Update);
                updates.for_each(|clause| clause.columns.push(reset.clone()));
                fields.push(field.clone());
                columns.push(new_null_array(field.data_type(), rows.num_rows()));
            }
        }
        let values = Arc::new(Schema::new(fields[ids..].to_vec()));
        let rows = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
        let (write, assigner) = plan_clauses(table.as_ref(), &values, clauses, false).await?;
        let rows = LocalRows::new([assigner.apply(stream::iter([Ok(rows)]).boxed())]);
        write::run(&LocalHost::default(), write, rows).await.map(|_| false)
    }
}

/// The values as the system keeps them.
fn stored(bug: Bug, is_trimmed: bool, values: &ArrayRef) -> Result<ArrayRef> {
    let data_type = values.data_type();
    let texts = |change: fn(&str) -> Option<&str>| -> ArrayRef {
        let text =
            |row| if let Value::Text(text) = Value::at(values, row) { change(text) } else { None };
        Arc::new((0..values.len()).map(text).collect::<StringArray>())
    };
    let changed = match (bug, data_type) {
        (EmptyTextBecomesNull, DataType::Utf8) => texts(|text| (!text.is_empty()).then_some(text)),
        (Control, DataType::Utf8) if is_trimmed => texts(|text| Some(text.trim_end_matches(' '))),
        (TrailingSpacesTrimmed, DataType::Utf8View) => {
            texts(|text| Some(text.trim_end_matches(' ')))
        }
        (TimesKeepMilliseconds, DataType::Timestamp(..)) => {
            eval::cast(values, &DataType::Timestamp(TimeUnit::Millisecond, None))?
        }
        (DecimalsPassThroughDoubles, DataType::Decimal128(..)) => {
            let doubles = eval::cast(values, &DataType::Float64)?;
            connector_sdk::arrow::compute::cast(&doubles, data_type)?
        }
        (NanBecomesNull, DataType::Float64) => Arc::new(
            values
                .as_primitive::<Float64Type>()
                .unary_opt::<_, Float64Type>(|it| (!it.is_nan()).then_some(it)),
        ),
        _ => values.clone(),
    };
    eval::cast(&changed, data_type)
}

#[async_trait]
impl DataWriter for BrokenWrite {
    type Spec = Note;
    type Message = Note;

    async fn write(&self, _spec: Note, mut task: Task) -> Result<Note> {
        let attempt = if self.bug == AttemptsShareAFile { 0 } else { task.id.attempt };
        let file = 100 * task.id.index as u64 + u64::from(attempt);
        while let Some(batch) = task.input.next().await {
            let batch = match batch {
                Err(_) if self.bug == TaskSwallowsInputError => break,
                batch => batch?,
            };
            let is_late = self.staging().committed.lock().contains(&self.number);
            match self.bug {
                TasksPublishTheirRows | JointWritesCommitOneByOne => {
                    _ = self.publish(batch).await?
                }
                LateAttemptIsPublished if is_late => drop(self.publish(batch).await),
                _ => {
                    self.staging().files.lock().entry((self.number, file)).or_default().push(batch)
                }
            }
        }
        Ok(Note(file, String::new()))
    }

    async fn finish(&self, _receipt: &Envelope, _task: Task) -> Result<()> {
        let rows = self.taken.lock().take().filter(|_| self.bug == RowsAppearInFinish);
        if let Some(rows) = rows {
            self.publish(rows).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl BatchWrite for BrokenWrite {
    type Writer = Self;

    fn writer(&self) -> Self {
        self.clone()
    }

    fn stages(&self) -> Vec<Stage> {
        let stage = Stage::new("write");
        vec![if matches!(self.bug, Bug::Control | RowsAppearInFinish) {
            stage.finishing()
        } else {
            stage
        }]
    }

    fn may_retry(&self) -> bool {
        true
    }

    async fn begin(&mut self) -> Result<()> {
        let is_early = match (self.bug, &self.action) {
            (OverwriteDeletesAtBegin, Action::Rows(request, _)) => {
                request.mode == Mode::Overwrite(None)
            }
            (MarkerStoredBeforeRows, Action::Rows(_, epoch)) => epoch.is_some(),
            _ => false,
        };
        if is_early {
            self.publish(RecordBatch::new_empty(self.schema.clone())).await?;
        }
        Ok(())
    }

    async fn plan(&mut self, _input: &StageInput) -> Result<Note> {
        Ok(Note(0, if self.bug == TokenInSpec { TOKEN.into() } else { String::new() }))
    }

    async fn commit(self, messages: Vec<Note>) -> Outcome<Self> {
        let lost = || Error::unavailable("the connection was reset");
        let fault = self.table.broken.system.commit_fault.lock().take();
        match (fault, self.bug) {
            (Some(Fault::CommitRequestLost), LostRequestIsASuccess) => {
                return Outcome::Committed(None);
            }
            (Some(Fault::CommitRequestLost), _) => return Outcome::Unknown(lost(), self),
            _ => {}
        }
        let is_again = self.staging().committed.lock().contains(&self.number);
        if is_again && self.bug != AskingAgainCommitsAgain {
            return Outcome::Committed(None);
        }
        let is_chosen = |file| messages.iter().any(|message| message.0 == file);
        let rows = self
            .taken
            .lock()
            .get_or_insert_with(|| match self.bug {
                AbortForgetsLostMessages => self.unstage(|_| true, |_| true),
                _ => self.unstage(
                    |name| name.0 == self.number,
                    |name| self.bug == CommitTakesEveryAttempt || is_chosen(name.1),
                ),
            })
            .clone();
        let published =
            if self.bug == RowsAppearInFinish { Ok(false) } else { self.publish(rows).await };
        self.staging().committed.lock().insert(self.number);
        match (published, fault) {
            (Err(error), _) => Outcome::Rejected(error, self),
            (Ok(_), Some(_)) if self.bug == LostReplyIsARejection => {
                Outcome::Rejected(lost(), self)
            }
            (Ok(_), Some(_)) => Outcome::Unknown(lost(), self),
            (Ok(true), _) => Outcome::AlreadyCommitted,
            (Ok(false), _) => Outcome::Committed(Envelope::seal(&()).ok()),
        }
    }

    async fn abort(self, messages: Vec<Note>) -> Result<()> {
        let is_own = |name: &(u64, u64)| name.0 == self.number;
        if matches!(self.bug, AbortLeavesRows | DroppedWriteCommits) {
            let files = self.staging().files.lock().clone();
            let batches = files.iter().filter(|(name, _)| is_own(name)).flat_map(|(_, rows)| rows);
            self.publish(concat_batches(&self.schema, batches)?).await?;
        }
        let is_gone = |name: &(u64, u64)| match self.bug {
            AbortLeavesStagedFiles => false,
            AbortForgetsLostMessages => messages.iter().any(|message| message.0 == name.1),
            _ => is_own(name),
        };
        self.unstage(is_gone, |_| false);
        Ok(())
    }
}

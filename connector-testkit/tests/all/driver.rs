//! The write driver's side of the contract, as a scripted write sees it.

use std::collections::BTreeSet;
use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use connector_sdk::arrow::datatypes::{Int64Type, SchemaRef};
use connector_sdk::write::*;
use connector_sdk::{Envelope, Error, ErrorKind, Payload, Result, Table, TableExt, async_trait};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// A table, its write and its writer in one. It logs what is called, and keeps what tasks saw.
#[derive(Clone)]
struct Scripted {
    stage: Stage,
    /// What each call of `commit` answers, the last one first.
    commits: Vec<&'static str>,
    log: Arc<Mutex<Vec<&'static str>>>,
    tasks: Arc<Mutex<Vec<Keys>>>,
    bounds: Arc<Mutex<Vec<i64>>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Keys(usize, Vec<i64>);

impl Payload for Keys {
    const KIND: &'static str = "scripted.keys";
}

fn batch(keys: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("k", Arc::new(Int64Array::from_iter_values(keys)) as ArrayRef)])
        .unwrap()
}

fn keys(batch: &RecordBatch) -> Vec<i64> {
    batch.column(0).as_primitive::<Int64Type>().values().to_vec()
}

impl Scripted {
    fn new(stage: Stage, commits: &[&'static str]) -> (Self, Arc<dyn Table>) {
        let commits = commits.iter().rev().copied().collect();
        let scripted = Self {
            stage,
            commits,
            log: Arc::default(),
            tasks: Arc::default(),
            bounds: Arc::default(),
        };
        (scripted.clone(), Arc::new(scripted))
    }
}

impl Table for Scripted {
    fn schema(&self) -> SchemaRef {
        batch([]).schema()
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }
}

#[async_trait]
impl BatchWrites for Scripted {
    async fn build(&self, _request: WriteRequest) -> Result<Write> {
        Ok(Write::new(self.clone()))
    }
}

#[async_trait]
impl BatchWrite for Scripted {
    type Writer = Self;

    fn writer(&self) -> Self {
        self.clone()
    }

    fn stages(&self) -> Vec<Stage> {
        vec![self.stage.clone()]
    }

    async fn plan(&mut self, input: &StageInput) -> Result<()> {
        *self.bounds.lock() = input.bounds.as_ref().map(keys).unwrap_or_default();
        Ok(())
    }

    async fn commit(mut self, messages: Vec<Keys>) -> Outcome<Self> {
        self.log.lock().push("commit");
        *self.tasks.lock() = messages;
        match self.commits.pop().unwrap() {
            "committed" => Outcome::Committed(Envelope::seal(&()).ok()),
            "rejected" => Outcome::Rejected(Error::invalid("no"), self),
            _ => Outcome::Unknown(Error::invalid("lost"), self),
        }
    }

    async fn abort(self, _messages: Vec<Keys>) -> Result<()> {
        self.log.lock().push("abort");
        Ok(())
    }
}

#[async_trait]
impl DataWriter for Scripted {
    type Spec = ();
    type Message = Keys;

    async fn write(&self, _spec: (), task: Task) -> Result<Keys> {
        Ok(Keys(task.id.index, task.input.map_ok(|batch| keys(&batch)).try_concat().await?))
    }

    async fn finish(&self, _receipt: &Envelope, task: Task) -> Result<()> {
        let Keys(index, again) = self.write((), task).await?;
        let is_same = self.tasks.lock().iter().any(|first| first.0 == index && first.1 == again);
        self.log.lock().push(if is_same { "finish" } else { "finish with other rows" });
        Err(Error::invalid("a failure here must not fail the write"))
    }
}

#[tokio::test]
async fn abort_follows_a_rejection_and_never_an_unknown_outcome() {
    let cases: [(&[_], _, &[_]); 5] = [
        (&["committed"], None, &["commit", "finish"]),
        (&["rejected"], Some(ErrorKind::Invalid), &["commit", "abort"]),
        (&["unknown", "committed"], None, &["commit", "commit", "finish"]),
        (&["unknown", "rejected"], Some(ErrorKind::Invalid), &["commit", "commit", "abort"]),
        (&["unknown"; 3], Some(ErrorKind::OutcomeUnknown), &["commit"; 3]),
    ];
    for (commits, error, calls) in cases {
        let (scripted, table) = Scripted::new(Stage::new("write").finishing(), commits);
        assert_eq!(
            table.write().append([batch(0..3)]).await.err().map(|error| error.kind()),
            error
        );
        assert_eq!(*scripted.log.lock(), calls);
    }
}

#[tokio::test]
async fn a_write_that_is_dropped_or_stopped_is_aborted() {
    let (scripted, table) = Scripted::new(Stage::new("write"), &[]);
    let endless =
        |write: WriteBuilder| write.stream(Mode::Append, table.schema(), stream::pending().boxed());
    let (stop, stopped) = tokio::sync::watch::channel(false);
    let (ended, _) = tokio::join!(
        endless(table.write().host(LocalHost::default().stopped_by(stopped))),
        async { stop.send(true) }
    );
    assert_eq!(ended.unwrap_err().to_string(), "interrupted; nothing was written");

    assert!(futures::poll!(Box::pin(endless(table.write()))).is_pending());
    tokio::task::yield_now().await;
    assert_eq!(*scripted.log.lock(), ["abort", "abort"]);
    assert_eq!(
        table.write().upsert([batch(0..3)]).await.unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

#[tokio::test]
async fn tasks_get_the_distribution_and_order_that_their_stage_asked_for() {
    let key = || vec!["k".to_string()];
    // Each key comes twice, and far apart.
    let input: Vec<_> = (0..20)
        .map(|part| batch((part * 500..part * 500 + 500).map(|n| n * 7919 % 5000)))
        .collect();
    for distribution in [Distribution::Ranges(key()), Distribution::Clustered(key())] {
        let stage = Stage::new("write")
            .distributed(distribution.clone())
            .ordered_by(key())
            .task_bytes(10_000);
        let (scripted, table) = Scripted::new(stage, &["committed"]);
        assert_eq!(table.write().append(input.clone()).await.unwrap().rows, 10_000);

        let (tasks, bounds) = (scripted.tasks.lock().clone(), scripted.bounds.lock().clone());
        assert_eq!(tasks.len(), 8);
        assert!(
            tasks.iter().all(|Keys(_, keys)| keys.is_sorted() && (600..2500).contains(&keys.len()))
        );
        assert_eq!(
            tasks.iter().map(|Keys(_, keys)| BTreeSet::from_iter(keys).len()).sum::<usize>(),
            5000
        );
        if distribution == Distribution::Ranges(key()) {
            let range_of = |key: &i64| bounds.partition_point(|bound| bound <= key);
            assert!(
                tasks
                    .iter()
                    .all(|Keys(index, keys)| keys.iter().all(|key| range_of(key) == *index))
            );
        }
    }
}

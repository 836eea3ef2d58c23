//! The tasks of a write: encoding rows, locking their entries, and committing those afterwards.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::write::{DataWriter, Mode, Task};
use connector_sdk::{BatchStream, Envelope, Error, ErrorKind, Result};
use connector_tikv_wire::import::Pair;
use connector_tikv_wire::kv::Mutation;
use futures::{StreamExt, TryStreamExt, stream};

use super::clashes::Ledger;
use super::encoding::Encoding;
use super::ids::Ids;
use super::merge::{self, Clash, Merger};
use super::spec::{Input, Locked, Plan, Receipt, Report, Spec, Step};
use super::{checks, greatest};
use crate::catalog::Definition;
use crate::cluster::{Cluster, Refusal, Snapshot, Sorted, Ticket};
use crate::error::{conflict, renamed};
use crate::rows::Rules;

const REQUESTS_AT_ONCE: usize = 2;
const ENOUGH_ROWS: usize = 4096;
const ENOUGH_BYTES: usize = 8 << 20;

pub(crate) struct TikvWriter {
    cluster: Arc<Cluster>,
    counters: Arc<tokio::sync::Mutex<()>>,
}

#[async_trait]
impl DataWriter for TikvWriter {
    type Spec = Spec;
    type Message = Report;

    async fn write(&self, spec: Spec, task: Task) -> Result<Report> {
        let counted = self.counting_for(&task);
        if let Some(book) = &spec.claims {
            book.claim(&self.cluster, spec.start_ts, spec.table.info.id, task.id).await?;
            if let Step::Prewrite(Some(ticket)) = &spec.step {
                self.cluster.check_alive(ticket).await?;
            }
        }
        let ended = tokio::select! {
            report = counted.run(&spec, task) => report,
            error = self.watch(&spec) => Err(error),
        };
        ended.map_err(|error| match &spec.called {
            Some(name) => renamed(error, spec.table.info.name.as_str(), name),
            None => error,
        })
    }

    async fn finish(&self, receipt: &Envelope, task: Task) -> Result<()> {
        let Receipt { start_ts, commit_ts } = receipt.open()?;
        let cluster = &self.cluster.counting_in(&task.metrics);
        let commit = |mutations: Vec<Mutation>| async move {
            let keys: Vec<_> = mutations.into_iter().map(|mutation| mutation.key).collect();
            cluster.commit_keys(start_ts, commit_ts, &keys).await
        };
        let unexpected = |_| Error::internal("the entries that were locked cannot be merged again");
        each_request(task.input, unexpected, commit).await.map(drop)
    }
}

impl TikvWriter {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, counters: Default::default() }
    }

    fn counting_for(&self, task: &Task) -> Self {
        Self { cluster: self.cluster.counting_in(&task.metrics), counters: self.counters.clone() }
    }

    async fn run(&self, spec: &Spec, mut task: Task) -> Result<Report> {
        let plan = match &spec.step {
            Step::Skip | Step::Prewrite(None) => return Ok(Report::default()),
            Step::Prewrite(Some(ticket)) => return self.prewrite(&spec.table, ticket, task).await,
            Step::PrewriteAll(ticket) => return self.prewrite_all(&spec.table, ticket, task).await,
            Step::Import(commit_ts) => return self.import(&spec.table, *commit_ts, task).await,
            Step::Fill(plan) | Step::Choose(plan, _) | Step::Encode(plan) => plan,
        };
        let snapshot = Snapshot::new(self.cluster.clone(), spec.start_ts);
        let mut encoding = self.encoding(spec, plan, &snapshot, &task)?;
        match (&spec.step, &plan.input) {
            (Step::Fill(_), Input::Rows(wanted)) => {
                while let Some(batch) = next(&mut task.input).await? {
                    let rows = encoding.new_rows(&batch).await?;
                    let left = greatest::thinned(
                        wanted,
                        &greatest::contenders(&encoding.rules, wanted, rows)?,
                    )?;
                    encoding.report.counts.skipped += (batch.num_rows() - left.num_rows()) as u64;
                    task.output.send(left)?;
                }
            }
            (Step::Choose(_, key), Input::Rows(wanted)) => {
                greatest::choose(&encoding, wanted, *key, task.input.try_collect().await?)?
            }
            (_, Input::Rows(wanted)) => {
                let mut ledger = Ledger::default();
                while let Some(batch) = next(&mut task.input).await? {
                    let rows = match greatest::column(wanted) {
                        Some(_) => greatest::winners(&encoding.rules, &batch)?,
                        None => encoding.new_rows(&batch).await?,
                    };
                    encoding.report.counts.skipped += (batch.num_rows() - rows.len()) as u64;
                    match matches!(wanted.mode, Mode::Append | Mode::Overwrite(_))
                        || wanted.keys.is_empty()
                    {
                        true => encoding.insert(rows).await?,
                        false => ledger.play(&mut encoding, wanted, rows).await?,
                    }
                }
                ledger.settle(&mut encoding, wanted).await?;
                if let (Some(sweep), 0) = (&plan.sweep, task.id.index) {
                    sweep.run(&mut encoding).await?;
                }
            }
            (_, Input::Changes(clauses)) => {
                while let Some(batch) = next(&mut task.input).await? {
                    for changes in clauses.split(&batch)? {
                        encoding.apply(changes).await?;
                    }
                }
            }
        }
        Ok(encoding.finish())
    }

    fn encoding<'a>(
        &'a self,
        spec: &'a Spec,
        plan: &'a Plan,
        snapshot: &'a Snapshot,
        task: &Task,
    ) -> Result<Encoding<'a>> {
        Ok(Encoding {
            rules: Rules::new(spec.table.clone(), plan.clock.zone.clone())?,
            ids: Ids {
                cluster: &self.cluster,
                table: &spec.table,
                turn: &self.counters,
                seed: spec.start_ts,
                greatest_given: 0,
                report: Default::default(),
            },
            output: task.output.clone(),
            metrics: task.metrics.clone(),
            page: Default::default(),
            report: Default::default(),
            spans: Default::default(),
            plan,
            snapshot,
        })
    }

    async fn prewrite(&self, table: &Definition, ticket: &Ticket, task: Task) -> Result<Report> {
        let lock = |mutations: Vec<_>| async move { self.lock(table, ticket, &mutations).await };
        let locked = each_request(task.input, |clash| clash.named(table), lock).await?;
        Ok(Report::of(table, task.id, locked))
    }

    async fn prewrite_all(
        &self,
        table: &Definition,
        ticket: &Ticket,
        task: Task,
    ) -> Result<Report> {
        let mut mutations = Vec::new();
        let locked = merged(task.input, table, |more| mutations.extend(more)).await?;
        self.lock(table, ticket, &mutations).await?;
        let keys = mutations.into_iter().map(|mutation| mutation.key).collect();
        Ok(Report::of(table, task.id, Locked { keys, ..locked }))
    }

    async fn lock(
        &self,
        table: &Definition,
        ticket: &Ticket,
        mutations: &[Mutation],
    ) -> Result<()> {
        let value = |key| mutations.iter().find(|it| it.key == key).map_or(&[][..], |it| &it.value);
        self.cluster.prewrite(ticket, mutations).await.map_err(|refusal| match refusal {
            Refusal::Exists(key) => merge::duplicate(table, &key, value(key.clone())),
            Refusal::Conflict(key) => {
                let entry = merge::entry(table, &key, value(key.clone()));
                conflict(format!("another transaction wrote {entry}; nothing was written"))
            }
            Refusal::Other(error) => error,
        })
    }

    async fn import(&self, table: &Definition, commit_ts: u64, task: Task) -> Result<Report> {
        let pair = |Mutation { key, value, .. }| Pair { key, value };
        let mut pairs = Sorted::new(commit_ts);
        let add = |more: Vec<_>| pairs.extend(more.into_iter().map(pair));
        let locked = merged(task.input, table, add).await?;
        let locked = Locked { checksum: pairs.checksum, ..locked };
        self.cluster.import(pairs).await.map(|()| Report::of(table, task.id, locked))
    }

    /// Ends only when the write can no longer commit. The commit checks all this again.
    async fn watch(&self, spec: &Spec) -> Error {
        loop {
            // On each second of the clock, so that a run of short tasks is watched too.
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
            tokio::time::sleep(Duration::from_secs(now.as_secs() + 1) - now).await;
            let checked = async {
                let now = Snapshot::beside(
                    self.cluster.clone(),
                    self.cluster.timestamp().await?,
                    spec.start_ts,
                );
                checks::unchanged(&now, &spec.table, spec.system.as_deref()).await?;
                match &spec.step {
                    Step::Prewrite(Some(ticket)) => self.cluster.check_alive(ticket).await,
                    _ => Ok(()),
                }
            };
            if let Err(error) = checked.await
                && error.kind() == ErrorKind::Conflict
            {
                return error;
            }
        }
    }
}

/// The next rows. Each batch costs requests, for ids and stored rows, so small ones are joined.
async fn next(input: &mut BatchStream) -> Result<Option<RecordBatch>> {
    let (mut batches, mut rows, mut bytes) = (Vec::new(), 0, 0);
    while rows < ENOUGH_ROWS && (rows == 0 || bytes < ENOUGH_BYTES) {
        let Some(batch) = input.try_next().await? else {
            *input = stream::empty().boxed();
            break;
        };
        (rows, bytes) = (rows + batch.num_rows(), bytes + batch.get_array_memory_size());
        batches.extend((batch.num_rows() > 0).then_some(batch));
    }
    match &batches[..] {
        [first, _, ..] => Ok(Some(concat_batches(first.schema_ref(), &batches)?)),
        _ => Ok(batches.pop()),
    }
}

/// Merges a range's entries, and gives all the mutations to `take`.
async fn merged(
    mut input: BatchStream,
    table: &Definition,
    mut take: impl FnMut(Vec<Mutation>),
) -> Result<Locked> {
    let mut merger = Merger::default();
    loop {
        let batch = input.try_next().await?;
        take(merger.merge(batch.as_ref()).map_err(|clash| clash.named(table))?);
        if batch.is_none() {
            return Ok(merger.locked);
        }
        // This is all computing, and the heartbeat may be on the same thread.
        tokio::task::yield_now().await;
    }
}

/// Merges a range's entries, and has `send` take the mutations a request at a time.
async fn each_request<F: Future<Output = Result<()>>>(
    input: BatchStream,
    named: impl Fn(Clash) -> Error,
    send: impl Fn(Vec<Mutation>) -> F,
) -> Result<Locked> {
    let mut merger = Merger::default();
    let requests = input.map_ok(Some).chain(stream::iter([Ok(None)])).map(|batch| {
        let requests = merge::requests(merger.merge(batch?.as_ref()).map_err(&named)?);
        Ok::<_, Error>(stream::iter(requests).map(Ok))
    });
    requests.try_flatten().try_for_each_concurrent(REQUESTS_AT_ONCE, send).await?;
    Ok(merger.locked)
}

//! The tasks of a write: encoding rows, locking their entries, and committing those afterwards.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::arrow::array::{ArrayRef, AsArray, Decimal128Array, RecordBatch};
use connector_sdk::arrow::compute::{max_binary, min_binary};
use connector_sdk::write::{DataWriter, Task};
use connector_sdk::{Envelope, Error, ErrorKind, Payload, Result, Value, eval};
use connector_tikv_format::key::{KeyDescription, describe};
use connector_tikv_format::schema::ColumnInfo;
use connector_tikv_format::{Entries, TableEncoder};
use connector_tikv_wire::kv::Mutation;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{entries, fill};
use crate::catalog::{Counter, Definition};
use crate::cluster::{Cluster, KeyRange, Refusal, Ticket, key_after};
use crate::error::{FromFormat, conflict};

const REQUESTS_AT_ONCE: usize = 2;
/// TiDB's own default limit, which leaves room in a Raft entry of 8 MiB.
const LARGEST_ENTRY: usize = 6 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Spec {
    Encode { table: Arc<Definition>, now: i64, beside_tidb: bool },
    Prewrite { table: Arc<Definition>, ticket: Ticket },
}

impl Payload for Spec {
    const KIND: &'static str = "tikv.spec";
}

/// Where the keys that a task encoded lie: its records, and then each index's entries.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Spans(pub Vec<KeyRange>);

impl Payload for Spans {
    const KIND: &'static str = "tikv.spans";
}

#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub start_ts: u64,
    pub commit_ts: u64,
}

impl Payload for Receipt {
    const KIND: &'static str = "tikv.receipt";
}

pub(crate) struct TikvWriter {
    cluster: Arc<Cluster>,
    /// Tasks in one process take turns at a counter, where they would only conflict.
    counters: tokio::sync::Mutex<()>,
}

#[async_trait]
impl DataWriter for TikvWriter {
    type Spec = Spec;
    type Message = Spans;

    async fn write(&self, spec: Spec, task: Task) -> Result<Spans> {
        match spec {
            Spec::Encode { table, now, beside_tidb } => {
                self.encode(&table, now, beside_tidb, task).await
            }
            Spec::Prewrite { table, ticket } => {
                self.prewrite(&table, &ticket, task).await.map(|()| Spans::default())
            }
        }
    }

    async fn finish(&self, receipt: &Envelope, task: Task) -> Result<()> {
        let Receipt { start_ts, commit_ts } = receipt.open()?;
        let requests = task
            .input
            .map(|batch| Ok::<_, Error>(stream::iter(entries::keys(&batch?)?).map(Ok)))
            .try_flatten();
        let commit = |keys: Vec<Bytes>| async move {
            self.cluster.commit_keys(start_ts, commit_ts, &keys).await
        };
        requests.try_for_each_concurrent(REQUESTS_AT_ONCE, commit).await
    }
}

impl TikvWriter {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, counters: Default::default() }
    }

    async fn encode(
        &self,
        table: &Definition,
        now: i64,
        beside_tidb: bool,
        mut task: Task,
    ) -> Result<Spans> {
        let encoder = TableEncoder::new(&table.info, table.new_collations).sdk()?;
        let mut spans = Spans::default();
        while let Some(batch) = task.input.try_next().await? {
            let rows = batch.num_rows();
            if rows == 0 {
                continue;
            }
            let mut columns = Vec::new();
            for column in &table.info.columns {
                let values = match batch.column_by_name(column.name.as_str()) {
                    given if column.is_auto_increment() => {
                        self.auto_increment(table, column, given, rows, beside_tidb).await
                    }
                    Some(given) => Ok(given.clone()),
                    None => fill::now(column, now, rows),
                };
                let stored = values.and_then(|values| fill::stored(column, &values));
                columns.push(stored.map_err(|error| {
                    error.context(format!("column {} of {table}", column.name))
                })?);
            }
            let encoded = encoder.encode(&columns, &self.row_ids(table, rows).await?).sdk();
            let encoded = encoded.map_err(|error| error.context(format!("table {table}")))?;
            check_sizes(table, &encoded)?;
            // Each index goes on by itself, so that rows which came in key order stay so.
            let encoded = entries::to_batch(encoded)?;
            for part in 0..encoder.entries_per_row() {
                let entries = encoded.slice(part * rows, rows);
                spans.cover(part, &entries);
                task.output.send(entries)?;
            }
            tokio::task::yield_now().await;
        }
        Ok(spans)
    }

    async fn row_ids(&self, table: &Definition, rows: usize) -> Result<Vec<i64>> {
        if !table.info.has_row_id() {
            return Ok(Vec::new());
        }
        // The bits above are the shard, which may be left at zero.
        let greatest = i64::MAX.cast_unsigned() >> table.info.max_shard_row_id_bits.min(62);
        let take = |last: u64| match last.checked_add(rows as u64).filter(|end| *end <= greatest) {
            Some(end) => Ok(((last + 1..=end).map(u64::cast_signed).collect(), end)),
            None => {
                Err(Error::new(ErrorKind::Limit, format!("table {table} has run out of row ids")))
            }
        };
        let _turn = self.counters.lock().await;
        Counter::of_row_ids(table).advance(&self.cluster, take).await
    }

    /// Gives the next id to each row with NULL or 0. An id that is given raises the counter.
    async fn auto_increment(
        &self,
        table: &Definition,
        column: &ColumnInfo,
        given: Option<&ArrayRef>,
        rows: usize,
        beside_tidb: bool,
    ) -> Result<ArrayRef> {
        let to = column.field_type.arrow_type();
        let given = given.map(|given| eval::cast(given, &to)).transpose()?;
        let explicit = |row| match given.as_ref().map(|given| Value::at(given, row)) {
            Some(Value::Integer(id)) if id != 0 => Some(id),
            _ => None,
        };
        let explicit: Vec<_> = (0..rows).map(explicit).collect();
        if beside_tidb && explicit.iter().any(Option::is_some) {
            return Err(Error::unsupported(
                "giving AUTO_INCREMENT ids is not supported beside TiDB, which may have cached them",
            ));
        }
        let take = |last: u64| {
            let mut last = i128::from(last);
            let next = |id: &Option<i128>| {
                let id = id.unwrap_or(last + 1);
                last = last.max(id);
                id
            };
            let ids = Decimal128Array::from_iter_values(explicit.iter().map(next))
                .with_precision_and_scale(38, 0)?;
            Ok((eval::cast(&(Arc::new(ids) as ArrayRef), &to)?, last as u64))
        };
        let _turn = self.counters.lock().await;
        Counter::of_auto_increment(table).advance(&self.cluster, take).await
    }

    async fn prewrite(&self, table: &Definition, ticket: &Ticket, task: Task) -> Result<()> {
        let mut last = Bytes::new();
        let requests = task.input.map(|batch| {
            let requests = entries::mutations(&batch?)?;
            for Mutation { key, .. } in requests.iter().flatten() {
                match key.cmp(&last) {
                    std::cmp::Ordering::Greater => last = key.clone(),
                    std::cmp::Ordering::Equal => {
                        return Err(named(table, Refusal::Exists(key.clone())));
                    }
                    std::cmp::Ordering::Less => {
                        return Err(Error::internal("a task's keys are not in order"));
                    }
                }
            }
            Ok(stream::iter(requests).map(Ok))
        });
        let lock = |mutations: Vec<Mutation>| async move {
            self.cluster.prewrite(ticket, &mutations).await.map_err(|refusal| named(table, refusal))
        };
        requests.try_flatten().try_for_each_concurrent(REQUESTS_AT_ONCE, lock).await
    }
}

impl Spans {
    fn cover(&mut self, part: usize, entries: &RecordBatch) {
        let keys = entries.column(0).as_binary::<i32>();
        let (Some(least), Some(greatest)) = (min_binary(keys), max_binary(keys)) else { return };
        let (start, end) = (Bytes::copy_from_slice(least), key_after(greatest));
        match self.0.get_mut(part) {
            Some(span) => *span = start.min(span.start.clone())..end.max(span.end.clone()),
            None => self.0.push(start..end),
        }
    }
}

fn check_sizes(table: &Definition, entries: &Entries) -> Result<()> {
    let sizes = entries.keys.offsets().lengths().zip(entries.values.offsets().lengths());
    match sizes.map(|(key, value)| key + value).find(|size| *size > LARGEST_ENTRY) {
        Some(size) => Err(Error::new(
            ErrorKind::Limit,
            format!("a row of {table} takes {size} bytes, and the limit is {LARGEST_ENTRY}"),
        )),
        None => Ok(()),
    }
}

/// Names the key as its table's user knows it.
fn named(table: &Definition, refusal: Refusal) -> Error {
    let (Refusal::Exists(key) | Refusal::Conflict(key)) = &refusal else { return refusal.into() };
    let Ok(KeyDescription { key_name, entry }) = describe(&table.info, key) else {
        return refusal.into();
    };
    let entry = format!("entry '{entry}' for key '{}.{key_name}'", table.info.name);
    match refusal {
        Refusal::Exists(_) => Error::new(ErrorKind::Duplicate, format!("Duplicate {entry}")),
        _ => conflict(format!("another transaction wrote {entry}; nothing was written")),
    }
}

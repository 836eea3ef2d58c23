//! A scan is one SELECT. The SDK writes it, and [`Meanings`] says what SQLite can be trusted with.

use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::{DataType, Field, SchemaRef};
use connector_sdk::expr::SortKey;
use connector_sdk::scan::*;
use connector_sdk::sql::{Select, Statement, Syntax};
use connector_sdk::{BatchStream, Error, Result, async_trait, eval};
use futures::{FutureExt, StreamExt, stream};
use rusqlite::{Connection, Rows};
use tokio::sync::mpsc;

use super::snapshot::ended;
use super::table::{Column, SqliteTable};
use super::values::{Builder, storage, to_sql};
use super::{MAIN, Snapshot, failed};

const BATCH_ROWS: usize = 2048;
const BATCH_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Meanings(Arc<[Column]>);

impl Syntax for Meanings {
    fn compares(&self, data_type: &DataType) -> bool {
        storage(data_type).is_some()
    }

    fn column(&self, field: &Field) -> String {
        let name = self.quote(field.name());
        let value = match Column::among(&self.0, field) {
            Some(Column { kind: Some(_), is_enforced: true, .. }) => name,
            Some(Column { kind: Some(kind), .. }) => {
                format!("checked({name}, '{kind}', '{}')", name.replace('\'', "''"))
            }
            _ => format!("CAST({name} AS TEXT)"),
        };
        // The column may have been declared NOCASE.
        if field.data_type().is_string() { format!("{value} COLLATE BINARY") } else { value }
    }

    fn like(&self, text: &str, pattern: &str) -> Option<String> {
        Some(format!("exact_like({text}, {pattern})"))
    }

    fn sum(&self, data_type: &DataType) -> Option<&'static str> {
        data_type.is_integer().then_some("exact_sum")
    }
}

struct SqliteScan {
    snapshot: Snapshot,
    select: Select<Meanings>,
}

impl Reads for SqliteTable {
    fn scan_builder(&self) -> Box<dyn ScanBuilder> {
        let meanings = Meanings(self.columns.clone());
        let select = Select::new(meanings, &[MAIN, &self.name], self.schema.clone());
        Box::new(SqliteScan { snapshot: self.snapshot.clone(), select })
    }
}

#[async_trait]
impl ScanBuilder for SqliteScan {
    fn filters(&mut self) -> Option<&mut dyn PushFilters> {
        Some(&mut self.select)
    }

    fn aggregate(&mut self) -> Option<&mut dyn PushAggregate> {
        Some(&mut self.select)
    }

    fn top_n(&mut self) -> Option<&mut dyn PushTopN> {
        Some(&mut self.select)
    }

    fn limit(&mut self) -> Option<&mut dyn PushLimit> {
        Some(&mut self.select)
    }

    fn columns(&mut self) -> Option<&mut dyn PushColumns> {
        Some(&mut self.select)
    }

    async fn build(self: Box<Self>) -> Result<Box<dyn Scan>> {
        Ok(self)
    }
}

#[async_trait]
impl Scan for SqliteScan {
    async fn batch(&self) -> Result<Batch> {
        Batch::new(self.snapshot.clone(), [self.select.statement()?])
    }

    fn describe(&self) -> String {
        self.select.statement().map(|statement| statement.text).unwrap_or_default()
    }

    fn ordering(&self) -> Vec<SortKey> {
        self.select.ordering()
    }
}

/// A batch, or `None` for the end. A channel that closes without that has lost its thread.
type Sender = mpsc::Sender<Result<Option<RecordBatch>>>;

#[async_trait]
impl Reader for Snapshot {
    type Partition = Statement;

    async fn read(&self, statement: Statement, metrics: Metrics) -> Result<BatchStream> {
        let (snapshot, (sender, receiver)) = (self.clone(), mpsc::channel(1));
        self.spawn(|connection| {
            let job = async move {
                let sent = send_rows(&snapshot, connection, &statement, &sender, &metrics).await;
                let _ = sender.send(sent.map(|()| None)).await;
            };
            job.boxed_local()
        })?;
        let batches = stream::try_unfold(receiver, |mut receiver| async {
            let next = receiver.recv().await.ok_or_else(|| ended(()))?;
            Ok(next?.map(|batch| (batch, receiver)))
        });
        Ok(batches.boxed())
    }
}

async fn send_rows(
    snapshot: &Snapshot,
    connection: &Connection,
    statement: &Statement,
    sender: &Sender,
    metrics: &Metrics,
) -> Result<()> {
    let parameters = statement.parameters.iter().map(|constant| to_sql(constant.value()));
    let parameters = rusqlite::params_from_iter(parameters.collect::<Result<Vec<_>>>()?);
    let mut query = connection.prepare(&statement.text).map_err(failed)?;
    let mut rows = query.query(parameters).map_err(failed)?;
    loop {
        let watched = sender.clone();
        *snapshot.is_unwanted.lock() = Some(Box::new(move || watched.is_closed()));
        let batch = next_batch(&mut rows, &statement.schema);
        *snapshot.is_unwanted.lock() = None;
        let (batch, is_last) = batch?;
        metrics.add("rows", batch.num_rows() as u64);
        if sender.send(Ok(Some(batch))).await.is_err() || is_last {
            return Ok(());
        }
    }
}

/// Also says whether the rows have ended.
fn next_batch(rows: &mut Rows, schema: &SchemaRef) -> Result<(RecordBatch, bool)> {
    let mut columns: Vec<_> = schema.fields().iter().map(|field| Builder::new(field)).collect();
    let (mut count, mut bytes) = (0, 0);
    let is_last = loop {
        if count == BATCH_ROWS || bytes >= BATCH_BYTES {
            break false;
        }
        let Some(row) = rows.next().map_err(failed)? else { break true };
        count += 1;
        for (at, column) in columns.iter_mut().enumerate() {
            let value = row.get_ref(at).map_err(failed)?;
            bytes += value.as_bytes().map_or(0, <[u8]>::len);
            column
                .push(value)
                .map_err(|error| Error::invalid(error).context(schema.field(at).name()))?;
        }
    };
    let columns =
        columns.into_iter().zip(schema.fields()).map(|(column, field)| column.finish(field));
    Ok((eval::batch_of(schema.clone(), columns.collect::<Result<_>>()?, count)?, is_last))
}

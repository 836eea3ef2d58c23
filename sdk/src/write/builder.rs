//! Writing with no engine.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::{StreamExt, stream};

use super::{
    Duplicates, Epoch, LocalHost, LocalRows, Mode, Written, plan_epoch, plan_settling, run,
};
use crate::expr::Unbound;
use crate::{BatchStream, Error, Result, Table};

/// A write to one table, from [`TableExt::write`](crate::TableExt::write). It commits by itself.
///
/// Columns are matched by name, and every batch must have the same ones. Errors and cancellation
/// are as for [`run`].
#[must_use]
pub struct WriteBuilder {
    table: Arc<dyn Table>,
    host: LocalHost,
    epoch: Option<Epoch>,
    duplicates: Duplicates,
}

impl WriteBuilder {
    pub(crate) fn new(table: Arc<dyn Table>) -> Self {
        Self { table, host: LocalHost::default(), epoch: None, duplicates: Duplicates::Refused }
    }

    /// Runs on `host`, to set the memory limit or to see progress.
    pub fn host(self, host: LocalHost) -> Self {
        Self { host, ..self }
    }

    /// Makes it one epoch of a [`StreamingWrite`](super::StreamingWrite).
    pub fn epoch(self, epoch: Epoch) -> Self {
        Self { epoch: Some(epoch), ..self }
    }

    /// Says what happens to rows of the input that share a key. By default they are an error.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates, ..self }
    }

    /// Writes with [`Mode::Append`].
    pub async fn append(self, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Written> {
        self.batches(Mode::Append, batches.into_iter().collect()).await
    }

    /// Writes with [`Mode::Upsert`].
    pub async fn upsert(self, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Written> {
        self.batches(Mode::Upsert, batches.into_iter().collect()).await
    }

    /// Writes with [`Mode::Replace`].
    pub async fn replace(self, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Written> {
        self.batches(Mode::Replace, batches.into_iter().collect()).await
    }

    /// Writes with [`Mode::Overwrite`].
    pub async fn overwrite(
        self,
        filter: Option<Unbound>,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Written> {
        let filter = filter.map(|filter| filter.bind_filter(&self.table.schema())).transpose()?;
        self.batches(Mode::Overwrite(filter), batches.into_iter().collect()).await
    }

    /// Writes a stream of batches that have the columns of `schema`. An error in the stream aborts
    /// the write.
    pub async fn stream(self, mode: Mode, schema: SchemaRef, rows: BatchStream) -> Result<Written> {
        let (write, assigner) = match self.epoch {
            Some(_) if self.duplicates != Duplicates::Refused => {
                return Err(Error::unsupported("an epoch cannot choose among rows with one key"));
            }
            Some(epoch) => plan_epoch(self.table.as_ref(), &schema, mode, epoch).await?,
            None => {
                plan_settling(self.table.as_ref(), &schema, mode, self.duplicates, false).await?
            }
        };
        // Columns are taken by position from here on, so a batch in another order must not pass.
        let rows = rows.map(move |batch| {
            let batch = batch?;
            let names = |schema: &SchemaRef| {
                schema.fields().iter().map(|f| f.name().clone()).collect::<Vec<_>>()
            };
            let (wanted, got) = (names(&schema), names(batch.schema_ref()));
            if wanted != got {
                return Err(Error::invalid(format!(
                    "expected a batch of {wanted:?}, but got one of {got:?}"
                )));
            }
            Ok(batch)
        });
        run(&self.host, write, LocalRows::new([assigner.apply(rows.boxed())])).await
    }

    async fn batches(self, mode: Mode, batches: Vec<RecordBatch>) -> Result<Written> {
        let schema = batches.first().map_or_else(|| self.table.schema(), RecordBatch::schema);
        self.stream(mode, schema, stream::iter(batches).map(Ok).boxed()).await
    }
}

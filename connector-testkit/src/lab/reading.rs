//! A scan taken step by step, so that checks see what the connector itself returns.

use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::scan::*;
use connector_sdk::{Envelope, Result, Table};
use futures::TryStreamExt;

use crate::outcome::{Checked, During};

/// A scan that is planned, and not yet read.
pub(crate) struct Reading {
    pub remaining: Remaining,
    pub decisions: Vec<Decision>,
    pub scan: Box<dyn Scan>,
    pub batch: Batch,
}

impl Reading {
    pub async fn of(table: &Arc<dyn Table>, request: &ScanRequest) -> Result<Self> {
        let Negotiated { builder, remaining, decisions, .. } =
            negotiate(table.as_ref(), request, Pushdown::On)?;
        let scan = builder.build().await?;
        Ok(Self { remaining, decisions, batch: scan.batch().await?, scan })
    }

    pub async fn whole(table: &Arc<dyn Table>) -> Result<Self> {
        Self::of(table, &ScanRequest::default()).await
    }

    /// The answers to offers of one kind, as [`Decision::kind`] names it.
    pub fn verdicts<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Verdict> {
        self.decisions.iter().filter(move |made| made.kind == kind).map(|made| &made.verdict)
    }

    pub async fn partition(&self, partition: &Envelope) -> Result<Vec<RecordBatch>> {
        self.batch.reader.read_any(partition, Metrics::default()).await?.try_collect().await
    }

    /// The batches of each partition, read one after another.
    pub async fn partitions(&self) -> Result<Vec<Vec<RecordBatch>>> {
        let mut all = Vec::new();
        for partition in &self.batch.partitions {
            all.push(self.partition(partition).await?);
        }
        Ok(all)
    }

    /// The batches as one, with the columns that the host needs.
    pub fn joined(&self, batches: &[RecordBatch]) -> Checked<RecordBatch> {
        let conformed = batches.iter().map(|batch| self.remaining.conform(batch));
        let conformed = conformed.collect::<Result<Vec<_>>>().during("the columns of a batch")?;
        Ok(concat_batches(&self.remaining.input, &conformed)?)
    }

    pub async fn rows(&self) -> Checked<RecordBatch> {
        self.joined(&self.partitions().await?.concat())
    }
}

//! The write that fills a [`Draft`] by import and verifies it, and whose commit publishes it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use connector_sdk::arrow::array::ArrayRef;
use connector_sdk::arrow::datatypes::{Field, Schema, SchemaRef};
use connector_sdk::write::*;
use connector_sdk::{Envelope, Error, ErrorKind, Result, Scalar, Table};
use connector_tikv_format::key::{record_prefix, table_prefix};
use tokio::sync::watch;

use super::coordinator::TikvWrite;
use super::pending::Admission;
use super::spec::{Report, Spec, Step};
use super::{TikvWriter, checks};
use crate::catalog::{Draft, TikvTable};
use crate::cluster::{Checksum, Cluster, Snapshot, prefix_range};

/// A draft as its user sees it: a table under its future name, which takes one append.
pub(crate) struct Staged {
    table: TikvTable,
    draft: Arc<Draft>,
    is_written: AtomicBool,
}

impl Staged {
    pub fn new(table: TikvTable, draft: Draft) -> Self {
        Self { table, draft: draft.into(), is_written: false.into() }
    }
}

impl Table for Staged {
    fn name(&self) -> String {
        self.draft.name.to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn primary_key(&self) -> Vec<String> {
        self.table.primary_key()
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }

    fn assignment(&self, column: &Field) -> Assignment {
        self.table.assignment(column)
    }

    fn cast(&self, column: &Field, values: &ArrayRef) -> Result<ArrayRef> {
        self.table.cast(column, values)
    }

    fn default_value(&self, column: &Field) -> Result<Scalar> {
        self.table.default_value(column)
    }
}

#[async_trait]
impl BatchWrites for Staged {
    fn settles(&self, duplicates: &Duplicates) -> bool {
        *duplicates != Duplicates::InOrder
    }

    async fn build(&self, request: WriteRequest) -> Result<Write> {
        if request.joint {
            return Err(Error::unsupported("a bulk load cannot commit together with other writes"));
        } else if self.is_written.swap(true, Ordering::Relaxed) {
            return Err(Error::invalid(format!(
                "the bulk load of {} takes one write",
                self.name()
            )));
        }
        let write = match self.table.write_rows(request, Admission::Blind).await {
            Ok(write) => write,
            Err(error) => return Err(self.draft.fail(error).await),
        };
        let (draft, _open) = (self.draft.clone(), self.table.transaction.catalog.delay_closing());
        Ok(Write::new(BulkLoad { write, draft, entries: None, is_in_doubt: false, _open }))
    }
}

struct BulkLoad {
    write: TikvWrite,
    draft: Arc<Draft>,
    /// How many entries the owners of the keys got, once they have been imported.
    entries: Option<u64>,
    /// Whether a rename was sent that may yet happen.
    is_in_doubt: bool,
    _open: watch::Receiver<()>,
}

impl BulkLoad {
    async fn step(&mut self, input: &StageInput) -> Result<Step> {
        // A late first attempt could store other entries after they had been verified.
        if input.may_repeat {
            return Err(Error::unsupported("a bulk load cannot run on a host that repeats tasks"));
        }
        if let Some(step) = self.write.encoding_step(input.stage) {
            return Ok(step);
        }
        let cluster = self.write.cluster_for(input);
        if self.entries.is_some() {
            let reports = input.messages.iter().map(Envelope::open).collect::<Result<_>>()?;
            return self.verify(cluster, &reports).await.map(|()| Step::Skip);
        }
        self.write.make_room(input).await?;
        self.entries = Some(input.size.unwrap_or_default().rows);
        cluster.timestamp().await.map(Step::Import)
    }

    /// Fails unless the stores hold just what the tasks sent, and that is all that was encoded.
    async fn verify(&self, cluster: Arc<Cluster>, reports: &Vec<Report>) -> Result<()> {
        let TikvTable { definition: table, transaction, .. } = &self.write.table;
        let (mut sent, mut entries, mut ranges) = (Checksum::default(), 0, HashSet::new());
        for part in reports.iter().flat_map(|report| &report.locked) {
            sent.merge(part.checksum);
            entries += if ranges.insert(part.range) { part.entries } else { 0 };
        }
        if Some(entries) != self.entries {
            return Err(Error::internal("not each range of keys was imported"));
        }
        let now = Snapshot::new(cluster.clone(), cluster.timestamp().await?);
        let ids = || table.info.physical_ids().into_iter().chain([table.info.id]);
        let records = ids().map(|id| prefix_range(record_prefix(id))).collect();
        let indexes = ids().map(|id| table_prefix(id).into()..record_prefix(id).into()).collect();
        let (mut stored, indexes) = tokio::try_join!(now.checksum(records), now.checksum(indexes))?;
        let (rows, given) = (stored.pairs, self.write.counts(reports).unwrap_or_default().inserted);
        stored.merge(indexes);
        if (rows, stored) != (given, sent) {
            return Err(Error::internal(format!(
                "table {table} was not published, because TiKV does not hold what was sent: \
                 {rows} rows with {stored:?}, and not {given} with {sent:?}"
            )));
        }
        checks::unchanged(&now, table, transaction.pending.system().map(|it| &**it)).await
    }

    async fn publish(&mut self, reports: &[Report]) -> Result<()> {
        let table = &self.write.table;
        let published = self.draft.publish(table.definition.info.id).await;
        self.is_in_doubt |= matches!(&published, Err(it) if it.kind() == ErrorKind::OutcomeUnknown);
        if published.is_ok() && table.transaction.is_beside_tidb() {
            let parts = reports.iter().flat_map(|report| &report.locked);
            table
                .transaction
                .catalog
                .count_rows(parts.map(|it| (it.range.0, &it.rows)).collect())
                .await;
        }
        published
    }
}

#[async_trait]
impl BatchWrite for BulkLoad {
    type Writer = TikvWriter;

    fn writer(&self) -> TikvWriter {
        self.write.writer()
    }

    fn stages(&self) -> Vec<Stage> {
        let import = Stage::new("import").passing_on(Schema::empty().into());
        // Verifying is a stage, and not part of the commit, so that a load can be stopped during it.
        [self.write.stages_before(import), vec![Stage::new("verify")]].concat()
    }

    async fn plan(&mut self, input: &StageInput) -> Result<Spec> {
        let step = self.step(input).await.map_err(|error| self.draft.named(error))?;
        Ok(Spec { called: Some(self.draft.name.table.clone()), ..self.write.spec(step, None) })
    }

    fn counts(&self, reports: &Vec<Report>) -> Option<Counts> {
        self.write.counts(reports)
    }

    async fn commit(mut self, reports: Vec<Report>) -> Outcome<Self> {
        match self.publish(&reports).await.map_err(|error| self.draft.named(error)) {
            Ok(()) => Outcome::Committed(None),
            Err(error) if self.is_in_doubt => {
                // A DROP would now race with the rename.
                self.draft.leave().await;
                Outcome::Unknown(error, self)
            }
            Err(error) => Outcome::Rejected(error, self),
        }
    }

    async fn abort(self, _reports: Vec<Report>) -> Result<()> {
        self.draft.discard().await
    }
}

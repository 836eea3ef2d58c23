//! One write's stages, and what is done between them.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::arrow::array::AsArray;
use connector_sdk::write::{
    BatchWrite, Counts, Distribution, Duplicates, Outcome, Stage, StageInput,
};
use connector_sdk::{Envelope, Error, Result};
use connector_tikv_format::key::table_prefix;

use super::spec::{Input, Plan, Report, Spec, Step};
use super::{Pending, TikvWriter, entries, ids};
use crate::catalog::TikvTable;
use crate::cluster::Ticket;

pub(super) struct TikvWrite {
    table: TikvTable,
    plan: Arc<Plan>,
    /// The stages that choose among duplicates, which come first.
    choosing: Vec<Stage>,
}

impl TikvWrite {
    pub fn new(table: TikvTable, plan: Plan, choosing: Vec<Stage>) -> Self {
        Self { table, plan: plan.into(), choosing }
    }

    fn pending(&self) -> &Pending {
        &self.table.transaction.pending
    }

    /// All that comes between the encoding of the last row and the first lock.
    async fn prepare(&self, input: &StageInput) -> Result<Option<Ticket>> {
        let reports = input.messages.iter().map(Envelope::open).collect::<Result<Vec<Report>>>()?;
        if self.plan.sweep.is_some() && reports.iter().filter(|it| it.has_swept).count() != 1 {
            return Err(Error::internal("not one task deleted the rows that are overwritten"));
        }
        self.pending().grow(reports.iter().map(|it| it.size).sum(), self.plan.size_limit).await?;
        ids::secure(&self.table, reports.iter().map(|report| &report.ids)).await?;
        let (table, counts) = (&self.table.definition, total(&reports));
        let bounds =
            input.bounds.iter().flat_map(|bounds| bounds.column(0).as_binary::<i32>()).flatten();
        let mut keys: Vec<_> = bounds.map(Bytes::copy_from_slice).collect();
        // Rows that are changed where they lie have their regions already.
        if !keys.is_empty() && counts.inserted > counts.updated + counts.deleted {
            keys.push(table_prefix(table.info.id).into());
            keys.sort();
            self.pending().cluster().split_and_scatter(&keys, table.info.id.to_string()).await;
        }
        let spans = reports.into_iter().flat_map(|report| report.spans).collect();
        self.pending().prepare(table, spans, input.size.unwrap_or_default().rows).await
    }
}

fn total(reports: &[Report]) -> Counts {
    let mut counts = Counts::default();
    reports.iter().for_each(|report| counts += report.counts);
    let repeated = reports.iter().flat_map(|it| &it.locked).map(|it| it.repeated_deletes).sum();
    Counts { deleted: counts.deleted.saturating_sub(repeated), ..counts }
}

#[async_trait]
impl BatchWrite for TikvWrite {
    type Writer = TikvWriter;

    fn writer(&self) -> TikvWriter {
        TikvWriter::new(self.pending().cluster().clone())
    }

    fn stages(&self) -> Vec<Stage> {
        if self.pending().is_repeat() {
            return vec![Stage::new("skip")];
        }
        let mut encode = Stage::new("encode").passing_on(entries::schema());
        if matches!(&self.plan.input, Input::Rows(rows) if rows.duplicates == Duplicates::InOrder) {
            encode = encode.distributed(Distribution::Clustered(Vec::new()));
        }
        let key = || vec![entries::KEY.to_string()];
        let prewrite =
            Stage::new("prewrite").distributed(Distribution::Ranges(key())).ordered_by(key());
        [self.choosing.clone(), vec![encode, prewrite.finishing()]].concat()
    }

    async fn plan(&mut self, input: &StageInput) -> Result<Spec> {
        let (pending, plan) = (self.pending(), self.plan.clone());
        let claims = match input.may_repeat && !pending.is_repeat() {
            true => Some(pending.claims().await?),
            false => None,
        };
        let step = match input.stage {
            _ if pending.is_repeat() => Step::Skip,
            stage if stage > self.choosing.len() => Step::Prewrite(self.prepare(input).await?),
            stage if stage == self.choosing.len() => Step::Encode(plan),
            0 => Step::Fill(plan),
            stage => Step::Choose(plan, stage - 1),
        };
        let (table, system) = (self.table.definition.clone(), pending.system().cloned());
        Ok(Spec { table, start_ts: pending.start_ts(), system, claims, step })
    }

    fn counts(&self, reports: &Vec<Report>) -> Option<Counts> {
        Some(total(reports))
    }

    async fn commit(self, reports: Vec<Report>) -> Outcome<Self> {
        self.pending().decide(&reports).await.map(|()| self)
    }

    async fn abort(self, _reports: Vec<Report>) -> Result<()> {
        self.pending().roll_back().await
    }
}

//! One write's stages, and what is done between them.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::arrow::array::AsArray;
use connector_sdk::write::{
    BatchWrite, Counts, Distribution, Duplicates, Outcome, Stage, StageInput,
};
use connector_sdk::{Envelope, Error, Result};
use connector_tikv_format::key::{TableKey, table_prefix};

use super::merge::REQUEST_BYTES;
use super::spec::{Input, Plan, Report, Spec, Step};
use super::{Pending, TikvWriter, entries, ids};
use crate::catalog::{Book, TikvTable};
use crate::cluster::{Cluster, KeyRange};

pub(super) struct TikvWrite {
    pub table: TikvTable,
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

    pub fn cluster_for(&self, input: &StageInput) -> Arc<Cluster> {
        self.pending().cluster().counting_in(&input.metrics)
    }

    /// All that comes between the encoding of the last row and the storing of the first. It gives
    /// where the keys lie.
    pub async fn make_room(&self, input: &StageInput) -> Result<Vec<KeyRange>> {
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
            self.cluster_for(input).split_and_scatter(&keys, table.info.id.to_string()).await;
        }
        Ok(reports.into_iter().flat_map(|report| report.spans).collect())
    }

    async fn locking(&self, input: &StageInput) -> Result<Step> {
        let (spans, size) = (self.make_room(input).await?, input.size.unwrap_or_default());
        let is_small = size.bytes <= REQUEST_BYTES as u64
            && input.bounds.as_ref().is_none_or(|bounds| bounds.num_rows() == 0)
            && !input.may_repeat
            && self.pending().is_alone();
        // An index's entries may cancel out, but a record's key is sure to be locked.
        let is_record = |key: &Bytes| matches!(TableKey::parse(key), Ok(TableKey::Record { .. }));
        match spans.iter().map(|span| span.start.clone()).find(is_record).filter(|_| is_small) {
            Some(key) => self
                .pending()
                .prepare_all(self.cluster_for(input), key, spans, size.rows)
                .await
                .map(Step::PrewriteAll),
            None => self
                .pending()
                .prepare(self.cluster_for(input), &self.table.definition, spans, size.rows)
                .await
                .map(Step::Prewrite),
        }
    }

    /// The stages that turn rows into entries, and then `last`, which gets those sorted by key.
    pub fn stages_before(&self, last: Stage) -> Vec<Stage> {
        let mut encode = Stage::new("encode").passing_on(entries::schema());
        if matches!(&self.plan.input, Input::Rows(rows) if rows.duplicates == Duplicates::InOrder) {
            encode = encode.distributed(Distribution::Clustered(Vec::new()));
        }
        let key = || vec![entries::KEY.to_string()];
        let last = last.distributed(Distribution::Ranges(key())).ordered_by(key());
        [self.choosing.clone(), vec![encode, last]].concat()
    }

    /// `None` for the last stage.
    pub fn encoding_step(&self, stage: usize) -> Option<Step> {
        let plan = self.plan.clone();
        match stage {
            _ if stage > self.choosing.len() => None,
            _ if stage == self.choosing.len() => Some(Step::Encode(plan)),
            0 => Some(Step::Fill(plan)),
            _ => Some(Step::Choose(plan, stage - 1)),
        }
    }

    pub fn spec(&self, step: Step, claims: Option<Book>) -> Spec {
        let (table, system) = (self.table.definition.clone(), self.pending().system().cloned());
        Spec { table, called: None, start_ts: self.pending().start_ts(), system, claims, step }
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
        self.stages_before(Stage::new("prewrite").finishing())
    }

    async fn plan(&mut self, input: &StageInput) -> Result<Spec> {
        if self.pending().is_repeat() {
            return Ok(self.spec(Step::Skip, None));
        }
        let claims = if input.may_repeat { Some(self.pending().claims().await?) } else { None };
        let step = match self.encoding_step(input.stage) {
            Some(step) => step,
            None => self.locking(input).await?,
        };
        Ok(self.spec(step, claims))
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

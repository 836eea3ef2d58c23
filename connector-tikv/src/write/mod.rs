//! Appending rows, in one transaction across all writers.
//!
//! ```text
//! rows ─ check, fill, encode ─ by key range, sorted ─ prewrite ─ commit the primary ─ commit the rest
//! ```
//!
//! Nothing is locked until all rows are encoded, so locks are held briefly and a bad value costs no
//! rollback. Sorting gives each key one owner, who sees a duplicate as two equal keys in a row.

mod checks;
mod entries;
mod fill;
mod pending;
mod writer;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::arrow::array::AsArray;
use connector_sdk::write::{
    BatchWrite, BatchWrites, Distribution, Outcome, Stage, StageInput, Write, WriteRequest,
};
use connector_sdk::{Error, Result, Zone};
use connector_tikv_format::key::table_prefix;

pub(crate) use fill::stored as stored_value;
pub(crate) use pending::Pending;
pub(crate) use writer::TikvWriter;
use writer::{Spans, Spec};

use crate::catalog::{Definition, TikvTable};
use crate::cluster::physical;

const ENCODE: usize = 0;

#[async_trait]
impl BatchWrites for TikvTable {
    async fn build(&self, request: WriteRequest) -> Result<Write> {
        let table = self.definition.clone();
        checks::writable(&table, &request.schema)
            .map_err(|error| error.context(format!("table {table}")))?;
        if self.settings().as_of.is_some() {
            return Err(Error::invalid(format!(
                "table {table} cannot be written as of a past time"
            )));
        }
        let pending = self.transaction.pending.admit(&table, request.joint).await?;
        Ok(Write::new(Append { table, pending, zone: Zone::named(&self.settings().zone)? }))
    }
}

struct Append {
    table: Arc<Definition>,
    pending: Pending,
    zone: Zone,
}

#[async_trait]
impl BatchWrite for Append {
    type Writer = TikvWriter;

    fn writer(&self) -> TikvWriter {
        TikvWriter::new(self.pending.cluster().clone())
    }

    fn stages(&self) -> Vec<Stage> {
        let key = || vec![entries::KEY.to_string()];
        let prewrite =
            Stage::new("prewrite").distributed(Distribution::Ranges(key())).ordered_by(key());
        vec![Stage::new("encode").passing_on(entries::schema()), prewrite.finishing()]
    }

    async fn plan(&mut self, input: &StageInput) -> Result<Spec> {
        let table = self.table.clone();
        if input.stage == ENCODE {
            return Ok(Spec::Encode {
                table,
                now: self.zone.clock(physical(self.pending.start_ts()) as i64 * 1000),
                beside_tidb: self.pending.is_beside_tidb(),
            });
        }
        let bounds =
            input.bounds.iter().flat_map(|bounds| bounds.column(0).as_binary::<i32>()).flatten();
        let bounds: Vec<_> = bounds.map(Bytes::copy_from_slice).collect();
        if !bounds.is_empty() {
            let keys = [vec![table_prefix(table.info.id).into()], bounds].concat();
            self.pending.cluster().split_and_scatter(&keys, table.info.id.to_string()).await;
        }
        let spans = input
            .messages
            .iter()
            .map(|message| message.open::<Spans>())
            .collect::<Result<Vec<_>>>()?;
        let spans = spans.into_iter().flat_map(|spans| spans.0).collect();
        let ticket =
            self.pending.prepare(&table, spans, input.size.unwrap_or_default().rows).await?;
        Ok(Spec::Prewrite { table, ticket })
    }

    async fn commit(self, _messages: Vec<Spans>) -> Outcome<Self> {
        self.pending.decide().await.map(|()| self)
    }

    async fn abort(self, _messages: Vec<Spans>) -> Result<()> {
        self.pending.roll_back().await
    }
}

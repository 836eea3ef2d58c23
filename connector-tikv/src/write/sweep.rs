//! The deletes of an overwrite.

use std::iter::{once, repeat};

use connector_sdk::arrow::array::BinaryArray;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::expr::Expr;
use connector_sdk::scan::{AnyReader, Negotiated, Pushdown, ScanRequest, negotiate};
use connector_sdk::write::RowChanges;
use connector_sdk::{Envelope, Result, Table, eval};
use connector_tikv_format::key::{index_prefix, record_prefix, table_prefix};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::encoding::Encoding;
use super::entries::Act;
use crate::catalog::TikvTable;
use crate::cluster::prefix_range;
use crate::scan::TikvReader;

#[derive(Serialize, Deserialize)]
pub(super) enum Sweep {
    /// Every key, with no need to understand it.
    All,
    /// The rows whose ids a scan gives.
    Found { partitions: Vec<Envelope>, filters: Vec<Expr>, ids: SchemaRef },
}

impl Sweep {
    pub async fn plan(table: &TikvTable, filter: Option<&Expr>) -> Result<Self> {
        let Some(filter) = filter else { return Ok(Self::All) };
        let (filters, columns) = (filter.clone().into_conjuncts(), Some(table.row_id()));
        let (request, wider) =
            (ScanRequest { filters, columns, ..Default::default() }, table.with_hidden_columns());
        let Negotiated { builder, remaining, .. } =
            negotiate(wider.as_deref().unwrap_or(table), &request, Pushdown::On)?;
        let partitions = builder.build().await?.batch().await?.partitions;
        Ok(Self::Found { partitions, filters: remaining.filters, ids: remaining.output })
    }

    pub async fn run(&self, task: &mut Encoding<'_>) -> Result<()> {
        // Two overwrites may delete and put no key in common, and would leave their union.
        let guard = [&table_prefix(task.rules.table.info.id)[..], b"_g"].concat();
        task.send(BinaryArray::from_iter_values([guard]), None, once(Act::Keep))?;
        task.report.has_swept = true;
        let Self::Found { partitions, filters, ids } = self else { return all(task).await };
        let reader = TikvReader(task.snapshot.cluster.clone());
        for partition in partitions {
            let mut batches = reader.read_any(partition, task.metrics.clone()).await?;
            while let Some(rows) = batches.try_next().await? {
                task.delete(&eval::select(ids, &eval::filter(filters, &rows)?)?).await?;
            }
        }
        Ok(())
    }
}

async fn all(task: &mut Encoding<'_>) -> Result<()> {
    let info = task.rules.table.info.clone();
    let records = info.physical_ids().into_iter().map(record_prefix).collect::<Vec<_>>();
    let indexes = info.stored_indexes().flat_map(|index| {
        info.index_owners(index).into_iter().map(|id| index_prefix(id, index.id))
    });
    for (prefixes, are_records) in [(records, true), (indexes.collect(), false)] {
        let mut pages = task.snapshot.pages(prefixes.into_iter().map(prefix_range).collect());
        while let Some(pairs) = pages.try_next().await? {
            let keys = BinaryArray::from_iter_values(pairs.iter().map(|(key, _)| key));
            let values =
                (!are_records).then(|| BinaryArray::from_iter_values(pairs.iter().map(|it| &it.1)));
            task.send(keys, values, repeat(Act::Delete))?;
            task.report.counts.deleted += if are_records { pairs.len() as u64 } else { 0 };
        }
    }
    Ok(())
}

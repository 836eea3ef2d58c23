//! ALTER TABLE on a bare cluster.
//!
//! A change that concerns the stored rows first adds an index that is not public to the definition.
//! That stops every writer, so the rows can then be read and indexed in many small transactions. If
//! the process dies there, the next ALTER TABLE clears the mark.

use std::collections::HashSet;
use std::sync::Arc;

use connector_sdk::{Result, TableName, Zone};
use connector_tikv_format::key::record_prefix;
use connector_tikv_format::schema::{IndexInfo, Name, SchemaState, TableInfo};
use connector_tikv_wire::kv::{Mutation, Op};
use futures::{TryStreamExt, stream};

use super::bare::{Change, check_definition, counters_of};
use super::{Definition, Settings, TikvCatalog, TikvTransaction, grammar};
use crate::cluster::{Snapshot, mutation, prefix_range};
use crate::error::FromFormat;
use crate::rows::Rules;
use crate::write::{duplicate, requests};

const MARK: &str = "(ALTER TABLE is running; if it died, run it again)";
const REQUESTS_AT_ONCE: usize = 4;

impl TikvCatalog {
    pub(super) async fn alter_bare(
        self,
        name: TableName,
        body: String,
        zone: Arc<str>,
    ) -> Result<()> {
        let stored = TikvTransaction::begin(&self, Settings::default(), None)
            .await?
            .definition(&name)
            .await?;
        let mut old = (*stored.info).clone();
        old.indexes.retain(|index| index.state.is_public());
        let new = grammar::alter_table(&old, &body, &Zone::named(&zone)?).sdk()?;
        let table = Definition { info: new.clone().into(), ..stored.clone() };
        let rules = check_definition(&table)?;
        for (counter, last) in counters_of(&table) {
            counter.advance(&self.cluster, |before| Ok(((), before.max(last)))).await?;
        }
        if new.max_idx_id == old.max_idx_id && new.max_cst_id == old.max_cst_id {
            return self.change_bare(Change::Redefine(&name, &stored.info, &new)).await;
        }
        // The entries of a failed attempt stay, so its ids are never used again.
        let last_index_id = old.max_idx_id;
        let old = TableInfo { max_idx_id: new.max_idx_id + 1, ..old };
        let mark = IndexInfo {
            id: old.max_idx_id,
            name: Name::new(MARK),
            state: SchemaState::REORGANIZING,
            ..Default::default()
        };
        let marked =
            TableInfo { indexes: [old.indexes.clone(), vec![mark]].concat(), ..old.clone() };
        self.change_bare(Change::Redefine(&name, &stored.info, &marked)).await?;
        let filled = self.backfill(&rules, last_index_id).await;
        let new = TableInfo { max_idx_id: old.max_idx_id, ..new };
        let ended = self
            .change_bare(Change::Redefine(&name, &marked, if filled.is_ok() { &new } else { &old }))
            .await;
        filled.and(ended)
    }

    /// Checks every row, and writes its entries in the indexes after `last_index_id`.
    async fn backfill(&self, rules: &Rules, last_index_id: i64) -> Result<()> {
        let now = TikvTransaction::begin(self, Settings::default(), None).await?;
        let records =
            rules.table.info.physical_ids().into_iter().map(|id| prefix_range(record_prefix(id)));
        let mut pages = now.snapshot().pages(records.collect());
        while let Some(records) = pages.try_next().await? {
            let rows = rules.decode(&records)?;
            rules.check(&rows)?;
            let entries = rules.encoder.encode(&rows).sdk()?;
            let indexes = rules.table.info.stored_indexes().zip(&entries[1..]);
            let (mut mutations, mut seen) = (Vec::new(), HashSet::new());
            for (_, entries) in indexes.filter(|(index, _)| index.id > last_index_id) {
                for (entry, (key, value)) in
                    entries.keys.iter().flatten().zip(entries.values.iter().flatten()).enumerate()
                {
                    let is_unique = entries.unique.value(entry);
                    if is_unique && !seen.insert(key) {
                        return Err(duplicate(&rules.table, key, value));
                    }
                    mutations.push(mutation(
                        if is_unique { Op::Insert } else { Op::Put },
                        key.to_vec(),
                        value.to_vec(),
                    ));
                }
            }
            mutations.sort_unstable_by(|a, b| a.key.cmp(&b.key));
            let requests = stream::iter(requests(mutations).into_iter().map(Ok));
            requests
                .try_for_each_concurrent(REQUESTS_AT_ONCE, |it| self.add_entries(&rules.table, it))
                .await?;
        }
        Ok(())
    }

    async fn add_entries(&self, table: &Definition, entries: Vec<Mutation>) -> Result<()> {
        let add = |snapshot: Snapshot| {
            let entries = entries.clone();
            async move {
                let unique =
                    entries.iter().filter(|it| it.op == Op::Insert as i32).map(|it| it.key.clone());
                match snapshot.get_all(unique.collect::<Vec<_>>()).await?.into_iter().next() {
                    Some((key, value)) => Err(duplicate(table, &key, &value)),
                    None => Ok(((), entries)),
                }
            }
        };
        self.cluster.transact(add).await.map_err(super::ids::harmless("filling an index"))
    }
}

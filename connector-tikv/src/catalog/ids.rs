//! Reserving row ids and automatic ids, on the counters that TiDB uses.

use std::sync::Arc;

use connector_sdk::{Error, ErrorKind, Result};
use connector_tikv_format::key::meta as key;
use connector_tikv_wire::kv::Op;

use super::{Definition, meta};
use crate::cluster::{Cluster, Snapshot, mutation};

/// The keys of one counter. A table that was moved to another database has two, and TiDB's
/// versions differ on which of them counts.
#[derive(PartialEq)]
pub(crate) struct Counter(pub(super) Vec<Vec<u8>>);

impl Counter {
    pub fn of_row_ids(table: &Definition) -> Self {
        Self::new(table, key::row_id_counter)
    }

    pub fn of_auto_increment(table: &Definition) -> Self {
        let separate = table.info.has_separate_auto_increment();
        Self::new(table, if separate { key::auto_increment_counter } else { key::row_id_counter })
    }

    pub fn of_auto_random(table: &Definition) -> Self {
        Self::new(table, key::auto_random_counter)
    }

    /// The last id reserved.
    pub async fn last(&self, snapshot: &Snapshot) -> Result<u64> {
        let mut last = 0;
        for key in &self.0 {
            // An unsigned counter past 2^63 is stored as a negative number.
            last = last.max(meta::number(snapshot, key.clone()).await?.cast_unsigned());
        }
        Ok(last)
    }

    fn new(table: &Definition, key: fn(i64, i64) -> Vec<u8>) -> Self {
        let old =
            Some(table.info.old_schema_id).filter(|old| ![0, table.database_id].contains(old));
        Self(
            [table.database_id]
                .into_iter()
                .chain(old)
                .map(|database| key(database, table.info.id))
                .collect(),
        )
    }

    /// In a transaction of its own, gives `take` the last id reserved and stores the one that it
    /// returns. Ids are never given back.
    pub async fn advance<T: Send>(
        &self,
        cluster: &Arc<Cluster>,
        take: impl Fn(u64) -> Result<(T, u64)> + Sync,
    ) -> Result<T> {
        let change = |snapshot: Snapshot| {
            let take = &take;
            async move {
                let last = self.last(&snapshot).await?;
                let (taken, raised) = take(last)?;
                let store = |key: &Vec<u8>| {
                    mutation(Op::Put, key.clone(), raised.cast_signed().to_string())
                };
                Ok((
                    taken,
                    if raised > last { self.0.iter().map(store).collect() } else { Vec::new() },
                ))
            }
        };
        cluster.transact(change).await.map_err(harmless("reserving ids"))
    }
}

/// For a small transaction ahead of a write: whatever its outcome, the rows are not written.
pub(super) fn harmless(step: &'static str) -> impl Fn(Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::OutcomeUnknown => Error::unavailable(format!("{step}: {error}")),
        _ => error,
    }
}

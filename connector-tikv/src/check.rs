//! CHECK TABLE: whether the indexes hold just the entries that the rows call for.
//!
//! Each entry that a row calls for adds its hash to a sum, and each that is stored takes it away,
//! so memory does not grow with the table. A second pass over a sum that is left names an entry.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::{Checked, Checks, Result};
use connector_tikv_format::key::{
    Handle, KeyDescription, TableKey, describe_entry, index_prefix, record_key_of, record_prefix,
};
use connector_tikv_format::row::{Cell, IndexValue, Row};
use connector_tikv_format::schema::IndexInfo;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::task::JoinSet;

use crate::catalog::TikvTable;
use crate::cluster::{KeyRange, Snapshot, prefix_range};
use crate::error::FromFormat;
use crate::rows::{Rules, batches};
use connector_tikv_format::Rows;

const SUMS_AN_INDEX: u64 = 4096;
const REGIONS_AT_ONCE: usize = 4;

/// An index's id, and the number of one of its sums.
type Bucket = (i64, u64);

#[derive(Default)]
struct Tally {
    rows: u64,
    /// The key of a row that is not in the partition which it belongs in.
    misplaced: Option<Bytes>,
    entries: HashMap<i64, u64>,
    sums: HashMap<Bucket, u64>,
    /// In the buckets that are watched, by index and hash: how many more of an entry are called
    /// for than stored, and the entry.
    watched: BTreeMap<(i64, u64), (i64, Bytes, Bytes)>,
}

struct Pass {
    rules: Rules,
    snapshot: Snapshot,
    /// The columns whose text an entry's value keeps.
    restored: Vec<i64>,
    watched: HashSet<Bucket>,
}

#[async_trait]
impl Checks for TikvTable {
    async fn check(&self) -> Result<Vec<Checked>> {
        let first = self.pass(HashSet::new()).await?;
        let left = first.sums.iter().filter(|(_, sum)| **sum != 0).map(|(bucket, _)| *bucket);
        let left: HashSet<_> = left.collect::<HashMap<_, _>>().into_iter().collect();
        let second = if left.is_empty() { Tally::default() } else { self.pass(left).await? };
        let info = &self.definition.info;
        let row = |key: &[u8]| match describe_entry(info, key, &[]) {
            Ok(KeyDescription { key_name, entry }) => format!("{key_name} '{entry}'"),
            Err(_) => format!("key {}", hex::encode(key)),
        };
        let problem = first
            .misplaced
            .map(|key| format!("the row with {} is in the wrong partition", row(&key)));
        let indexes = info.stored_indexes().map(|index: &IndexInfo| {
            let mut odd = second.watched.range((index.id, 0)..=(index.id, u64::MAX)).map(|it| it.1);
            let problem = odd.find(|(excess, ..)| *excess != 0).map(|(excess, key, value)| {
                let record =
                    record_key_of((key, value), index.columns.len(), info.is_common_handle);
                let row = row(record.as_deref().unwrap_or(key));
                match *excess > 0 {
                    true => format!("it lacks the entry of the row with {row}"),
                    false => format!("it has an entry that no row calls for, which leads to {row}"),
                }
            });
            let entries = first.entries.get(&index.id).copied().unwrap_or(0);
            Checked { part: format!("index {}", index.name), entries, problem }
        });
        Ok([Checked { part: "rows".into(), entries: first.rows, problem }]
            .into_iter()
            .chain(indexes)
            .collect())
    }
}

impl TikvTable {
    async fn pass(&self, watched: HashSet<Bucket>) -> Result<Tally> {
        let (table, cluster) = (&self.definition, self.transaction.cluster());
        let lossy = table
            .info
            .columns
            .iter()
            .filter(|it| it.field_type.needs_restore_data(table.new_collations));
        let pass = Arc::new(Pass {
            rules: Rules::new(table.clone(), self.settings().zone.clone())?,
            snapshot: Snapshot::new(cluster.clone(), self.transaction.snapshot().ts),
            restored: lossy.map(|column| column.id).collect(),
            watched,
        });
        let mut prefixes: Vec<_> =
            table.info.physical_ids().into_iter().map(record_prefix).collect();
        for index in table.info.stored_indexes() {
            prefixes.extend(
                table.info.index_owners(index).into_iter().map(|id| index_prefix(id, index.id)),
            );
        }
        let regions = cluster.by_region(prefixes.into_iter().map(prefix_range).collect()).await?;
        let tallies = stream::iter(regions).map(|ranges| {
            let mut task = JoinSet::new();
            task.spawn(pass.clone().tally(ranges));
            async move { task.join_next().await.unwrap_or_else(|| Ok(Ok(Tally::default())))? }
        });
        let add = async |mut sum: Tally, more: Tally| {
            (sum.rows, sum.misplaced) = (sum.rows + more.rows, sum.misplaced.or(more.misplaced));
            more.entries
                .into_iter()
                .for_each(|(id, count)| *sum.entries.entry(id).or_default() += count);
            more.sums.into_iter().for_each(|(bucket, hash)| sum.add(bucket, hash));
            more.watched.into_iter().for_each(|(at, (excess, key, value))| {
                sum.watched.entry(at).or_insert((0, key, value)).0 += excess
            });
            Ok(sum)
        };
        tallies.buffer_unordered(REGIONS_AT_ONCE).try_fold(Tally::default(), add).await
    }
}

impl Tally {
    fn add(&mut self, bucket: Bucket, hash: u64) {
        let sum = self.sums.entry(bucket).or_default();
        *sum = sum.wrapping_add(hash);
    }
}

impl Pass {
    async fn tally(self: Arc<Self>, ranges: Vec<KeyRange>) -> Result<Tally> {
        let (mut tally, mut pages) = (Tally::default(), self.snapshot.pages(ranges));
        while let Some(pairs) = pages.try_next().await? {
            let mut records = Vec::new();
            for (key, value) in pairs {
                match TableKey::parse(&key).sdk()? {
                    TableKey::Record { .. } => records.push((key, value)),
                    TableKey::Index { index_id, .. } => {
                        *tally.entries.entry(index_id).or_default() += 1;
                        self.count(&mut tally, index_id, (&key, &value), -1);
                    }
                }
            }
            self.count_rows(&mut tally, &records)?;
        }
        Ok(tally)
    }

    fn count_rows(&self, tally: &mut Tally, records: &[(Bytes, Bytes)]) -> Result<()> {
        let rows = self.rules.decode(records)?;
        tally.rows += rows.len() as u64;
        if tally.misplaced.is_none() {
            tally.misplaced = self.misplaced(&rows)?.map(|row| records[row].0.clone());
        }
        let entries = self.rules.encoder.encode(&rows).sdk()?;
        for (index, entries) in self.rules.table.info.stored_indexes().zip(&entries[1..]) {
            for entry in entries.keys.iter().flatten().zip(entries.values.iter().flatten()) {
                self.count(tally, index.id, entry, 1);
            }
        }
        Ok(())
    }

    /// The first row that is not in the partition that its values belong in.
    fn misplaced(&self, rows: &Rows) -> Result<Option<usize>> {
        let mut columns = rows.columns.clone();
        match self.rules.partitions(&mut columns) {
            Ok(places) => {
                Ok(places.iter().zip(&rows.partitions).position(|(right, own)| right != own))
            }
            Err(_) if self.rules.check_computable(true).is_err() => Ok(None),
            Err(_) if rows.len() > 1 => {
                let alone = |row| self.misplaced(&batches::take(rows, vec![row])?);
                let found = (0..rows.len()).map(|row| Ok(alone(row)?.map(|_| row)));
                found.filter_map(Result::transpose).next().transpose()
            }
            // It belongs in none, unless it has a value that cannot be read, such as a zero date.
            Err(_) => Ok((0..columns.len())
                .all(|at| self.rules.values(&mut columns, at).is_ok())
                .then_some(0)),
        }
    }

    fn count(&self, tally: &mut Tally, index_id: i64, (key, value): (&[u8], &[u8]), sign: i64) {
        let hash = self.hash(key, value);
        let bucket = (index_id, hash % SUMS_AN_INDEX);
        tally.add(bucket, hash.wrapping_mul(sign.cast_unsigned()));
        if self.watched.contains(&bucket) {
            let entry = (0, Bytes::copy_from_slice(key), Bytes::copy_from_slice(value));
            tally.watched.entry((index_id, hash)).or_insert(entry).0 += sign;
        }
    }

    /// Of what the entry means. TiDB's versions lay one value out in several ways.
    fn hash(&self, key: &[u8], value: &[u8]) -> u64 {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        let value = IndexValue::parse(value).unwrap_or_default();
        value.partition_id.hash(&mut hasher);
        match value.handle {
            Some(Handle::Int(handle)) => handle.hash(&mut hasher),
            Some(Handle::Common(handle)) => handle.hash(&mut hasher),
            None => {}
        }
        let kept = Row::parse(value.restore_data).ok();
        for id in &self.restored {
            if let Some(Ok(Some(Cell::Bare(text)))) = kept.map(|row| row.get(*id)) {
                (id, text).hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}

//! A task that makes rows whole, and turns old and new rows into entries.

use std::collections::BTreeMap;
use std::iter::repeat;
use std::ops::Range;

use bytes::Bytes;
use connector_sdk::arrow::array::{Array, ArrayRef, BinaryArray, RecordBatch, new_null_array};
use connector_sdk::scan::Metrics;
use connector_sdk::write::Output;
use connector_sdk::{Error, ErrorKind, Result};
use connector_tikv_format::key::record_prefix;
use connector_tikv_format::schema::flags;
use connector_tikv_format::{Entries, Rows};

use super::entries::{self, Act};
use super::ids::{AutoColumn, Ids};
use super::spec::{Plan, Report};
use crate::cluster::{KeyRange, PageSize, Snapshot, key_after};
use crate::error::FromFormat;
use crate::rows::batches::{self, Sameness};
use crate::rows::{Rules, defaults};

/// TiDB's own default limit, which leaves room in a Raft entry of 8 MiB.
const LARGEST_ENTRY: usize = 6 << 20;
/// TiKV takes 8 KiB, once it has encoded the key.
const LONGEST_KEY: usize = 7200;
/// About what TiKV keeps in memory for a locked key, beside the key itself.
const LOCK_BYTES: usize = 128;

pub(super) struct Encoding<'a> {
    pub rules: Rules,
    pub plan: &'a Plan,
    /// At the transaction's start, as every read of the statement is.
    pub snapshot: &'a Snapshot,
    pub page: PageSize,
    pub ids: Ids<'a>,
    pub output: Output,
    pub metrics: Metrics,
    pub report: Report,
    /// By the prefix of a partition's records, or of its indexes.
    pub spans: BTreeMap<Bytes, KeyRange>,
}

impl Encoding<'_> {
    pub fn finish(self) -> Report {
        Report { ids: self.ids.report, spans: self.spans.into_values().collect(), ..self.report }
    }

    /// Whole rows from the columns that were given. They have no row ids yet.
    pub async fn new_rows(&mut self, given: &RecordBatch) -> Result<Rows> {
        let (rules, count) = (&self.rules, given.num_rows());
        let (mut rows, auto) = (rules.blank(count), AutoColumn::of(&rules.table.info));
        for (at, column) in rules.columns().iter().enumerate() {
            let given = given.column_by_name(column.name.as_str());
            let values = match (given, auto.as_ref().filter(|auto| auto.column.id == column.id)) {
                (Some(_), _) if column.is_generated() => Err(is_generated()),
                (None, _) if column.is_generated() => continue,
                (_, Some(auto)) => {
                    let nulls = || new_null_array(rules.target(at).data_type, count);
                    match rules.target(at).convert(&given.cloned().unwrap_or_else(nulls)) {
                        Ok(given) => Ok(self.ids.fill(auto, given).await?),
                        misfit => misfit,
                    }
                }
                (Some(given), None) => Ok(given.clone()),
                (None, None) => defaults::values(column, &self.plan.clock, count),
            };
            rows.columns[at] = rules.store(at, values)?;
        }
        rules.complete(&mut rows, None).map(|()| rows)
    }

    /// The raw default of the column at `at`, for each of so many stored rows.
    pub fn default_of(&self, at: usize, rows: usize) -> Result<ArrayRef> {
        self.rules.store(at, defaults::values(&self.rules.columns()[at], &self.plan.clock, rows))
    }

    /// The numbers of the `old` rows that differ from `columns` in what was `assigned`, and their
    /// new versions.
    pub fn updated(
        &self,
        old: &Rows,
        columns: Vec<ArrayRef>,
        assigned: &[usize],
    ) -> Result<(Vec<usize>, Rows)> {
        let same = Sameness::new(&old.columns, &columns, assigned)?;
        let changed: Vec<_> = (0..old.len()).filter(|row| !same.holds(*row, *row)).collect();
        let mut new = batches::take(&Rows { columns, ..old.clone() }, changed.iter().copied())?;
        if changed.is_empty() {
            return Ok((changed, new));
        }
        let mut assigned = assigned.to_vec();
        for (at, column) in self.rules.columns().iter().enumerate() {
            if column.field_type.has_flag(flags::ON_UPDATE_NOW) && !assigned.contains(&at) {
                new.columns[at] =
                    self.rules.store(at, Ok(self.plan.clock.time_for(column, new.len())))?;
                assigned.push(at);
            }
        }
        self.rules.complete(&mut new, Some(&assigned)).map(|()| (changed, new))
    }

    /// Records that were fetched. The next page is sized by them.
    pub fn decode(&mut self, records: &[(Bytes, Bytes)]) -> Result<Rows> {
        self.page.saw(records.len(), records.iter().map(|(key, row)| key.len() + row.len()).sum());
        self.rules.decode(records)
    }

    /// Deletes the `old` rows, by `removal`, and puts the `new` ones.
    pub async fn emit(&mut self, old: &Rows, mut new: Rows, removal: Act) -> Result<()> {
        if !new.is_empty() {
            self.rules.check(&new)?;
            self.ids.number(&mut new).await?;
            self.ids.admit(old, &new);
        }
        let (old, new) = (self.encode(old)?, self.encode(&new)?);
        // Each index goes on by itself, so that rows which came in key order stay so.
        for part in 0..old.len().max(new.len()) {
            let (old, new) = (old.get(part), new.get(part));
            // Where another row may be evicting these too, the owner must see them put back.
            if part > 0 && removal == Act::Delete && old == new {
                continue;
            }
            if let Some(Entries { keys, values, .. }) = old {
                self.send(keys.clone(), (part > 0).then(|| values.clone()), repeat(removal))?;
            }
            if let Some(Entries { keys, values, unique, .. }) = new {
                let acts = unique.values().iter().map(|it| if it { Act::Insert } else { Act::Put });
                self.send(keys.clone(), Some(values.clone()), acts)?;
            }
        }
        tokio::task::yield_now().await;
        Ok(())
    }

    /// Locks rows that stay as they are.
    pub fn keep(&mut self, rows: &Rows) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.send(self.rules.encoder.unique_keys(None, rows).sdk()?.keys, None, repeat(Act::Keep))
    }

    fn encode(&self, rows: &Rows) -> Result<Vec<Entries>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let table = &self.rules.table;
        self.rules
            .encoder
            .encode(rows)
            .sdk()
            .map_err(|error| error.context(format!("table {table}")))
    }

    pub fn send(
        &mut self,
        keys: BinaryArray,
        values: Option<BinaryArray>,
        acts: impl Iterator<Item = Act>,
    ) -> Result<()> {
        let (mut acts, table) = (acts.peekable(), &self.rules.table);
        let (is_locked, prefix_length) = (acts.peek() != Some(&Act::Claim), record_prefix(0).len());
        let mut spans = BTreeMap::new();
        for (entry, key) in keys.iter().flatten().enumerate().filter(|_| is_locked) {
            let size = key.len() + values.as_ref().map_or(0, |it| it.value_length(entry) as usize);
            for (what, size, limit) in
                [("key", key.len(), LONGEST_KEY), ("row", size, LARGEST_ENTRY)]
            {
                if size > limit {
                    let message =
                        format!("a {what} of {table} takes {size} bytes, and the limit is {limit}");
                    return Err(Error::new(ErrorKind::Limit, message));
                }
            }
            self.report.size += (size + LOCK_BYTES) as u64;
            let (least, greatest) = spans.entry(key.get(..prefix_length)).or_insert((key, key));
            (*least, *greatest) = (key.min(least), key.max(greatest));
        }
        let spans = spans
            .into_values()
            .map(|(least, greatest)| Bytes::copy_from_slice(least)..key_after(greatest));
        for Range { start, end } in spans {
            let prefix = start.slice(..prefix_length.min(start.len()));
            let span = self.spans.entry(prefix).or_insert(start.clone()..end.clone());
            *span = start.min(span.start.clone())..end.max(span.end.clone());
        }
        check_size(self.report.size, self.plan.size_limit)?;
        match keys.is_empty() {
            true => Ok(()),
            false => self.output.send(entries::to_batch(keys, values, acts)?),
        }
    }
}

pub(super) fn is_generated() -> Error {
    Error::invalid("it is generated, and cannot be given a value")
}

/// Fails before anything is locked: TiKV keeps every locked key in memory, and can run out.
pub(super) fn check_size(size: u64, limit: u64) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    let message = format!(
        "the transaction is larger than max_transaction_size, which is {limit} bytes; nothing was written. \
         Raise that setting if TiKV has the memory, write in several transactions, or make a new table with BULK LOAD"
    );
    Err(Error::new(ErrorKind::Limit, message))
}

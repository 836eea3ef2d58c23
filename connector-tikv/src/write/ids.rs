//! Row ids, AUTO_INCREMENT and AUTO_RANDOM.
//!
//! Ids that we reserve on TiDB's counters are ours alone. One that the user gives may lie in a block
//! that a TiDB server has reserved and not yet used, and that server must be made to drop it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, Decimal128Array};
use connector_sdk::{Error, ErrorKind, Result, Value, eval};
use connector_tikv_format::Rows;
use connector_tikv_format::schema::{ColumnInfo, TableInfo};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::catalog::{Counter, Definition, TikvTable};
use crate::cluster::{Cluster, disjoint};
use crate::rows::UNNUMBERED;

/// Neighbouring ids share a shard, so that a write touches each shard in runs.
const IDS_A_SHARD: u64 = 256;
/// Past this many runs of ids, a task reports one that covers them all.
const MOST_RUNS: usize = 4096;

/// The column whose values come from a counter.
pub(super) struct AutoColumn<'a> {
    pub column: &'a ColumnInfo,
    layout: Layout,
}

/// How an id is made of a counter's number: the shard's bits come above the number's.
#[derive(Clone, Copy)]
struct Layout {
    shard_bits: u32,
    number_bits: u32,
}

impl Layout {
    fn greatest(self) -> u64 {
        u64::MAX.checked_shr(64 - self.number_bits).unwrap_or(0)
    }

    fn id(self, number: u64, seed: u64) -> u64 {
        if self.shard_bits == 0 {
            return number;
        }
        let mut hasher = DefaultHasher::new();
        (seed, number / IDS_A_SHARD).hash(&mut hasher);
        (hasher.finish() >> (64 - self.shard_bits)) << self.number_bits | number
    }
}

impl<'a> AutoColumn<'a> {
    pub fn of(table: &'a TableInfo) -> Option<Self> {
        let Some(column) = table.auto_random_column() else {
            let column = table.columns.iter().find(|column| column.is_auto_increment())?;
            return Some(Self { column, layout: Layout { shard_bits: 0, number_bits: 64 } });
        };
        let range = Some(table.auto_random_range_bits).filter(|bits| *bits > 0).unwrap_or(64);
        let (range, shard_bits) =
            (range.clamp(32, 64) as u32, table.auto_random_bits.min(15) as u32);
        let number_bits = range - shard_bits - u32::from(!column.field_type.is_unsigned());
        Some(Self { column, layout: Layout { shard_bits, number_bits } })
    }

    fn is_random(&self) -> bool {
        self.layout.shard_bits > 0
    }

    fn counter(&self, table: &Definition) -> Counter {
        if self.is_random() {
            Counter::of_auto_random(table)
        } else {
            Counter::of_auto_increment(table)
        }
    }

    /// The counter's number in an id, unless the counter could never give that id.
    fn number(&self, id: Value) -> Option<u64> {
        let Value::Integer(id @ 1..) = id else { return None };
        Some(id as u64 & self.layout.greatest())
    }
}

/// Numbers of the automatic column's counter, each range one below what it stands for.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct IdReport {
    reserved: Vec<Range<u64>>,
    /// Those that are new to the table, and that the task did not reserve.
    foreign: Vec<Range<u64>>,
}

/// One task's ids.
pub(super) struct Ids<'a> {
    pub cluster: &'a Arc<Cluster>,
    pub table: &'a Definition,
    /// Tasks in one process take turns at a counter, where they would only conflict.
    pub turn: &'a Mutex<()>,
    pub seed: u64,
    pub greatest_given: u64,
    pub report: IdReport,
}

impl Ids<'_> {
    /// Gives the next id to each row with NULL or 0. One that is given moves the next past it.
    pub async fn fill(&mut self, auto: &AutoColumn<'_>, given: ArrayRef) -> Result<ArrayRef> {
        let given_id = |row| match Value::at(&given, row) {
            Value::Integer(id) if id != 0 => Some(id),
            _ => None,
        };
        let number = |id| auto.number(Value::Integer(id)).unwrap_or(0);
        let (ids, floor) = ((0..given.len()).map(given_id), self.greatest_given);
        self.greatest_given = ids.clone().flatten().map(number).fold(floor, u64::max);
        if ids.clone().all(|id| id.is_some()) {
            return Ok(given);
        }
        let (layout, seed, table) = (auto.layout, self.seed, self.table);
        let take = |last: u64| {
            let mut last = last.max(floor);
            let next = |id: Option<i128>| {
                let Some(id) = id else {
                    last = last.checked_add(1).filter(|next| *next <= layout.greatest())?;
                    return Some(i128::from(layout.id(last, seed)));
                };
                last = last.max(number(id));
                Some(id)
            };
            let ids =
                ids.clone().map(next).collect::<Option<Vec<_>>>().ok_or_else(|| run_out(table))?;
            let ids: ArrayRef =
                Arc::new(Decimal128Array::from(ids).with_precision_and_scale(38, 0)?);
            Ok((eval::cast(&ids, given.data_type()).map_err(|_| run_out(table))?, last))
        };
        self.reserve(auto.counter(table), take).await
    }

    /// Gives a row id to each row that needs one.
    pub async fn number(&mut self, rows: &mut Rows) -> Result<()> {
        let (info, table) = (&self.table.info, self.table);
        let wanted = rows.row_ids.iter().filter(|id| **id == UNNUMBERED).count() as u64;
        if !info.has_row_id() || wanted == 0 {
            return Ok(());
        }
        let layout = |bits: u64| Layout {
            shard_bits: bits.min(15) as u32,
            number_bits: 63 - bits.min(15) as u32,
        };
        let greatest = layout(info.max_shard_row_id_bits.max(info.shard_row_id_bits)).greatest();
        let take = |last: u64| {
            let end = last.checked_add(wanted).filter(|end| *end <= greatest);
            end.map(|end| (last + 1..=end, end)).ok_or_else(|| run_out(table))
        };
        let numbers = self.reserve(Counter::of_row_ids(table), take).await?;
        for (id, number) in rows.row_ids.iter_mut().filter(|id| **id == UNNUMBERED).zip(numbers) {
            *id = layout(info.shard_row_id_bits).id(number, self.seed).cast_signed();
        }
        Ok(())
    }

    async fn reserve<T: Send>(
        &mut self,
        counter: Counter,
        take: impl Fn(u64) -> Result<(T, u64)> + Sync,
    ) -> Result<T> {
        let _turn = self.turn.lock().await;
        let noted = |last| take(last).map(|(taken, end)| ((taken, last..end), end));
        let (taken, reserved) = counter.advance(self.cluster, noted).await?;
        if AutoColumn::of(&self.table.info).is_some_and(|auto| auto.counter(self.table) == counter)
        {
            let all = [std::mem::take(&mut self.report.reserved), vec![reserved]].concat();
            self.report.reserved = joined(all);
        }
        Ok(taken)
    }

    /// Notes the automatic column's values that `new` rows have, and the `old` ones did not.
    pub fn admit(&mut self, old: &Rows, new: &Rows) {
        let Some(auto) = AutoColumn::of(&self.table.info) else { return };
        let ids = |rows: &Rows| -> Vec<i128> {
            let id = |row| match Value::at(&rows.columns[auto.column.offset], row) {
                Value::Integer(id) => id,
                _ => 0,
            };
            (0..rows.len()).map(id).collect()
        };
        let old: std::collections::HashSet<_> = ids(old).into_iter().collect();
        let numbers = ids(new).into_iter().filter(|id| !old.contains(id));
        let numbers = numbers.filter_map(|id| auto.number(Value::Integer(id))).filter(|it| *it > 0);
        let IdReport { reserved, foreign } = &mut self.report;
        foreign.extend(outside(joined(numbers.map(|it| it - 1..it).collect()), reserved));
        *foreign = joined(std::mem::take(foreign));
        if let (true, [first, .., last]) = (foreign.len() > MOST_RUNS, &foreign[..]) {
            *foreign = std::iter::once(first.start..last.end).collect();
        }
    }
}

fn run_out(table: &Definition) -> Error {
    Error::new(ErrorKind::Limit, format!("table {table} has run out of automatic ids"))
}

/// Ascending, with those that touch made one.
fn joined(ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    let mut joined = disjoint(ranges);
    joined.dedup_by(|next, last| (next.start == last.end).then(|| last.end = next.end).is_some());
    joined
}

/// The parts of ascending `ranges` that are in none of the ascending `holes`.
fn outside(ranges: Vec<Range<u64>>, holes: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut parts = Vec::new();
    for Range { mut start, end } in ranges {
        let first = holes.partition_point(|hole| hole.end <= start);
        for hole in holes[first..].iter().take_while(|hole| hole.start < end) {
            parts.push(start..hole.start);
            start = hole.end;
        }
        parts.push(start..end);
    }
    parts.retain(|part| !part.is_empty());
    parts
}

/// Makes sure that TiDB will never give out an id that the user gave. It runs before any is locked.
pub(super) async fn secure<'a>(
    table: &TikvTable,
    reports: impl Iterator<Item = &'a IdReport> + Clone,
) -> Result<()> {
    let definition = &table.definition;
    let Some(auto) = AutoColumn::of(&definition.info) else { return Ok(()) };
    let reserved = joined(reports.clone().flat_map(|report| report.reserved.clone()).collect());
    let given = outside(joined(reports.flat_map(|it| it.foreign.clone()).collect()), &reserved);
    let (Some(first), Some(last)) = (given.first(), given.last()) else { return Ok(()) };
    let place = format!("column {} of {definition}", auto.column.name);
    if auto.is_random() && !table.settings().allow_auto_random_explicit_insert {
        let message =
            "new AUTO_RANDOM ids cannot be given, unless allow_auto_random_explicit_insert is on";
        return Err(Error::invalid(message).context(place));
    }
    let raise = |before: u64| Ok((before, before.max(last.end)));
    let before = auto.counter(definition).advance(table.transaction.cluster(), raise).await?;
    if first.start >= before || !table.transaction.is_beside_tidb() {
        return Ok(());
    }
    let option = if auto.is_random() { "AUTO_RANDOM_BASE" } else { "AUTO_INCREMENT" };
    let next = before.max(last.end).saturating_add(1).min(auto.layout.greatest());
    let alter = format!("ALTER TABLE {} {option} = {next}", definition.quoted());
    let why =
        "a TiDB server may have cached a given id, and is made to drop it through its SQL port";
    let tidb = table.transaction.catalog.tidb(why).map_err(|error| error.context(&place))?;
    tidb.execute(&alter, None).await.map_err(|error| match error.kind() {
        ErrorKind::OutcomeUnknown => {
            Error::unavailable(format!("{place}: {error}; nothing was written"))
        }
        _ => error.context(format!("{place}: {why}")),
    })
}

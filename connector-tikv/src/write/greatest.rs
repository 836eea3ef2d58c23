//! Choosing among rows of the input that share a unique key, by their greatest value in a column.
//!
//! There is a pass for each key, in which the rows with one value of it meet. A row that has lost
//! goes on to the later passes and can still beat others, so their order does not matter.

use std::collections::HashMap;
use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::compute::{concat_batches, filter_record_batch};
use connector_sdk::arrow::datatypes::{Field, Int64Type, Schema, SchemaRef};
use connector_sdk::eval::RowKeys;
use connector_sdk::expr::col;
use connector_sdk::write::{Distribution, Duplicates, Stage};
use connector_sdk::{Error, Result};
use connector_tikv_format::Rows;
use connector_tikv_format::schema::TypeCode;

use super::encoding::Encoding;
use super::spec::NewRows;
use crate::error::FromFormat;
use crate::rows::batches::Sameness;
use crate::rows::{Rules, UNNUMBERED};

const PARTITION: &str = "partition";
const RANK: &str = "rank";
const ALIVE: &str = "alive";
const BATCH_ROWS: usize = 8192;

/// The column to choose by, if there is a choice to make.
pub(super) fn column(wanted: &NewRows) -> Option<&str> {
    match &wanted.duplicates {
        Duplicates::Greatest(column) if !wanted.keys.is_empty() => Some(column),
        _ => None,
    }
}

fn key_name(key: usize) -> String {
    format!("key {key}")
}

/// The stages that come before encoding.
pub(super) fn stages(rules: &Rules, wanted: &NewRows) -> Result<Vec<Stage>> {
    let Some(by) = column(wanted) else { return Ok(Vec::new()) };
    let field_type = &rules.columns()[rules.offset(by)?].field_type;
    if [TypeCode::JSON, TypeCode::VECTOR].contains(&field_type.code) {
        return Err(Error::unsupported(format!(
            "column {by} is {field_type}, which has no greatest value"
        )));
    }
    let schema: SchemaRef = contenders(rules, wanted, rules.empty()?)?.schema();
    let pass = |key| {
        let order = vec![key_name(key), RANK.into(), ALIVE.into()];
        Stage::new("choose")
            .distributed(Distribution::Clustered(vec![key_name(key)]))
            .ordered_by(order)
    };
    let stages = [Stage::new("fill")].into_iter().chain((0..wanted.keys.len()).map(pass));
    Ok(stages.map(|stage| stage.passing_on(schema.clone())).collect())
}

/// Whole rows, with what the passes need to know of each.
pub(super) fn contenders(rules: &Rules, wanted: &NewRows, mut rows: Rows) -> Result<RecordBatch> {
    let (by, count) = (rules.offset(column(wanted).unwrap_or_default())?, rows.len());
    let plain = |name: String, values: ArrayRef| {
        (Field::new(name, values.data_type().clone(), true), values)
    };
    let rank = match rules.columns()[by].field_type.is_text() {
        true => (
            rules.field(by).clone().with_name(RANK).with_nullable(true),
            rules.values(&mut rows.columns, by)?,
        ),
        false => plain(RANK.into(), rows.columns[by].clone()),
    };
    let mut all: Vec<_> =
        (0..).zip(&rows.columns).map(|(at, it)| plain(format!("{at}"), it.clone())).collect();
    for (key, index) in wanted.keys.iter().enumerate() {
        let entries = rules.encoder.unique_keys(*index, &rows).sdk()?;
        let mut keys = entries.rows.iter().zip(entries.keys.iter().flatten()).peekable();
        // A key with NULL meets no other. Something in its place spreads such rows over the tasks.
        let keys = (0..count as u32).map(|row| match keys.next_if(|(own, _)| **own == row) {
            Some((_, key)) => key.to_vec(),
            None => vec![0, fastrand::u8(..), fastrand::u8(..)],
        });
        all.push(plain(
            key_name(key),
            Arc::new(BinaryArray::from_iter_values(keys.collect::<Vec<_>>())),
        ));
    }
    all.push(plain(PARTITION.into(), Arc::new(Int64Array::from(rows.partitions))));
    all.extend([rank, plain(ALIVE.into(), Arc::new(BooleanArray::from(vec![true; count])))]);
    let (fields, columns): (Vec<_>, _) = all.into_iter().unzip();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

/// Without the rows that lose to one with all the same keys, which beats whatever they would. All
/// the rows with one key go to one task, which might otherwise not be able to hold them.
pub(super) fn thinned(wanted: &NewRows, all: &RecordBatch) -> Result<RecordBatch> {
    let keys = (0..wanted.keys.len())
        .map(|key| named(all, &key_name(key))?.as_binary_opt::<i32>().ok_or_else(malformed));
    let (keys, ranks) = (keys.collect::<Result<Vec<_>>>()?, ranks(all)?.of(all)?);
    let keys_of = |row| {
        let own: Vec<_> =
            keys.iter().map(|keys| Some(keys.value(row)).filter(|key| !is_null(key))).collect();
        own.iter().any(Option::is_some).then_some(own)
    };
    let (mut groups, mut greatest) = (HashMap::new(), Vec::new());
    let group_of = (0..all.num_rows()).map(|row| {
        let group = keys_of(row)
            .map_or(greatest.len(), |keys| *groups.entry(keys).or_insert(greatest.len()));
        match greatest.get_mut(group) {
            Some(rank) => *rank = ranks.row(row).max(*rank),
            None => greatest.push(ranks.row(row)),
        }
        group
    });
    let group_of: Vec<_> = group_of.collect();
    let stays = (0..).zip(group_of).map(|(row, group)| Some(ranks.row(row) == greatest[group]));
    Ok(filter_record_batch(all, &stays.collect())?)
}

fn ranks(rows: &RecordBatch) -> Result<RowKeys> {
    RowKeys::new(vec![col(RANK).asc().bind(rows.schema_ref())?])
}

/// Whether it only stands in for a key with NULL.
fn is_null(key: &[u8]) -> bool {
    key.first() == Some(&0)
}

/// One task of the pass for this `key`. Its rows ascend by the key, by rank, and with losers first.
pub(super) fn choose(
    task: &Encoding<'_>,
    wanted: &NewRows,
    key: usize,
    batches: Vec<RecordBatch>,
) -> Result<()> {
    let Some(first) = batches.first() else { return Ok(()) };
    let all = concat_batches(first.schema_ref(), &batches)?;
    drop(batches);
    let keys = named(&all, &key_name(key))?.as_binary_opt::<i32>().ok_or_else(malformed)?;
    let ranks = ranks(&all)?.of(&all)?;
    let same = Sameness::new(all.columns(), all.columns(), &wanted.given)?;
    let mut alive: Vec<_> = alive(&all)?.values().iter().collect();
    let mut best = all.num_rows();
    for row in (0..all.num_rows()).rev() {
        let key = keys.value(row);
        if best == all.num_rows() || key != keys.value(best) || is_null(key) {
            best = row;
        } else if std::mem::take(&mut alive[row])
            && ranks.row(row) == ranks.row(best)
            && !same.holds(row, best)
        {
            let tie = task.duplicate(&rows(&task.rules, &all)?, row, key);
            return Err(
                tie.context(format!("two rows tie in {}", column(wanted).unwrap_or_default()))
            );
        }
    }
    let (schema, mut columns, count) = all.into_parts();
    columns.pop();
    columns.push(Arc::new(BooleanArray::from(alive)));
    let all = RecordBatch::try_new(schema, columns)?;
    let mut starts = (0..count).step_by(BATCH_ROWS);
    starts.try_for_each(|start| task.output.send(all.slice(start, BATCH_ROWS.min(count - start))))
}

/// The rows that lost in no pass.
pub(super) fn winners(rules: &Rules, batch: &RecordBatch) -> Result<Rows> {
    rows(rules, &filter_record_batch(batch, alive(batch)?)?)
}

fn rows(rules: &Rules, batch: &RecordBatch) -> Result<Rows> {
    let partitions =
        named(batch, PARTITION)?.as_primitive_opt::<Int64Type>().ok_or_else(malformed)?;
    Ok(Rows {
        columns: batch.columns().iter().take(rules.columns().len()).cloned().collect(),
        partitions: partitions.values().to_vec(),
        row_ids: vec![UNNUMBERED; batch.num_rows()],
    })
}

fn alive(batch: &RecordBatch) -> Result<&BooleanArray> {
    named(batch, ALIVE)?.as_boolean_opt().ok_or_else(malformed)
}

fn named<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(malformed)
}

fn malformed() -> Error {
    Error::internal("a task got rows that are not contenders")
}

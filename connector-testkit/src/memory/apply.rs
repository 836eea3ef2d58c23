//! What each kind of write does to a table's rows.

use std::collections::{HashMap, HashSet};

use connector_sdk::arrow::array::{Array, AsArray, RecordBatch, new_null_array};
use connector_sdk::arrow::compute::interleave;
use connector_sdk::arrow::row::Rows;
use connector_sdk::eval::{self, RowKeys};
use connector_sdk::expr::col;
use connector_sdk::write::{Change, Changes, Mode};
use connector_sdk::{Error, ErrorKind, Result, Value};

use super::store::Stored;

#[derive(Clone)]
pub(super) enum Action {
    /// Whole rows, and the columns that the user gave.
    Rows(Mode, Vec<String>),
    Changes,
}

/// Where a row of the result comes from: the old rows, the new values, or both.
#[derive(Clone, Copy)]
struct Origin {
    old: Option<usize>,
    new: Option<usize>,
}

/// The table's rows after the write.
pub(super) fn apply(table: &Stored, action: &Action, input: &RecordBatch) -> Result<RecordBatch> {
    let old = &table.rows;
    let mut origins: Vec<_> =
        (0..old.num_rows()).map(|row| Some(Origin { old: Some(row), new: None })).collect();
    let added = |row| Some(Origin { old: None, new: Some(row) });
    let rows = match action {
        Action::Rows(Mode::Upsert | Mode::Replace, given) => {
            let keys = RowKeys::new(sort_keys(old, &table.primary_key)?)?;
            let (old_keys, new_keys) = (keys.of(old)?, keys.of(input)?);
            let mut places = places(&old_keys);
            let keeps = matches!(action, Action::Rows(Mode::Upsert, _));
            for (row, key) in new_keys.iter().enumerate() {
                let place = *places.entry(key.data()).or_insert(origins.len());
                origins.resize(origins.len().max(place + 1), None);
                let old = (keeps && place < old.num_rows()).then_some(place);
                origins[place] = Some(Origin { old, new: Some(row) });
            }
            assemble(old, input, given, &origins)?
        }
        Action::Rows(mode, given) => {
            match mode {
                Mode::Overwrite(None) => origins.clear(),
                Mode::Overwrite(Some(filter)) => {
                    let goes = eval::evaluate(filter, old)?;
                    let doomed = origins.iter_mut().zip(goes.as_boolean());
                    doomed
                        .filter(|(_, goes)| *goes == Some(true))
                        .for_each(|(origin, _)| *origin = None);
                }
                _ => {}
            }
            origins.extend((0..input.num_rows()).map(added));
            assemble(old, input, given, &origins)?
        }
        Action::Changes => {
            let Changes { kinds, ids, values } = Changes::of(input, table.primary_key.len())?;
            let keys = RowKeys::new(sort_keys(old, &table.primary_key)?)?;
            let ids =
                RecordBatch::try_from_iter(table.primary_key.iter().zip(ids.columns().to_vec()))?;
            let (old_keys, ids) = (keys.of(old)?, keys.of(&ids)?);
            let mut places = places(&old_keys);
            for (row, (kind, id)) in kinds.into_iter().zip(&ids).enumerate() {
                if kind == Change::Insert {
                    origins.push(added(row));
                    continue;
                }
                let place = places.remove(id.data());
                let place = place
                    .ok_or_else(|| Error::invalid("a row is changed twice, or does not exist"))?;
                origins[place] =
                    (kind == Change::Update).then_some(Origin { old: Some(place), new: Some(row) });
            }
            let given: Vec<_> =
                values.schema().fields().iter().map(|field| field.name().clone()).collect();
            assemble(old, &values, &given, &origins)?
        }
    };
    table.unique_keys.iter().try_for_each(|key| check_unique(&rows, key))?;
    Ok(rows)
}

fn sort_keys(rows: &RecordBatch, columns: &[String]) -> Result<Vec<connector_sdk::expr::SortKey>> {
    columns.iter().map(|name| col(name).asc().bind(rows.schema_ref())).collect()
}

fn places(keys: &Rows) -> HashMap<&[u8], usize> {
    keys.iter().map(|key| key.data()).zip(0..).collect()
}

/// A row with both origins takes its `given` columns from `new`, and the others from `old`.
fn assemble(
    old: &RecordBatch,
    new: &RecordBatch,
    given: &[String],
    origins: &[Option<Origin>],
) -> Result<RecordBatch> {
    let columns = old.schema_ref().fields().iter().zip(old.columns()).map(|(field, old_values)| {
        let nulls = || new_null_array(field.data_type(), new.num_rows());
        let new_values = new.column_by_name(field.name()).cloned().unwrap_or_else(nulls);
        let is_given = given.contains(field.name());
        let picks = origins.iter().flatten().filter_map(|origin| {
            let new = origin.new.filter(|_| is_given || origin.old.is_none());
            new.map(|row| (1, row)).or(origin.old.map(|row| (0, row)))
        });
        Ok(interleave(&[old_values, &new_values], &picks.collect::<Vec<_>>())?)
    });
    eval::batch_of(old.schema(), columns.collect::<Result<_>>()?, origins.iter().flatten().count())
}

fn check_unique(rows: &RecordBatch, key: &[String]) -> Result<()> {
    let columns: Vec<_> = key.iter().filter_map(|name| rows.column_by_name(name)).collect();
    let keys = RowKeys::new(sort_keys(rows, key)?)?.of(rows)?;
    let mut seen = HashSet::new();
    for (row, value) in keys.iter().enumerate() {
        if columns.iter().all(|column| column.is_valid(row)) && !seen.insert(value) {
            let values: Vec<_> =
                columns.iter().map(|column| Value::at(column, row).to_string()).collect();
            let message =
                format!("duplicate entry '{}' for key ({})", values.join("-"), key.join(", "));
            return Err(Error::new(ErrorKind::Duplicate, message));
        }
    }
    Ok(())
}

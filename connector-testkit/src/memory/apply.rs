//! What each kind of write does to a table's rows, a row at a time.

use std::collections::{BTreeSet, HashMap, HashSet};

use connector_sdk::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::eval::{self, RowKeys};
use connector_sdk::expr::col;
use connector_sdk::write::{Change, Clauses, Counts, Duplicates, Mode, Set, WriteRequest};
use connector_sdk::{Error, ErrorKind, Result, Value};

use super::store::Stored;

#[derive(Clone)]
pub(super) enum Action {
    Rows(WriteRequest),
    Changes(Clauses),
}

/// The number of a unique key, and a row's values in it.
type Key = (usize, Vec<u8>);

/// The table's rows after the write, and what it did.
pub(super) fn apply(
    table: &Stored,
    action: &Action,
    input: &RecordBatch,
) -> Result<(RecordBatch, Counts)> {
    let mut rows = Rows::of(table)?;
    match action {
        Action::Rows(request) => rows.write(request, input)?,
        Action::Changes(clauses) => rows.change(clauses, input)?,
    }
    let all = rows.slots.iter().flatten();
    // Each row brings along all the buffers of the batch that it was cut from.
    Ok((eval::compact(concat_batches(table.rows.schema_ref(), all)?)?, rows.counts))
}

struct Rows<'a> {
    table: &'a Stored,
    /// The unique keys, the primary one first.
    keys: Vec<(&'a [String], RowKeys)>,
    /// Each holds a batch of one row, until that is deleted.
    slots: Vec<Option<RecordBatch>>,
    owners: HashMap<Key, usize>,
    counts: Counts,
}

impl<'a> Rows<'a> {
    fn of(table: &'a Stored) -> Result<Self> {
        let unique = table.keys.iter().filter(|key| key.unique).map(|key| &key.columns);
        let unique = [&table.primary_key].into_iter().chain(unique).filter(|it| !it.is_empty());
        let keys = unique.map(|columns| Ok((&columns[..], ordering(&table.rows, columns)?)));
        let keys = keys.collect::<Result<_>>()?;
        let mut rows = Self {
            table,
            keys,
            slots: Vec::new(),
            owners: HashMap::new(),
            counts: Counts::default(),
        };
        each(&table.rows).try_for_each(|row| rows.put(rows.slots.len(), row))?;
        Ok(rows)
    }

    fn write(&mut self, request: &WriteRequest, input: &RecordBatch) -> Result<()> {
        if let Mode::Overwrite(filter) = &request.mode {
            let goes =
                filter.as_ref().map(|it| eval::evaluate(it, &self.table.rows)).transpose()?;
            let stays = |slot| {
                goes.as_ref().is_some_and(|it| it.is_null(slot) || !it.as_boolean().value(slot))
            };
            (0..self.slots.len())
                .filter(|slot| !stays(*slot))
                .try_for_each(|it| self.delete(it))?;
        }
        let watched = if request.mode == Mode::Upsert { 1 } else { self.keys.len() };
        for row in self.chosen(&request.duplicates, input, watched)? {
            let keys = self.keys_of(&row)?.into_iter().filter(|(key, _)| *key < watched);
            let clashes: Vec<_> = keys.filter_map(|key| self.owners.get(&key).copied()).collect();
            match (&request.mode, clashes.first()) {
                (Mode::Ignore, Some(_)) => self.counts.skipped += 1,
                (Mode::Replace, Some(slot)) if self.slots[*slot].as_ref() == Some(&row) => {
                    self.counts.unchanged += 1
                }
                (Mode::Replace, _) => {
                    BTreeSet::from_iter(clashes).into_iter().try_for_each(|it| self.delete(it))?;
                    self.insert(row)?;
                }
                (Mode::Upsert, Some(slot)) => {
                    let given = request.given.iter().map(|name| row.schema().index_of(name));
                    let given = row.project(&given.collect::<Result<Vec<_>, _>>()?)?;
                    let old = self.take(*slot)?;
                    self.update(*slot, &old, with(&old, &given, &[])?)?;
                }
                (Mode::OnDuplicate(sets), Some(slot)) => {
                    let old = self.take(*slot)?;
                    let new = sets.iter().try_fold(old.clone(), |it, set| after(set, &it, &row))?;
                    self.update(*slot, &old, new)?;
                }
                _ => self.insert(row)?,
            }
        }
        Ok(())
    }

    /// The rows of the input that are to take effect, going by its first so many keys.
    fn chosen(
        &mut self,
        duplicates: &Duplicates,
        input: &RecordBatch,
        watched: usize,
    ) -> Result<Vec<RecordBatch>> {
        let input = eval::select(self.table.rows.schema_ref(), input)?;
        let rows: Vec<_> = each(&input).collect();
        let ranks = match duplicates {
            Duplicates::InOrder => return Ok(rows),
            Duplicates::Greatest(by) => {
                Some(ordering(&input, std::slice::from_ref(by))?.of(&input)?)
            }
            _ => None,
        };
        let mut groups = HashMap::<Key, Vec<usize>>::new();
        for (number, row) in rows.iter().enumerate() {
            for key in self.keys_of(row)?.into_iter().filter(|(key, _)| *key < watched) {
                groups.entry(key).or_default().push(number);
            }
        }
        let mut lost = HashSet::new();
        for ((key, _), mut group) in groups {
            let rank = |row: &usize| ranks.as_ref().map(|ranks| ranks.row(*row));
            group.sort_by_key(rank);
            let Some((best, others)) = group.split_last() else { continue };
            let is_rival = |row: &&usize| ranks.is_none() || rows[**row] != rows[*best];
            if others.iter().filter(is_rival).any(|row| rank(row) == rank(best)) {
                return Err(self.duplicate(key, &rows[*best]));
            }
            lost.extend(others.iter().copied());
        }
        self.counts.skipped += lost.len() as u64;
        Ok(rows.into_iter().zip(0..).filter(|(_, at)| !lost.contains(at)).map(|it| it.0).collect())
    }

    /// All old rows go before any new one comes, so that two rows can exchange keys.
    fn change(&mut self, clauses: &Clauses, input: &RecordBatch) -> Result<()> {
        let schema = self.table.rows.schema();
        let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
        let blank =
            schema.fields().iter().map(|it| it.name()).zip(nulls).map(|it| (it.0, it.1, true));
        let (blank, mut coming) = (RecordBatch::try_from_iter_with_nullable(blank)?, Vec::new());
        for changes in clauses.split(input)? {
            for (id, values) in each(&changes.ids).zip(each(&changes.values)) {
                if changes.change == Change::Insert {
                    coming.push((None, with(&blank, &values, &[])?));
                    continue;
                }
                let key = (0, self.keys[0].1.of(&id)?.row(0).data().to_vec());
                let slot = self.owners.get(&key).copied();
                let slot = slot.ok_or_else(|| {
                    Error::new(ErrorKind::Duplicate, "a row is changed twice, or does not exist")
                })?;
                if changes.change == Change::Delete {
                    self.delete(slot)?;
                    continue;
                }
                let old = self.take(slot)?;
                coming.push((Some((slot, old.clone())), with(&old, &values, &changes.defaults)?));
            }
        }
        coming.into_iter().try_for_each(|(old, new)| match old {
            Some((slot, old)) => self.update(slot, &old, new),
            None => self.insert(new),
        })
    }

    fn insert(&mut self, row: RecordBatch) -> Result<()> {
        self.counts.inserted += 1;
        self.put(self.slots.len(), row)
    }

    fn update(&mut self, slot: usize, old: &RecordBatch, new: RecordBatch) -> Result<()> {
        let is_same = old.columns() == new.columns();
        *if is_same { &mut self.counts.unchanged } else { &mut self.counts.updated } += 1;
        self.put(slot, new)
    }

    fn delete(&mut self, slot: usize) -> Result<()> {
        self.counts.deleted += 1;
        self.take(slot).map(drop)
    }

    fn put(&mut self, slot: usize, row: RecordBatch) -> Result<()> {
        let row = eval::select(self.table.rows.schema_ref(), &row)?;
        for key in self.keys_of(&row)? {
            if self.owners.insert(key.clone(), slot).is_some() {
                return Err(self.duplicate(key.0, &row));
            }
        }
        self.slots.resize(self.slots.len().max(slot + 1), None);
        self.slots[slot] = Some(row);
        Ok(())
    }

    fn take(&mut self, slot: usize) -> Result<RecordBatch> {
        let row = self.slots[slot].take().ok_or_else(|| Error::internal("a row is gone"))?;
        self.keys_of(&row)?.iter().for_each(|key| _ = self.owners.remove(key));
        Ok(row)
    }

    /// A key with a NULL in it is shared with no row.
    fn keys_of(&self, row: &RecordBatch) -> Result<Vec<Key>> {
        let is_null = |name: &String| row.column_by_name(name).is_none_or(|it| it.is_null(0));
        let whole =
            self.keys.iter().enumerate().filter(|(_, (names, _))| !names.iter().any(is_null));
        whole.map(|(at, (_, keys))| Ok((at, keys.of(row)?.row(0).data().to_vec()))).collect()
    }

    fn duplicate(&self, key: usize, row: &RecordBatch) -> Error {
        let names = self.keys[key].0;
        let values = names.iter().filter_map(|name| row.column_by_name(name));
        let values: Vec<_> = values.map(|column| Value::at(column, 0).to_string()).collect();
        let message =
            format!("duplicate entry '{}' for key ({})", values.join("-"), names.join(", "));
        Error::new(ErrorKind::Duplicate, message)
    }
}

/// Fails if the table's rows repeat one of its unique keys.
pub(super) fn check_keys(table: &Stored) -> Result<()> {
    Rows::of(table).map(drop)
}

fn each(rows: &RecordBatch) -> impl Iterator<Item = RecordBatch> {
    (0..rows.num_rows()).map(|row| rows.slice(row, 1))
}

fn ordering(rows: &RecordBatch, columns: &[String]) -> Result<RowKeys> {
    RowKeys::new(
        columns.iter().map(|it| col(it).asc().bind(rows.schema_ref())).collect::<Result<_>>()?,
    )
}

/// The row with `values` in their columns, and NULL, which is every default, in `defaults`.
fn with(row: &RecordBatch, values: &RecordBatch, defaults: &[String]) -> Result<RecordBatch> {
    let columns = row.schema_ref().fields().iter().zip(row.columns()).map(|(field, old)| {
        let new: ArrayRef = match values.column_by_name(field.name()) {
            Some(given) => eval::cast(given, field.data_type())?,
            None if defaults.contains(field.name()) => new_null_array(field.data_type(), 1),
            None => old.clone(),
        };
        Ok((field.name(), new, true))
    });
    Ok(RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?)?)
}

fn after(set: &Set, stored: &RecordBatch, inserted: &RecordBatch) -> Result<RecordBatch> {
    let Some(value) = &set.value else {
        return with(stored, &stored.project(&[])?, std::slice::from_ref(&set.column));
    };
    let names = inserted.schema_ref().fields().iter().map(|field| Set::inserted(field).into());
    let fields: Vec<_> = stored.schema_ref().fields().iter().cloned().chain(names).collect();
    let columns = [stored.columns(), inserted.columns()].concat();
    let value = eval::evaluate(value, &RecordBatch::try_new(Schema::new(fields).into(), columns)?)?;
    with(stored, &RecordBatch::try_from_iter([(&set.column, value)])?, &[])
}

//! New rows that meet stored ones: upsert, replace, ignore and ON DUPLICATE KEY UPDATE.
//!
//! A ledger plays its rows in order against the stored rows that share a key with them. At the end,
//! each row of the table that was touched has one old version and one new, or lacks either.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::iter::repeat;

use bytes::Bytes;
use connector_sdk::write::{Duplicates, Mode};
use connector_sdk::{Error, Result};
use connector_tikv_format::Rows;
use connector_tikv_format::key::{TableKey, record_key_of};

use super::encoding::Encoding;
use super::entries::{Act, shared};
use super::merge::{duplicate, entry};
use super::on_duplicate::{assign, assigned, moves_keys};
use super::spec::NewRows;
use crate::error::FromFormat;
use crate::rows::batches::{self, Pick, Sameness};

/// A row of the table.
struct Slot {
    stored: Option<Pick>,
    now: Option<Pick>,
    /// Whether a new row meant to change it.
    is_met: bool,
}

#[derive(Default)]
pub(super) struct Ledger {
    batches: Vec<Rows>,
    /// For each row of each batch, its unique keys.
    keys: Vec<Vec<Vec<Bytes>>>,
    slots: Vec<Slot>,
    /// The slot that has each key now, for every key that has been looked up.
    owners: HashMap<Bytes, Option<usize>>,
    /// Updates that are computed together: a slot, and the new row that met it.
    round: Vec<(usize, Pick)>,
    in_round: HashSet<usize>,
    sameness: HashMap<(usize, usize), Sameness>,
}

impl Ledger {
    /// Plays `rows`, and unless they are in order with those to come, settles them too.
    pub async fn play(
        &mut self,
        task: &mut Encoding<'_>,
        wanted: &NewRows,
        rows: Rows,
    ) -> Result<()> {
        let mut done = 0;
        while done < rows.len() {
            let page = batches::slice(&rows, done, task.page.rows().min(rows.len() - done));
            done += page.len();
            self.play_page(task, wanted, page).await?;
            if wanted.duplicates != Duplicates::InOrder {
                std::mem::take(self).settle(task, wanted).await?;
            }
        }
        Ok(())
    }

    async fn play_page(
        &mut self,
        task: &mut Encoding<'_>,
        wanted: &NewRows,
        rows: Rows,
    ) -> Result<()> {
        let (count, is_in_order) = (rows.len(), wanted.duplicates == Duplicates::InOrder);
        // Rows that are in no order may be in other tasks, where only a key's owner sees them meet.
        let batch = self.add(task, wanted, rows, wanted.duplicates == Duplicates::Refused)?;
        if wanted.duplicates == Duplicates::Refused {
            self.refuse_repeats(task, batch)?;
        }
        self.look_up(task, wanted, batch).await?;
        let is_one_by_one = is_in_order && moves_keys(task, wanted)?;
        for row in (0..count).map(|row| (batch, row)) {
            if self.clashes(row).any(|slot| self.in_round.contains(&slot)) {
                self.update(task, wanted).await?;
            }
            let first = self.clashes(row).next();
            match (&wanted.mode, first) {
                (_, None) => self.insert(task, row),
                (Mode::Ignore, _) => task.report.counts.skipped += 1,
                (Mode::Replace, Some(slot)) if self.is_same(task, slot, row)? => {
                    self.slots[slot].is_met = true;
                    task.report.counts.unchanged += 1;
                }
                (Mode::Replace, _) => {
                    while let Some(slot) = { self.clashes(row).next() } {
                        self.set(slot, None);
                        task.report.counts.deleted += 1;
                    }
                    self.insert(task, row);
                }
                (Mode::Upsert | Mode::OnDuplicate(_), Some(slot)) => {
                    self.round.push((slot, row));
                    self.in_round.insert(slot);
                    if is_one_by_one {
                        self.update(task, wanted).await?;
                    }
                }
                _ => return Err(Error::internal("an append looked rows up")),
            }
        }
        self.update(task, wanted).await
    }

    /// Passes on what has become of every row that was touched.
    pub async fn settle(self, task: &mut Encoding<'_>, wanted: &NewRows) -> Result<()> {
        let batches: Vec<_> = self.batches.iter().collect();
        let gather = |pick: fn(&Slot) -> Option<Pick>| {
            batches::gather(&batches, &self.slots.iter().filter_map(pick).collect::<Vec<_>>())
        };
        task.keep(&gather(|slot| slot.now.filter(|_| slot.is_met && slot.now == slot.stored))?)?;
        let old =
            gather(|slot| slot.stored.filter(|stored| slot.now.is_some_and(|now| now != *stored)))?;
        let new =
            gather(|slot| slot.now.filter(|now| slot.stored.is_some_and(|stored| stored != *now)))?;
        task.emit(&old, new, Act::Delete).await?;
        let old = gather(|slot| slot.stored.filter(|_| slot.now.is_none()))?;
        let new = gather(|slot| slot.now.filter(|_| slot.stored.is_none()))?;
        task.emit(&old, new, if wanted.mode == Mode::Replace { Act::Evict } else { Act::Delete })
            .await
    }

    fn add(
        &mut self,
        task: &mut Encoding<'_>,
        wanted: &NewRows,
        rows: Rows,
        claims: bool,
    ) -> Result<usize> {
        let mut keys = vec![Vec::new(); rows.len()];
        for index in &wanted.keys {
            let entries = task.rules.encoder.unique_keys(*index, &rows).sdk()?;
            shared(&entries.keys)
                .zip(&entries.rows)
                .for_each(|(key, row)| keys[*row as usize].push(key));
            if claims {
                task.send(entries.keys, None, repeat(Act::Claim))?;
            }
        }
        self.keys.push(keys);
        self.batches.push(rows);
        Ok(self.batches.len() - 1)
    }

    /// The owner would find these too, but only here are the values at hand to name them by.
    fn refuse_repeats(&self, task: &Encoding<'_>, batch: usize) -> Result<()> {
        let mut seen = HashSet::new();
        for (row, keys) in self.keys[batch].iter().enumerate() {
            if let Some(key) = keys.iter().find(|key| !seen.insert(*key)) {
                return Err(task.duplicate(&self.batches[batch], row, key));
            }
        }
        Ok(())
    }

    /// Loads the stored rows that have any key of this batch.
    async fn look_up(
        &mut self,
        task: &mut Encoding<'_>,
        wanted: &NewRows,
        batch: usize,
    ) -> Result<()> {
        let unknown =
            self.keys[batch].iter().flatten().filter(|key| !self.owners.contains_key(*key));
        let (unknown, table): (Vec<_>, _) = (unknown.cloned().collect(), task.rules.table.clone());
        let found = task.snapshot.get_all(unknown.iter().cloned()).await?;
        let (mut records, mut pointed_at) = (Vec::new(), Vec::new());
        for (key, value) in &found {
            let TableKey::Index { index_id, .. } = TableKey::parse(key).sdk()? else {
                records.push((key.clone(), value.clone()));
                continue;
            };
            let columns =
                table.info.indexes.iter().filter(|it| it.id == index_id).map(|it| it.columns.len());
            let record =
                record_key_of((key, value), columns.sum(), table.info.is_common_handle).sdk()?;
            pointed_at
                .extend(Some(Bytes::from(record)).filter(|record| !found.contains_key(record)));
        }
        records.extend(task.snapshot.get_all(pointed_at).await?);
        records.sort_unstable();
        let stored = task.decode(&records)?;
        let batch = self.add(task, wanted, stored, false)?;
        for (row, keys) in self.keys[batch].iter().enumerate() {
            self.owners.extend(keys.iter().map(|key| (key.clone(), Some(self.slots.len()))));
            self.slots.push(Slot {
                stored: Some((batch, row)),
                now: Some((batch, row)),
                is_met: false,
            });
        }
        for key in unknown {
            if let (None, Some(value)) =
                (*self.owners.entry(key.clone()).or_default(), found.get(&key))
            {
                let entry = entry(&table, &key, value);
                return Err(Error::internal(format!(
                    "{entry} leads to no such row; see CHECK TABLE"
                )));
            }
        }
        Ok(())
    }

    fn clashes(&self, (batch, row): Pick) -> impl Iterator<Item = usize> {
        self.keys[batch][row].iter().filter_map(|key| *self.owners.get(key)?)
    }

    fn is_same(&mut self, task: &Encoding<'_>, slot: usize, (batch, row): Pick) -> Result<bool> {
        let Some((own_batch, own_row)) = self.slots[slot].now else { return Ok(false) };
        let same = match self.sameness.entry((own_batch, batch)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let stored = task.rules.columns().iter().filter(|column| !column.is_generated());
                let stored: Vec<_> = stored.map(|column| column.offset).collect();
                let (own, new) = (&self.batches[own_batch], &self.batches[batch]);
                place.insert(Sameness::new(&own.columns, &new.columns, &stored)?)
            }
        };
        Ok(same.holds(own_row, row))
    }

    fn insert(&mut self, task: &mut Encoding<'_>, row: Pick) {
        self.slots.push(Slot { stored: None, now: None, is_met: false });
        self.set(self.slots.len() - 1, Some(row));
        task.report.counts.inserted += 1;
    }

    fn set(&mut self, slot: usize, now: Option<Pick>) {
        let before = std::mem::replace(&mut self.slots[slot].now, now);
        for (version, owner) in [(before, None), (now, Some(slot))] {
            let keys = version.iter().flat_map(|(batch, row)| &self.keys[*batch][*row]);
            self.owners.extend(keys.map(|key| (key.clone(), owner)));
        }
    }

    /// Computes the updates of the round.
    async fn update(&mut self, task: &mut Encoding<'_>, wanted: &NewRows) -> Result<()> {
        let (slots, inserted): (Vec<_>, Vec<_>) = self.round.drain(..).unzip();
        if slots.is_empty() {
            return Ok(());
        }
        self.in_round = HashSet::new();
        let batches: Vec<_> = self.batches.iter().collect();
        let old: Vec<_> = slots.iter().filter_map(|slot| self.slots[*slot].now).collect();
        let (old, inserted) =
            (batches::gather(&batches, &old)?, batches::gather(&batches, &inserted)?);
        let columns = assign(task, wanted, &old, inserted)?;
        let (changed, new) = task.updated(&old, columns, &assigned(task, wanted)?)?;
        task.report.counts.updated += changed.len() as u64;
        task.report.counts.unchanged += (slots.len() - changed.len()) as u64;
        slots.iter().for_each(|slot| self.slots[*slot].is_met = true);
        if changed.is_empty() {
            return Ok(());
        }
        let batch = self.add(task, wanted, new, false)?;
        if self.keys[batch].iter().flatten().any(|key| !self.owners.contains_key(key)) {
            self.look_up(task, wanted, batch).await?;
        }
        for (row, slot) in changed.into_iter().map(|met| slots[met]).enumerate() {
            let is_taken = |key: &&Bytes| {
                self.owners.get(*key).is_some_and(|it| it.is_some_and(|it| it != slot))
            };
            if let Some(key) = self.keys[batch][row].iter().find(is_taken) {
                return Err(task.duplicate(&self.batches[batch], row, key));
            }
            self.set(slot, Some((batch, row)));
        }
        Ok(())
    }
}

impl Encoding<'_> {
    /// The error for a row whose `key` is taken.
    pub fn duplicate(&self, rows: &Rows, row: usize, key: &[u8]) -> Error {
        let entries = self.rules.encoder.encode(&batches::slice(rows, row, 1)).unwrap_or_default();
        let mut pairs = entries.iter().flat_map(|it| it.keys.iter().zip(&it.values));
        let value = pairs.find_map(|(own, value)| value.filter(|_| own == Some(key)));
        duplicate(&self.rules.table, key, value.unwrap_or_default())
    }
}

//! Updates, deletes and inserts of single rows.

use connector_sdk::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use connector_sdk::arrow::datatypes::Int64Type;
use connector_sdk::write::{Change, Changes};
use connector_sdk::{Error, FieldExt, Result};
use connector_tikv_format::{Rows, raw};

use super::encoding::Encoding;
use super::entries::{Act, shared};
use crate::catalog::{PARTITION_ID, ROW_ID};
use crate::error::FromFormat;
use crate::rows::batches;

impl Encoding<'_> {
    pub async fn apply(&mut self, changes: Changes) -> Result<()> {
        match changes.change {
            Change::Insert => {
                let new = self.new_rows(&changes.values).await?;
                self.insert(new).await
            }
            Change::Update => self.update(&changes).await,
            Change::Delete => self.delete(&changes.ids).await,
        }
    }

    pub async fn insert(&mut self, new: Rows) -> Result<()> {
        self.report.counts.inserted += new.len() as u64;
        self.emit(&Rows::default(), new, Act::Delete).await
    }

    pub async fn delete(&mut self, ids: &RecordBatch) -> Result<()> {
        let mut done = 0;
        while let Some(old) = self.stored(ids, done).await? {
            self.emit(&old, Rows::default(), Act::Delete).await?;
            done += old.len();
        }
        self.report.counts.deleted += done as u64;
        Ok(())
    }

    async fn update(&mut self, Changes { ids, values, defaults, .. }: &Changes) -> Result<()> {
        let mut done = 0;
        while let Some(old) = self.stored(ids, done).await? {
            let (mut columns, mut assigned) = (old.columns.clone(), Vec::new());
            for (field, values) in values.schema_ref().fields().iter().zip(values.columns()) {
                let at = self.rules.offset(field.name())?;
                columns[at] = self.rules.store(at, Ok(values.slice(done, old.len())))?;
                assigned.push(at);
            }
            for name in defaults {
                let at = self.rules.offset(name)?;
                if !self.rules.columns()[at].is_generated() {
                    columns[at] = self.default_of(at, old.len())?;
                    assigned.push(at);
                }
            }
            let (changed, new) = self.updated(&old, columns, &assigned)?;
            let unchanged = (0..old.len()).filter(|row| changed.binary_search(row).is_err());
            self.keep(&batches::take(&old, unchanged)?)?;
            self.report.counts.updated += changed.len() as u64;
            self.report.counts.unchanged += (old.len() - changed.len()) as u64;
            self.emit(&batches::take(&old, changed)?, new, Act::Delete).await?;
            done += old.len();
        }
        Ok(())
    }

    /// The rows of the next page of `ids`, from `start` on.
    async fn stored(&mut self, ids: &RecordBatch, start: usize) -> Result<Option<Rows>> {
        let ids = ids.slice(start, self.page.rows().min(ids.num_rows() - start));
        if ids.num_rows() == 0 {
            return Ok(None);
        }
        let keys = self.rules.encoder.unique_keys(None, &self.identified(&ids)?).sdk()?.keys;
        let keys: Vec<_> = shared(&keys).collect();
        let found = self.snapshot.get_all(keys.iter().cloned()).await?;
        let record = |key: bytes::Bytes| {
            let (table, row) = (&self.rules.table, found.get(&key));
            let missing = || format!("no row has {}", super::merge::entry(table, &key, &[]));
            Ok((key.clone(), row.ok_or_else(|| Error::invalid(missing()))?.clone()))
        };
        let records = keys.into_iter().map(record).collect::<Result<Vec<_>>>()?;
        self.decode(&records).map(Some)
    }

    /// Rows that have nothing but what their record keys are made of.
    fn identified(&self, ids: &RecordBatch) -> Result<Rows> {
        let mut rows = self.rules.blank(ids.num_rows());
        for (field, values) in ids.schema_ref().fields().iter().zip(ids.columns()) {
            if values.null_count() > 0 {
                return Err(Error::invalid(format!(
                    "a row whose {} reads as NULL cannot be changed",
                    field.name()
                )));
            }
            let numbers = || values.as_primitive_opt::<Int64Type>().map(|it| it.values().to_vec());
            match self.rules.table.column(field.name())? {
                column if column.id == ROW_ID.id => {
                    rows.row_ids = numbers().unwrap_or(rows.row_ids)
                }
                column if column.id == PARTITION_ID.id => {
                    rows.partitions = numbers().unwrap_or(rows.partitions)
                }
                column => {
                    // It is not converted as a new value is: a lax mode may have stored it.
                    let members = self.rules.field(column.offset).members();
                    let values = match members.as_ref().zip(values.as_string_view_opt()) {
                        Some((members, texts)) => {
                            let numbers = texts.iter().flatten().map(members.numbering());
                            std::sync::Arc::new(UInt64Array::from_iter_values(numbers)) as ArrayRef
                        }
                        None => values.clone(),
                    };
                    rows.columns[column.offset] =
                        raw::from_arrow(&column.field_type, &values).sdk()?;
                }
            }
        }
        Ok(rows)
    }
}

//! Writes rows in format 2.

use super::{FORMAT_2, LARGE};
use crate::{Error, Result};

/// Builds one format 2 row after another, reusing its buffers.
///
/// Columns must be added in ascending order of id.
#[derive(Clone, Debug, Default)]
pub struct RowWriter {
    value_ids: Vec<u32>,
    null_ids: Vec<u32>,
    ends: Vec<usize>,
    values: Vec<u8>,
}

impl RowWriter {
    /// Adds a column, given in the form of [`Cell::Bare`](super::Cell::Bare), or NULL.
    #[inline]
    pub fn push(&mut self, column_id: u32, value: Option<&[u8]>) {
        match value {
            Some(value) => {
                self.value_ids.push(column_id);
                self.values.extend_from_slice(value);
                self.ends.push(self.values.len());
            }
            None => self.null_ids.push(column_id),
        }
    }

    /// Appends the row to `out` and starts the next.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let written = self.write(out);
        self.value_ids.clear();
        self.null_ids.clear();
        self.ends.clear();
        self.values.clear();
        written
    }

    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        let too_large = |_| Error::invalid("a row is too large to store");
        let value_count = u16::try_from(self.value_ids.len()).map_err(too_large)?;
        let null_count = u16::try_from(self.null_ids.len()).map_err(too_large)?;
        let length = u32::try_from(self.values.len()).map_err(too_large)?;
        let greatest_id = self.value_ids.last().max(self.null_ids.last());
        let large = length > u16::MAX.into() || greatest_id.is_some_and(|&id| id > u8::MAX.into());

        out.extend_from_slice(&[FORMAT_2, if large { LARGE } else { 0 }]);
        out.extend_from_slice(&value_count.to_le_bytes());
        out.extend_from_slice(&null_count.to_le_bytes());
        let ids = self.value_ids.iter().chain(&self.null_ids);
        if large {
            out.extend(ids.flat_map(|id| id.to_le_bytes()));
            out.extend(self.ends.iter().flat_map(|&end| (end as u32).to_le_bytes()));
        } else {
            out.extend(ids.map(|&id| id as u8));
            out.extend(self.ends.iter().flat_map(|&end| (end as u16).to_le_bytes()));
        }
        out.extend_from_slice(&self.values);
        Ok(())
    }
}

//! Keeping batches for later, within a memory limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};

use crate::write::Size;
use crate::{Error, ErrorKind, Result, eval};

/// A place for the batches that do not fit in memory.
pub trait Spill: Send + Sync {
    /// Stores a batch until the handle is dropped.
    fn write(&self, batch: &RecordBatch) -> Result<Box<dyn Spilled>>;
}

/// A batch in a [`Spill`].
pub trait Spilled: Send + Sync {
    /// Reads it back. It may be called many times.
    fn read(&self) -> Result<RecordBatch>;
}

pub(super) struct Shelf {
    limit: u64,
    held: Arc<AtomicU64>,
    spill: Option<Arc<dyn Spill>>,
}

pub(super) struct Shelved {
    pub size: Size,
    place: Place,
}

enum Place {
    Memory(RecordBatch, Arc<AtomicU64>),
    Spill(Box<dyn Spilled>),
}

impl Shelf {
    pub fn new(limit: u64, spill: Option<Arc<dyn Spill>>) -> Self {
        Self { limit, held: Arc::default(), spill }
    }

    pub fn put(&self, batch: RecordBatch) -> Result<Arc<Shelved>> {
        let batch = eval::compact(batch)?;
        let bytes = batch.columns().iter().map(bytes_of).sum::<Result<usize>>()? as u64;
        let reserve = |held: u64| Some(held + bytes).filter(|held| *held <= self.limit);
        let place = match (self.held.fetch_update(Relaxed, Relaxed, reserve), &self.spill) {
            (Ok(_), _) => Place::Memory(batch.clone(), self.held.clone()),
            (Err(_), Some(spill)) => Place::Spill(spill.write(&batch)?),
            (Err(_), None) => {
                let limit = self.limit;
                let message = format!(
                    "the write needs more than its host's {limit} bytes of memory; \
                     give it a host with a higher limit, or one that spills"
                );
                return Err(Error::new(ErrorKind::Limit, message));
            }
        };
        Ok(Arc::new(Shelved { size: Size { rows: batch.num_rows() as u64, bytes }, place }))
    }
}

impl Shelved {
    pub fn load(&self) -> Result<RecordBatch> {
        match &self.place {
            Place::Memory(batch, _) => Ok(batch.clone()),
            Place::Spill(spilled) => spilled.read(),
        }
    }
}

impl Drop for Shelved {
    fn drop(&mut self) {
        if let Place::Memory(_, held) = &self.place {
            held.fetch_sub(self.size.bytes, Relaxed);
        }
    }
}

fn bytes_of(column: &ArrayRef) -> Result<usize> {
    let is_view = column.as_string_view_opt().is_some() || column.as_binary_view_opt().is_some();
    Ok(if is_view {
        column.get_buffer_memory_size()
    } else {
        column.to_data().get_slice_memory_size()?
    })
}

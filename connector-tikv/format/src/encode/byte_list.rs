//! A list of byte strings in one buffer.

use arrow::array::BinaryArray;
use arrow::buffer::OffsetBuffer;

use crate::{Error, Result};

/// Write to `bytes`, then call [`Self::end_item`].
pub(super) struct ByteList {
    pub bytes: Vec<u8>,
    offsets: Vec<i32>,
}

impl ByteList {
    pub fn with_capacity(items: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(items + 1);
        offsets.push(0);
        Self { bytes: Vec::with_capacity(bytes), offsets }
    }

    #[inline]
    pub fn end_item(&mut self) -> Result<()> {
        let end = i32::try_from(self.bytes.len())
            .map_err(|_| Error::invalid("one batch of rows encodes to more than 2 GiB"))?;
        self.offsets.push(end);
        Ok(())
    }

    #[inline]
    pub fn get(&self, item: usize) -> &[u8] {
        &self.bytes[self.offsets[item] as usize..self.offsets[item + 1] as usize]
    }

    pub fn into_array(mut self) -> BinaryArray {
        // A writer may hold many batches, and accounts for them by capacity.
        self.bytes.shrink_to_fit();
        BinaryArray::new(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), None)
    }
}

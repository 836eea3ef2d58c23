//! Temporary files for the rows of a write that do not fit in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Weak};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;

use super::{Spill, Spilled};
use crate::{Error, ErrorKind, Result};

/// A file's space comes back only with its last batch, so no file grows much past this.
const FILE_BYTES: u64 = 256 << 20;

/// The files have no names, so they go when the process does, however it ends.
#[derive(Default)]
struct TempFiles {
    filling: Mutex<Weak<Mutex<File>>>,
}

struct Place {
    file: Arc<Mutex<File>>,
    start: u64,
    length: usize,
}

/// Spills to files with no names under `TMPDIR`.
pub fn temp_files() -> Arc<dyn Spill> {
    Arc::new(TempFiles::default())
}

fn failed(error: std::io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message = format!(
        "cannot keep a write's rows in {} (set TMPDIR to move them): {error}",
        folder.display()
    );
    Error::new(ErrorKind::Limit, message)
}

impl TempFiles {
    fn append(&self, bytes: &[u8]) -> std::io::Result<Place> {
        let mut filling = self.filling.lock();
        let file = match filling.upgrade() {
            Some(file) => file,
            None => Arc::new(Mutex::new(tempfile::tempfile()?)),
        };
        let start = {
            let mut file = file.lock();
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes)?;
            start
        };
        *filling = if start < FILE_BYTES { Arc::downgrade(&file) } else { Weak::new() };
        Ok(Place { file, start, length: bytes.len() })
    }
}

impl Spill for TempFiles {
    fn write(&self, batch: &RecordBatch) -> Result<Box<dyn Spilled>> {
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        Ok(Box::new(self.append(&writer.into_inner()?).map_err(failed)?))
    }
}

impl Spilled for Place {
    fn read(&self) -> Result<RecordBatch> {
        let mut bytes = vec![0; self.length];
        {
            let mut file = self.file.lock();
            file.seek(SeekFrom::Start(self.start))
                .and_then(|_| file.read_exact(&mut bytes))
                .map_err(failed)?;
        }
        let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
        batch.ok_or_else(|| Error::internal("a temporary file lost its rows"))
    }
}

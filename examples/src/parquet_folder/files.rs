//! Finding the folder's files, and opening them as they were found.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use connector_sdk::arrow::datatypes::{DataType, Schema, TimeUnit};
use connector_sdk::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use serde::{Deserialize, Serialize};

/// Under these, another program's log says which files count.
const OTHER_LOGS: [&str; 3] = ["_delta_log", "_spark_metadata", ".hoodie"];
const MOST_FOOTERS: usize = 64;

/// The reader and the writer. Tasks name files relative to it.
#[derive(Clone)]
pub(super) struct Folder {
    pub path: Arc<Path>,
    /// So that a file's row groups do not each read it again.
    footers: Arc<Mutex<HashMap<DataFile, ArrowReaderMetadata>>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct DataFile {
    pub name: String,
    /// The length and time of a file that another program may replace.
    pub stamp: Option<(u64, SystemTime)>,
}

fn stamp(file: &File) -> Result<Option<(u64, SystemTime)>> {
    let metadata = file.metadata()?;
    Ok(Some((metadata.len(), metadata.modified()?)))
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self { path: path.into(), footers: Arc::default() }
    }

    /// The user's own files, by name. Whatever else may hold rows is refused.
    pub fn own_files(&self) -> Result<Vec<DataFile>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let name = name.to_string_lossy().into_owned();
            let refuse = |why: &str| Err(Error::unsupported(format!("{name} {why}")));
            if OTHER_LOGS.contains(&&*name) {
                return refuse("is another program's log of which files count");
            } else if name.starts_with(['_', '.']) {
                continue;
            } else if path.is_dir() {
                return refuse("is a folder, and only files are read");
            }
            let (mut file, mut magic) = (File::open(&path)?, [0; 4]);
            if name.to_lowercase().ends_with(".parquet") {
                files.push(DataFile { stamp: stamp(&file)?, name });
            } else if file.read_exact(&mut magic).is_ok() && magic == *b"PAR1" {
                return refuse("holds Parquet, but is not named *.parquet");
            }
        }
        files.sort();
        Ok(files)
    }

    /// Errors name the file.
    pub fn open(&self, file: &DataFile) -> Result<(File, ArrowReaderMetadata)> {
        let open = || {
            let opened = File::open(self.path.join(&file.name))?;
            if file.stamp.is_some() && file.stamp != stamp(&opened)? {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    "it changed after the folder was opened",
                ));
            }
            let known = self.footers.lock().get(file).cloned();
            let footer = known.map_or_else(|| read_footer(&opened), Ok)?;
            let mut footers = self.footers.lock();
            if footers.len() >= MOST_FOOTERS {
                footers.clear();
            }
            footers.insert(file.clone(), footer.clone());
            Ok((opened, footer))
        };
        open().map_err(|error| error.context(&file.name))
    }
}

fn read_footer(file: &File) -> Result<ArrowReaderMetadata> {
    let footer = ArrowReaderMetadata::load(file, Default::default()).map_err(Error::invalid)?;
    let (mut fields, leaves) = (footer.schema().fields().to_vec(), footer.parquet_schema());
    for (at, field) in fields.iter().enumerate() {
        if fields[..at]
            .iter()
            .any(|other| other.name().to_lowercase() == field.name().to_lowercase())
        {
            return Err(Error::invalid(format!("two columns are named {}", field.name())));
        }
    }
    // Spark's and Hive's times. As nanoseconds, those after 2262 would wrap.
    for leaf in
        (0..leaves.num_columns()).filter(|at| leaves.column(*at).physical_type() == Type::INT96)
    {
        let field = Arc::make_mut(&mut fields[leaves.get_column_root_idx(leaf)]);
        let DataType::Timestamp(_, zone) = field.data_type().clone() else {
            return Err(Error::unsupported(format!(
                "column {} has INT96 times within it",
                field.name()
            )));
        };
        field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone));
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(footer.metadata().clone(), options).map_err(Error::invalid)
}

//! A folder of Parquet files as one table, with snapshots and atomic commits.
//!
//! ```text
//! *.parquet               your own files, which are read where they are and never changed
//! _data/<write>/*.parquet files that tasks wrote. They count once a commit names them
//! _commits/<number>.json  the files that were added and removed so far, and streams' markers
//! ```
//!
//! Files that an overwrite removes stay on disk, for the snapshots that still read them. So give no
//! new file the name of a removed one. Other programs do not know of commits, and see only `*.parquet`.

mod commits;
mod scan;
mod write;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use connector_sdk::arrow::datatypes::{Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{BatchWrites, StreamingWrite};
use connector_sdk::{Connector, Error, Opened, Result, Table, Workers, async_trait};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use serde::Deserialize;

use commits::Commit;

/// The connector.
pub struct ParquetFolder;

/// Where the table is.
#[derive(Clone, Debug, Deserialize)]
pub struct Options {
    /// A folder with at least one `.parquet` file. The first, by name, gives the columns.
    pub folder: PathBuf,
}

impl ParquetFolder {
    /// Makes an empty table, by writing a file of no rows.
    pub fn create(folder: &Path, schema: SchemaRef) -> Result<()> {
        std::fs::create_dir_all(folder)?;
        let file = File::create_new(folder.join("columns.parquet"))?;
        ArrowWriter::try_new(file, schema, None)
            .and_then(ArrowWriter::close)
            .map_err(Error::invalid)?;
        Ok(())
    }
}

#[async_trait]
impl Connector for ParquetFolder {
    const NAME: &'static str = "parquet_folder";
    type Options = Options;

    async fn open(&self, Options { folder }: Options) -> Result<Opened> {
        let place = folder.display().to_string();
        let table = tokio::task::spawn_blocking(|| Snapshot::take(Folder(folder.into()))).await?;
        Ok(Opened::Table(Arc::new(table.map_err(|error| error.context(place))?)))
    }

    async fn workers(&self, Options { folder }: Options) -> Result<Workers> {
        let folder = Folder(folder.into());
        Ok(Workers::default().with_reader(folder.clone()).with_writer(folder))
    }
}

/// The reader and the writer. Tasks name files relative to it.
#[derive(Clone)]
struct Folder(Arc<Path>);

impl Folder {
    fn footer(&self, file: &str) -> Result<ArrowReaderMetadata> {
        let opened =
            File::open(self.0.join(file)).map_err(|error| Error::from(error).context(file))?;
        ArrowReaderMetadata::load(&opened, Default::default())
            .map_err(|error| Error::invalid(error).context(file))
    }
}

/// The table as it was when it was opened.
#[derive(Clone)]
struct Snapshot {
    folder: Folder,
    schema: SchemaRef,
    /// The user's own files, removed ones included.
    own_files: Arc<[String]>,
    commit: Arc<Commit>,
}

impl Snapshot {
    fn take(folder: Folder) -> Result<Self> {
        let mut own_files = Vec::new();
        for entry in std::fs::read_dir(&folder.0)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let name = name.to_string_lossy();
            // Spark and macOS keep notes of their own under such names.
            if name.starts_with(['_', '.']) {
                continue;
            }
            if path.is_dir() {
                return Err(Error::unsupported(format!(
                    "{name} is a folder, and only files are read"
                )));
            }
            own_files.extend(name.to_lowercase().ends_with(".parquet").then(|| name.into_owned()));
        }
        own_files.sort();
        let first = own_files.first().ok_or_else(|| Error::not_found("it has no .parquet file"))?;
        let schema = Arc::new(Schema::new(folder.footer(first)?.schema().fields().clone()));
        let commit = Arc::new(Commit::latest(&folder.0)?);
        Ok(Self { folder, schema, own_files: own_files.into(), commit })
    }

    fn files(&self) -> impl Iterator<Item = &String> {
        let own = self.own_files.iter().filter(|file| !self.commit.removed.contains(*file));
        own.chain(&self.commit.added)
    }
}

impl Table for Snapshot {
    fn name(&self) -> String {
        self.folder.0.display().to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn reads(&self) -> Option<&dyn Reads> {
        Some(self)
    }

    fn batch_writes(&self) -> Option<&dyn BatchWrites> {
        Some(self)
    }

    fn streaming_writes(&self) -> Option<&dyn StreamingWrite> {
        Some(self)
    }
}

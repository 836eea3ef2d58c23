//! A folder of Parquet files as one table, with snapshots and atomic commits.
//!
//! ```text
//! *.parquet               your own files, which are read where they are and never changed
//! _data/<write>/*.parquet files that tasks wrote. They count once a commit names them
//! _commits/<number>.json  the files that were added and removed so far, and streams' markers
//! ```
//!
//! - Files that an overwrite removes stay on disk, for the snapshots that still read them. Other
//!   programs know of no commits, and see only `*.parquet`.
//! - The first file gives the columns, all nullable. Each other file must have just those.
//! - If another program changes a file, snapshots that have it fail with `Conflict`.
//! - Folders within the folder, and so Hive's partitions, are refused. So are Delta and Hudi tables.

mod commits;
mod files;
mod scan;
mod write;

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use connector_sdk::arrow::datatypes::{Schema, SchemaRef};
use connector_sdk::scan::Reads;
use connector_sdk::write::{BatchWrites, StreamingWrite};
use connector_sdk::{Connector, Error, Opened, Result, Table, Workers, async_trait};
use parquet::arrow::ArrowWriter;
use serde::Deserialize;

use commits::Commit;
use files::{DataFile, Folder};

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
        let table = tokio::task::spawn_blocking(|| Snapshot::take(Folder::new(folder))).await?;
        Ok(Opened::Table(Arc::new(table.map_err(|error| error.context(place))?)))
    }

    async fn workers(&self, Options { folder }: Options) -> Result<Workers> {
        let folder = Folder::new(folder);
        Ok(Workers::default().with_reader(folder.clone()).with_writer(folder))
    }
}

/// The table as it was when it was opened.
#[derive(Clone)]
struct Snapshot {
    folder: Folder,
    schema: SchemaRef,
    /// The user's own files, removed ones included.
    own_files: Arc<[DataFile]>,
    commit: Arc<Commit>,
}

impl Snapshot {
    fn take(folder: Folder) -> Result<Self> {
        let own_files = folder.own_files()?;
        let first = own_files.first().ok_or_else(|| Error::not_found("it has no .parquet file"))?;
        let fields = folder.open(first)?.1.schema().fields().clone();
        let fields = fields.iter().map(|field| field.as_ref().clone().with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let commit = Arc::new(Commit::latest(&folder.path)?);
        let removed: HashSet<_> = commit.removed.iter().map(|file| &file.name).collect();
        let is_reused =
            |file: &&DataFile| removed.contains(&file.name) && !commit.removed.contains(*file);
        if let Some(DataFile { name, .. }) = own_files.iter().find(is_reused) {
            let advice = "rename it if its rows should count, or else delete it";
            return Err(Error::invalid(format!(
                "{name} has changed since an overwrite removed it; {advice}"
            )));
        }
        Ok(Self { folder, schema, own_files: own_files.into(), commit })
    }

    fn files(&self) -> impl Iterator<Item = DataFile> {
        let own = self.own_files.iter().filter(|file| !self.commit.removed.contains(*file));
        let added =
            self.commit.added.iter().map(|name| DataFile { name: name.clone(), stamp: None });
        own.cloned().chain(added)
    }
}

impl Table for Snapshot {
    fn name(&self) -> String {
        self.folder.path.display().to_string()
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

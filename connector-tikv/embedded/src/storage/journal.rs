//! The data folder: every change in order, and a few named numbers.
//!
//! It is a redb database, which supplies atomic and durable commits, checksums, and a lock against
//! a second process. A request is stored as one run of bytes, not key by key, so writing costs
//! little more than the disk does, and reads never come here.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::RwLock;
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition};

use super::change::{self, Change};
use crate::Error;

const FORMAT_FILE: &str = "FORMAT";
const FORMAT: &str = "connector-tikv-embedded 1";
const DATABASE_FILE: &str = "journal.redb";

/// The pieces of each batch of changes, by the batch's number and the piece's.
const BATCHES: TableDefinition<(u64, u64), &[u8]> = TableDefinition::new("batches");
const NUMBERS: TableDefinition<&str, u64> = TableDefinition::new("numbers");

/// redb rounds a value up to a power of two, so batches are cut to just below one.
const PIECE_SIZE: usize = 65_000;
const CACHE_SIZE: usize = 16 << 20;

pub enum Journal {
    /// The cluster is in memory only.
    Absent,
    /// `database` is `None` once closed.
    Folder { path: PathBuf, database: RwLock<Option<Database>> },
}

type Failure = Box<dyn std::error::Error>;

impl Journal {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let database = open_database(path).map_err(|reason| folder_error(path, reason))?;
        Ok(Self::Folder { path: path.into(), database: RwLock::new(Some(database)) })
    }

    /// Frees the folder for another cluster. Later writes fail.
    pub fn close(&self) {
        if let Self::Folder { database, .. } = self {
            database.write().take();
        }
    }

    /// Returns once the changes are on disk.
    pub fn append(&self, changes: &[Change]) -> Result<(), Error> {
        self.with_database(|database| {
            let bytes = change::encode(changes);
            let transaction = database.begin_write()?;
            {
                let mut batches = transaction.open_table(BATCHES)?;
                let batch = batches.last()?.map_or(0, |(key, _)| key.value().0 + 1);
                for (number, piece) in (0..).zip(bytes.chunks(PIECE_SIZE)) {
                    batches.insert((batch, number), piece)?;
                }
            }
            Ok(transaction.commit()?)
        })
    }

    pub fn replay(&self, mut apply: impl FnMut(Change)) -> Result<(), Error> {
        let mut apply_batch = |bytes: Vec<u8>| {
            let changes = change::decode(bytes.into()).ok_or("its journal is damaged")?;
            changes.into_iter().for_each(&mut apply);
            Ok(())
        };
        self.with_database(|database| {
            let batches = database.begin_read()?.open_table(BATCHES)?;
            let mut bytes = Vec::new();
            for entry in batches.iter()? {
                let (key, piece) = entry?;
                if key.value().1 == 0 {
                    apply_batch(std::mem::take(&mut bytes))?;
                }
                bytes.extend_from_slice(piece.value());
            }
            apply_batch(bytes)
        })
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Error> {
        self.with_database(|database| {
            let numbers = database.begin_read()?.open_table(NUMBERS)?;
            Ok(numbers.get(name)?.map(|number| number.value()))
        })
    }

    pub fn set_number(&self, name: &str, number: u64) -> Result<(), Error> {
        self.with_database(|database| {
            let transaction = database.begin_write()?;
            transaction.open_table(NUMBERS)?.insert(name, number)?;
            Ok(transaction.commit()?)
        })
    }

    /// With no folder, `work` is skipped.
    fn with_database<T: Default>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let Self::Folder { path, database } = self else { return Ok(T::default()) };
        let outcome = match database.read().as_ref() {
            Some(database) => work(database),
            None => Err("the cluster has stopped".into()),
        };
        outcome.map_err(|reason| folder_error(path, reason))
    }
}

fn folder_error(path: &Path, reason: Failure) -> Error {
    Error::Folder { path: path.into(), reason: reason.to_string() }
}

fn open_database(folder: &Path) -> Result<Database, Failure> {
    let is_new = claim(folder)?;
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_SIZE).set_check_integrity_on_open(true);
    let opened = builder.create(folder.join(DATABASE_FILE));
    let database = match opened {
        Err(DatabaseError::DatabaseAlreadyOpen) => Err("another cluster is using it")?,
        other => other?,
    };
    let transaction = database.begin_write()?;
    transaction.open_table(BATCHES)?;
    transaction.open_table(NUMBERS)?;
    transaction.commit()?;
    if is_new {
        let marker = folder.join(FORMAT_FILE);
        fs::write(&marker, format!("{FORMAT}\n"))?;
        fs::OpenOptions::new().append(true).open(&marker)?.sync_all()?;
    }
    // The files' names must survive a power cut too. Not every system can sync a folder.
    let _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
    Ok(database)
}

/// Refuses a folder that is neither empty nor in our format, and says whether it is new.
///
/// The marker stays empty until the journal exists, so a full one with no journal is a loss.
fn claim(folder: &Path) -> Result<bool, Failure> {
    fs::create_dir_all(folder)?;
    let marker = folder.join(FORMAT_FILE);
    let format = if marker.exists() { fs::read_to_string(&marker)? } else { String::new() };
    let has_journal = fs::metadata(folder.join(DATABASE_FILE)).is_ok_and(|file| file.len() > 0);
    match format.trim() {
        FORMAT if has_journal => Ok(false),
        FORMAT => Err(format!("its {DATABASE_FILE} is missing or empty"))?,
        "" if marker.exists() => Ok(true),
        "" => {
            for entry in fs::read_dir(folder)? {
                let name = entry?.file_name();
                if name != "lost+found" {
                    let name = name.display();
                    Err(format!("it is not an embedded cluster's, and is not empty ({name})"))?;
                }
            }
            fs::write(&marker, "")?;
            Ok(true)
        }
        other => Err(format!("its format is {other:?}, and this version reads {FORMAT:?}"))?,
    }
}

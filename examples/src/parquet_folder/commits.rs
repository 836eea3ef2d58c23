//! Numbered commit files. Each appears whole, by a hard link that only one writer can make.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use connector_sdk::write::Marker;
use connector_sdk::{Error, Result};
use serde::{Deserialize, Serialize};

use super::DataFile;

pub(super) const COMMITS: &str = "_commits";

/// All that writes have done to the folder so far.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Commit {
    /// Zero before the first.
    pub number: u64,
    pub added: Vec<String>,
    /// Those of the user's own files that were overwritten.
    pub removed: BTreeSet<DataFile>,
    pub markers: BTreeMap<String, Marker>,
}

fn path(folder: &Path, number: u64) -> PathBuf {
    folder.join(COMMITS).join(format!("{number:012}.json"))
}

impl Commit {
    pub fn latest(folder: &Path) -> Result<Self> {
        let entries = match fs::read_dir(folder.join(COMMITS)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            entries => entries?.collect::<Result<Vec<_>, _>>()?,
        };
        let number =
            |entry: &fs::DirEntry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok();
        let Some(latest) = entries.iter().filter_map(number).max() else {
            return Ok(Self::default());
        };
        let path = path(folder, latest);
        serde_json::from_slice(&fs::read(&path)?)
            .map_err(|error| Error::internal(error).context(path.display()))
    }

    /// The commit point. False if another writer took this number first.
    pub fn publish(&self, folder: &Path) -> Result<bool> {
        fs::create_dir_all(folder.join(COMMITS))?;
        let mut draft = tempfile::Builder::new()
            .make_in(folder.join(COMMITS), |it| fs::File::create_new(it))?;
        draft.write_all(&serde_json::to_vec(self).map_err(Error::internal)?)?;
        draft.as_file().sync_all()?;
        match fs::hard_link(draft.path(), path(folder, self.number)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            linked => Ok(linked.map(|()| true)?),
        }
    }
}

/// Puts the entries of `inner`, and of the folders between it and `folder`, safely on disk.
pub(super) fn sync(folder: &Path, inner: &str) -> Result<()> {
    for part in Path::new(inner).ancestors().filter(|_| cfg!(unix)) {
        fs::File::open(folder.join(part))?.sync_all()?;
    }
    Ok(())
}

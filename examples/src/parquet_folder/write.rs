//! Each attempt at a task writes a file of its own, and the commit names the files that count.

use std::{fs, io};

use connector_sdk::write::*;
use connector_sdk::{Error, ErrorKind, Payload, Result, async_trait};
use futures::TryStreamExt;
use parquet::arrow::AsyncArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use uuid::Uuid;

use super::commits::{self, COMMITS, Commit};
use super::{Folder, Snapshot};

#[async_trait]
impl BatchWrites for Snapshot {
    fn offers(&self, mode: &Mode) -> bool {
        matches!(mode, Mode::Append | Mode::Overwrite(None))
    }

    async fn build(&self, request: WriteRequest) -> Result<Write> {
        Ok(self.write(request.mode != Mode::Append, None))
    }
}

#[async_trait]
impl StreamingWrite for Snapshot {
    async fn marker(&self, stream: &str) -> Result<Option<Marker>> {
        let folder = self.folder.clone();
        Ok(spawn_blocking(move || Commit::latest(&folder.path)).await??.markers.remove(stream))
    }

    async fn build(&self, epoch: Epoch, _request: WriteRequest) -> Result<Write> {
        Ok(self.write(false, Some(epoch)))
    }
}

impl Snapshot {
    fn write(&self, overwrites: bool, epoch: Option<Epoch>) -> Write {
        let staging = format!("_data/{}", Uuid::new_v4());
        Write::new(FolderWrite {
            table: self.clone(),
            staging,
            overwrites,
            epoch,
            is_published: false,
        })
    }
}

struct FolderWrite {
    table: Snapshot,
    /// The folder of this write's files.
    staging: String,
    overwrites: bool,
    epoch: Option<Epoch>,
    is_published: bool,
}

#[async_trait]
impl BatchWrite for FolderWrite {
    type Writer = Folder;

    fn writer(&self) -> Folder {
        self.table.folder.clone()
    }

    fn may_retry(&self) -> bool {
        true
    }

    async fn begin(&mut self) -> Result<()> {
        Ok(tokio::fs::create_dir_all(self.table.folder.path.join(&self.staging)).await?)
    }

    async fn plan(&mut self, _input: &StageInput) -> Result<Staging> {
        Ok(Staging(self.staging.clone()))
    }

    async fn commit(self, messages: Vec<NewFile>) -> Outcome<Self> {
        let files: Vec<_> = messages.into_iter().filter_map(|message| message.0).collect();
        let ended = spawn_blocking(move || self.commit_files(&files)).await;
        // Nobody knows how far it came, and that is what the driver makes of a panic.
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(Box::new(panic)))
    }

    async fn abort(self, _messages: Vec<NewFile>) -> Result<()> {
        spawn_blocking(move || self.keep_only(&[])).await?
    }
}

impl FolderWrite {
    fn commit_files(mut self, files: &[String]) -> Outcome<Self> {
        if !self.is_published {
            match self.keep_only(files).and_then(|()| self.publish(files)) {
                Ok(true) => self.is_published = true,
                Ok(false) => {
                    // Files that no commit names do no harm if they stay.
                    let _ = self.keep_only(&[]);
                    return Outcome::AlreadyCommitted;
                }
                Err(error) => return Outcome::Rejected(error, self),
            }
        }
        // Readers see the commit already, but until this is done a power cut may undo it.
        match commits::sync(&self.table.folder.path, COMMITS) {
            Ok(()) => Outcome::Committed(None),
            Err(error) => Outcome::Unknown(error, self),
        }
    }

    /// False if this epoch was published before.
    fn publish(&self, files: &[String]) -> Result<bool> {
        let conflict = |what: &str| Err(Error::new(ErrorKind::Conflict, what));
        loop {
            let mut next = Commit::latest(&self.table.folder.path)?;
            if self.overwrites {
                if next.number != self.table.commit.number {
                    return conflict("another write has committed since the folder was opened");
                }
                next.added.clear();
                next.removed.extend(self.table.own_files.iter().cloned());
            }
            if let Some(epoch) = &self.epoch {
                match epoch.turn(next.markers.get(&epoch.stream)) {
                    Turn::Due => next.markers.insert(epoch.stream.clone(), epoch.to.clone()),
                    Turn::Done => return Ok(false),
                    Turn::Missed => return conflict("the stream is at another offset"),
                };
            }
            next.number += 1;
            next.added.extend_from_slice(files);
            if next.publish(&self.table.folder.path)? {
                return Ok(true);
            }
        }
    }

    /// Removes this write's other files, such as those of attempts that lost.
    fn keep_only(&self, files: &[String]) -> Result<()> {
        let folder = &self.table.folder.path;
        while files.is_empty() {
            match fs::remove_dir_all(folder.join(&self.staging)) {
                // A task that was dropped may have had one last file on its way.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => return Ok(()),
            }
        }
        for entry in fs::read_dir(folder.join(&self.staging))? {
            let path = entry?.path();
            if !files.iter().any(|file| path.ends_with(file)) {
                fs::remove_file(path)?;
            }
        }
        commits::sync(folder, &self.staging)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Staging(String);

impl Payload for Staging {
    const KIND: &'static str = "parquet_folder.staging";
}

/// What a task wrote, if it had any rows.
#[derive(Serialize, Deserialize)]
pub(super) struct NewFile(Option<String>);

impl Payload for NewFile {
    const KIND: &'static str = "parquet_folder.new_file";
}

#[async_trait]
impl DataWriter for Folder {
    type Spec = Staging;
    type Message = NewFile;

    async fn write(&self, Staging(staging): Staging, task: Task) -> Result<NewFile> {
        let mut input = task.input.try_filter(|batch| std::future::ready(batch.num_rows() > 0));
        let Some(first) = input.try_next().await? else { return Ok(NewFile(None)) };
        let name = format!("{staging}/{}.parquet", Uuid::new_v4());
        let failed = |error| Error::internal(error).context(&name);
        let mut file = tokio::fs::File::create_new(self.path.join(&name)).await?;
        let snappy = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer =
            AsyncArrowWriter::try_new(&mut file, first.schema(), Some(snappy)).map_err(failed)?;
        let mut next = Some(first);
        while let Some(batch) = next {
            writer.write(&batch).await.map_err(failed)?;
            next = input.try_next().await?;
        }
        writer.close().await.map_err(failed)?;
        file.sync_all().await?;
        Ok(NewFile(Some(name)))
    }
}

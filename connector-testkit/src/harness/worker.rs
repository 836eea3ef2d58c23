//! Running a task in another process: the test program starts itself again, as a worker.
//!
//! The two share a folder, with the job, the task's rows, and what came of it.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::ipc::reader::StreamReader;
use connector_sdk::arrow::ipc::writer::StreamWriter;
use connector_sdk::scan::Metrics;
use connector_sdk::write::{Output, Task, TaskId};
use connector_sdk::{Envelope, Error, Payload, Result};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Subject;

const FOLDER_VARIABLE: &str = "TESTKIT_WORKER";

/// Where tasks can be sent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Elsewhere {
    pub subject: String,
    pub options: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
enum Order {
    Read(Envelope),
    Write { spec: Envelope, stage: usize, index: usize },
}

#[derive(Serialize, Deserialize)]
struct Job(Elsewhere, Order);

impl Payload for Job {
    const KIND: &'static str = "testkit.job";
}

impl Elsewhere {
    pub async fn read(&self, partition: &Envelope) -> Result<Vec<RecordBatch>> {
        Ok(self.send(Order::Read(partition.clone()), &[]).await?.1)
    }

    /// Gives the task's message and the rows that it passed on.
    pub async fn write(
        &self,
        spec: &Envelope,
        id: TaskId,
        rows: &[RecordBatch],
    ) -> Result<(Envelope, Vec<RecordBatch>)> {
        self.send(Order::Write { spec: spec.clone(), stage: id.stage, index: id.index }, rows).await
    }

    async fn send(
        &self,
        order: Order,
        rows: &[RecordBatch],
    ) -> Result<(Envelope, Vec<RecordBatch>)> {
        if std::env::var_os(FOLDER_VARIABLE).is_some() {
            return Err(Error::invalid("this program must call serve_if_worker first"));
        }
        let folder = tempfile::tempdir()?;
        save(folder.path(), "job", &Envelope::seal(&Job(self.clone(), order))?, rows)?;
        let mut worker = tokio::process::Command::new(std::env::current_exe()?);
        let ended = worker.env(FOLDER_VARIABLE, folder.path()).kill_on_drop(true).output().await?;
        if !ended.status.success() {
            let cause = String::from_utf8_lossy(&ended.stderr);
            return Err(Error::internal(format!("in the other process: {}", cause.trim())));
        }
        restore(folder.path(), "result")
    }
}

/// If the kit started this process to run a task, does that and exits. [`run`](crate::run) calls
/// it; a program that calls [`Subject::check`] itself must do so first.
pub fn serve_if_worker(subjects: &[Subject]) {
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE) else { return };
    let served = super::runtime().and_then(|runtime| {
        let served = runtime.block_on(serve(subjects, folder.as_ref()));
        runtime.shutdown_background();
        served
    });
    std::process::exit(served.map_or_else(|error| (eprintln!("{error}"), 1).1, |()| 0));
}

async fn serve(subjects: &[Subject], folder: &Path) -> Result<()> {
    let (job, rows) = restore(folder, "job")?;
    let Job(Elsewhere { subject, options }, order) = job.open()?;
    let unknown = || Error::internal(format!("{subject} names no connector for workers"));
    let subject = subjects.iter().find(|known| known.name == subject).ok_or_else(unknown)?;
    // This fixture only names the connector. The options lead to the other process's system.
    let fixture = (subject.start)().await?;
    let remote = fixture.claims().remote;
    fixture.stop().await?;
    let remote = remote.ok_or_else(unknown)?;
    let workers = remote.registry.workers(remote.connector, options).await?;
    let (message, rows) = match order {
        Order::Read(partition) => {
            let rows = workers.reader(&partition)?.read_any(&partition, Metrics::default()).await?;
            (Envelope::seal(&())?, rows.try_collect().await?)
        }
        Order::Write { spec, stage, index } => {
            let (output, passed_on) = collector();
            let task = Task::new(stage, index, 0, stream::iter(rows).map(Ok).boxed(), output);
            let message = workers.writer(&spec)?.write_any(&spec, task).await?;
            (message, std::mem::take(&mut *passed_on.lock()))
        }
    };
    save(folder, "result", &message, &rows)
}

/// An output that keeps what a task passes on.
pub(crate) fn collector() -> (Output, Arc<Mutex<Vec<RecordBatch>>>) {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let shared = kept.clone();
    let keep = move |batch| {
        shared.lock().push(batch);
        Ok(())
    };
    (Output::new(keep), kept)
}

fn save(folder: &Path, name: &str, envelope: &Envelope, rows: &[RecordBatch]) -> Result<()> {
    fs::write(folder.join(name), envelope.to_bytes()?)?;
    for (number, batch) in rows.iter().enumerate() {
        let file = File::create(folder.join(format!("{name}.{number}")))?;
        let mut writer = StreamWriter::try_new_buffered(file, batch.schema_ref())?;
        writer.write(batch)?;
        writer.finish()?;
    }
    Ok(())
}

fn restore(folder: &Path, name: &str) -> Result<(Envelope, Vec<RecordBatch>)> {
    let mut rows = Vec::new();
    while let Ok(file) = File::open(folder.join(format!("{name}.{}", rows.len()))) {
        let batch = StreamReader::try_new_buffered(file, None)?.next();
        rows.push(batch.ok_or_else(|| Error::internal("a worker's batch is missing"))??);
    }
    Ok((Envelope::from_bytes(&fs::read(folder.join(name))?)?, rows))
}

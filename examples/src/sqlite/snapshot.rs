//! A read transaction, on a thread that owns its connection.
//!
//! Its queries take turns a batch at a time, so one whose rows nobody takes holds up no other.

use std::sync::Arc;

use connector_sdk::{Error, Result};
use futures::channel::{mpsc, oneshot};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use rusqlite::Connection;

use super::{Database, failed, functions, pragma};

const STEPS_BETWEEN_LOOKS: i32 = 100_000;

type Watch = Box<dyn Fn() -> bool + Send>;
type Job = Box<dyn for<'a> FnOnce(&'a Connection) -> LocalBoxFuture<'a, ()> + Send>;

/// The transaction ends when the last clone is dropped and its last job is done.
#[derive(Clone)]
pub(super) struct Snapshot {
    pub database: Database,
    /// It changes with every CREATE, DROP and ALTER.
    pub schema_version: i64,
    /// Tells whether the query that is running has lost its reader. A sort or a sum gives no row
    /// for long, and must stop then too.
    pub is_unwanted: Arc<Mutex<Option<Watch>>>,
    jobs: mpsc::UnboundedSender<Job>,
}

pub(super) fn ended<T>(_: T) -> Error {
    Error::internal("SQLite's thread has ended")
}

impl Snapshot {
    pub async fn take(database: Database) -> Result<Self> {
        let (jobs, queue) = mpsc::unbounded::<Job>();
        let is_unwanted = Arc::new(Mutex::new(None::<Watch>));
        let (own, watched) = (database.clone(), is_unwanted.clone());
        let begin = move || -> Result<_> {
            let mut connection = own.connect()?;
            let stops = move || watched.lock().as_ref().is_some_and(|is_unwanted| is_unwanted());
            connection.progress_handler(STEPS_BETWEEN_LOOKS, Some(stops)).map_err(failed)?;
            functions::register(&connection)
                .and_then(|()| connection.execute_batch("BEGIN"))
                .map_err(failed)?;
            // The first read fixes the snapshot.
            Ok((pragma(&connection, "schema_version")?, connection))
        };
        let (schema_version, connection) = tokio::task::spawn_blocking(begin).await??;
        std::thread::Builder::new().spawn(move || {
            futures::executor::block_on(queue.for_each_concurrent(None, |job| job(&connection)));
        })?;
        Ok(Self { database, schema_version, is_unwanted, jobs })
    }

    pub fn spawn(
        &self,
        job: impl for<'a> FnOnce(&'a Connection) -> LocalBoxFuture<'a, ()> + Send + 'static,
    ) -> Result<()> {
        self.jobs.unbounded_send(Box::new(job)).map_err(ended)
    }

    pub async fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = oneshot::channel();
        self.spawn(|connection| async { drop(sender.send(job(connection))) }.boxed_local())?;
        answer.await.map_err(ended)?
    }
}

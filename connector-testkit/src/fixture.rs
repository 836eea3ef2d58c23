//! What a connector's author gives the kit.

use async_trait::async_trait;
use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::{Opened, Result, TableDefinition, TableName};

use crate::Claims;

/// A connector, and a system of its own to work on: a temporary folder, a mock, a test server.
///
/// Two methods are required. Each of the others lets more be checked, and by default answers
/// `false` or `None`, for "I cannot". Checks run in parallel, each with its own fixtures.
#[async_trait]
pub trait Fixture: Send + Sync + 'static {
    /// What the connector is expected to offer and to guarantee.
    fn claims(&self) -> Claims;

    /// Connects anew, as a restarted program would. Every call must reach the same data.
    async fn open(&self) -> Result<Opened>;

    /// Makes an empty table without the connector. [`Claims::tables_of`] needs it if the connector
    /// has no DDL. It is then called once for each fixture, before `open`.
    async fn create(&self, _table: &TableName, _definition: &TableDefinition) -> Result<bool> {
        Ok(false)
    }

    /// Adds rows without the connector, all or none. It is needed if the connector cannot write.
    /// A value that the system cannot hold is an `Invalid` error.
    async fn load(&self, _table: &TableName, _rows: &RecordBatch) -> Result<bool> {
        Ok(false)
    }

    /// Reads a table's rows without the connector. It is needed if the connector cannot read.
    async fn stored(&self, _table: &TableName) -> Result<Option<RecordBatch>> {
        Ok(None)
    }

    /// Names whatever unfinished writes are holding now: staged files, locks, open transactions.
    async fn leftovers(&self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Has the system fail once in this way.
    async fn inject(&self, _fault: Fault) -> Result<bool> {
        Ok(false)
    }

    /// Ends the fixture, after the kit has dropped what it made through DDL. An error fails the
    /// check, so assertions of your own can go here.
    async fn stop(&self) -> Result<()> {
        Ok(())
    }
}

/// A failure that only the system can bring about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// A request for rows fails, best of all after others have been answered.
    ReadFails,
    /// The next commit never arrives, and the connector cannot tell.
    CommitRequestLost,
    /// The next commit takes effect, but its reply never arrives.
    CommitReplyLost,
}

//! Committing writes: each by itself, or all those between BEGIN and COMMIT together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use connector_sdk::write::{self, Assigner, JointWrite, LocalHost, LocalRows, Write};
use connector_sdk::{BatchStream, Error, Result, TableName, Transaction, Zone};

use super::{Session, Target};

/// What the statement that is running, or the BEGIN around it, has open.
#[derive(Default)]
pub(super) struct Work {
    pub transactions: HashMap<String, Arc<dyn Transaction>>,
    begun: Option<Begun>,
}

#[derive(Default)]
struct Begun {
    /// The one catalog that has been written.
    catalog: Option<String>,
    written: HashSet<TableName>,
    /// Gone while tables have been written only if a write failed or was cancelled, and took the
    /// others with it.
    writes: Option<JointWrite<LocalHost>>,
}

impl Begun {
    fn check_alive(&self) -> Result<()> {
        if self.writes.is_none() && !self.written.is_empty() {
            return Err(Error::invalid(
                "a write failed and the transaction was rolled back; end it with ROLLBACK",
            ));
        }
        Ok(())
    }
}

impl Work {
    pub fn start_statement(&mut self, ends_transaction: bool) -> Result<()> {
        // A statement that was cancelled never came to its end.
        self.end_statement();
        self.begun.as_ref().filter(|_| !ends_transaction).map_or(Ok(()), Begun::check_alive)
    }

    pub fn end_statement(&mut self) {
        if self.begun.is_none() {
            self.transactions.clear();
        }
    }

    pub fn has_written(&self, catalog: &str, table: &TableName) -> bool {
        let begun = self.begun.as_ref().filter(|begun| begun.catalog.as_deref() == Some(catalog));
        begun.is_some_and(|begun| begun.written.contains(&table.to_lowercase()))
    }
}

impl Session {
    /// Whether a BEGIN has yet to meet its COMMIT or ROLLBACK.
    pub fn in_transaction(&self) -> bool {
        self.work.begun.is_some()
    }

    pub(crate) fn refuse_in_transaction(&self, what: &str) -> Result<()> {
        if self.in_transaction() {
            return Err(Error::unsupported(format!(
                "{what} is not possible between BEGIN and COMMIT"
            )));
        }
        Ok(())
    }

    pub(super) fn begin(&mut self) -> Result<()> {
        self.refuse_in_transaction("BEGIN")?;
        self.work.begun = Some(Begun::default());
        Ok(())
    }

    pub(super) async fn commit(&mut self) -> Result<()> {
        let begun = self.work.begun.take().unwrap_or_default();
        match begun.writes {
            Some(writes) => {
                writes.commit(&self.host).await.map(|written| self.written = Some(written))
            }
            None if begun.written.is_empty() => Ok(()),
            None => Err(Error::invalid(
                "nothing was committed, because a write in the transaction failed",
            )),
        }
    }

    pub(super) async fn rollback(&mut self) -> Result<()> {
        match self.work.begun.take().and_then(|begun| begun.writes) {
            Some(writes) => writes.abort().await,
            None => Ok(()),
        }
    }

    /// Runs a write that was planned as joint if [`Session::in_transaction`], and counts its rows.
    pub(crate) async fn write(
        &mut self,
        target: Target,
        (write, assigner): (Write, Assigner),
        rows: Vec<BatchStream>,
    ) -> Result<u64> {
        let assigner =
            assigner.in_zone(&self.zone.clone().map_or_else(|| Zone::named(Zone::UTC), Ok)?);
        let rows = LocalRows::new(rows.into_iter().map(|rows| assigner.apply(rows)));
        let transaction = self.transaction(&target.catalog).await?;
        let host = match &self.analysis {
            Some(analysis) => self.host.clone().counting_in(&analysis.writing(target.table.name())),
            None => self.host.clone(),
        };
        let Some(begun) = &mut self.work.begun else {
            return Ok(self.written.insert(write::run(&host, write, rows).await?).rows);
        };
        let joint = transaction.joint_writes().ok_or_else(|| {
            Error::unsupported(format!(
                "catalog {} cannot be written between BEGIN and COMMIT",
                target.catalog
            ))
        })?;
        if *begun.catalog.get_or_insert_with(|| target.catalog.clone()) != target.catalog {
            return Err(Error::unsupported("a transaction can write to only one catalog"));
        }
        begun.written.insert(target.name.to_lowercase());
        let writes = begun.writes.take().map_or_else(|| JointWrite::new(joint), Ok)?;
        let (writes, count) = writes.add(&host, write, rows).await?;
        self.written = Some(writes.last().clone());
        begun.writes = Some(writes);
        Ok(count)
    }
}

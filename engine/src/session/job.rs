//! Running a script again. Each of its commits and definitions is a step, which its catalog stores
//! under the job's id and the step's number.

use std::sync::Arc;

use connector_sdk::write::{Counts, Written};
use connector_sdk::{Catalog, Error, Jobs, Result};

use super::Session;
use crate::sql::Statement;

pub(super) struct Job {
    id: String,
    steps: u64,
    /// Whether the step is stored by its transaction's commit.
    commits: bool,
}

impl Job {
    fn step(&self) -> String {
        format!("{}/{}", self.id, self.steps)
    }
}

impl Session {
    /// Makes the statements from here on a job, whose steps take effect once. A session that runs
    /// the same statements under the same `id` passes over those that have.
    pub fn set_job(&mut self, id: &str) {
        self.job = Some(Job { id: id.into(), steps: 0, commits: false });
    }

    pub(super) fn count_step(&mut self, statement: &Statement) {
        let is_begun = self.in_transaction();
        if let Some(job) = self.job.as_mut().filter(|_| !is_begun) {
            job.commits = statement.is_write() || matches!(statement, Statement::Begin);
            job.steps += u64::from(job.commits || matches!(statement, Statement::Define(_)));
        }
    }

    /// The id that a transaction which begins now is to store.
    pub(super) fn step_to_commit(&self) -> Option<String> {
        self.job.as_ref().filter(|job| job.commits).map(Job::step)
    }

    /// Whether an earlier run did this step, which changes `catalog`.
    pub(crate) async fn skips_step(&mut self, catalog: &str) -> Result<bool> {
        let Some(job) = &self.job else { return Ok(false) };
        let is_done = jobs(&self.catalog(catalog)?, catalog)?.is_committed(&job.step()).await?;
        if is_done {
            let written = self.written.insert(Written::default());
            (written.counts, written.already_committed) = (Some(Counts::default()), true);
        }
        Ok(is_done)
    }

    pub(crate) async fn record_step(&self, catalog: &str) -> Result<()> {
        let Some(job) = &self.job else { return Ok(()) };
        jobs(&self.catalog(catalog)?, catalog)?.record(&job.step()).await
    }
}

fn jobs<'a>(catalog: &'a Arc<dyn Catalog>, name: &str) -> Result<&'a dyn Jobs> {
    let refusal = || {
        Error::unsupported(format!(
            "catalog {name} cannot remember a job, so a job cannot change it"
        ))
    };
    catalog.jobs().ok_or_else(refusal)
}

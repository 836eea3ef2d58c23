//! Running a script again. Each of its commits and definitions is a step, which its catalog stores
//! under the job's id and the step's number. A checksum of each statement is stored before it runs,
//! so that a script that has changed is not taken for the one that ran.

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
    checksum: u32,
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
        self.job = Some(Job { id: id.into(), steps: 0, commits: false, checksum: 0 });
    }

    pub(super) fn count_step(&mut self, statement: &Statement, text: &str) {
        let (statement, is_begun) = (statement.analyzed(), self.in_transaction());
        let Some(job) = &mut self.job else { return };
        job.checksum = crc32fast::hash(text.split_whitespace().collect::<String>().as_bytes());
        if !is_begun {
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
        let found = self.catalog(catalog)?;
        let (jobs, step) = (jobs(&found, catalog)?, job.step());
        let statement = format!("{step}/{:08x}", job.checksum);
        if !jobs.is_committed(&step).await? {
            return jobs.record(&statement).await.map(|()| false);
        }
        if !jobs.is_committed(&statement).await? {
            let Job { id, steps, .. } = job;
            return Err(Error::invalid(format!(
                "job {id} has committed another statement as its step {steps}; a changed script needs a new id"
            )));
        }
        self.pass_over();
        Ok(true)
    }

    /// Whether an earlier run got past this query, whose tables may since have changed or gone.
    pub(super) async fn skips_query(&mut self) -> Result<bool> {
        let Some(Job { id, steps, .. }) = &self.job else { return Ok(false) };
        let next = format!("{id}/{}", steps + u64::from(!self.in_transaction()));
        let mut is_past = false;
        for jobs in self.catalogs.values().filter_map(|catalog| catalog.jobs()) {
            is_past |= jobs.is_committed(&next).await?;
        }
        if is_past {
            self.pass_over();
        }
        Ok(is_past)
    }

    fn pass_over(&mut self) {
        let written = self.written.insert(Written::default());
        (written.counts, written.already_committed) = (Some(Counts::default()), true);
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

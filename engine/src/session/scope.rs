//! Loading a statement's tables, through one transaction for each catalog.

use std::sync::Arc;

use connector_sdk::{Access, Error, ErrorKind, Result, Table, TableName, Transaction};

use super::Session;
use crate::sql::Name;

/// A loaded table, and where it is.
pub(crate) struct Target {
    pub catalog: String,
    pub name: TableName,
    pub table: Arc<dyn Table>,
}

impl Session {
    /// The transaction that the statement, or the BEGIN around it, has with `catalog`.
    pub(crate) async fn transaction(&mut self, catalog: &str) -> Result<Arc<dyn Transaction>> {
        if let Some(open) = self.work.transactions.get(catalog) {
            return Ok(open.clone());
        }
        let (found, context) = (self.catalog(catalog)?, self.context_for(catalog)?);
        let opened = match found.jobs().zip(self.step_to_commit()) {
            Some((jobs, step)) => jobs.begin_job(&context, &step).await?,
            None => found.begin(&context).await?,
        };
        self.work.transactions.insert(catalog.into(), opened.clone());
        Ok(opened)
    }

    /// Has the rest of the statement see the catalogs as they are now.
    pub(crate) fn end_transactions(&mut self) {
        self.work.end_statement();
    }

    /// `None` if an earlier run of the job has made this write.
    pub(crate) async fn load_to_write(
        &mut self,
        name: &Name,
        access: Access,
    ) -> Result<Option<Target>> {
        match self.skips_step(&self.locate(name)?.0).await? {
            true => Ok(None),
            false => self.load(name, access).await.map(Some),
        }
    }

    pub(crate) async fn load(&mut self, name: &Name, access: Access) -> Result<Target> {
        let (catalog, name) = self.locate(name)?;
        if access != Access::Read {
            self.refuse_in_the_past()?;
        }
        self.authorize(&catalog, &name, access).await?;
        if self.work.has_written(&catalog, &name) {
            let message = format!(
                "table {name} was written in this transaction, and cannot be used again before COMMIT"
            );
            return Err(Error::unsupported(message));
        }
        let table = self.transaction(&catalog).await?.table(&name).await?;
        Ok(Target { catalog, name, table })
    }

    pub(crate) async fn authorize(
        &self,
        catalog: &str,
        table: &TableName,
        access: Access,
    ) -> Result<()> {
        let Some(user) = &self.context.user else { return Ok(()) };
        match self.catalog(catalog)?.authorizer() {
            Some(authorizer) => authorizer.check(user, &table.to_lowercase(), access).await,
            None => Err(Error::new(
                ErrorKind::Denied,
                format!("catalog {catalog} cannot check the rights of {user}"),
            )),
        }
    }
}

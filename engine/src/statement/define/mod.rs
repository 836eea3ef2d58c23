//! CREATE, ALTER, RENAME, TRUNCATE and DROP.

mod fill;
mod neutral;

use std::sync::Arc;

use connector_sdk::arrow::array::AsArray;
use connector_sdk::arrow::datatypes::{FieldRef, Int64Type};
use connector_sdk::expr::Measure;
use connector_sdk::write::{self, Counts, Mode, Written};
use connector_sdk::{Access, Catalog, Ddl, Error, ErrorKind, Result, TableExt, TableName};

use crate::error::refuse;
use crate::sql::{Definition, Name};
use crate::{Output, Session};

pub(crate) async fn define(session: &mut Session, definition: Definition) -> Result<Output> {
    session.refuse_in_transaction("CREATE, ALTER, RENAME, TRUNCATE or DROP")?;
    session.refuse_in_the_past()?;
    let catalog = match &definition {
        Definition::CreateDatabase { name, .. } | Definition::DropDatabase { name, .. } => {
            session.database(name)?.0
        }
        Definition::DropTables { names, .. } => {
            session.locate(names.first().unwrap_or(&Vec::new()))?.0
        }
        Definition::CreateTable { name, .. }
        | Definition::BulkLoad { name, .. }
        | Definition::AlterTable { name, .. }
        | Definition::Rename { name, .. }
        | Definition::Truncate(name) => session.locate(name)?.0,
    };
    if session.skips_step(&catalog).await? {
        return Ok(Output::Done);
    }
    let output = run(session, definition).await?;
    session.record_step(&catalog).await.map(|()| output)
}

async fn run(session: &mut Session, definition: Definition) -> Result<Output> {
    match definition {
        Definition::CreateDatabase { name, if_not_exists, options } => {
            let (catalog, name) = database(session, &name).await?;
            let created = match catalog.dialect() {
                _ if options.is_empty() => ddl(&catalog)?.create_namespace(&name).await,
                Some(dialect) => dialect.create_namespace_from(&name, &options).await,
                None => Err(Error::unsupported("this catalog takes no options for a database")),
            };
            tolerate(if_not_exists, ErrorKind::AlreadyExists, created)?
        }
        Definition::DropDatabase { name, if_exists } => {
            let (catalog, name) = database(session, &name).await?;
            tolerate(if_exists, ErrorKind::NotFound, ddl(&catalog)?.drop_namespace(&name).await)?
        }
        Definition::CreateTable { name, if_not_exists, body, rows } => {
            let place = Place::of(session, &name).await?;
            let created = match rows {
                Some(rows) => {
                    fill::create_filled(session, place, &body, *rows).await.map(Output::Count)
                }
                None => place.create(session, &body, &[]).await.map(|()| Output::Done),
            };
            return unless_taken(if_not_exists, created);
        }
        Definition::BulkLoad { name, if_not_exists, body, rows } => {
            let place = Place::of(session, &name).await?;
            let loaded = fill::bulk_load(session, place, &body, *rows).await;
            return unless_taken(if_not_exists, loaded.map(Output::Count));
        }
        Definition::DropTables { names, if_exists } => {
            // A misspelt name should stop the statement before any table has gone.
            if names.len() > 1 && !if_exists {
                for name in &names {
                    session.load(name, Access::Define).await?;
                }
            }
            for name in &names {
                let place = Place::of(session, name).await?;
                tolerate(
                    if_exists,
                    ErrorKind::NotFound,
                    ddl(&place.catalog)?.drop_table(&place.name).await,
                )?;
            }
        }
        Definition::AlterTable { name, body } => {
            let Place { catalog_name, catalog, name } = Place::of(session, &name).await?;
            match catalog.dialect() {
                Some(dialect) => {
                    dialect
                        .alter_table_in(&session.context_for(&catalog_name)?, &name, &body)
                        .await?
                }
                None => ddl(&catalog)?.alter_table(&name, &neutral::alterations(&body)?).await?,
            }
        }
        Definition::Rename { name, to } => {
            let (from, to) = (Place::of(session, &name).await?, Place::of(session, &to).await?);
            refuse([(from.catalog_name != to.catalog_name, "moving a table to another catalog")])?;
            ddl(&from.catalog)?.rename_table(&from.name, &to.name).await?
        }
        Definition::Truncate(name) => return truncate(session, &name).await.map(Output::Count),
    }
    Ok(Output::Done)
}

/// It reports the rows that the table had when the statement began.
async fn truncate(session: &mut Session, name: &Name) -> Result<u64> {
    let target = session.load(name, Access::Define).await?;
    let (table, catalog) = (target.table.clone(), session.catalog(&target.catalog)?);
    let counted = session
        .unless_stopped(table.scan().aggregate([], [Measure::count_rows()]).collect())
        .await?;
    let rows = counted.column(0).as_primitive_opt::<Int64Type>().and_then(|it| it.iter().next()?);
    let rows = rows.unwrap_or_default().unsigned_abs();
    let is_truncated = match catalog.ddl() {
        Some(ddl) => ddl.truncate_table(&target.name).await?,
        None => false,
    };
    if !is_truncated {
        let planned =
            write::plan(table.as_ref(), &table.schema(), Mode::Overwrite(None), false).await?;
        session.write(target, planned, Vec::new()).await?;
    }
    let mut written = Written::default();
    written.counts = Some(Counts { deleted: rows, ..Counts::default() });
    session.written = Some(written);
    Ok(rows)
}

async fn database(session: &Session, name: &Name) -> Result<(Arc<dyn Catalog>, String)> {
    let (catalog, namespace) = session.database(name)?;
    session.authorize(&catalog, &TableName::new(&namespace, ""), Access::Define).await?;
    Ok((session.catalog(&catalog)?, namespace))
}

/// Where a table is or will be, and the user may define one.
#[derive(Clone)]
struct Place {
    catalog_name: String,
    catalog: Arc<dyn Catalog>,
    name: TableName,
}

impl Place {
    async fn of(session: &Session, name: &Name) -> Result<Self> {
        let (catalog_name, name) = session.locate(name)?;
        session.authorize(&catalog_name, &name, Access::Define).await?;
        Ok(Self { catalog: session.catalog(&catalog_name)?, catalog_name, name })
    }

    async fn create(&self, session: &Session, body: &str, more: &[FieldRef]) -> Result<()> {
        match self.catalog.dialect() {
            Some(dialect) => {
                dialect
                    .create_table_in(
                        &session.context_for(&self.catalog_name)?,
                        &self.name,
                        body,
                        more,
                    )
                    .await
            }
            None => {
                ddl(&self.catalog)?.create_table(&self.name, &neutral::table(body, more)?).await
            }
        }
    }
}

fn ddl(catalog: &Arc<dyn Catalog>) -> Result<&dyn Ddl> {
    catalog.ddl().ok_or_else(|| Error::unsupported("this catalog cannot create or drop anything"))
}

fn unless_taken(if_not_exists: bool, created: Result<Output>) -> Result<Output> {
    created.or_else(|error| {
        tolerate(if_not_exists, ErrorKind::AlreadyExists, Err(error)).map(|()| Output::Done)
    })
}

fn tolerate(asked: bool, kind: ErrorKind, result: Result<()>) -> Result<()> {
    result.or_else(|error| if asked && error.kind() == kind { Ok(()) } else { Err(error) })
}

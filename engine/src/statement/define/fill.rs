//! CREATE TABLE … AS and BULK LOAD. The rows stream into a table of another name, which is renamed once it is full.

use connector_sdk::{Access, Error, ErrorKind, Result, TableName};

use super::{Place, ddl};
use crate::Session;
use crate::session::Target;
use crate::sql::{Existing, Insert, Source};
use crate::statement::write::{columns_of, write_rows};

/// With its suffix, a draft's name is within MySQL's 64 characters.
const KEPT_OF_NAME: usize = 40;

pub(super) async fn create_filled(
    session: &mut Session,
    place: Place,
    body: &str,
    source: Source,
) -> Result<u64> {
    session.authorize(&place.catalog_name, &place.name, Access::Insert).await?;
    let known =
        session.transaction(&place.catalog_name).await?.tables(&place.name.namespace).await?;
    if known.iter().any(|known| known.to_lowercase() == place.name.table.to_lowercase()) {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("table {} already exists", place.name),
        ));
    }
    let columns = columns_of(session, &source).await?;
    let mut draft = place.clone();
    if ddl(&place.catalog)?.renames() {
        let kept: String = place.name.table.chars().take(KEPT_OF_NAME).collect();
        draft.name = TableName::new(
            &place.name.namespace,
            format!("{kept}_draft_{:08x}", fastrand::u32(..)),
        );
    }
    let as_named = |error: Error| {
        Error::new(error.kind(), error.to_string().replace(&draft.name.table, &place.name.table))
    };
    let named = place.catalog.dialect().map(|dialect| dialect.named_after(&place.name, body));
    let body = named.transpose()?.unwrap_or_else(|| body.into());
    draft.create(session, &body, &columns).await.map_err(as_named)?;

    let mut unfinished = Unfinished(Some(draft.clone()));
    let filled = fill(session, &draft, &place.name, source).await.map_err(as_named);
    if let (Some(draft), Err(error)) = (unfinished.0.take(), &filled)
        && let Err(cause) = tokio::spawn(drop_table(draft.clone())).await?
    {
        let message = format!("{error}; and table {} could not be dropped: {cause}", draft.name);
        return Err(Error::new(error.kind(), message));
    }
    filled
}

async fn fill(
    session: &mut Session,
    draft: &Place,
    name: &TableName,
    source: Source,
) -> Result<u64> {
    // The statement's transactions are older than the table.
    session.end_transactions();
    let table = session.transaction(&draft.catalog_name).await?.table(&draft.name).await?;
    let target = Target { catalog: draft.catalog_name.clone(), name: draft.name.clone(), table };
    let rows = append(session, target, source).await?;
    if draft.name != *name {
        ddl(&draft.catalog)?.rename_table(&draft.name, name).await?;
    }
    Ok(rows)
}

/// Here the catalog keeps the draft, and the write's commit renames it.
pub(super) async fn bulk_load(
    session: &mut Session,
    Place { catalog_name, catalog, name }: Place,
    body: &str,
    source: Source,
) -> Result<u64> {
    let refusal = || Error::unsupported(format!("catalog {catalog_name} has no bulk load"));
    let loads = catalog.bulk_loads().ok_or_else(refusal)?;
    session.authorize(&catalog_name, &name, Access::Insert).await?;
    let columns = columns_of(session, &source).await?;
    let table = loads.stage(&session.context_for(&catalog_name)?, &name, body, &columns).await?;
    append(session, Target { catalog: catalog_name, name, table }, source).await
}

async fn append(session: &mut Session, target: Target, source: Source) -> Result<u64> {
    let source = if let Source::Query(query) = source { Source::Named(query) } else { source };
    let insert = Insert {
        table: Vec::new(),
        columns: Vec::new(),
        existing: Existing::Append,
        greatest: None,
        source,
    };
    write_rows(session, target, insert).await
}

async fn drop_table(place: Place) -> Result<()> {
    ddl(&place.catalog)?.drop_table(&place.name).await
}

/// Drops the table if the statement is dropped.
struct Unfinished(Option<Place>);

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let (Some(place), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(drop_table(place));
        }
    }
}

//! SHOW and DESCRIBE.

use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, RecordBatch, StringArray};
use connector_sdk::write::Absent;
use connector_sdk::{Access, Error, FieldExt, Result, Table};

use crate::sql::Listing;
use crate::{Rows, Session, cell_text};

pub(crate) async fn show(session: &mut Session, listing: Listing) -> Result<Rows> {
    let list = |heading: &str, names: Vec<String>| {
        text_rows([heading], names.into_iter().map(|name| [Some(name)]))
    };
    match listing {
        Listing::Catalogs => list("Catalog", session.catalogs.keys().cloned().collect()),
        Listing::Databases(catalog) => {
            let catalog = catalog
                .map_or_else(|| session.catalog.clone(), |name| name.join(".").to_lowercase());
            list("Database", session.transaction(&catalog).await?.namespaces().await?)
        }
        Listing::Tables(database) => {
            let (catalog, namespace) =
                session.database(&database.unwrap_or_else(|| vec![session.namespace.clone()]))?;
            list(
                &format!("Tables_in_{namespace}"),
                session.transaction(&catalog).await?.tables(&namespace).await?,
            )
        }
        Listing::Columns(name) => describe(session.load(&name, Access::Read).await?.table.as_ref()),
        Listing::CreateTable(name) => {
            let (catalog_name, name) = session.locate(&name)?;
            session.authorize(&catalog_name, &name, Access::Read).await?;
            let catalog = session.catalog(&catalog_name)?;
            let refusal = || {
                Error::unsupported(format!(
                    "catalog {catalog_name} has no SHOW CREATE TABLE; use DESCRIBE"
                ))
            };
            let statement = catalog
                .dialect()
                .ok_or_else(refusal)?
                .show_create_table_in(&session.context_for(&catalog_name)?, &name)
                .await?;
            text_rows(["Table", "Create Table"], [[Some(name.table), Some(statement)]])
        }
    }
}

fn describe(table: &dyn Table) -> Result<Rows> {
    let (schema, primary_key) = (table.schema(), table.primary_key());
    let rows = schema.fields().iter().map(|field| {
        let (default, extra) = match table.assignment(field).absent {
            Absent::Default(value) => (cell_text(field, value.array(), 0), ""),
            Absent::Computed => (None, "computed"),
            Absent::Refused => (None, ""),
        };
        [
            Some(field.name().clone()),
            Some(field.native_type().map_or_else(|| field.data_type().to_string(), String::from)),
            Some(if field.is_nullable() { "YES" } else { "NO" }.into()),
            Some(if primary_key.contains(field.name()) { "PRI" } else { "" }.into()),
            default,
            Some(extra.into()),
        ]
    });
    text_rows(["Field", "Type", "Null", "Key", "Default", "Extra"], rows)
}

pub(super) fn text_rows<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [Option<String>; N]>,
) -> Result<Rows> {
    let rows: Vec<_> = rows.into_iter().collect();
    let column = |position: usize| {
        Arc::new(rows.iter().map(|row| row[position].as_deref()).collect::<StringArray>())
            as ArrayRef
    };
    Ok(RecordBatch::try_from_iter(headings.into_iter().zip((0..N).map(column)))?.into())
}

//! CREATE and DROP: through TiDB on a cluster that it owns, and by ourselves on a bare one.

use async_trait::async_trait;
use connector_sdk::{Context, Ddl, Dialect, Error, FieldExt, Result, TableDefinition, TableName};

use super::bare::{self, Change};
use super::grammar::{self, quote_name};
use super::transaction::TikvTransaction;
use super::{Settings, TikvCatalog, columns, tidb};
use crate::cluster::Snapshot;
use crate::error::FromFormat;

impl TikvCatalog {
    async fn change(&self, change: Change<'_>) -> Result<()> {
        let snapshot = Snapshot::new(self.cluster.clone(), self.cluster.timestamp().await?);
        if self.system(&snapshot).await?.is_none() {
            return self
                .cluster
                .transact(|snapshot| bare::apply(snapshot, &self.cache, change))
                .await;
        }
        let qualified = |name: &TableName| {
            format!("{}.{}", quote_name(&name.namespace), quote_name(&name.table))
        };
        let statement = match change {
            Change::CreateDatabase(name) => format!("CREATE DATABASE {}", quote_name(name)),
            Change::DropDatabase(name) => format!("DROP DATABASE {}", quote_name(name)),
            Change::CreateTable(name, body) => format!("CREATE TABLE {} {body}", qualified(name)),
            Change::DropTable(name) => format!("DROP TABLE {}", qualified(name)),
        };
        let url = self.tidb.as_ref().ok_or_else(|| {
            Error::unsupported("TiDB owns this cluster, so CREATE and DROP must go through it; give its address with the tidb option")
        })?;
        tidb::execute(url, &statement).await
    }
}

#[async_trait]
impl Ddl for TikvCatalog {
    async fn create_namespace(&self, name: &str) -> Result<()> {
        self.change(Change::CreateDatabase(name)).await
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        self.change(Change::DropDatabase(name)).await
    }

    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<()> {
        self.create_table_from(name, &body(definition)?).await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.change(Change::DropTable(name)).await
    }
}

#[async_trait]
impl Dialect for TikvCatalog {
    async fn create_table_from(&self, name: &TableName, body: &str) -> Result<()> {
        self.change(Change::CreateTable(name, body)).await
    }

    async fn show_create_table(&self, name: &TableName) -> Result<String> {
        self.show_create_table_in(&Context::default(), name).await
    }

    async fn show_create_table_in(&self, context: &Context, name: &TableName) -> Result<String> {
        let info = TikvTransaction::begin(self, Settings::of(context)?).await?.info(name).await?;
        grammar::show_create(&info).sdk()
    }
}

/// A neutral definition in TiDB's grammar.
fn body(definition: &TableDefinition) -> Result<String> {
    if let Some(property) = definition.properties.keys().next() {
        return Err(Error::unsupported(format!("a TiKV table has no property {property}")));
    }
    let list =
        |names: &[String]| names.iter().map(|name| quote_name(name)).collect::<Vec<_>>().join(", ");
    let keyed: Vec<_> = definition
        .keys
        .iter()
        .flat_map(|key| &key.columns)
        .chain(&definition.primary_key)
        .collect();
    let mut parts = Vec::new();
    for field in &definition.columns {
        let is_in_key = keyed.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
        let sql_type = match field.native_type() {
            Some(native) if is_one_type(native) => native.into(),
            Some(native) => {
                return Err(Error::invalid(format!(
                    "column {}: {native} is not a type",
                    field.name()
                )));
            }
            None => columns::sql_type(field, is_in_key)?,
        };
        let collation = field
            .collation()
            .map(|name| format!(" COLLATE {}", quote_name(name)))
            .unwrap_or_default();
        let not_null = if field.is_nullable() { "" } else { " NOT NULL" };
        parts.push(format!("{} {sql_type}{collation}{not_null}", quote_name(field.name())));
    }
    if !definition.primary_key.is_empty() {
        parts.push(format!("PRIMARY KEY ({}) CLUSTERED", list(&definition.primary_key)));
    }
    for key in &definition.keys {
        let name = key.name.as_deref().map(quote_name).unwrap_or_default();
        parts.push(format!(
            "{}KEY {name} ({})",
            if key.unique { "UNIQUE " } else { "" },
            list(&key.columns)
        ));
    }
    Ok(format!("({})", parts.join(", ")))
}

/// Whether `text` has the shape `name[(numbers)] [unsigned]`. Field metadata may come from a file,
/// and must not be able to add to the statement.
fn is_one_type(text: &str) -> bool {
    let text = text.to_lowercase();
    let text = text.trim_end_matches(" unsigned");
    let (name, numbers) =
        text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((text, ""));
    name.chars().all(|c| c.is_ascii_alphabetic())
        && numbers.chars().all(|c| c.is_ascii_digit() || c == ',' || c == ' ')
}

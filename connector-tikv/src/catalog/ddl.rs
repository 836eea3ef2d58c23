//! DDL: through TiDB on a cluster that it owns, and by ourselves on a bare one.

use async_trait::async_trait;
use connector_sdk::arrow::datatypes::FieldRef;
use connector_sdk::{
    Alteration, Context, Ddl, Dialect, Error, Key, Result, TableDefinition, TableName, Zone,
};
use connector_tikv_format::schema::TableInfo;

use super::bare::{self, Change};
use super::grammar::{self, quote_name, quote_table};
use super::transaction::TikvTransaction;
use super::{Counter, Settings, TikvCatalog, columns};
use crate::cluster::Snapshot;
use crate::error::FromFormat;

impl TikvCatalog {
    async fn is_bare(&self) -> Result<bool> {
        let snapshot = Snapshot::new(self.cluster.clone(), self.cluster.timestamp().await?);
        Ok(self.system(&snapshot).await?.is_none())
    }

    async fn by_tidb(&self, statement: String, within: Option<(&str, &str)>) -> Result<()> {
        self.tidb("TiDB owns this cluster, so DDL must go through it")?
            .execute(&statement, within)
            .await
    }

    /// Makes `change` on a bare cluster, and otherwise has TiDB run `statement`.
    async fn change(&self, change: Change<'_>, statement: String) -> Result<()> {
        let within = match change {
            _ if self.is_bare().await? => return self.change_bare(change).await,
            Change::CreateTable(name, _, zone) => Some((name.namespace.as_str(), zone)),
            _ => None,
        };
        self.by_tidb(statement, within).await
    }

    pub(super) async fn change_bare(&self, change: Change<'_>) -> Result<()> {
        self.cluster.transact(|snapshot| bare::apply(snapshot, &self.cache, change)).await
    }
}

#[async_trait]
impl Ddl for TikvCatalog {
    async fn create_namespace(&self, name: &str) -> Result<()> {
        self.create_namespace_from(name, "").await
    }

    async fn drop_namespace(&self, name: &str) -> Result<()> {
        self.change(Change::DropDatabase(name), format!("DROP DATABASE {}", quote_name(name))).await
    }

    async fn create_table(&self, name: &TableName, definition: &TableDefinition) -> Result<()> {
        self.create_table_from(name, &body(definition)?).await
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.change(Change::DropTable(name), format!("DROP TABLE {}", quote_table(name))).await
    }

    fn renames(&self) -> bool {
        true
    }

    async fn rename_table(&self, name: &TableName, to: &TableName) -> Result<()> {
        let statement = format!("RENAME TABLE {} TO {}", quote_table(name), quote_table(to));
        self.change(Change::Rename(name, to), statement).await
    }

    async fn alter_table(&self, name: &TableName, changes: &[Alteration]) -> Result<()> {
        let clauses = changes.iter().map(|change| {
            Ok(match change {
                Alteration::AddColumn(field) => {
                    format!("ADD COLUMN {}", columns::definition(field, false, true)?)
                }
                Alteration::DropColumn(name) => format!("DROP COLUMN {}", quote_name(name)),
                Alteration::AddKey(added) => format!("ADD {}", key(added)),
                Alteration::DropKey(name) => format!("DROP INDEX {}", quote_name(name)),
                other => return Err(Error::unsupported(format!("{other:?} is not supported"))),
            })
        });
        let body = clauses.collect::<Result<Vec<_>>>()?.join(", ");
        self.alter_table_in(&Context::default(), name, &body).await
    }

    async fn truncate_table(&self, name: &TableName) -> Result<bool> {
        self.change(Change::Truncate(name), format!("TRUNCATE TABLE {}", quote_table(name)))
            .await?;
        Ok(true)
    }
}

#[async_trait]
impl Dialect for TikvCatalog {
    async fn create_table_from(&self, name: &TableName, body: &str) -> Result<()> {
        self.create_table_in(&Context::default(), name, body, &[]).await
    }

    async fn create_table_in(
        &self,
        context: &Context,
        name: &TableName,
        body: &str,
        more: &[FieldRef],
    ) -> Result<()> {
        let outline = grammar::Outline::of(body).sdk()?;
        let more = more.iter().filter(|field| !outline.defines(field.name()));
        let more =
            more.map(|field| columns::definition(field, outline.mentions(field.name()), false));
        let (body, zone) =
            (outline.with_columns(more.collect::<Result<_>>()?), Settings::of(context)?.zone);
        let statement = format!("CREATE TABLE {} {body}", quote_table(name));
        self.change(Change::CreateTable(name, &body, &zone), statement).await
    }

    fn named_after(&self, name: &TableName, body: &str) -> Result<String> {
        grammar::with_named_checks(&name.table, body).sdk()
    }

    async fn alter_table_in(&self, context: &Context, name: &TableName, body: &str) -> Result<()> {
        let zone = Settings::of(context)?.zone;
        if !self.is_bare().await? {
            let statement = format!("ALTER TABLE {} {body}", quote_table(name));
            return self.by_tidb(statement, Some((&name.namespace, &zone))).await;
        }
        // On a task of its own: if the caller is dropped, the table must not be left half altered.
        tokio::spawn(self.clone().alter_bare(name.clone(), body.into(), zone)).await?
    }

    async fn create_namespace_from(&self, name: &str, options: &str) -> Result<()> {
        let statement = format!("CREATE DATABASE {} {options}", quote_name(name));
        self.change(Change::CreateDatabase(name, options), statement).await
    }

    async fn show_create_table(&self, name: &TableName) -> Result<String> {
        self.show_create_table_in(&Context::default(), name).await
    }

    async fn show_create_table_in(&self, context: &Context, name: &TableName) -> Result<String> {
        let transaction = TikvTransaction::begin(self, Settings::of(context)?, None).await?;
        let table = transaction.definition(name).await?;
        let next = async |counter: Counter| {
            Ok::<_, Error>(
                counter.last(transaction.snapshot()).await?.saturating_add(1).cast_signed(),
            )
        };
        let shown = TableInfo {
            auto_inc_id: next(Counter::of_auto_increment(&table)).await?,
            auto_rand_id: next(Counter::of_auto_random(&table)).await?,
            ..(*table.info).clone()
        };
        grammar::show_create(&shown, &table.database, &Zone::named(&transaction.settings.zone)?)
            .sdk()
    }
}

/// A neutral definition in TiDB's grammar.
fn body(definition: &TableDefinition) -> Result<String> {
    if let Some(property) = definition.properties.keys().next() {
        return Err(Error::unsupported(format!("a TiKV table has no property {property}")));
    }
    let keyed =
        || definition.keys.iter().flat_map(|key| &key.columns).chain(&definition.primary_key);
    let columns = definition.columns.iter().map(|field| {
        columns::definition(
            field,
            keyed().any(|name| name.eq_ignore_ascii_case(field.name())),
            true,
        )
    });
    let mut parts = columns.collect::<Result<Vec<_>>>()?;
    if !definition.primary_key.is_empty() {
        parts.push(format!("PRIMARY KEY ({}) CLUSTERED", list(&definition.primary_key)));
    }
    parts.extend(definition.keys.iter().map(key));
    Ok(format!("({})", parts.join(", ")))
}

fn key(key: &Key) -> String {
    let name = key.name.as_deref().map(quote_name).unwrap_or_default();
    format!("{}KEY {name} ({})", if key.unique { "UNIQUE " } else { "" }, list(&key.columns))
}

fn list(names: &[String]) -> String {
    names.iter().map(|name| quote_name(name)).collect::<Vec<_>>().join(", ")
}

//! Reading definitions and counters at a snapshot.

use bytes::Bytes;
use connector_sdk::{Error, Result, TableName};
use connector_tikv_format::key::meta::{self, MetaKey};
use connector_tikv_format::schema::{DbInfo, Name, SchemaState, TableInfo};
use serde::Deserialize;

use crate::cluster::{Snapshot, prefix_range};
use crate::error::FromFormat;

/// The database that TiDB starts with. A bare cluster has it too, unstored until the first DDL.
pub(super) const FIRST_DATABASE: &str = "test";

pub(super) async fn databases(snapshot: &Snapshot) -> Result<Vec<DbInfo>> {
    let pairs = snapshot.scan(prefix_range(meta::databases_prefix())).await?;
    if pairs.is_empty() && snapshot.get(meta::next_global_id()).await?.is_none() {
        return Ok(vec![DbInfo::new(0, FIRST_DATABASE)]);
    }
    let mut databases = pairs
        .iter()
        .map(|pair| DbInfo::from_json(&pair.value).sdk())
        .collect::<Result<Vec<_>>>()?;
    databases.retain(|database| database.state.is_public());
    Ok(databases)
}

pub(super) fn find_database<'a>(databases: &'a [DbInfo], name: &str) -> Result<&'a DbInfo> {
    let found = databases.iter().find(|database| database.name.matches(name));
    found.ok_or_else(|| Error::not_found(format!("database {name} does not exist")))
}

/// A table's name and its unparsed definition, so that one that cannot be read still lists.
#[derive(Deserialize)]
pub(super) struct Listed {
    pub name: Name,
    state: SchemaState,
    #[serde(skip)]
    json: Bytes,
}

pub(super) async fn tables(snapshot: &Snapshot, database: &DbInfo) -> Result<Vec<Listed>> {
    let mut tables = Vec::new();
    for pair in snapshot.scan(prefix_range(meta::database_contents_prefix(database.id))).await? {
        if MetaKey::parse(&pair.key).sdk()?.is_table() {
            let nameless = |error| {
                Error::internal(format!(
                    "a table of {} has no readable name: {error}",
                    database.name
                ))
            };
            let listed: Listed = serde_json::from_slice(&pair.value).map_err(nameless)?;
            tables
                .extend(listed.state.is_public().then_some(Listed { json: pair.value, ..listed }));
        }
    }
    Ok(tables)
}

pub(super) fn find_table(tables: &[Listed], name: &TableName) -> Result<TableInfo> {
    let found = tables
        .iter()
        .find(|table| table.name.matches(&name.table))
        .ok_or_else(|| name.not_found())?;
    TableInfo::from_json(&found.json).sdk().map_err(|error| error.context(format!("table {name}")))
}

/// A counter, which is 0 until it is first raised.
pub(super) async fn number(snapshot: &Snapshot, key: impl Into<Bytes>) -> Result<i64> {
    let Some(text) = snapshot.get(key).await? else { return Ok(0) };
    let parsed = str::from_utf8(&text).ok().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| {
        Error::internal(format!("a counter holds {}, which is not a number", hex::encode(&text)))
    })
}

//! Reading definitions and counters at a snapshot.

use bytes::Bytes;
use connector_sdk::{Error, Result};
use connector_tikv_format::key::meta::{self, MetaKey};
use connector_tikv_format::schema::{DbInfo, ForeignKey, Name, SchemaState};
use serde::Deserialize;

use crate::cluster::{Cursor, Snapshot, prefix_range};
use crate::error::FromFormat;

/// The database that TiDB starts with. A bare cluster has it too, unstored until the first DDL.
pub(super) const FIRST_DATABASE: &str = "test";

const DEFINITIONS_A_PAGE: usize = 1024;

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

/// What lists a table, so that one whose definition cannot be read still does.
#[derive(Deserialize)]
pub(super) struct Listed {
    pub id: i64,
    pub name: Name,
    state: SchemaState,
    #[serde(default)]
    pub fk_info: Option<Vec<ForeignKey>>,
}

impl Listed {
    pub fn if_public(json: &[u8]) -> Option<Self> {
        let listed = serde_json::from_slice::<Self>(json);
        let listed =
            listed.inspect_err(|error| tracing::warn!(%error, "a table has no readable name"));
        listed.ok().filter(|listed| listed.state.is_public())
    }
}

pub(super) async fn tables(snapshot: &Snapshot, database: &DbInfo) -> Result<Vec<Listed>> {
    let mut cursor =
        Cursor::new(vec![prefix_range(meta::database_contents_prefix(database.id))], false);
    let mut tables = Vec::new();
    while cursor.next().is_some() {
        for pair in snapshot.scan_page(&mut cursor, DEFINITIONS_A_PAGE).await? {
            if MetaKey::parse(&pair.key).sdk()?.is_table() {
                tables.extend(Listed::if_public(&pair.value));
            }
        }
    }
    Ok(tables)
}

/// A counter, which is 0 until it is first raised.
pub(super) async fn number(snapshot: &Snapshot, key: impl Into<Bytes>) -> Result<i64> {
    parse_number(snapshot.get(key).await?.as_ref())
}

pub(super) fn parse_number(stored: Option<&Bytes>) -> Result<i64> {
    let Some(text) = stored else { return Ok(0) };
    let parsed = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| {
        Error::internal(format!("a counter holds {}, which is not a number", hex::encode(text)))
    })
}

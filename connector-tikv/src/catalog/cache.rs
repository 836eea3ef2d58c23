//! The definitions at one schema version, shared by every transaction that sees that version.
//!
//! A database's tables are listed when one of them is first wanted. When the version moves on, the
//! diffs that DDL left say which tables to read again, so the cost does not grow with their number.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use connector_sdk::{Error, Result, TableName};
use connector_tikv_format::key::meta as key;
use connector_tikv_format::schema::{DbInfo, ForeignKey, Name, TableInfo};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::meta::{self, Listed};
use crate::cluster::Snapshot;
use crate::error::FromFormat;

/// After more changes than this, listing anew is as quick as following them.
const MOST_DIFFS: i64 = 1000;

/// TiDB raises the counter first, and then commits the change together with its diff. So one
/// number stands for two sets of definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    number: i64,
    has_diff: bool,
}

#[derive(Default)]
pub(super) struct Cache {
    newest: Mutex<Option<Arc<Definitions>>>,
    /// The last that was wanted of the older ones.
    past: Mutex<Option<Arc<Definitions>>>,
}

pub(super) struct Definitions {
    version: Version,
    pub databases: Vec<DbInfo>,
    listings: HashMap<i64, OnceCell<Arc<Listing>>>,
    /// For each table that a foreign key refers to, in lower case, a table that has such a key.
    referrers: OnceCell<HashMap<TableName, TableName>>,
}

/// A database's tables, by their names in lower case.
type Listing = HashMap<Arc<str>, Arc<Entry>>;

struct Entry {
    id: i64,
    name: Name,
    foreign_keys: Vec<ForeignKey>,
    info: OnceCell<Arc<TableInfo>>,
}

/// What one change touched.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Diff {
    pub version: i64,
    pub schema_id: i64,
    pub table_id: i64,
    pub old_schema_id: i64,
    pub old_table_id: i64,
    regenerate_schema_map: bool,
    affected_options: Option<Vec<Self>>,
}

impl Diff {
    pub fn of(schema_id: i64, table_id: i64) -> Self {
        Self { schema_id, table_id, ..Self::default() }
    }
}

impl Cache {
    pub async fn at(&self, snapshot: &Snapshot) -> Result<Arc<Definitions>> {
        let newest = self.newest.lock().clone();
        let version =
            version(snapshot, newest.as_ref().map_or(0, |known| known.version.number)).await?;
        let past = self.past.lock().clone();
        if let Some(known) =
            [&newest, &past].into_iter().flatten().find(|known| known.version == version)
        {
            return Ok(known.clone());
        }
        let databases = meta::databases(snapshot).await?;
        let listings = databases.iter().map(|database| (database.id, OnceCell::new())).collect();
        let definitions =
            Arc::new(Definitions { version, databases, listings, referrers: OnceCell::new() });
        if let Some(older) = newest.filter(|known| known.version < version) {
            definitions.carry_over(&older, snapshot).await?;
        }
        let mut newest = self.newest.lock();
        match &*newest {
            // Another caller was quicker, and what it has read since must not be lost.
            Some(known) if known.version == version => return Ok(known.clone()),
            Some(known) if known.version > version => *self.past.lock() = Some(definitions.clone()),
            _ => *newest = Some(definitions.clone()),
        }
        Ok(definitions)
    }
}

/// It takes one request if the version is still `likely`.
async fn version(snapshot: &Snapshot, likely: i64) -> Result<Version> {
    let (counter, diff) =
        (Bytes::from(key::schema_version()), Bytes::from(key::schema_diff(likely)));
    let found = snapshot.get_all([counter.clone(), diff.clone()]).await?;
    let number = meta::parse_number(found.get(&counter))?;
    let has_diff = match number == likely {
        true => found.contains_key(&diff),
        false => snapshot.get(key::schema_diff(number)).await?.is_some(),
    };
    Ok(Version { number, has_diff })
}

impl Definitions {
    pub fn database(&self, name: &str) -> Result<&DbInfo> {
        meta::find_database(&self.databases, name)
    }

    /// The names of a database's tables, whether or not their definitions can be read.
    pub async fn names(&self, snapshot: &Snapshot, database: &DbInfo) -> Result<Vec<String>> {
        Ok(self
            .listing(snapshot, database)
            .await?
            .values()
            .map(|entry| entry.name.to_string())
            .collect())
    }

    pub async fn table_id(&self, snapshot: &Snapshot, name: &TableName) -> Result<i64> {
        Ok(self.entry(snapshot, name).await?.1.id)
    }

    pub async fn table(
        &self,
        snapshot: &Snapshot,
        name: &TableName,
    ) -> Result<(&DbInfo, Arc<TableInfo>)> {
        let (database, entry) = self.entry(snapshot, name).await?;
        let read = || async {
            let json = snapshot
                .get(key::table(database.id, entry.id))
                .await?
                .ok_or_else(|| name.not_found())?;
            let info = TableInfo::from_json(&json).sdk();
            Ok::<_, Error>(Arc::new(info.map_err(|error| error.context(format!("table {name}")))?))
        };
        Ok((database, entry.info.get_or_try_init(read).await?.clone()))
    }

    /// A table with a foreign key that refers to `name`, if there is any.
    pub async fn referrer(
        &self,
        snapshot: &Snapshot,
        name: &TableName,
    ) -> Result<Option<TableName>> {
        let list = || async {
            let listings = self.databases.iter().map(|database| self.listing(snapshot, database));
            let listings: Vec<_> =
                stream::iter(listings.collect::<Vec<_>>()).buffered(8).try_collect().await?;
            let mut referrers = HashMap::new();
            for (database, listing) in self.databases.iter().zip(listings) {
                for entry in listing.values() {
                    // Keys from before TiDB 6.6 are not enforced.
                    for key in entry.foreign_keys.iter().filter(|key| key.version > 0) {
                        let parent = TableName::new(&key.ref_schema.lower, &key.ref_table.lower);
                        referrers.insert(
                            parent,
                            TableName::new(database.name.as_str(), entry.name.as_str()),
                        );
                    }
                }
            }
            Ok::<_, Error>(referrers)
        };
        let name = TableName::new(Name::new(&name.namespace).lower, Name::new(&name.table).lower);
        Ok(self.referrers.get_or_try_init(list).await?.get(&name).cloned())
    }

    async fn entry(&self, snapshot: &Snapshot, name: &TableName) -> Result<(&DbInfo, Arc<Entry>)> {
        let database = self
            .database(&name.namespace)
            .map_err(|error| error.context(format!("table {name}")))?;
        let listing = self.listing(snapshot, database).await?;
        let entry = listing.get(Name::new(&name.table).lower.as_str());
        Ok((database, entry.ok_or_else(|| name.not_found())?.clone()))
    }

    async fn listing(&self, snapshot: &Snapshot, database: &DbInfo) -> Result<&Listing> {
        let cell = self
            .listings
            .get(&database.id)
            .ok_or_else(|| Error::internal("a database of another version"))?;
        let list = || async {
            Ok::<_, Error>(Arc::new(
                meta::tables(snapshot, database).await?.into_iter().map(entry).collect(),
            ))
        };
        Ok(cell.get_or_try_init(list).await?)
    }

    /// Takes over the listings of an older version, with the tables that have changed read again.
    async fn carry_over(&self, older: &Self, snapshot: &Snapshot) -> Result<()> {
        let Some(touched) = touched(snapshot, older.version, self.version).await? else {
            return Ok(());
        };
        for (database, cell) in &self.listings {
            let Some(mut listing) = older.listings.get(database).and_then(OnceCell::get).cloned()
            else {
                continue;
            };
            let tables: BTreeSet<_> =
                touched.iter().filter(|(at, _)| at == database).map(|(_, id)| *id).collect();
            // A change that names no table may concern them all.
            if tables.contains(&0) {
                continue;
            }
            if !tables.is_empty() {
                let stored = snapshot
                    .get_all(tables.iter().map(|id| key::table(*database, *id).into()))
                    .await?;
                let listing = Arc::make_mut(&mut listing);
                listing.retain(|_, entry| !tables.contains(&entry.id));
                listing
                    .extend(stored.values().filter_map(|json| Listed::if_public(json)).map(entry));
            }
            let _ = cell.set(listing);
        }
        Ok(())
    }
}

fn entry(Listed { id, name, fk_info, .. }: Listed) -> (Arc<str>, Arc<Entry>) {
    (
        name.lower.as_str().into(),
        Arc::new(Entry {
            id,
            name,
            foreign_keys: fk_info.unwrap_or_default(),
            info: OnceCell::new(),
        }),
    )
}

/// Each database and table id that may have changed between two versions, if the diffs tell.
async fn touched(
    snapshot: &Snapshot,
    from: Version,
    to: Version,
) -> Result<Option<BTreeSet<(i64, i64)>>> {
    // A program that writes definitions without diffs raises the counter with the change itself.
    if !to.has_diff || to.number - from.number > MOST_DIFFS {
        return Ok(None);
    }
    let numbers = from.number + i64::from(from.has_diff)..=to.number;
    let stored =
        snapshot.get_all(numbers.clone().map(|number| key::schema_diff(number).into())).await?;
    let diffs: Vec<Diff> =
        stored.values().filter_map(|json| serde_json::from_slice(json).ok()).collect();
    if diffs.len() != numbers.count() || diffs.iter().any(|diff| diff.regenerate_schema_map) {
        return Ok(None);
    }
    let mut touched = BTreeSet::new();
    for diff in &diffs {
        let parts = || diff.affected_options.iter().flatten().chain([diff]);
        let databases: BTreeSet<_> =
            parts().flat_map(|part| [part.schema_id, part.old_schema_id]).collect();
        let tables =
            parts().flat_map(|part| [part.table_id, part.old_table_id]).filter(|id| *id != 0);
        for table in tables.chain([diff.table_id]) {
            touched.extend(databases.iter().map(|database| (*database, table)));
        }
    }
    Ok(Some(touched))
}

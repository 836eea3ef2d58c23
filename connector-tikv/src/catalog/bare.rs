//! DDL on a cluster with no TiDB: we write the metadata that TiDB would.
//!
//! Every change raises the schema version, so any two conflict and one of them runs again.

use std::collections::BTreeMap;

use bytes::Bytes;
use connector_sdk::{Error, ErrorKind, Result, TableName, Zone};
use connector_tikv_format::key::meta as key;
use connector_tikv_format::schema::{DbInfo, Name, TableInfo};
use connector_tikv_wire::kv::{Mutation, Op};

use super::cache::{Cache, Definitions, Diff};
use super::{Counter, Definition, System, grammar, meta};
use crate::cluster::{Snapshot, mutation, prefix_range};
use crate::error::{FromFormat, conflict};
use crate::rows::Rules;

const LONGEST_NAME: usize = 64;
const COUNTERS: [fn(i64, i64) -> Vec<u8>; 3] =
    [key::row_id_counter, key::auto_increment_counter, key::auto_random_counter];

#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    /// With its options.
    CreateDatabase(&'a str, &'a str),
    DropDatabase(&'a str),
    /// With its body, and the zone that times in that are in.
    CreateTable(&'a TableName, &'a str, &'a str),
    DropTable(&'a TableName),
    Rename(&'a TableName, &'a TableName),
    Truncate(&'a TableName),
    /// From one definition, if that is still the stored one, to another.
    Redefine(&'a TableName, &'a TableInfo, &'a TableInfo),
}

/// A change in the making.
struct Edit<'a> {
    snapshot: &'a Snapshot,
    definitions: &'a Definitions,
    databases: Vec<DbInfo>,
    last_id: i64,
    /// By key, so that dropping the first database wins over storing it.
    writes: BTreeMap<Vec<u8>, Option<Bytes>>,
}

/// The mutations that make `change`. Rows that it drops stay, for the snapshots that read them.
pub(super) async fn apply(
    snapshot: Snapshot,
    cache: &Cache,
    change: Change<'_>,
) -> Result<((), Vec<Mutation>)> {
    let (definitions, version, last_id) = tokio::try_join!(
        cache.at(&snapshot),
        meta::number(&snapshot, key::schema_version()),
        meta::number(&snapshot, key::next_global_id()),
    )?;
    let (snapshot, definitions) = (&snapshot, &*definitions);
    let mut edit =
        Edit { snapshot, definitions, databases: Vec::new(), last_id, writes: BTreeMap::new() };
    for mut database in definitions.databases.clone() {
        if database.id == 0 {
            database.id = edit.next_id();
            edit.put(key::database(database.id), database.to_json().sdk()?);
        }
        edit.databases.push(database);
    }
    let mut diff = edit.make(change).await?;
    diff.version = version + 1;
    edit.put(key::schema_diff(diff.version), serde_json::to_vec(&diff).map_err(Error::internal)?);
    edit.put(key::next_global_id(), edit.last_id.to_string());
    edit.put(key::schema_version(), diff.version.to_string());
    let mutations = edit.writes.into_iter().map(|(key, value)| match value {
        Some(value) => mutation(Op::Put, key, value),
        None => mutation(Op::Del, key, Vec::new()),
    });
    Ok(((), mutations.collect()))
}

impl Edit<'_> {
    async fn make(&mut self, change: Change<'_>) -> Result<Diff> {
        match change {
            Change::CreateDatabase(name, options) => {
                check_name(name)?;
                if System::owns_database(name) {
                    return Err(Error::invalid(format!("the name {name} is kept for TiDB")));
                } else if self.database(name).is_ok() {
                    return Err(taken(format!("database {name}")));
                }
                let database =
                    grammar::parse_database(DbInfo::new(self.next_id(), name), options).sdk()?;
                self.put(key::database(database.id), database.to_json().sdk()?);
                Ok(Diff::of(database.id, 0))
            }
            Change::DropDatabase(name) => {
                let id = self.database(name)?.id;
                let contents =
                    self.snapshot.scan(prefix_range(key::database_contents_prefix(id))).await?;
                self.writes.extend(contents.into_iter().map(|pair| (pair.key.to_vec(), None)));
                self.writes.insert(key::database(id), None);
                Ok(Diff::of(id, 0))
            }
            Change::CreateTable(name, body, zone) => {
                let database = self.check_free(name).await?;
                let table = grammar::parse_table(&name.table, body, &database, &Zone::named(zone)?)
                    .sdk()?;
                check_definition(&definition(&database, table.clone()))?;
                self.create(&database, table)
            }
            Change::DropTable(name) => self.remove(name).await,
            Change::Truncate(name) => {
                let (database, table) = self.table(name).await?;
                self.remove(name).await?;
                let mut diff = self.create(
                    &database,
                    TableInfo { auto_inc_id: 0, auto_rand_id: 0, ..table.clone() },
                )?;
                diff.old_table_id = table.id;
                Ok(diff)
            }
            Change::Rename(name, to) => {
                let ((from, table), database) =
                    (self.table(name).await?, self.check_free(to).await?);
                self.remove(name).await?;
                for key in COUNTERS {
                    let count = self.snapshot.get(key(from.id, table.id)).await?;
                    self.writes.insert(key(database.id, table.id), count);
                }
                let mut diff =
                    self.store(&database, TableInfo { name: Name::new(&to.table), ..table })?;
                diff.old_schema_id = from.id;
                Ok(diff)
            }
            Change::Redefine(name, old, new) => {
                let (database, stored) = self.table(name).await?;
                if (TableInfo { update_timestamp: old.update_timestamp, ..stored }) != *old {
                    return Err(conflict(format!("table {name} was altered meanwhile")));
                }
                self.store(&database, new.clone())
            }
        }
    }

    /// Stores a table under new ids, with its counters where its options have them start.
    fn create(&mut self, database: &DbInfo, mut table: TableInfo) -> Result<Diff> {
        table.id = self.next_id();
        let partitions = table.partition.iter_mut().flat_map(|it| &mut it.definitions);
        partitions.for_each(|partition| partition.id = self.next_id());
        for (counter, last) in counters_of(&definition(database, table.clone())) {
            counter.0.into_iter().for_each(|key| self.put(key, last.cast_signed().to_string()));
        }
        self.store(database, table)
    }

    fn store(&mut self, database: &DbInfo, table: TableInfo) -> Result<Diff> {
        let table = TableInfo { update_timestamp: self.snapshot.ts, ..table };
        self.put(key::table(database.id, table.id), table.to_json().sdk()?);
        Ok(Diff::of(database.id, table.id))
    }

    async fn remove(&mut self, name: &TableName) -> Result<Diff> {
        let database = self.database(&name.namespace)?.id;
        let id = self.definitions.table_id(self.snapshot, name).await?;
        self.writes.extend(COUNTERS.map(|key| (key(database, id), None)));
        self.writes.insert(key::table(database, id), None);
        Ok(Diff::of(database, id))
    }

    /// The database in which a table can take `name`.
    async fn check_free(&self, name: &TableName) -> Result<DbInfo> {
        check_name(&name.table)?;
        let database = self.database(&name.namespace)?;
        match self.definitions.table_id(self.snapshot, name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(database.clone()),
            found => found.and_then(|_| Err(taken(format!("table {name}")))),
        }
    }

    async fn table(&self, name: &TableName) -> Result<(DbInfo, TableInfo)> {
        let (database, table) = self.definitions.table(self.snapshot, name).await?;
        Ok((database.clone(), (*table).clone()))
    }

    fn database(&self, name: &str) -> Result<&DbInfo> {
        meta::find_database(&self.databases, name)
    }

    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    fn put(&mut self, key: Vec<u8>, value: impl Into<Bytes>) {
        self.writes.insert(key, Some(value.into()));
    }
}

fn definition(database: &DbInfo, info: TableInfo) -> Definition {
    let (database_id, database) = (database.id, database.name.to_string());
    Definition { database_id, database, info: info.into(), new_collations: true }
}

/// The counters that a table's options raise, and the last number that each must have given.
pub(super) fn counters_of(table: &Definition) -> impl Iterator<Item = (Counter, u64)> + use<> {
    let all = [
        (Counter::of_auto_increment(table), table.info.auto_inc_id),
        (Counter::of_auto_random(table), table.info.auto_rand_id),
    ];
    let all =
        all.into_iter().map(|(counter, next)| (counter, next.cast_unsigned().saturating_sub(1)));
    all.filter(|(_, last)| *last > 0)
}

/// Nothing else can write a bare cluster's table, so one that we cannot write is not made.
pub(super) fn check_definition(table: &Definition) -> Result<Rules> {
    let rules = Rules::new(table.clone().into(), Zone::UTC.into())?;
    rules.check_computable(true).map(|()| rules)
}

fn taken(what: String) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("{what} already exists"))
}

pub(super) fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.ends_with(' ') || name.chars().count() > LONGEST_NAME {
        let rule = format!("a name has 1 to {LONGEST_NAME} characters and does not end in a space");
        return Err(Error::invalid(format!("'{name}' cannot be used: {rule}")));
    }
    Ok(())
}

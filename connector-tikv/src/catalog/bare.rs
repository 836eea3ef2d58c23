//! DDL on a cluster with no TiDB: we write the metadata that TiDB would.
//!
//! Every change raises the schema version, so any two conflict and one of them runs again.

use connector_sdk::{Error, ErrorKind, Result, TableName};
use connector_tikv_format::key::meta as key;
use connector_tikv_format::schema::DbInfo;
use connector_tikv_wire::kv::{Mutation, Op};

use super::cache::{Cache, Diff};
use super::{System, grammar, meta};
use crate::cluster::{Snapshot, mutation, prefix_range};
use crate::error::FromFormat;

const LONGEST_NAME: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    CreateDatabase(&'a str),
    DropDatabase(&'a str),
    CreateTable(&'a TableName, &'a str),
    DropTable(&'a TableName),
}

/// The mutations that make `change`. A dropped table's rows stay, for the snapshots that read them.
pub(super) async fn apply(
    snapshot: Snapshot,
    cache: &Cache,
    change: Change<'_>,
) -> Result<((), Vec<Mutation>)> {
    let (definitions, version, mut last_id) = tokio::try_join!(
        cache.at(&snapshot),
        meta::number(&snapshot, key::schema_version()),
        meta::number(&snapshot, key::next_global_id()),
    )?;
    let mut databases = definitions.databases.clone();
    let mut next_id = || {
        last_id += 1;
        last_id
    };
    // By key, so that dropping the first database wins over storing it.
    let mut writes = std::collections::BTreeMap::<Vec<u8>, Option<Vec<u8>>>::new();
    for first in databases.iter_mut().filter(|database| database.id == 0) {
        first.id = next_id();
        writes.insert(key::database(first.id), Some(first.to_json().sdk()?));
    }
    let taken =
        |what: String| Err(Error::new(ErrorKind::AlreadyExists, format!("{what} already exists")));
    let (database_id, table_id) = match change {
        Change::CreateDatabase(name) => {
            check_name(name)?;
            if System::owns_database(name) {
                return Err(Error::invalid(format!("the name {name} is kept for TiDB")));
            } else if meta::find_database(&databases, name).is_ok() {
                return taken(format!("database {name}"));
            }
            let database = DbInfo::new(next_id(), name);
            writes.insert(key::database(database.id), Some(database.to_json().sdk()?));
            (database.id, 0)
        }
        Change::DropDatabase(name) => {
            let id = meta::find_database(&databases, name)?.id;
            let contents = snapshot.scan(prefix_range(key::database_contents_prefix(id))).await?;
            writes.extend(contents.into_iter().map(|pair| (pair.key.to_vec(), None)));
            writes.insert(key::database(id), None);
            (id, 0)
        }
        Change::CreateTable(name, body) => {
            check_name(&name.table)?;
            let database = meta::find_database(&databases, &name.namespace)?;
            match definitions.table_id(&snapshot, name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                found => return found.and_then(|_| taken(format!("table {name}"))),
            }
            let mut table = grammar::parse_table(&name.table, body, database).sdk()?;
            (table.id, table.update_timestamp) = (next_id(), snapshot.ts);
            writes.insert(key::table(database.id, table.id), Some(table.to_json().sdk()?));
            if table.auto_inc_id > 1 {
                let counter = if table.has_separate_auto_increment() {
                    key::auto_increment_counter
                } else {
                    key::row_id_counter
                };
                writes.insert(
                    counter(database.id, table.id),
                    Some((table.auto_inc_id - 1).to_string().into()),
                );
            }
            (database.id, table.id)
        }
        Change::DropTable(name) => {
            let database = meta::find_database(&databases, &name.namespace)?;
            let id = definitions.table_id(&snapshot, name).await?;
            let keys = [key::table, key::row_id_counter, key::auto_increment_counter];
            writes.extend(keys.map(|key| (key(database.id, id), None)));
            (database.id, id)
        }
    };
    let diff = serde_json::to_vec(&Diff::of(version + 1, database_id, table_id))
        .map_err(Error::internal)?;
    writes.insert(key::schema_diff(version + 1), Some(diff));
    writes.insert(key::next_global_id(), Some(last_id.to_string().into()));
    writes.insert(key::schema_version(), Some((version + 1).to_string().into()));
    let mutations = writes.into_iter().map(|(key, value)| match value {
        Some(value) => mutation(Op::Put, key, value),
        None => mutation(Op::Del, key, Vec::new()),
    });
    Ok(((), mutations.collect()))
}

fn check_name(name: &str) -> Result<()> {
    if name.is_empty() || name.ends_with(' ') || name.chars().count() > LONGEST_NAME {
        let rule = format!("a name has 1 to {LONGEST_NAME} characters and does not end in a space");
        return Err(Error::invalid(format!("'{name}' cannot be used: {rule}")));
    }
    Ok(())
}

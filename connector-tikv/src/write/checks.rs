//! Refusing, before any row is read, the tables that we cannot keep right.

use connector_sdk::{Error, Result};
use connector_tikv_format::key::meta;
use connector_tikv_format::schema::TableInfo;

use crate::catalog::{Definition, PARTITION_ID, System, TikvCatalog};
use crate::cluster::Snapshot;
use crate::error::{FromFormat, conflict};

pub(super) fn writable(table: &Definition) -> Result<()> {
    let info = &table.info;
    refuse([
        (System::owns_database(&table.database), "TiDB's own tables"),
        (!info.fk_info.is_empty(), "a table with a foreign key"),
        (
            info.constraint_info.iter().any(|it| !it.state.is_public()),
            "a table whose CHECK constraints are changing",
        ),
        (info.cache_table_status != 0, "a cached table"),
        (info.lock.is_some(), "a locked table"),
        (
            info.exchange_partition_info.is_some(),
            "a table that is being exchanged with a partition",
        ),
        (info.mode != 0, "a table that is being imported or restored"),
        (
            info.columns
                .iter()
                .any(|it| it.is_auto_increment() && !it.field_type.code.is_integer()),
            "a float with AUTO_INCREMENT",
        ),
        (info.column(PARTITION_ID.name.as_str()).is_some(), "a column named _tidb_partition_id"),
    ])
}

fn refuse<const N: usize>(cases: [(bool, &str); N]) -> Result<()> {
    match cases.iter().find(|(applies, _)| *applies) {
        Some((_, what)) => Err(Error::unsupported(format!("writing {what} is not supported"))),
        None => Ok(()),
    }
}

/// Fails unless rows encoded for `table` are still right at `snapshot`. TiDB's DDL does not wait
/// for us or for our locks: an index that it adds meanwhile would miss our rows.
pub(super) async fn unchanged(
    snapshot: &Snapshot,
    table: &Definition,
    system: Option<&System>,
) -> Result<()> {
    let has_ddl = async {
        match system {
            Some(system) => system.has_ddl_on(snapshot, table.info.id).await,
            None => Ok(false),
        }
    };
    let (stored, has_ddl) =
        tokio::try_join!(snapshot.get(meta::table(table.database_id, table.info.id)), has_ddl)?;
    let stored = stored.map(|json| TableInfo::from_json(&json).sdk()).transpose()?;
    let what = match stored {
        None => "was dropped, truncated or moved",
        Some(_) if has_ddl => "has a DDL job under way",
        Some(stored) if essentials(&stored) != essentials(&table.info) => "was altered",
        Some(_) => return Ok(()),
    };
    Err(conflict(format!("table {table} {what}; nothing was written")))
}

/// Fails if a foreign key refers to the table. Only TiDB makes those.
pub(super) async fn unreferenced(
    catalog: &TikvCatalog,
    snapshot: &Snapshot,
    table: &Definition,
) -> Result<()> {
    match catalog.referrer(snapshot, table).await? {
        Some(child) => Err(Error::unsupported(format!(
            "table {table}: writing a table that a foreign key of {child} refers to is not supported"
        ))),
        None => Ok(()),
    }
}

/// The definition, less what changes by itself or has no bearing on rows.
fn essentials(info: &TableInfo) -> TableInfo {
    TableInfo {
        update_timestamp: 0,
        auto_inc_id: 0,
        auto_rand_id: 0,
        comment: String::new(),
        tiflash_replica: None,
        ..info.clone()
    }
}

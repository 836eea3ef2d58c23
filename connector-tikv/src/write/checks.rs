//! Refusing, before any row is read, the tables that we cannot keep right.

use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::{Error, Result};
use connector_tikv_format::TableEncoder;
use connector_tikv_format::key::meta;
use connector_tikv_format::schema::{ColumnDefault, TableInfo};

use crate::catalog::{Definition, System};
use crate::cluster::Snapshot;
use crate::error::{FromFormat, conflict};

/// `given` has the columns that the writers will get.
pub(super) fn writable(table: &Definition, given: &Schema) -> Result<()> {
    let info = &table.info;
    TableEncoder::new(info, table.new_collations).sdk()?;
    refuse([
        (System::owns_database(&table.database), "TiDB's own tables"),
        (!info.fk_info.is_empty(), "a table with a foreign key"),
        (
            info.constraint_info.iter().any(|check| check.enforced),
            "a table with a CHECK constraint",
        ),
        (info.auto_random_bits > 0, "a table with AUTO_RANDOM"),
        (info.cache_table_status != 0, "a cached table"),
        (info.lock.is_some(), "a locked table"),
        (
            info.exchange_partition_info.is_some(),
            "a table that is being exchanged with a partition",
        ),
        (info.mode != 0, "a table that is being imported or restored"),
    ])?;
    info.columns.iter().try_for_each(|column| {
        let (field_type, is_left_out) =
            (&column.field_type, given.index_of(column.name.as_str()).is_err());
        let is_float = field_type.arrow_type().is_floating();
        let is_computed = column.is_auto_increment()
            || column
                .current_default()
                .is_ok_and(|default| default == ColumnDefault::CurrentTimestamp);
        let refused = refuse([
            (is_left_out && !is_computed, "its default"),
            (is_float && field_type.decimals >= 0, "a float with a fixed number of digits"),
            (is_float && column.is_auto_increment(), "a float with AUTO_INCREMENT"),
            (
                field_type.is_text() && field_type.charset.to_lowercase().starts_with("gb"),
                "text in a GBK character set",
            ),
        ]);
        refused.map_err(|error| error.context(format!("column {}", column.name)))
    })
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

/// The definition, less what changes by itself or has no bearing on rows.
fn essentials(info: &TableInfo) -> TableInfo {
    TableInfo {
        update_timestamp: 0,
        auto_inc_id: 0,
        comment: String::new(),
        tiflash_replica: None,
        ..info.clone()
    }
}

//! What the connector must know from TiDB's own tables, on a cluster that TiDB owns.

use std::sync::Arc;

use connector_sdk::arrow::array::ArrayRef;
use connector_sdk::{Error, ErrorKind, Result, TableName, Value};
use connector_tikv_format::key::{meta as meta_key, record_prefix};
use connector_tikv_format::schema::TableInfo;
use connector_tikv_format::{RowDecoder, ZeroDates};
use serde::{Deserialize, Serialize};

use super::cache::Definitions;
use crate::cluster::{Snapshot, prefix_range};
use crate::error::FromFormat;

/// The types of the DDL jobs that only raise a counter, as we ourselves have TiDB do.
const RAISING_JOBS: [&str; 2] = ["13", "40"];

#[derive(Serialize, Deserialize)]
pub(crate) struct System {
    /// Fixed when the cluster was made, so TiDB's version does not tell.
    pub new_collations: bool,
    /// The queue of DDL jobs, which TiDB has kept in a table since 6.2.
    ddl_jobs: Option<Arc<TableInfo>>,
}

impl System {
    pub const DATABASE: &str = "mysql";

    pub(super) async fn is_present(snapshot: &Snapshot) -> Result<bool> {
        Ok(snapshot.get(meta_key::bootstrap()).await?.is_some())
    }

    pub(super) async fn load(snapshot: &Snapshot, definitions: &Definitions) -> Result<Self> {
        let find = async |name| {
            Ok::<_, Error>(
                definitions.table(snapshot, &TableName::new(Self::DATABASE, name)).await?.1,
            )
        };
        let variables =
            text_rows(snapshot, &*find("tidb").await?, ["variable_name", "variable_value"]).await?;
        let new_collations = variables.iter().any(|[name, value]| {
            name == "new_collation_enabled" && value.eq_ignore_ascii_case("true")
        });
        let ddl_jobs = match find("tidb_ddl_job").await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        Ok(Self { new_collations, ddl_jobs })
    }

    /// Whether a DDL job that names the table is queued or running.
    pub async fn has_ddl_on(&self, snapshot: &Snapshot, table_id: i64) -> Result<bool> {
        let too_old =
            || Error::unsupported("writing beside a TiDB older than 6.2 is not supported");
        let jobs =
            text_rows(snapshot, self.ddl_jobs.as_ref().ok_or_else(too_old)?, ["table_ids", "type"])
                .await?;
        let mut others = jobs.iter().filter(|[_, kind]| !RAISING_JOBS.contains(&kind.as_str()));
        Ok(others.any(|[ids, _]| ids.split(',').any(|id| id.trim().parse() == Ok(table_id))))
    }

    pub fn owns_database(name: &str) -> bool {
        name.eq_ignore_ascii_case(Self::DATABASE)
    }
}

/// Some columns of a small table, as text. NULL reads as empty.
async fn text_rows<const N: usize>(
    snapshot: &Snapshot,
    table: &TableInfo,
    columns: [&str; N],
) -> Result<Vec<[String; N]>> {
    let unexpected =
        || Error::internal(format!("TiDB's table {} lacks the columns {columns:?}", table.name));
    let ids: Option<Vec<_>> = columns.iter().map(|name| Some(table.column(name)?.id)).collect();
    // The collation setting is not known yet. It matters only to a clustered key of text.
    let decoder =
        RowDecoder::new(table, &ids.ok_or_else(unexpected)?, true, ZeroDates::Null).sdk()?;
    let pairs = snapshot.scan(prefix_range(record_prefix(table.id))).await?;
    let arrays = decoder.decode(pairs.iter().map(|pair| (&pair.key[..], &pair.value[..]))).sdk()?;
    let text = |values: &ArrayRef, row| match Value::at(values, row) {
        Value::Null => String::new(),
        value => value.to_string(),
    };
    Ok((0..pairs.len()).map(|row| std::array::from_fn(|at| text(&arrays[at], row))).collect())
}

//! TiDB's own SQL path, used as well as it can be.

use connector_engine::Session;
use futures::TryStreamExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Row, Value};

use super::{Clock, all_of, cells, not_mine, ours};
use crate::protocol::{Cells, Job, Request, one_row};
use crate::{Arguments, Result};

const ROWS_A_STATEMENT: usize = 2000;
/// An optimistic transaction takes no lock before its commit, and ours are as large as they come.
const SETTINGS: &str = "SET tidb_txn_mode = 'optimistic', tidb_mem_quota_query = 0";

pub async fn connect(arguments: &Arguments) -> Result<Option<Conn>> {
    let Some(url) = &arguments.tidb else { return Ok(None) };
    let mut tidb =
        Conn::new(OptsBuilder::from_opts(Opts::from_url(url)?).prefer_socket(false)).await?;
    tidb.query_drop(SETTINGS).await?;
    Ok(Some(tidb))
}

pub async fn answer(
    tidb: &mut Conn,
    files: &mut Session,
    request: Request,
    clock: &mut Clock,
) -> Result<Cells> {
    match request.job {
        Job::Query { sql } => {
            let rows: Vec<Row> = tidb.query(sql).await?;
            clock.stop();
            let text = |value: Value| mysql_async::from_value_opt(value).ok();
            Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
        }
        Job::Scan { table, key } => {
            let add = |(count, sum), row: Row| (count + 1, sum + row.get(&*key).unwrap_or(0_i128));
            let (count, sum) =
                tidb.query_fold(format!("SELECT * FROM {table}"), (0, 0), add).await?;
            Ok(one_row([count, sum]))
        }
        Job::Lookup { keys } => {
            let (select, mut found) =
                (tidb.prep("SELECT * FROM orders WHERE o_orderkey = ?").await?, 0);
            for key in keys {
                found += tidb.exec::<Row, _, _>(&select, (key,)).await?.len() as i128;
            }
            Ok(one_row([found]))
        }
        Job::Write { table, parquet, replace } => {
            let start =
                format!("{} INTO {table} VALUES", if replace { "REPLACE" } else { "INSERT" });
            let statements = clock.preparing(statements(files, &start, &parquet)).await?;
            for statement in ["BEGIN".into()].into_iter().chain(statements).chain(["COMMIT".into()])
            {
                tidb.query_drop(statement).await?;
            }
            Ok(Vec::new())
        }
        Job::Bulk { table, parquet, .. } => {
            let (file, cores) =
                (Value::from(parquet).as_sql(false), std::thread::available_parallelism()?);
            tidb.query_drop(format!(
                "IMPORT INTO {table} FROM {file} FORMAT 'parquet' WITH thread = {cores}"
            ))
            .await?;
            Ok(Vec::new())
        }
        _ => not_mine(),
    }
}

async fn statements(files: &mut Session, start: &str, parquet: &str) -> Result<Vec<String>> {
    let (mut batches, mut rows) = (ours::rows(files, &all_of(parquet)).await?.batches, Vec::new());
    while let Some(batch) = batches.try_next().await? {
        rows.extend(cells(&batch).into_iter().map(|row| {
            let values: Vec<_> =
                row.into_iter().map(|cell| Value::from(cell).as_sql(false)).collect();
            format!("({})", values.join(","))
        }));
    }
    Ok(rows.chunks(ROWS_A_STATEMENT).map(|rows| format!("{start} {}", rows.join(","))).collect())
}

//! The connector, through each of its interfaces.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use connector_engine::{Output, Rows, Session};
use connector_sdk::arrow::array::{AsArray, RecordBatch};
use connector_sdk::arrow::datatypes::Int64Type;
use connector_sdk::expr::{col, lit};
use connector_sdk::write::Mode;
use connector_sdk::{BatchStream, FixedCatalog, TableExt, TableName, table_from_fn};
use connector_sql::tpch;
use connector_tikv::TikvCatalog;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::SessionContext;
use futures::{TryStreamExt, stream};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::{Clock, all_of, cells, connect, not_mine, shell};
use crate::protocol::{Cells, Contender, Job, Request, one_row};
use crate::{Arguments, Result};

pub struct Ours {
    catalog: TikvCatalog,
    pub session: Session,
    /// When a write last began to tidy up.
    finishing: Arc<Mutex<Option<Instant>>>,
    /// Once `lineitem` is in memory.
    native: Option<SessionContext>,
}

impl Ours {
    pub async fn connect(arguments: &Arguments) -> Result<Self> {
        let (catalog, mut session) = connect(arguments).await?;
        let finishing = Arc::new(Mutex::new(None));
        let noted = finishing.clone();
        session.on_progress(move |progress| {
            if let ("finish", Ok(mut noted)) = (progress.step, noted.lock()) {
                noted.get_or_insert_with(Instant::now);
            }
        });
        Ok(Self { catalog, session, finishing, native: None })
    }

    pub async fn use_database(&mut self, database: &str, tidb: Option<&mut Conn>) -> Result<()> {
        if self.session.current().1 != database {
            self.session.query(&format!("USE {database}")).await?;
            if let Some(tidb) = tidb {
                tidb.query_drop(format!("USE {database}")).await?;
            }
        }
        Ok(())
    }

    pub async fn by_rust(
        &mut self,
        Request { database, job }: Request,
        clock: &mut Clock,
    ) -> Result<Cells> {
        match job {
            Job::Scan { table, key } => {
                total(self.catalog.table(&database, &table).await?.scan().stream().await?, &key)
                    .await
            }
            Job::Bulk { table, definition, parquet } => {
                clock.preparing(self.drop_table(&table)).await?;
                let rows = rows(&mut self.session, &all_of(&parquet)).await?;
                let table = self.catalog.bulk_load(&database, &table, &definition).await?;
                table.write().stream(Mode::Append, rows.schema, rows.batches).await?;
                Ok(Vec::new())
            }
            Job::Write { table, parquet, replace } => {
                let rows = rows(&mut self.session, &all_of(&parquet)).await?;
                let mode = if replace { Mode::Replace } else { Mode::Append };
                let write = self.catalog.table(&database, &table).await?.write();
                write.stream(mode, rows.schema, rows.batches).await?;
                Ok(Vec::new())
            }
            Job::Lookup { keys } => {
                let orders =
                    clock.preparing(async { Ok(self.catalog.table(&database, "orders").await?) });
                let (orders, mut found) = (orders.await?, 0);
                for key in keys {
                    found += orders
                        .scan()
                        .filter(col("o_orderkey").eq(lit(key)))
                        .collect()
                        .await?
                        .num_rows();
                }
                Ok(one_row([found as i128]))
            }
            _ => not_mine(),
        }
    }

    pub async fn by_sql(&mut self, request: Request, clock: &mut Clock) -> Result<Cells> {
        let sql = match request.job {
            Job::Scan { table, key } => {
                let rows = rows(&mut self.session, &format!("SELECT * FROM {table}")).await?;
                return total(rows.batches, &key).await;
            }
            Job::Query { sql } => sql,
            Job::Write { table, parquet, replace } => {
                format!(
                    "{} INTO {table} {}",
                    if replace { "REPLACE" } else { "INSERT" },
                    all_of(&parquet)
                )
            }
            Job::Bulk { table, definition, parquet } => {
                clock.preparing(self.drop_table(&table)).await?;
                format!("BULK LOAD TABLE {table} {definition} AS {}", all_of(&parquet))
            }
            Job::InMemory { sql, scale } => {
                clock.preparing(self.in_memory(scale)).await?;
                sql.replace("lineitem", "memory.tpch.lineitem")
            }
            _ => return not_mine(),
        };
        let answer = self.session.query(&sql).await?;
        clock.stop();
        clock.committed = self.finishing.lock().ok().and_then(|mut noted| noted.take());
        Ok(answer.as_ref().map(cells).unwrap_or_default())
    }

    pub async fn by_datafusion(&mut self, request: Request, clock: &mut Clock) -> Result<Cells> {
        let Job::InMemory { sql, scale } = request.job else { return not_mine() };
        let context = clock.preparing(self.in_memory(scale)).await?;
        let batches = context.sql(&sql).await?.collect().await?;
        clock.stop();
        Ok(batches.iter().flat_map(cells).collect())
    }

    async fn drop_table(&mut self, table: &str) -> Result<()> {
        Ok(self.session.query(&format!("DROP TABLE {table}")).await.map(drop)?)
    }

    /// Makes one stream of batches a table of our session, and one of DataFusion's.
    async fn in_memory(&mut self, scale: f64) -> Result<SessionContext> {
        if let Some(context) = &self.native {
            return Ok(context.clone());
        }
        self.session.register("generator", tpch::catalog(scale));
        let rows = rows(&mut self.session, "SELECT * FROM generator.tpch.lineitem").await?;
        let held = Arc::new(Held(rows.schema.clone(), rows.batches.try_collect().await?));
        let context = SessionContext::new();
        let native = StreamingTable::try_new(rows.schema.clone(), vec![held.clone()])?;
        context.register_table("lineitem", Arc::new(native))?;
        let table = table_from_fn(rows.schema, move || held.batches().map(Ok));
        let catalog = FixedCatalog::default().with(TableName::new("tpch", "lineitem"), table);
        self.session.register("memory", Arc::new(catalog));
        Ok(self.native.insert(context).clone())
    }
}

#[derive(Debug)]
struct Held(datafusion::arrow::datatypes::SchemaRef, Vec<RecordBatch>);

impl Held {
    fn batches(&self) -> std::vec::IntoIter<RecordBatch> {
        self.1.clone().into_iter()
    }
}

impl PartitionStream for Held {
    fn schema(&self) -> &datafusion::arrow::datatypes::SchemaRef {
        &self.0
    }

    fn execute(
        &self,
        _: Arc<datafusion::execution::TaskContext>,
    ) -> datafusion::execution::SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            self.0.clone(),
            stream::iter(self.batches().map(Ok)),
        ))
    }
}

pub async fn rows(session: &mut Session, sql: &str) -> Result<Rows> {
    match session.execute(sql).await? {
        Output::Rows(rows) => Ok(rows),
        _ => Err("a query gave no rows".into()),
    }
}

async fn total(mut batches: BatchStream, key: &str) -> Result<Cells> {
    let (mut count, mut sum) = (0, 0);
    while let Some(batch) = batches.try_next().await? {
        let keys = batch.column_by_name(key).and_then(|keys| keys.as_primitive_opt::<Int64Type>());
        count += batch.num_rows() as i128;
        sum += i128::from(keys.ok_or("the key is no BIGINT")?.values().iter().sum::<i64>());
    }
    Ok(one_row([count, sum]))
}

pub fn by_shell(
    contender: Contender,
    arguments: &Arguments,
    request: Request,
    clock: &mut Clock,
) -> Result<Cells> {
    let mut command = shell()?;
    let sql = match &request.job {
        Job::Start => None,
        Job::Scan { table, .. } => Some(format!("SELECT * FROM {table}")),
        Job::Query { sql } => Some(sql.clone()),
        _ => return not_mine(),
    };
    command.env_remove("TIDB_URL").env_remove("PD_ADDRS");
    match sql {
        None if contender == Contender::Version => command.arg("--version"),
        None => command.args(["-e", "SELECT 1"]),
        Some(sql) => command
            .envs(arguments.tidb.iter().map(|url| ("TIDB_URL", url)))
            .arg("--pd")
            .args(&arguments.pd)
            .args(["--format", "csv", "-e", &format!("USE {}; {sql}", request.database)]),
    };
    let output = command.output()?;
    clock.stop();
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    // No answer here has a line break in a value, and only a scan's has a comma, after its key.
    let lines = str::from_utf8(&output.stdout)?.lines().skip(1).map(|line| line.split(','));
    Ok(match request.job {
        Job::Start => Vec::new(),
        Job::Scan { .. } => {
            let keys = lines.map(|mut cells| cells.next().unwrap_or_default().parse::<i128>());
            let keys = keys.collect::<std::result::Result<Vec<_>, _>>()?;
            one_row([keys.len() as i128, keys.iter().sum()])
        }
        _ => lines.map(|cells| cells.map(|cell| Some(cell.into())).collect()).collect(),
    })
}

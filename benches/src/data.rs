//! The tables that workloads start from, and what they leave.

use connector_engine::{Session, Splitter};
use connector_sql::tpch;
use connector_tikv::TikvCatalog;
use mysql_async::prelude::Queryable;

use crate::contenders::{self, Raw};
use crate::protocol::Cells;
use crate::workloads::Workload;
use crate::{Arguments, Result};

pub struct Data {
    pub database: String,
    arguments: Arguments,
    catalog: TikvCatalog,
    session: Session,
}

/// What follows a TPC-H table's name in its CREATE TABLE.
pub fn definition(table: &str) -> String {
    let start = format!("EXISTS {table} (");
    let mut statements = Splitter::split(tpch::SCHEMA).into_iter();
    let columns = statements.find_map(|it| Some(it.split_once(&start)?.1.to_string()));
    format!("({}", columns.unwrap_or_default().trim_end_matches(';'))
}

impl Data {
    pub async fn connect(arguments: &Arguments) -> Result<Self> {
        let database = format!("bench_{}", arguments.scale).replace('.', "_");
        let (catalog, mut session) = contenders::connect(arguments).await?;
        session.register("generator", tpch::catalog(arguments.scale));
        session.query(&format!("CREATE DATABASE IF NOT EXISTS {database}; USE {database}")).await?;
        if let Some(mut tidb) = contenders::connect_to_tidb(arguments).await? {
            let cache = "SELECT @@tidb_config->>'$.\"tikv-client\".\"copr-cache\".\"capacity-mb\"'";
            if let Ok(Some(size @ 1.0..)) = tidb.query_first::<f64, _>(cache).await {
                println!(
                    "TiDB caches {size} MB of TiKV's answers, so it may not do the work again.\n"
                );
            }
            tidb.disconnect().await?;
        }
        Ok(Self { database, arguments: arguments.clone(), catalog, session })
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.catalog.close().await?)
    }

    pub async fn run(&mut self, script: &str) -> Result<Cells> {
        Ok(self.session.query(script).await?.as_ref().map(contenders::cells).unwrap_or_default())
    }

    pub async fn prepare(&mut self, workload: &Workload) -> Result<()> {
        let known = self.run("SHOW TABLES").await?.concat();
        for table in workload.tables.iter().filter(|it| !known.contains(&Some(it.to_string()))) {
            eprintln!("  loading {table}");
            let (definition, rows) = (definition(table), format!("generator.tpch.{table}"));
            self.run(&format!("BULK LOAD TABLE {table} {definition} AS SELECT * FROM {rows}"))
                .await?;
            if let Some(mut tidb) = contenders::connect_to_tidb(&self.arguments).await? {
                tidb.query_drop(format!("ANALYZE TABLE {}.{table} ALL COLUMNS", self.database))
                    .await?;
                tidb.disconnect().await?;
            }
        }
        self.run(&workload.before).await?;
        if let Some(keys) = &workload.splits {
            Raw::connect(&self.arguments).await?.split_rows(&self.database, "t", keys).await?;
        }
        Ok(())
    }

    /// Reading it also settles the locks that TiDB leaves after its commit point.
    pub async fn contents(
        &mut self,
        queries: &[String],
        checks_indexes: bool,
    ) -> Result<Vec<Cells>> {
        if checks_indexes {
            // What is wrong is an error.
            self.run("CHECK TABLE t").await?;
        }
        let mut answers = Vec::new();
        for query in queries {
            let mut rows = self.run(query).await?;
            rows.sort();
            answers.push(rows);
        }
        Ok(answers)
    }
}

//! Sessions on each connector, and results as text.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use connector_engine::{Output, Session, cell_text};
use connector_sdk::{Result, Secret};
use connector_testkit::memory::{self, Memory};
use connector_tikv::{Options, TikvCatalog};
use connector_tikv_embedded::Cluster;
use mysql_async::prelude::Queryable;

pub type Cells = Vec<Vec<Option<String>>>;

/// A session in an empty database of its own.
pub struct Fixture {
    pub session: Session,
    pub database: String,
    pub embedded: Option<Cluster>,
    options: Option<Options>,
}

impl Fixture {
    pub fn memory(partitions: usize) -> Self {
        let catalog = Memory::default().catalog(memory::Options { partitions });
        Self {
            session: Session::new("memory", catalog, "test"),
            database: "test".into(),
            embedded: None,
            options: None,
        }
    }

    /// On the cluster at `PD_ADDRS` if that is set, and otherwise on an embedded one.
    pub async fn tikv() -> Self {
        // Regions this small put most tables' rows in several.
        Self::tikv_with_regions_of(2048).await
    }

    /// The size is that of an embedded cluster's regions, in bytes.
    pub async fn tikv_with_regions_of(size: usize) -> Self {
        Self::on(std::env::var("PD_ADDRS").ok(), size).await
    }

    /// For a test that steers the cluster.
    pub async fn embedded() -> Self {
        Self::on(None, 1 << 20).await
    }

    async fn on(addresses: Option<String>, size: usize) -> Self {
        let (options, embedded) = match addresses {
            Some(addresses) => {
                let mut options = Options::new(addresses.split(','));
                options.tidb = std::env::var("TIDB_URL").ok().map(Secret::new);
                (options, None)
            }
            None => {
                let cluster = Cluster::builder().region_size(size).start().await.unwrap();
                let mut options = Options::new([cluster.pd_address()]);
                options.retry_for = Duration::from_secs(3);
                (options, Some(cluster))
            }
        };
        let mut session = session_on(options.clone()).await;
        let database =
            format!("test_{}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos());
        session.query(&format!("CREATE DATABASE {database}; USE {database}")).await.unwrap();
        Self { session, database, embedded, options: Some(options) }
    }

    /// On the recorded snapshot, in TiDB's own database `test`.
    pub async fn recorded() -> Self {
        let (cluster, session) = loaded("").await;
        Self { session, database: "test".into(), embedded: Some(cluster), options: None }
    }

    /// Another connection to the same database.
    pub async fn connect(&self) -> Session {
        let mut session = session_on(self.options.clone().unwrap()).await;
        session.query(&format!("USE {}", self.database)).await.unwrap();
        session
    }

    /// TiDB in the same database, if it runs on this cluster.
    pub async fn tidb(&self) -> Option<mysql_async::Conn> {
        self.options.as_ref()?.tidb.as_ref()?;
        let mut tidb = tidb().await?;
        tidb.query_drop(format!("USE {}", self.database)).await.unwrap();
        Some(tidb)
    }

    /// Checks every table's indexes. Where TiDB runs, it must then read the same rows, find the
    /// indexes right too, and be able to insert a row.
    pub async fn check_tables(&mut self) {
        self.session.query("ROLLBACK; SET time_zone = 'UTC'").await.unwrap();
        for table in rows(&mut self.session, "SHOW TABLES").await.unwrap().1.concat() {
            let table = format!("`{}`", table.unwrap().replace('`', "``"));
            self.session.query(&format!("CHECK TABLE {table}")).await.unwrap();
            let Some(mut tidb) = self.tidb().await else { continue };
            let all = format!("SELECT * FROM {table}");
            let ours = rows(&mut self.session, &all).await.unwrap().1;
            let theirs = tidb_rows(&mut tidb, &format!("{all} USE INDEX ()")).await.unwrap();
            assert!(
                crate::recorded::same_rows(ours.clone(), theirs.clone(), false),
                "{table}: {ours:?} {theirs:?}"
            );
            // The fast check does not see a wrong value of a virtual column.
            tidb.query_drop(format!(
                "SET tidb_enable_fast_table_check = 0; ADMIN CHECK TABLE {table}"
            ))
            .await
            .unwrap();
            insert_a_row_again(&mut tidb, &table).await;
            self.session.query(&format!("CHECK TABLE {table}")).await.unwrap();
        }
    }

    pub async fn close(mut self) {
        if self.database != "test" {
            self.session.query(&format!("DROP DATABASE {}", self.database)).await.unwrap();
        }
        if let Some(cluster) = self.embedded {
            let counters = cluster.counters();
            assert_eq!(
                (counters.dropped_prewrites, counters.crashes, cluster.lock_count()),
                (0, 0, 0)
            );
        }
    }
}

pub async fn session_on(options: Options) -> Session {
    Session::new("tikv", Arc::new(TikvCatalog::connect(options).await.unwrap()), "test")
}

/// A query's headings and rows.
pub async fn rows(session: &mut Session, sql: &str) -> Result<(Vec<String>, Cells)> {
    let Output::Rows(rows) = session.execute(sql).await? else { panic!("{sql} gave no rows") };
    let batch = rows.collect().await?;
    let fields = batch.schema_ref().fields();
    let row = |row| {
        fields
            .iter()
            .zip(batch.columns())
            .map(|(field, values)| cell_text(field, values, row))
            .collect()
    };
    Ok((
        fields.iter().map(|field| field.name().clone()).collect(),
        (0..batch.num_rows()).map(row).collect(),
    ))
}

/// The same with pushdown off.
pub async fn rows_unpushed(session: &mut Session, sql: &str) -> Result<(Vec<String>, Cells)> {
    session.query("SET pushdown = off").await?;
    let answer = rows(session, sql).await;
    session.query("SET pushdown = on").await?;
    answer
}

pub fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../connector-tikv/recorded").join(name)
}

/// An embedded cluster with a recorded snapshot, and a session on it.
pub async fn loaded(folder: &str) -> (Cluster, Session) {
    let cluster = Cluster::start().await.unwrap();
    cluster.load_snapshot(recording(&format!("{folder}snapshot.txt.gz"))).unwrap();
    let session = session_on(Options::new([cluster.pd_address()])).await;
    (cluster, session)
}

/// A connection to the TiDB at `TIDB_URL`, if that is set, in UTC.
pub async fn tidb() -> Option<mysql_async::Conn> {
    let options = mysql_async::Opts::from_url(&std::env::var("TIDB_URL").ok()?).unwrap();
    let options = mysql_async::OptsBuilder::from_opts(options)
        .prefer_socket(false)
        .init(vec!["SET time_zone = '+00:00'"]);
    Some(mysql_async::Conn::new(options).await.unwrap())
}

/// TiDB's answer, printed as the shell prints ours.
pub async fn tidb_rows(tidb: &mut mysql_async::Conn, sql: &str) -> mysql_async::Result<Cells> {
    use mysql_async::consts::ColumnType::*;
    const BINARY: u16 = 63;
    let cell = |(column, value): (&mysql_async::Column, mysql_async::Value)| {
        let mysql_async::Value::Bytes(bytes) = value else { return None };
        Some(match column.column_type() {
            MYSQL_TYPE_BIT => {
                bytes.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)).to_string()
            }
            MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_STRING | MYSQL_TYPE_BLOB
                if column.character_set() == BINARY =>
            {
                connector_sdk::Value::Bytes(&bytes).to_string()
            }
            _ => String::from_utf8(bytes).unwrap(),
        })
    };
    let rows: Vec<mysql_async::Row> = tidb.query(sql).await?;
    Ok(rows
        .into_iter()
        .map(|row| row.columns().iter().zip(row.unwrap()).map(cell).collect())
        .collect())
}

/// Has TiDB insert a copy of one of our rows, with a new id if it gives those. A key of ours must be
/// all that stops it, and then it replaces the row.
async fn insert_a_row_again(tidb: &mut mysql_async::Conn, table: &str) {
    let described = tidb_rows(tidb, &format!("SHOW COLUMNS FROM {table}")).await.unwrap();
    let created = tidb_rows(tidb, &format!("SHOW CREATE TABLE {table}")).await.unwrap().concat();
    let is_random = created.iter().flatten().any(|text| text.contains("AUTO_RANDOM("));
    let extra = |column: &[Option<String>]| column[5].clone().unwrap_or_default();
    let is_automatic = |column: &[Option<String>]| {
        extra(column).contains("auto_increment") || is_random && column[3].as_deref() == Some("PRI")
    };
    let given =
        described.iter().filter(|it| !is_automatic(it) && !extra(it).contains(" GENERATED"));
    let given: Vec<_> = given.map(|column| format!("`{}`", column[0].as_ref().unwrap())).collect();
    let copy = match given.join(", ") {
        none if none.is_empty() => format!("INTO {table} VALUES ()"),
        columns => {
            format!("INTO {table} ({columns}) SELECT {columns} FROM {table} USE INDEX () LIMIT 1")
        }
    };
    if let Err(error) = tidb.query_drop(format!("INSERT {copy}")).await {
        let (error, has_ids) = (error.to_string(), described.iter().any(|it| is_automatic(it)));
        assert!(
            error.contains("Duplicate entry") && !(has_ids && error.contains("PRIMARY")),
            "{error}"
        );
        tidb.query_drop(format!("REPLACE {copy}")).await.unwrap();
    }
}

/// The cells of a query's rows, with NULL spelt out, a row to a line.
pub async fn text(session: &mut Session, sql: &str) -> String {
    let line = |row: Vec<Option<String>>| {
        row.into_iter().map(|cell| cell.unwrap_or("NULL".into())).collect::<Vec<_>>().join(" ")
    };
    rows(session, sql).await.unwrap().1.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A query of the numbers from 1 to 10 to the power of `digits`, as column `n`.
pub fn numbers(digits: u32) -> String {
    let ten =
        (0..10).map(|digit| format!("SELECT {digit} AS d")).collect::<Vec<_>>().join(" UNION ALL ");
    let terms: Vec<_> = (0..digits).map(|at| format!("{} * d{at}.d", 10_u32.pow(at))).collect();
    let tables: Vec<_> = (0..digits).map(|at| format!("({ten}) d{at}")).collect();
    format!("(SELECT 1 + {} AS n FROM {}) numbers", terms.join(" + "), tables.join(", "))
}

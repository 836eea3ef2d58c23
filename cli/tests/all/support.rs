//! Sessions on each connector, and results as text.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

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
}

impl Fixture {
    pub fn memory(partitions: usize) -> Self {
        let catalog = Memory::default().catalog(memory::Options { partitions });
        Self {
            session: Session::new("memory", catalog, "test"),
            database: "test".into(),
            embedded: None,
        }
    }

    /// On the cluster at `PD_ADDRS` if that is set, and otherwise on an embedded one.
    pub async fn tikv() -> Self {
        // Regions this small put most tables' rows in several.
        Self::tikv_with_regions_of(2048).await
    }

    /// The size is that of an embedded cluster's regions, in bytes.
    pub async fn tikv_with_regions_of(size: usize) -> Self {
        let (options, embedded) = match std::env::var("PD_ADDRS") {
            Ok(addresses) => {
                let mut options = Options::new(addresses.split(','));
                options.tidb = std::env::var("TIDB_URL").ok().map(Secret::new);
                (options, None)
            }
            Err(_) => {
                let cluster = Cluster::builder().region_size(size).start().await.unwrap();
                (Options::new([cluster.pd_address()]), Some(cluster))
            }
        };
        let mut session = session_on(options).await;
        let database =
            format!("test_{}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos());
        session.query(&format!("CREATE DATABASE {database}; USE {database}")).await.unwrap();
        Self { session, database, embedded }
    }

    /// On the recorded snapshot, in TiDB's own database `test`.
    pub async fn recorded() -> Self {
        let (cluster, session) = loaded("").await;
        Self { session, database: "test".into(), embedded: Some(cluster) }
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

//! Sessions on each connector, and results as text.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use connector_engine::{Output, Session, cell_text};
use connector_sdk::{Result, Secret};
use connector_testkit::memory::{self, Memory};
use connector_tikv::{Options, TikvCatalog};
use connector_tikv_embedded::Cluster;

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
        let (options, embedded) = match std::env::var("PD_ADDRS") {
            Ok(addresses) => {
                let mut options = Options::new(addresses.split(','));
                options.tidb = std::env::var("TIDB_URL").ok().map(Secret::new);
                (options, None)
            }
            Err(_) => {
                // Regions this small put most tables' rows in several.
                let cluster = Cluster::builder().region_size(2048).start().await.unwrap();
                (Options::new([cluster.pd_address()]), Some(cluster))
            }
        };
        let mut session = session_on(options).await;
        let database =
            format!("test_{}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos());
        session.query(&format!("CREATE DATABASE {database}; USE {database}")).await.unwrap();
        Self { session, database, embedded }
    }

    pub async fn close(mut self) {
        self.session.query(&format!("DROP DATABASE {}", self.database)).await.unwrap();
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

//! A cluster, a database of the test's own, and a table `t (id, v)`.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use connector_sdk::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use connector_sdk::arrow::datatypes::Int64Type;
use connector_sdk::expr::col;
use connector_sdk::write::Written;
use connector_sdk::{Catalog, Context, Ddl, Dialect, Result, Secret, Table, TableExt, TableName};
use connector_tikv::{Options, TikvCatalog};
use connector_tikv_embedded::{Cluster, Control};
use connector_tikv_format::key::{self, Handle, meta};
use connector_tikv_format::schema::TableInfo;
use tikv_client::{TransactionClient, TransactionOptions};

pub struct Fixture {
    pub tikv: TikvCatalog,
    pub database: String,
    pub options: Options,
    /// An independent client of the same cluster.
    pub other: TransactionClient,
    cluster: Option<Cluster>,
}

impl Fixture {
    pub async fn any() -> Self {
        let Ok(addresses) = std::env::var("PD_ADDRS") else { return Self::embedded().await };
        let mut options = Options::new(addresses.split(','));
        options.tidb = std::env::var("TIDB_URL").ok().map(Secret::new);
        Self::new(options, None).await
    }

    /// It gives up on a request after a moment, so that tests of failures are quick.
    pub async fn embedded() -> Self {
        let cluster = Cluster::start().await.unwrap();
        let mut options = Options::new([cluster.pd_address()]);
        options.retry_for = Duration::from_millis(1500);
        Self::new(options, Some(cluster)).await
    }

    async fn new(options: Options, cluster: Option<Cluster>) -> Self {
        let tikv = TikvCatalog::connect(options.clone()).await.unwrap();
        let database =
            format!("test_{}", SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos());
        tikv.create_namespace(&database).await.unwrap();
        let other = TransactionClient::new(options.pd.clone()).await.unwrap();
        let fixture = Self { tikv, database, options, other, cluster };
        fixture.create("t", "(id BIGINT PRIMARY KEY, v BIGINT, KEY by_v (v))").await;
        fixture
    }

    pub fn cluster(&self) -> Control {
        self.cluster.as_ref().unwrap().control()
    }

    pub fn name(&self, table: &str) -> TableName {
        TableName::new(&self.database, table)
    }

    pub async fn create(&self, table: &str, body: &str) {
        self.tikv.create_table_from(&self.name(table), body).await.unwrap();
    }

    pub async fn table(&self, table: &str) -> Arc<dyn Table> {
        self.tikv.table(&self.database, table).await.unwrap()
    }

    /// A table that is read by an index wherever one applies, however small it is.
    pub async fn table_by_index(&self, table: &str) -> Arc<dyn Table> {
        let mut context = Context::default();
        context.settings.insert("access_path".into(), "index".into());
        self.tikv.begin(&context).await.unwrap().table(&self.name(table)).await.unwrap()
    }

    pub async fn append(&self, ids: Range<i64>) -> Result<Written> {
        self.table("t").await.write().append([rows(ids)]).await
    }

    pub async fn ids(&self) -> Vec<i64> {
        ids(&self.table("t").await).await.unwrap()
    }

    pub async fn record_key(&self, id: i64) -> Vec<u8> {
        key::record_key(definition(&self.other, &self.database, "t").await.1.id, Handle::Int(id))
    }

    /// Drops the database, and checks that the test left no lock and broke no rule of TiKV's.
    pub async fn close(self) {
        if let Some(cluster) = &self.cluster {
            cluster.clear_faults();
            let counters = cluster.counters();
            assert_eq!(
                (counters.dropped_prewrites, counters.crashes, cluster.lock_count()),
                (0, 0, 0)
            );
        }
        self.tikv.drop_namespace(&self.database).await.unwrap();
    }
}

/// Rows whose `v` is minus their `id`.
pub fn rows(ids: impl IntoIterator<Item = i64>) -> RecordBatch {
    let ids = Int64Array::from_iter_values(ids);
    let negated: Int64Array = ids.unary(|id| -id);
    RecordBatch::try_from_iter([("id", Arc::new(ids) as ArrayRef), ("v", Arc::new(negated))])
        .unwrap()
}

pub async fn ids(table: &Arc<dyn Table>) -> Result<Vec<i64>> {
    let batch = table.scan().select(["id"]).order_by([col("id").asc()]).collect().await?;
    Ok(batch.column(0).as_primitive::<Int64Type>().values().to_vec())
}

/// The pairs that begin with `prefix`, as `tikv-client` reads them now.
pub async fn pairs(client: &TransactionClient, prefix: Vec<u8>) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut snapshot = client
        .snapshot(client.current_timestamp().await.unwrap(), TransactionOptions::new_optimistic());
    let end = key::prefix_successor(&prefix);
    snapshot.scan(prefix..end, 10_000).await.unwrap().map(|pair| (pair.0.into(), pair.1)).collect()
}

/// A table's database id and definition, as `tikv-client` reads them.
pub async fn definition(
    client: &TransactionClient,
    database: &str,
    table: &str,
) -> (i64, TableInfo) {
    let databases = pairs(client, meta::databases_prefix()).await;
    let mut databases = databases
        .iter()
        .map(|(_, json)| connector_tikv_format::schema::DbInfo::from_json(json).unwrap());
    let id = databases.find(|info| info.name.matches(database)).unwrap().id;
    let contents = pairs(client, meta::database_contents_prefix(id)).await;
    (
        id,
        contents
            .iter()
            .filter_map(|(_, json)| TableInfo::from_json(json).ok())
            .find(|info| info.name.matches(table))
            .unwrap(),
    )
}

pub async fn put(client: &TransactionClient, key: Vec<u8>, value: Vec<u8>) {
    let mut transaction = client.begin_optimistic().await.unwrap();
    transaction.put(key, value).await.unwrap();
    transaction.commit().await.unwrap();
}

/// Waits for something that happens in the background.
pub async fn until(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), poll).await.expect("it never happened");
}

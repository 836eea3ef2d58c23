//! What a cluster holds, as an independent client reads it.

use std::collections::BTreeMap;

use connector_tikv_embedded::Cluster;
use connector_tikv_format::key::{self, meta};
use connector_tikv_format::schema::{DbInfo, TableInfo};
use tikv_client::{TransactionClient, TransactionOptions};

pub type Pairs = BTreeMap<Vec<u8>, Vec<u8>>;

pub struct Stored(pub TransactionClient);

impl Stored {
    pub async fn of(cluster: &Cluster) -> Self {
        Self(TransactionClient::new(vec![cluster.pd_address()]).await.unwrap())
    }

    async fn under(&self, prefix: Vec<u8>) -> Pairs {
        let now = self.0.current_timestamp().await.unwrap();
        let mut snapshot = self.0.snapshot(now, TransactionOptions::new_optimistic());
        let end = key::prefix_successor(&prefix);
        snapshot.scan(prefix..end, 10_000).await.unwrap().map(|it| (it.0.into(), it.1)).collect()
    }

    pub async fn database_id(&self, database: &str) -> i64 {
        let databases = self.under(meta::databases_prefix()).await;
        let mut databases = databases.values().map(|json| DbInfo::from_json(json).unwrap());
        databases.find(|info| info.name.matches(database)).unwrap().id
    }

    pub async fn table(&self, database: &str, table: &str) -> TableInfo {
        let id = self.database_id(database).await;
        let contents = self.under(meta::database_contents_prefix(id)).await;
        let mut tables = contents.values().filter_map(|json| TableInfo::from_json(json).ok());
        tables.find(|info| info.name.matches(table)).unwrap()
    }

    /// Its rows and index entries.
    pub async fn pairs(&self, table: &TableInfo) -> Pairs {
        let mut pairs = Pairs::new();
        for id in ids(table) {
            pairs.extend(self.under(key::table_prefix(id)).await);
        }
        pairs
    }

    /// Changes keys behind the connector's back. `None` deletes.
    pub async fn change(&self, changes: impl IntoIterator<Item = (Vec<u8>, Option<Vec<u8>>)>) {
        let mut transaction = self.0.begin_optimistic().await.unwrap();
        for (key, value) in changes {
            match value {
                Some(value) => transaction.put(key, value).await.unwrap(),
                None => transaction.delete(key).await.unwrap(),
            }
        }
        transaction.commit().await.unwrap();
    }
}

/// The table's id, and then its partitions'.
pub fn ids(table: &TableInfo) -> Vec<i64> {
    let partitions = table.partitioning().into_iter().flat_map(|it| &it.definitions);
    [table.id].into_iter().chain(partitions.map(|partition| partition.id)).collect()
}

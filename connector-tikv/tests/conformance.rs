//! The connector passes the testkit, on the cluster at `PD_ADDRS` or else on an embedded one.

use std::sync::atomic::{self, AtomicBool};
use std::time::{Duration, Instant};

use connector_sdk::{Error, Opened, Registry, Result, async_trait};
use connector_testkit::Claim::*;
use connector_testkit::{Claims, Fault, Fixture, conformance};
use connector_tikv::Tikv;
use connector_tikv_embedded::{self as embedded, Cluster};
use serde_json::json;

/// Short, so that a fault can outlast it.
const EMBEDDED_RETRY: Duration = Duration::from_secs(2);

struct OnCluster {
    options: serde_json::Value,
    embedded: Option<Cluster>,
}

impl OnCluster {
    async fn start() -> Result<Self> {
        if let Ok(addresses) = std::env::var("PD_ADDRS") {
            let (pd, tidb) = (addresses.split(',').collect::<Vec<_>>(), std::env::var("TIDB_URL"));
            return Ok(Self { options: json!({ "pd": pd, "tidb": tidb.ok() }), embedded: None });
        }
        let cluster = Cluster::start().await.map_err(Error::internal)?;
        let options =
            json!({ "pd": [cluster.pd_address()], "retry_for": EMBEDDED_RETRY.as_secs() });
        Ok(Self { options, embedded: Some(cluster) })
    }
}

#[async_trait]
impl Fixture for OnCluster {
    fn claims(&self) -> Claims {
        let claims = Claims::tables_of(|_| true)
            .collation("utf8mb4_0900_bin")
            .collation("utf8mb4_general_ci")
            .collation("utf8mb4_unicode_ci")
            .collation("utf8mb4_0900_ai_ci")
            .with([
                Read,
                Filters,
                Columns,
                Limit,
                Aggregate,
                TopN,
                Statistics,
                CloseEstimates,
                Ordering,
            ])
            .with([Append, JointWrites, Ddl, Namespaces, Dialect, PrimaryKeys, UniqueKeys])
            .with([Upsert, Replace, Overwrite, OverwriteWhere, RowChanges, Streaming])
            .with([Snapshot, Atomic])
            .workers(Tikv, self.options.clone());
        self.options["tidb"].as_str().into_iter().fold(claims, Claims::secret)
    }

    async fn open(&self) -> Result<Opened> {
        Registry::default().with(Tikv).open("tikv", self.options.clone()).await
    }

    async fn leftovers(&self) -> Result<Option<Vec<String>>> {
        Ok(self.embedded.as_ref().map(|cluster| vec!["a lock".into(); cluster.lock_count()]))
    }

    /// The fault lasts longer than the connector tries one request, so that it has to give up.
    async fn inject(&self, fault: Fault) -> Result<bool> {
        let Some(cluster) = &self.embedded else { return Ok(false) };
        let until = Instant::now() + EMBEDDED_RETRY * 3 / 2;
        let has_read = AtomicBool::new(false);
        cluster.set_hook(move |call| match (fault, call.name) {
            _ if Instant::now() > until => embedded::Fault::Pass,
            (Fault::CommitReplyLost, "KvCommit") => embedded::Fault::LoseReply,
            (Fault::CommitRequestLost, "KvCommit") => embedded::Fault::unavailable(),
            (Fault::ReadFails, "Coprocessor") if has_read.swap(true, atomic::Ordering::Relaxed) => {
                embedded::Fault::unavailable()
            }
            _ => embedded::Fault::Pass,
        });
        Ok(true)
    }

    async fn stop(&self) -> Result<()> {
        match self.embedded.as_ref().map(|cluster| cluster.counters()) {
            Some(seen) if seen.crashes + seen.dropped_prewrites > 0 => {
                Err(Error::internal(format!("TiKV's rules were broken: {seen:?}")))
            }
            _ => Ok(()),
        }
    }
}

conformance!(tikv => OnCluster::start().await?);

//! How to reach a cluster.

use std::path::PathBuf;
use std::time::Duration;

use connector_sdk::{Error, Result, Secret};
use serde::{Deserialize, Deserializer};

/// The connector's settings. As JSON, the durations are numbers of seconds.
#[derive(Clone, Debug, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The `host:port` of one or more PD servers.
    pub pd: Vec<String>,
    /// TiDB's SQL port, as `mysql://user:password@host:port`. On a cluster that TiDB runs on,
    /// DDL goes there, as do the row counts of writes, and the ids that its servers must not reuse.
    pub tidb: Option<Secret>,
    /// Mutual TLS towards PD and TiKV.
    pub tls: Option<Tls>,
    /// How long one call to TiKV may take. 60 seconds by default.
    #[serde(deserialize_with = "seconds")]
    pub call_timeout: Duration,
    /// How long a request that fails, or meets a live lock, is tried again. 30 seconds by default.
    #[serde(deserialize_with = "seconds")]
    pub retry_for: Duration,
    /// The most bytes that one transaction may write, counting 128 more for each key. 8 GiB by
    /// default. The setting of this name overrides it.
    pub max_transaction_size: u64,
}

/// PEM files for mutual TLS.
#[derive(Clone, Debug, Deserialize)]
pub struct Tls {
    /// The authority that signed the servers' certificates.
    pub ca: PathBuf,
    /// This client's certificate.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pd: Vec::new(),
            tidb: None,
            tls: None,
            call_timeout: Duration::from_secs(60),
            retry_for: Duration::from_secs(30),
            max_transaction_size: 8 << 30,
        }
    }
}

impl Options {
    /// The defaults, for the cluster with these PD servers.
    pub fn new(pd: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { pd: pd.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Takes the TLS files from a program's `tikv-client` configuration. A keyspace is refused.
    pub fn with_config(self, config: tikv_client::Config) -> Result<Self> {
        if config.keyspace.is_some() {
            return Err(Error::unsupported("keyspaces are not supported"));
        }
        let tls = match (config.ca_path, config.cert_path, config.key_path) {
            (Some(ca), Some(cert), Some(key)) => Some(Tls { ca, cert, key }),
            (None, None, None) => None,
            _ => return Err(Error::invalid("TLS needs all of a CA, a certificate and a key")),
        };
        Ok(Self { tls, ..self })
    }
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

//! TiKV as a transactional store of keys and values. Nothing here knows of tables.
//!
//! Keys are raw everywhere but in `regions`, which talks to PD in their encoded form.

mod commit;
mod cursor;
mod gc;
mod import;
mod locks;
mod page_size;
mod pd;
mod prewrite;
mod regions;
mod route;
mod snapshot;
mod split;
mod transport;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use connector_sdk::scan::Metrics;
use connector_sdk::{Result, Retry, Value};

pub(crate) use commit::{Decided, Primary};
pub(crate) use cursor::{Cursor, disjoint};
pub(crate) use gc::Hold;
pub(crate) use import::{Checksum, Sorted};
pub(crate) use page_size::PageSize;
pub(crate) use prewrite::{Refusal, Ticket, mutation};
pub(crate) use snapshot::{Replica, Snapshot};

use crate::Options;

/// A timestamp is milliseconds since 1970, and then a count in this many bits.
const LOGICAL_BITS: u32 = 18;

/// From a key up to, and not including, another. Neither is empty.
pub(crate) type KeyRange = Range<Bytes>;

#[derive(Clone)]
pub(crate) struct Cluster {
    transport: Arc<transport::Transport>,
    pd: Arc<pd::Pd>,
    regions: Arc<regions::Regions>,
    gc: Arc<gc::Lease>,
    unanswered: Arc<prewrite::Unanswered>,
    metrics: Option<Metrics>,
    call_timeout: Duration,
    retry_for: Duration,
}

impl Cluster {
    pub async fn connect(options: &Options) -> Result<Arc<Self>> {
        let transport = Arc::new(transport::Transport::new(options.tls.as_ref())?);
        let pd = Arc::new(pd::Pd::connect(transport.clone(), options).await?);
        Ok(Arc::new(Self {
            regions: regions::Regions::new(pd.clone()).into(),
            metrics: None,
            gc: gc::Lease::new(pd.clone()),
            unanswered: Default::default(),
            transport,
            pd,
            call_timeout: options.call_timeout,
            retry_for: options.retry_for,
        }))
    }

    /// The same connection, counting its requests to stores in `metrics`.
    pub fn counting_in(&self, metrics: &Metrics) -> Arc<Self> {
        metrics.add(Metrics::RETRIES, 0);
        Arc::new(Self { metrics: Some(metrics.clone()), ..self.clone() })
    }

    pub fn count(&self, name: &'static str, amount: u64) {
        self.metrics.iter().for_each(|metrics| metrics.add(name, amount));
    }

    /// The pairs of PD's etcd whose keys begin with `prefix`.
    pub async fn registered(&self, prefix: &str) -> Result<Vec<(Bytes, Bytes)>> {
        self.pd.etcd(prefix_range(prefix.into())).await
    }

    pub async fn timestamp(&self) -> Result<u64> {
        self.pd.timestamp().await
    }

    fn retry(&self) -> Retry {
        Retry::new(self.retry_for)
    }
}

/// Every key that begins with `prefix`.
pub(crate) fn prefix_range(prefix: Vec<u8>) -> KeyRange {
    let end = connector_tikv_format::key::prefix_successor(&prefix);
    prefix.into()..end.into()
}

/// The least key above `key`.
pub(crate) fn key_after(key: &[u8]) -> Bytes {
    [key, &[0]].concat().into()
}

/// The first timestamp of the millisecond that is so long after 1970.
pub(crate) fn timestamp_at(since_epoch: Duration) -> u64 {
    u64::try_from(since_epoch.as_millis() << LOGICAL_BITS).unwrap_or(u64::MAX)
}

pub(crate) fn describe_timestamp(timestamp: u64) -> String {
    format!(
        "{:.3} UTC (timestamp {timestamp})",
        Value::Timestamp(physical(timestamp) as i64 * 1000)
    )
}

/// The milliseconds in a timestamp.
pub(crate) fn physical(timestamp: u64) -> u64 {
    timestamp >> LOGICAL_BITS
}

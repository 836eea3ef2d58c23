//! Keeping garbage collection away from the snapshots in use.
//!
//! TiKV does not refuse a read below the GC safe point: it returns what is left. So a client holds
//! one service safe point at PD, at or below all its snapshots, and renews it while it has any.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use connector_sdk::{Error, Result};
use connector_tikv_wire::pd;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Cluster;
use super::pd::Pd;

/// How long GC stays held after a client dies.
const TTL: Duration = Duration::from_secs(120);
const RENEW_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Lease {
    pd: Arc<Pd>,
    service_id: String,
    /// How many holds there are at each timestamp.
    holds: Mutex<BTreeMap<u64, usize>>,
    /// The timestamp that PD protects, and until when. Locked for the length of a call to PD.
    granted: tokio::sync::Mutex<Option<(u64, Instant)>>,
}

/// Protects a snapshot until it is dropped.
pub(crate) struct Hold {
    lease: Arc<Lease>,
    ts: u64,
}

impl Lease {
    pub fn new(pd: Arc<Pd>) -> Arc<Self> {
        let service_id = format!("connector-tikv-{}", uuid::Uuid::new_v4().simple());
        let lease =
            Arc::new(Self { pd, service_id, holds: Mutex::default(), granted: Default::default() });
        tokio::spawn(renew(Arc::downgrade(&lease)));
        lease
    }

    async fn covers(&self, ts: u64) -> bool {
        self.granted
            .lock()
            .await
            .is_some_and(|(granted, until)| granted <= ts && Instant::now() < until)
    }

    /// Moves the safe point to the oldest hold that GC has not passed, or removes it if there is none.
    async fn update(&self) -> Result<()> {
        let mut granted = self.granted.lock().await;
        if granted.is_none() && self.holds.lock().is_empty() {
            return Ok(());
        }
        // If an answer is lost, PD may have moved the safe point or not.
        *granted = None;
        let mut passed = 0;
        loop {
            let oldest = self.holds.lock().range(passed + 1..).next().map(|(ts, _)| *ts);
            let request = pd::UpdateServiceGCSafePointRequest {
                service_id: self.service_id.clone().into(),
                ttl: oldest.map_or(0, |_| TTL.as_secs() as i64),
                safe_point: oldest.unwrap_or(1) - 1,
                header: None,
            };
            let until = Instant::now() + TTL - RENEW_EVERY;
            // A refusal looks like a success, but for the minimum that comes back.
            passed = self.pd.call(request).await?.min_safe_point.min(u64::MAX - 1);
            if oldest.is_none_or(|ts| passed < ts) {
                *granted = oldest.map(|ts| (ts, until));
                return Ok(());
            }
        }
    }
}

async fn renew(lease: Weak<Lease>) {
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        let Some(lease) = lease.upgrade() else { return };
        if let Err(error) = lease.update().await {
            tracing::warn!(%error, "could not renew the hold on garbage collection");
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut holds = self.lease.holds.lock();
        match holds.get_mut(&self.ts) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(holds.remove(&self.ts)),
        }
    }
}

fn collected(ts: u64) -> Error {
    crate::error::conflict(format!("garbage collection has passed the snapshot at {ts}"))
}

impl Cluster {
    /// Fails if PD does not grant it.
    pub async fn hold(&self, ts: u64) -> Result<Hold> {
        *self.gc.holds.lock().entry(ts).or_default() += 1;
        let hold = Hold { lease: self.gc.clone(), ts };
        if !self.gc.covers(ts).await {
            self.gc.update().await?;
        }
        if self.gc.covers(ts).await { Ok(hold) } else { Err(collected(ts)) }
    }

    /// Fails unless what was read at `ts` until now was whole.
    pub async fn check_not_collected(&self, ts: u64) -> Result<()> {
        if self.gc.covers(ts).await || self.gc_safe_point().await? <= ts {
            return Ok(());
        }
        Err(collected(ts))
    }

    pub async fn gc_safe_point(&self) -> Result<u64> {
        Ok(self.pd.call(pd::GetGCSafePointRequest::default()).await?.safe_point)
    }

    /// Brings PD up to date with the holds now, and not at the next renewal.
    pub async fn release_holds(&self) -> Result<()> {
        self.gc.update().await
    }
}

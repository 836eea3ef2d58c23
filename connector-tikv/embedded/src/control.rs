//! Steering and inspecting a running cluster.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::state::State;
use crate::storage::Span;
use crate::{Counters, Error, Fault, Incoming, RegionInfo, snapshot};

/// A handle on a [`Cluster`](crate::Cluster). Every key here is raw.
#[derive(Clone)]
pub struct Control {
    pub(crate) state: Arc<State>,
}

impl Control {
    /// PD's `HOST:PORT`.
    pub fn pd_address(&self) -> String {
        self.state.settings.pd_address.to_string()
    }

    /// Commits the pairs of a file, and starts a region at each table in it.
    ///
    /// A line is a key and its value in hex, with a space between. The file may be gzipped.
    pub fn load_snapshot(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        snapshot::load(&self.state, path.as_ref())
    }

    /// The regions, in key order.
    pub fn regions(&self) -> Vec<RegionInfo> {
        self.state.regions.lock().describe()
    }

    /// Starts a region at `key`. Returns false if one starts there already.
    pub fn split(&self, key: impl AsRef<[u8]>) -> bool {
        self.state.regions.lock().split(key.as_ref())
    }

    /// Merges the region that holds `key` with the one before it, which undoes a split at `key`.
    /// Returns false if there is none before it.
    pub fn merge(&self, key: impl AsRef<[u8]>) -> bool {
        self.state.regions.lock().merge(key.as_ref())
    }

    /// Hands the region that holds `key` to the next store, and returns that store's id.
    pub fn move_leader(&self, key: impl AsRef<[u8]>) -> u64 {
        self.state.regions.lock().move_leader(key.as_ref())
    }

    /// Gives every region a learner, listed first, as a TiFlash replica does. Returns the id of its
    /// store, which does not run: a client has no business there.
    pub fn add_tiflash_replicas(&self) -> u64 {
        self.state.regions.lock().add_learners();
        crate::pd::TIFLASH_STORE
    }

    /// While on, PD goes on describing the regions as they were when this was turned on.
    pub fn set_pd_lagging(&self, lagging: bool) {
        self.state.regions.lock().set_lagging(lagging);
    }

    /// A fresh timestamp, as PD would give.
    pub fn timestamp(&self) -> Result<u64, Error> {
        self.state.clock.allocate(1)
    }

    /// Moves PD's clock forward, so that locks and service safe points expire without a wait.
    pub fn advance_clock(&self, by: Duration) {
        self.state.clock.advance(by);
    }

    /// Raises the GC safe point and discards the versions that it hides, **ignoring** service safe
    /// points. As on a real cluster, older reads then get wrong answers and no error.
    pub fn set_gc_safe_point(&self, timestamp: u64) -> Result<(), Error> {
        self.state.safe_points.lock().raise_collector(timestamp);
        self.state.storage.collect_garbage(timestamp)
    }

    /// Collects as much as the service safe points allow, and returns the safe point.
    pub fn collect_garbage(&self) -> Result<u64, Error> {
        let now = self.timestamp()?;
        self.set_gc_safe_point(self.service_safe_points().into_values().fold(now, u64::min))?;
        Ok(self.state.storage.safe_point())
    }

    /// The unexpired holds on GC, by service id.
    pub fn service_safe_points(&self) -> BTreeMap<String, u64> {
        self.state.safe_points.lock().services(self.state.clock.seconds())
    }

    /// Sets or removes a key of PD's etcd, where change feeds and log backups register themselves.
    pub fn set_etcd_key(&self, key: &str, value: Option<&str>) {
        let (mut etcd, key) = (self.state.etcd.lock(), key.to_owned().into());
        match value {
            Some(value) => etcd.insert(key, value.to_owned().into()),
            None => etcd.remove(&key),
        };
    }

    /// How many keys are locked.
    pub fn lock_count(&self) -> usize {
        let mut count = 0;
        let _ = self.state.storage.visit(Span::ALL, false, |history| {
            count += usize::from(history.lock().is_some());
            ControlFlow::<()>::Continue(())
        });
        count
    }

    /// What the cluster has seen so far.
    pub fn counters(&self) -> Counters {
        self.state.counters.lock().clone()
    }

    /// Lets `hook` decide the fate of every request, in place of any earlier hook.
    pub fn set_hook(&self, hook: impl Fn(&Incoming<'_>) -> Fault + Send + Sync + 'static) {
        self.state.faults.set_hook(Arc::new(hook));
    }

    /// Gives `fault` to the next request of the method `name`, which the hook then does not see.
    /// Several faults for one method are used in order.
    pub fn once(&self, name: &str, fault: Fault) {
        self.state.faults.queue(name, fault);
    }

    /// Runs `action` just before the next request of the method `name`.
    pub fn before(&self, name: &str, action: impl Future<Output = ()> + Send + 'static) {
        self.once(name, Fault::run_first(action));
    }

    /// Removes the hook and any unused faults.
    pub fn clear_faults(&self) {
        self.state.faults.clear();
    }
}

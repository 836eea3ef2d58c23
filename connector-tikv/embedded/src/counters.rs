//! What the cluster has seen.

use std::collections::BTreeMap;

/// Counts since the cluster started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Requests received, by gRPC method name, including those that met a fault.
    pub requests: BTreeMap<&'static str, u64>,
    /// Prewrites answered with success although a mutation was discarded, because its transaction
    /// had already written that key with another op or value. A correct client keeps this at 0.
    pub dropped_prewrites: u64,
    /// Requests that would have crashed a real store. A correct client keeps this at 0.
    pub crashes: u64,
}

impl Counters {
    /// How many requests of one method, such as `KvPrewrite`, were received.
    pub fn calls(&self, name: &str) -> u64 {
        self.requests.get(name).copied().unwrap_or(0)
    }
}

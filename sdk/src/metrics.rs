//! What a scan or a write has done.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

/// Counters that readers and writers add to, and hosts show. Clones share them.
///
/// It displays as `bytes: 120, requests: 2, waiting: 1.5ms`.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Arc<Mutex<Counters>>, Option<Arc<Self>>);

#[derive(Debug, Default)]
struct Counters {
    values: BTreeMap<&'static str, u64>,
    seen: HashSet<(&'static str, u64)>,
}

impl Metrics {
    /// The counter of bytes of rows that came from the system, or went to it.
    pub const BYTES: &'static str = "bytes";
    /// The counter of requests sent to it.
    pub const REQUESTS: &'static str = "requests";
    /// The counter of those requests that repeat an earlier one.
    pub const RETRIES: &'static str = "retries";
    /// The counter of rows and index entries that it read to answer them.
    pub const ROWS_READ: &'static str = "rows read";
    /// The counter of microseconds spent waiting for it, summed over requests that overlap.
    pub const WAITING: &'static str = "waiting";

    /// New counters, whose additions count here too.
    #[must_use]
    pub fn part(&self) -> Self {
        Self(Arc::default(), Some(Arc::new(self.clone())))
    }

    /// Adds to a counter.
    pub fn add(&self, name: &'static str, amount: u64) {
        *self.0.lock().values.entry(name).or_default() += amount;
        self.1.iter().for_each(|whole| whole.add(name, amount));
    }

    /// Adds one to a counter, unless it has counted `id` before.
    pub fn add_distinct(&self, name: &'static str, id: u64) {
        let mut counters = self.0.lock();
        if counters.seen.insert((name, id)) {
            *counters.values.entry(name).or_default() += 1;
            self.1.iter().for_each(|whole| whole.add_distinct(name, id));
        }
    }

    /// A counter's value so far.
    pub fn get(&self, name: &str) -> u64 {
        self.0.lock().values.get(name).copied().unwrap_or(0)
    }

    /// Every counter's value so far.
    pub fn all(&self) -> BTreeMap<&'static str, u64> {
        self.0.lock().values.clone()
    }
}

impl fmt::Display for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.all().into_iter().map(|(name, count)| match name {
            Self::WAITING => format!("{name}: {:.1?}", Duration::from_micros(count)),
            _ => format!("{name}: {count}"),
        });
        f.write_str(&shown.collect::<Vec<_>>().join(", "))
    }
}

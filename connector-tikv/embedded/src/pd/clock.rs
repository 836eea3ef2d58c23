//! Timestamps: milliseconds since 1970, with a counter in the low bits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::Error;
use crate::storage::Journal;

pub const LOGICAL_BITS: u32 = 18;

/// The journal holds a time this far ahead of any timestamp given out, and a restart resumes from
/// it. So the disk is written once a second, not once a timestamp.
const RESERVE_MS: u64 = 1000;

/// A timestamp's milliseconds.
pub fn physical(timestamp: u64) -> u64 {
    timestamp >> LOGICAL_BITS
}

pub struct Clock {
    journal: Arc<Journal>,
    last: AtomicU64,
    ahead_ms: AtomicU64,
    /// Held while allocating.
    reserved_ms: Mutex<u64>,
}

impl Clock {
    pub fn recover(journal: Arc<Journal>) -> Result<Self, Error> {
        let reserved_ms = journal.number("clock")?.unwrap_or(0);
        Ok(Self {
            journal,
            last: AtomicU64::new(reserved_ms << LOGICAL_BITS),
            ahead_ms: AtomicU64::new(0),
            reserved_ms: Mutex::new(reserved_ms),
        })
    }

    /// Takes `count` timestamps of one millisecond, and returns the last.
    pub fn allocate(&self, count: u32) -> Result<u64, Error> {
        let mut reserved_ms = self.reserved_ms.lock();
        let before = self.last.load(Relaxed).max(self.milliseconds() << LOGICAL_BITS);
        let mut last = before + u64::from(count);
        if physical(last) > physical(before) {
            last = (physical(last) << LOGICAL_BITS) + u64::from(count);
        }
        if physical(last) >= *reserved_ms {
            self.journal.set_number("clock", physical(last) + RESERVE_MS)?;
            *reserved_ms = physical(last) + RESERVE_MS;
        }
        self.last.store(last, Relaxed);
        Ok(last)
    }

    pub fn advance(&self, by: Duration) {
        // From the clock's own time, which after a restart is ahead of the system's.
        let lead = self.milliseconds().saturating_sub(self.wall_ms());
        self.ahead_ms.fetch_add(lead + by.as_millis() as u64, Relaxed);
    }

    pub fn milliseconds(&self) -> u64 {
        self.wall_ms().max(physical(self.last.load(Relaxed)))
    }

    pub fn seconds(&self) -> i64 {
        (self.milliseconds() / 1000) as i64
    }

    fn wall_ms(&self) -> u64 {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        since_1970.as_millis() as u64 + self.ahead_ms.load(Relaxed)
    }
}

//! The holds that services put on garbage collection.

use std::collections::BTreeMap;

use bytes::Bytes;

/// The collector's own hold, which never expires.
const COLLECTOR: Bytes = Bytes::from_static(b"gc_worker");

#[derive(Clone, Copy)]
pub struct Hold {
    pub safe_point: u64,
    /// In seconds since 1970.
    pub expires: i64,
}

pub struct SafePoints {
    collector: u64,
    services: BTreeMap<Bytes, Hold>,
}

impl SafePoints {
    pub fn new(collector: u64) -> Self {
        Self { collector, services: BTreeMap::new() }
    }

    pub fn raise_collector(&mut self, safe_point: u64) {
        self.collector = self.collector.max(safe_point);
        // A hold that GC has passed protects nothing, and its owner must learn so on renewing.
        self.services.retain(|_, hold| hold.safe_point >= self.collector);
    }

    /// Sets or removes a hold, and returns the lowest. One below the lowest is silently ignored.
    pub fn update(&mut self, service: Bytes, safe_point: u64, ttl: i64, now: i64) -> (Bytes, Hold) {
        self.services.retain(|_, hold| hold.expires >= now);
        if ttl <= 0 {
            self.services.remove(&service);
        } else if safe_point >= self.lowest().1.safe_point {
            if service == COLLECTOR {
                self.collector = safe_point;
            } else {
                let hold = Hold { safe_point, expires: now.saturating_add(ttl) };
                self.services.insert(service, hold);
            }
        }
        self.lowest()
    }

    pub fn services(&self, now: i64) -> BTreeMap<String, u64> {
        let live = self.services.iter().filter(|(_, hold)| hold.expires >= now);
        live.map(|(id, hold)| (String::from_utf8_lossy(id).into(), hold.safe_point)).collect()
    }

    fn lowest(&self) -> (Bytes, Hold) {
        match self.services.iter().min_by_key(|(_, hold)| hold.safe_point) {
            Some((id, hold)) if hold.safe_point < self.collector => (id.clone(), *hold),
            _ => (COLLECTOR, Hold { safe_point: self.collector, expires: i64::MAX }),
        }
    }
}

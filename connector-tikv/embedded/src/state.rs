//! What PD and the stores share.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::faults::Faults;
use crate::pd::{Clock, Regions, SafePoints};
use crate::storage::{Journal, Span, Storage};
use crate::store::import::Files;
use crate::{Counters, Error};

/// The length of `t` and a table id, with which all of a table's keys begin.
pub const TABLE_PREFIX_LEN: usize = 9;

/// The table prefix of a key that has one.
pub fn table_prefix(key: &[u8]) -> Option<&[u8]> {
    key.get(..TABLE_PREFIX_LEN).filter(|prefix| prefix.starts_with(b"t"))
}

pub struct Settings {
    pub pd_address: SocketAddr,
    /// The port of store `n` is at `n - 1`.
    pub store_ports: Vec<u16>,
    pub tls: bool,
    pub region_size: usize,
}

pub struct State {
    pub settings: Settings,
    pub cluster_id: u64,
    pub journal: Arc<Journal>,
    pub storage: Storage,
    pub clock: Clock,
    pub regions: Mutex<Regions>,
    pub safe_points: Mutex<SafePoints>,
    /// The newest timestamp that has been read at. An async commit must land above it, and holds
    /// this until its locks are in place.
    pub max_read_ts: Mutex<u64>,
    pub files: Mutex<Files>,
    pub etcd: Mutex<BTreeMap<Bytes, Bytes>>,
    pub faults: Faults,
    pub counters: Mutex<Counters>,
}

impl State {
    pub fn open(settings: Settings, folder: Option<&Path>) -> Result<Self, Error> {
        let journal = Arc::new(folder.map_or(Ok(Journal::Absent), Journal::open)?);
        let storage = Storage::recover(journal.clone())?;
        let clock = Clock::recover(journal.clone())?;
        let now = clock.allocate(1)?;
        let cluster_id = journal.number("cluster id")?.unwrap_or(now);
        journal.set_number("cluster id", cluster_id)?;
        // Regions are laid out anew, so no epoch that a client has cached may look current.
        let starts = journal.number("starts")?.unwrap_or(0);
        journal.set_number("starts", starts + 1)?;
        let regions = Regions::new(settings.store_ports.len() as u64, (starts << 32) + 1);

        let state = Self {
            cluster_id,
            journal,
            clock,
            regions: Mutex::new(regions),
            safe_points: Mutex::new(SafePoints::new(storage.safe_point())),
            max_read_ts: Mutex::new(now),
            files: Mutex::default(),
            etcd: Mutex::default(),
            faults: Faults::default(),
            counters: Mutex::default(),
            storage,
            settings,
        };
        state.split_tables();
        Ok(state)
    }

    /// Starts a region at each table that has keys, as TiDB does, and cuts up the large ones.
    pub fn split_tables(&self) {
        let mut tables: Vec<Vec<u8>> = Vec::new();
        let _ = self.storage.visit(Span::ALL, false, |history| {
            let prefix = table_prefix(history.key());
            if prefix != tables.last().map(Vec::as_slice) {
                tables.extend(prefix.map(<[u8]>::to_vec));
            }
            ControlFlow::<()>::Continue(())
        });
        let mut regions = self.regions.lock();
        for table in tables {
            regions.split(&table);
            regions.move_leader(&table);
        }
        let all = regions.describe();
        drop(regions);
        for region in all {
            self.split_by_size(Span { start: &region.start, end: &region.end });
        }
    }

    /// Notes that the region holding `key` has grown, and splits it if it may now be too large.
    pub fn grow(&self, key: &[u8], bytes: usize) {
        let oversized = self.regions.lock().grow(key, bytes, self.max_region_size());
        if let Some(region) = oversized {
            self.split_by_size(region.span());
        }
    }

    fn max_region_size(&self) -> usize {
        self.settings.region_size.saturating_add(self.settings.region_size / 2)
    }

    fn split_by_size(&self, span: Span<'_>) {
        let mut pieces = Vec::new();
        let (mut start, mut size, mut total) = (span.start.to_vec(), 0, 0);
        let _ = self.storage.visit(span, false, |history| {
            if size >= self.settings.region_size {
                pieces.push((std::mem::replace(&mut start, history.key().to_vec()), size));
                size = 0;
            }
            size += history.size();
            total += history.size();
            ControlFlow::<()>::Continue(())
        });
        pieces.push((start, size));

        let mut regions = self.regions.lock();
        if total < self.max_region_size() {
            return regions.set_size(span.start, total);
        }
        for (start, _) in pieces.iter().skip(1) {
            regions.split(start);
        }
        for (start, size) in pieces {
            regions.set_size(&start, size);
        }
    }
}

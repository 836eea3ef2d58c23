//! The versions of the catalog, and the batches that wait for a commit.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::write::Marker;
use connector_sdk::{Error, Key, Result, TableName};
use parking_lot::Mutex;

use crate::Fault;

#[derive(Clone, Default)]
pub(super) struct Version {
    pub number: u64,
    /// By lower-case name, as are the tables in each.
    pub namespaces: BTreeMap<String, BTreeMap<String, Stored>>,
}

#[derive(Clone)]
pub(super) struct Stored {
    /// Tells a table from a later one of the same name.
    pub id: u64,
    /// The version that last changed its rows.
    pub changed: u64,
    pub primary_key: Vec<String>,
    /// Its other keys. Each has a name.
    pub keys: Vec<Key>,
    pub rows: RecordBatch,
    pub markers: HashMap<String, Marker>,
}

impl Version {
    pub fn namespace(&self, name: &str) -> Result<&BTreeMap<String, Stored>> {
        self.namespaces.get(&name.to_lowercase()).ok_or_else(|| no_namespace(name))
    }

    pub fn namespace_mut(&mut self, name: &str) -> Result<&mut BTreeMap<String, Stored>> {
        self.namespaces.get_mut(&name.to_lowercase()).ok_or_else(|| no_namespace(name))
    }

    pub fn table(&self, name: &TableName) -> Result<&Stored> {
        let table = self.namespace(&name.namespace)?.get(&name.table.to_lowercase());
        table.ok_or_else(|| name.not_found())
    }
}

pub(super) fn no_namespace(name: &str) -> Error {
    Error::not_found(format!("database {name} does not exist"))
}

pub(super) struct Store {
    latest: Mutex<Arc<Version>>,
    /// The versions that a transaction may still be reading.
    live: Mutex<HashMap<u64, Weak<Version>>>,
    /// Each batch is under the id of its write, and that of its task's attempt.
    pub staged: Mutex<BTreeMap<(u64, u64), RecordBatch>>,
    pub fault: Mutex<Option<Fault>>,
    ids: AtomicU64,
}

impl Default for Store {
    fn default() -> Self {
        let namespaces = BTreeMap::from([("test".to_string(), BTreeMap::new())]);
        Self {
            latest: Mutex::new(Arc::new(Version { number: 0, namespaces })),
            live: Mutex::default(),
            staged: Mutex::default(),
            fault: Mutex::default(),
            ids: AtomicU64::default(),
        }
    }
}

impl Store {
    pub fn next_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }

    /// Fails if `fault` was injected, which uses it up.
    pub fn meet(&self, fault: Fault) -> Result<()> {
        match self.fault.lock().take_if(|injected| *injected == fault) {
            Some(_) => Err(Error::unavailable(format!("injected: {fault:?}"))),
            None => Ok(()),
        }
    }

    pub fn snapshot(&self) -> Arc<Version> {
        let latest = self.latest.lock().clone();
        let mut live = self.live.lock();
        live.retain(|_, version| version.strong_count() > 0);
        live.insert(latest.number, Arc::downgrade(&latest));
        latest
    }

    pub fn version(&self, number: u64) -> Result<Arc<Version>> {
        let version = self.live.lock().get(&number).and_then(Weak::upgrade);
        version.ok_or_else(|| Error::invalid("the scan of this partition has ended"))
    }

    /// Publishes the next version, unless `change` fails.
    pub fn commit<T>(&self, change: impl FnOnce(&mut Version) -> Result<T>) -> Result<T> {
        let mut latest = self.latest.lock();
        let mut next = Version { number: latest.number + 1, namespaces: latest.namespaces.clone() };
        let result = change(&mut next)?;
        *latest = Arc::new(next);
        Ok(result)
    }
}

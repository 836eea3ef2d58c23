//! The pages, which together cover every key.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use super::page::Page;
use super::{Change, History, Record};

pub struct Tree {
    /// By the first key that belongs in each.
    pages: BTreeMap<Vec<u8>, Arc<Page>>,
    safe_point: u64,
}

impl Default for Tree {
    fn default() -> Self {
        Self { pages: BTreeMap::from([(Vec::new(), Arc::default())]), safe_point: 0 }
    }
}

impl Tree {
    pub fn history(&self, key: &[u8]) -> History<'_> {
        self.last_page(Bound::Included(key)).map(|page| page.history(key)).unwrap_or_default()
    }

    /// The last page that starts within `bound`. Writers leave it as it is while it is held.
    pub(super) fn pin(&self, bound: Bound<&[u8]>) -> Option<Arc<Page>> {
        self.last_page(bound).cloned()
    }

    pub(super) fn safe_point(&self) -> u64 {
        self.safe_point
    }

    pub(super) fn apply(&mut self, change: Change) {
        match change {
            Change::Lock { key, ref value, op, ref lock } => {
                let start_ts = lock.lock_version;
                let record = Record { op, value, start_ts, commit_ts: 0, lock: Some(lock) };
                self.edit(&key, |page| page.insert(&key, record));
            }
            Change::Write { key, ref value, op, start_ts, commit_ts } => {
                let record = Record { op, value, start_ts, commit_ts, lock: None };
                self.edit(&key, |page| page.insert(&key, record));
            }
            Change::Commit { key, commit_ts } => {
                self.edit(&key, |page| page.commit(&key, commit_ts));
            }
            Change::Unlock { key } => self.edit(&key, |page| page.unlock(&key)),
            Change::Collect { safe_point } => {
                self.safe_point = safe_point;
                for page in self.pages.values_mut() {
                    *page = Arc::new(page.collected(safe_point));
                }
            }
        }
    }

    fn last_page(&self, bound: Bound<&[u8]>) -> Option<&Arc<Page>> {
        self.pages.range::<[u8], _>((Bound::Unbounded, bound)).next_back().map(|(_, page)| page)
    }

    fn edit(&mut self, key: &[u8], edit: impl FnOnce(&mut Page)) {
        let mut pages = self.pages.range_mut::<[u8], _>((Bound::Unbounded, Bound::Included(key)));
        let Some((_, page)) = pages.next_back() else { return };
        let page = Arc::make_mut(page);
        edit(page);
        if page.is_overfull()
            && let Some(upper) = page.split()
        {
            self.pages.insert(upper.span().start.to_vec(), Arc::new(upper));
        }
    }
}

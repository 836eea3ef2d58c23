//! Every version and lock of every key, in memory, with an optional journal on disk.
//!
//! Keys live in sorted, copy-on-write pages. One writer at a time plans its [`Change`]s against
//! the pages, journals them, and only then shuts readers out for as long as applying takes. A scan
//! pins one page at a time and holds no lock while it reads. It needs no snapshot beyond its
//! timestamp: whatever can commit below that was locked before the scan began.

mod change;
mod journal;
mod page;
mod tree;

use std::ops::{Bound, ControlFlow};
use std::sync::Arc;

use parking_lot::{RwLock, RwLockUpgradableReadGuard};

pub use change::{Change, shareable};
pub use journal::Journal;
pub use page::{History, Record};
pub use tree::Tree;

use crate::Error;

/// Raw keys from `start` up to `end`, where an empty `end` is open.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub start: &'a [u8],
    pub end: &'a [u8],
}

impl<'a> Span<'a> {
    pub const ALL: Span<'static> = Span { start: &[], end: &[] };

    pub fn contains(&self, key: &[u8]) -> bool {
        self.start <= key && self.ends_after(key)
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.end.is_empty() || key < self.end
    }

    pub fn intersect(self, other: Span<'a>) -> Span<'a> {
        let other_ends_first = !other.end.is_empty() && self.ends_after(other.end);
        let end = if other_ends_first { other.end } else { self.end };
        Span { start: self.start.max(other.start), end }
    }
}

pub struct Storage {
    tree: RwLock<Tree>,
    journal: Arc<Journal>,
}

impl Storage {
    pub fn recover(journal: Arc<Journal>) -> Result<Self, Error> {
        let mut tree = Tree::default();
        journal.replay(|change| tree.apply(change))?;
        Ok(Self { tree: RwLock::new(tree), journal })
    }

    /// Applies all the changes that `plan` lists, or none if it fails.
    pub fn write<T, E: From<Error>>(
        &self,
        plan: impl FnOnce(&Tree, &mut Vec<Change>) -> Result<T, E>,
    ) -> Result<T, E> {
        let tree = self.tree.upgradable_read();
        let mut changes = Vec::new();
        let outcome = plan(&tree, &mut changes)?;
        if !changes.is_empty() {
            self.journal.append(&changes)?;
            let mut tree = RwLockUpgradableReadGuard::upgrade(tree);
            changes.into_iter().for_each(|change| tree.apply(change));
        }
        Ok(outcome)
    }

    /// Looks at one key.
    pub fn read<T>(&self, key: &[u8], look: impl FnOnce(History<'_>) -> T) -> T {
        look(self.tree.read().history(key))
    }

    /// Shows `visitor` each key of `span` in order, until it breaks.
    pub fn visit<B>(
        &self,
        span: Span<'_>,
        descending: bool,
        mut visitor: impl FnMut(History<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        // Pages may split between two visits, so the place is kept as a key.
        let (mut start, mut end) = (span.start.to_vec(), span.end.to_vec());
        loop {
            let rest = Span { start: &start, end: &end };
            if !rest.ends_after(rest.start) {
                return ControlFlow::Continue(());
            }
            let place = match (descending, rest.end) {
                (false, _) => Bound::Included(rest.start),
                (true, []) => Bound::Unbounded,
                (true, end) => Bound::Excluded(end),
            };
            let Some(page) = self.tree.read().pin(place) else { return ControlFlow::Continue(()) };
            let next = if descending {
                page.histories(rest).rev().try_for_each(&mut visitor)?;
                end = page.span().start.to_vec();
                &end
            } else {
                page.histories(rest).try_for_each(&mut visitor)?;
                start = page.span().end.to_vec();
                &start
            };
            if next.is_empty() {
                return ControlFlow::Continue(());
            }
        }
    }

    pub fn safe_point(&self) -> u64 {
        self.tree.read().safe_point()
    }

    /// Raises the safe point, which never falls.
    pub fn collect_garbage(&self, safe_point: u64) -> Result<(), Error> {
        self.write(|tree, changes| {
            if safe_point > tree.safe_point() {
                changes.push(Change::Collect { safe_point });
            }
            Ok(())
        })
    }
}

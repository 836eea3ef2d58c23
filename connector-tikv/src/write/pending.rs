//! A transaction's writes, from the first lock to the commit point.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::write::{Committer, Epoch, JointWrites, Outcome};
use connector_sdk::{Envelope, Error, Result};
use connector_tikv_format::key::table_prefix;
use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::checks;
use super::encoding::check_size;
use super::spec::{Receipt, Report};
use crate::catalog::{Book, Definition, Note, System, TikvCatalog};
use crate::cluster::{Cluster, Decided, Hold, KeyRange, Primary, Snapshot, Ticket, key_after};

/// A start timestamp, and all that is written under it. Clones share the transaction.
#[derive(Clone)]
pub(crate) struct Pending(Arc<Shared>);

struct Shared {
    catalog: TikvCatalog,
    start_ts: u64,
    system: Option<Arc<System>>,
    /// The row of bookkeeping that commits with it.
    note: Option<Note>,
    state: Mutex<State>,
    hold: Arc<Hold>,
    has_committer: AtomicBool,
    has_read: AtomicBool,
}

#[derive(Default)]
struct State {
    phase: Phase,
    tables: Vec<Arc<Definition>>,
    primary: Option<Primary>,
    /// Where there may be locks to roll back.
    spans: Vec<KeyRange>,
    size: u64,
    /// How many entries the owners of the keys are to get.
    entries: u64,
    /// Where tasks have claimed their work.
    claims: Option<Book>,
}

/// What a write needs of its transaction. A timestamp can commit only once.
pub(super) enum Admission {
    /// It commits together with the transaction's other writes.
    Joint,
    /// It changes no stored row, so any timestamp will do.
    Blind,
    /// It reads the rows that it changes. A later timestamp will do, unless its input may have come
    /// from the transaction's snapshot: it would then undo what was written since.
    Keyed,
    /// Its input names rows of the transaction's snapshot.
    Changes,
    /// Each epoch is a transaction of its own.
    Epoch(Epoch),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Open,
    /// The timestamp has gone to a commit, here or in a write that commits by itself.
    Spent,
    RolledBack,
}

impl State {
    fn check_open(&self) -> Result<()> {
        match self.phase {
            Phase::Open => Ok(()),
            Phase::Spent => {
                Err(Error::invalid("this transaction has had its commit; begin a new one"))
            }
            Phase::RolledBack => {
                Err(Error::invalid("this transaction was rolled back; begin a new one"))
            }
        }
    }
}

impl Pending {
    pub fn new(
        catalog: TikvCatalog,
        start_ts: u64,
        hold: Arc<Hold>,
        system: Option<Arc<System>>,
        note: Option<Note>,
    ) -> Self {
        let (state, has_committer, has_read) = Default::default();
        Self(Arc::new(Shared {
            catalog,
            start_ts,
            system,
            note,
            state,
            hold,
            has_committer,
            has_read,
        }))
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        self.0.catalog.cluster()
    }

    pub fn start_ts(&self) -> u64 {
        self.0.start_ts
    }

    pub fn system(&self) -> Option<&Arc<System>> {
        self.0.system.as_ref()
    }

    pub fn note_read(&self) {
        self.0.has_read.store(true, Ordering::Relaxed);
    }

    /// Whether an earlier run of the same job or epoch committed.
    pub(super) fn is_repeat(&self) -> bool {
        self.0.note.as_ref().is_some_and(|note| note.row.is_none())
    }

    /// The transaction that a write to `table` belongs to. One that commits by itself gets its own.
    pub(super) async fn admit(
        &self,
        table: &Arc<Definition>,
        admission: Admission,
    ) -> Result<Self> {
        let own = match admission {
            Admission::Joint => self.clone(),
            alone => self.for_one_write(table, alone).await?,
        };
        let mut state = own.0.state.lock().await;
        state.check_open()?;
        // Two writes could both own a key, and TiKV would silently keep the first.
        let is_noted = own.0.note.iter().map(|note| &note.book.0);
        if state.tables.iter().chain(is_noted).any(|written| written.info.id == table.info.id) {
            return Err(Error::unsupported(format!(
                "table {table} can be written only once in a transaction"
            )));
        }
        own.check(&Snapshot::new(own.cluster().clone(), own.start_ts()), table).await?;
        state.tables.push(table.clone());
        drop(state);
        Ok(own)
    }

    async fn for_one_write(&self, table: &Definition, admission: Admission) -> Result<Self> {
        let Shared { catalog, system, hold, note, has_read, .. } = &*self.0;
        let own =
            |start_ts, hold, note| Self::new(catalog.clone(), start_ts, hold, system.clone(), note);
        let later = async || {
            let start_ts = self.cluster().timestamp().await?;
            Ok::<_, Error>((start_ts, Arc::new(self.cluster().hold(start_ts).await?)))
        };
        if let Admission::Epoch(epoch) = &admission {
            let book = catalog.book().await?;
            let (start_ts, hold) = later().await?;
            let snapshot = Snapshot::new(self.cluster().clone(), start_ts);
            return Ok(own(start_ts, hold, Some(book.epoch(&snapshot, table, epoch).await?)));
        }
        let mut state = self.0.state.lock().await;
        if state.phase == Phase::Open && state.tables.is_empty() {
            state.phase = Phase::Spent;
            return Ok(own(self.start_ts(), hold.clone(), note.clone()));
        }
        let may_be_later = match admission {
            Admission::Blind => true,
            Admission::Keyed => !has_read.load(Ordering::Relaxed),
            _ => false,
        };
        if !may_be_later || note.is_some() {
            return Err(Error::invalid(format!(
                "this transaction has had its write; load table {table} again, in a new one"
            )));
        }
        later().await.map(|(start_ts, hold)| own(start_ts, hold, None))
    }

    async fn check(&self, snapshot: &Snapshot, table: &Definition) -> Result<()> {
        let unreferenced = async {
            match self.system() {
                Some(_) => checks::unreferenced(&self.0.catalog, snapshot, table).await,
                None => Ok(()),
            }
        };
        tokio::try_join!(checks::unchanged(snapshot, table, self.0.system.as_deref()), unreferenced)
            .map(drop)
    }

    /// Adds a write's size to the transaction's.
    pub(super) async fn grow(&self, size: u64, limit: u64) -> Result<()> {
        let mut state = self.0.state.lock().await;
        state.size += size;
        check_size(state.size, limit)
    }

    /// Where tasks claim their work. The claims are removed when the transaction ends.
    pub(super) async fn claims(&self) -> Result<Book> {
        let mut state = self.0.state.lock().await;
        match &state.claims {
            Some(book) => Ok(book.clone()),
            None => Ok(state.claims.insert(self.0.catalog.book().await?).clone()),
        }
    }

    /// Lets tasks lock the keys of so many `entries`, within `spans`, by locking the primary key if
    /// none is yet.
    pub(super) async fn prepare(
        &self,
        cluster: Arc<Cluster>,
        table: &Definition,
        spans: Vec<KeyRange>,
        entries: u64,
    ) -> Result<Option<Ticket>> {
        let mut state = self.0.state.lock().await;
        state.check_open()?;
        let note = self.0.note.as_ref().and_then(|note| note.row.clone());
        if entries == 0 && note.is_none() {
            return Ok(None);
        }
        state.spans.extend(spans);
        state.entries += entries;
        if let Some(primary) = &state.primary {
            return Ok(Some(primary.ticket(entries)));
        }
        state.spans.extend(note.iter().map(|note| note.key.clone()..key_after(&note.key)));
        let key = spare_key(table.info.id, self.start_ts());
        let primary = state.primary.insert(Primary::new(cluster, self.start_ts(), key).await?);
        primary.lock().await?;
        primary.commit_with(note.iter().map(|note| note.key.clone()));
        self.cluster()
            .prewrite(&primary.ticket(1), note.as_slice())
            .await
            .map_err(Note::contested)?;
        Ok(Some(primary.ticket(entries)))
    }

    /// Whether nothing but the rows of one write commits with it.
    pub(super) fn is_alone(&self) -> bool {
        self.0.note.is_none() && !self.0.has_committer.load(Ordering::Relaxed)
    }

    /// In place of [`Pending::prepare`], has one task lock all keys, `primary` among them.
    pub(super) async fn prepare_all(
        &self,
        cluster: Arc<Cluster>,
        primary: Bytes,
        spans: Vec<KeyRange>,
        entries: u64,
    ) -> Result<Ticket> {
        let mut state = self.0.state.lock().await;
        state.check_open()?;
        (state.spans, state.entries) = (spans, entries);
        let primary = Primary::new(cluster, self.start_ts(), primary).await?;
        Ok(state.primary.insert(primary).ticket(entries))
    }

    pub(super) async fn decide(&self, reports: &[Report]) -> Outcome<()> {
        let mut state = self.0.state.lock().await;
        if let (Phase::RolledBack, Err(error)) = (state.phase, state.check_open()) {
            return Outcome::Rejected(error, ());
        }
        state.phase = Phase::Spent;
        let locked = || reports.iter().flat_map(|report| &report.locked);
        let mut ranges = HashSet::new();
        if locked().map(|it| it.entries).sum::<u64>() != state.entries
            || !locked().all(|it| ranges.insert(it.range))
        {
            return Outcome::Rejected(
                Error::internal("not each range of keys was locked once"),
                (),
            );
        }
        let State { tables, primary: Some(primary), .. } = &mut *state else {
            self.release_claims(&mut state).await;
            return if self.is_repeat() {
                Outcome::AlreadyCommitted
            } else {
                Outcome::Committed(None)
            };
        };
        let tables = &*tables;
        let check = |snapshot: Snapshot| async move {
            let tables = tables.iter().chain(self.0.note.iter().map(|note| &note.book.0));
            try_join_all(tables.map(|table| self.check(&snapshot, table))).await?;
            self.cluster().check_not_collected(self.start_ts()).await
        };
        let is_whole = locked().any(|it| !it.keys.is_empty());
        primary.commit_with(locked().flat_map(|it| it.keys.clone()));
        match primary.commit(check).await {
            Decided::Committed(commit_ts) => {
                state.primary = None;
                self.release_claims(&mut state).await;
                if self.system().is_some() {
                    self.0
                        .catalog
                        .count_rows(locked().map(|it| (it.range.0, &it.rows)).collect())
                        .await;
                }
                let receipt = Receipt { start_ts: self.start_ts(), commit_ts };
                Outcome::Committed(Envelope::seal(&receipt).ok().filter(|_| !is_whole))
            }
            Decided::Rejected(error) => Outcome::Rejected(error, ()),
            Decided::Unknown(error) => {
                // If nobody asks again, the lock must be left to expire.
                primary.stop_heartbeat();
                Outcome::Unknown(error, ())
            }
        }
    }

    pub(super) async fn roll_back(&self) -> Result<()> {
        let mut state = self.0.state.lock().await;
        state.phase = Phase::RolledBack;
        let spans = std::mem::take(&mut state.spans);
        if let Some(primary) = state.primary.take() {
            primary.roll_back(spans).await?;
        }
        self.release_claims(&mut state).await;
        Ok(())
    }

    /// Once the primary lock is gone, that is what stops a task which comes late.
    async fn release_claims(&self, state: &mut State) {
        if let Some(book) = state.claims.take()
            && let Err(error) = book.release(self.cluster(), self.start_ts()).await
        {
            tracing::warn!(%error, "the claims of a write's tasks were not removed");
        }
    }
}

/// A key for a bare lock. It is under a table's prefix, where flashback and log backup see it, and
/// beside neither rows nor indexes.
pub(crate) fn spare_key(table_id: i64, start_ts: u64) -> Bytes {
    [&table_prefix(table_id)[..], b"_p", &start_ts.to_be_bytes()].concat().into()
}

impl JointWrites for Pending {
    fn committer(&self) -> Result<Box<dyn Committer>> {
        // A second could commit while the first one's tasks are still locking keys.
        if self.0.has_committer.swap(true, Ordering::Relaxed) {
            return Err(Error::invalid("a transaction has only one joint write"));
        }
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Committer for Pending {
    async fn commit(self: Box<Self>, messages: Vec<Envelope>) -> Outcome<Box<dyn Committer>> {
        match messages.iter().map(Envelope::open).collect::<Result<Vec<_>>>() {
            Ok(reports) => self.decide(&reports).await.map(|()| self as _),
            Err(error) => Outcome::Rejected(error, self),
        }
    }

    async fn abort(self: Box<Self>, _messages: Vec<Envelope>) -> Result<()> {
        self.roll_back().await
    }
}

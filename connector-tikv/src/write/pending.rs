//! A transaction's writes, from the first lock to the commit point.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use connector_sdk::write::{Committer, JointWrites, Outcome};
use connector_sdk::{Envelope, Error, Result};
use connector_tikv_format::key::table_prefix;
use connector_tikv_wire::kv::Op;
use futures::future::try_join_all;
use tokio::sync::Mutex;

use super::checks;
use super::writer::Receipt;
use crate::catalog::{Definition, System};
use crate::cluster::{Cluster, Decided, Hold, KeyRange, Primary, Snapshot, Ticket, mutation};

/// A start timestamp, and all that is written under it. Clones share the transaction.
#[derive(Clone)]
pub(crate) struct Pending(Arc<Shared>);

struct Shared {
    cluster: Arc<Cluster>,
    start_ts: u64,
    system: Option<Arc<System>>,
    state: Mutex<State>,
    hold: Arc<Hold>,
    has_committer: AtomicBool,
}

#[derive(Default)]
struct State {
    phase: Phase,
    tables: Vec<Arc<Definition>>,
    primary: Option<Primary>,
    /// Where there may be locks to roll back.
    spans: Vec<KeyRange>,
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
        cluster: Arc<Cluster>,
        start_ts: u64,
        hold: Arc<Hold>,
        system: Option<Arc<System>>,
    ) -> Self {
        Self(Arc::new(Shared {
            cluster,
            start_ts,
            system,
            state: Mutex::default(),
            hold,
            has_committer: false.into(),
        }))
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.0.cluster
    }

    pub fn start_ts(&self) -> u64 {
        self.0.start_ts
    }

    pub fn is_beside_tidb(&self) -> bool {
        self.0.system.is_some()
    }

    /// The transaction that a write to `table` belongs to.
    ///
    /// A write that commits by itself gets one of its own. A timestamp can commit only once, and an
    /// append reads nothing, so it takes a new timestamp if this one is spoken for.
    pub(super) async fn admit(&self, table: &Arc<Definition>, joint: bool) -> Result<Self> {
        let Shared { cluster, system, hold, .. } = &*self.0;
        let mut state = self.0.state.lock().await;
        if !joint {
            let (start_ts, hold) = if state.phase == Phase::Open && state.tables.is_empty() {
                state.phase = Phase::Spent;
                (self.start_ts(), hold.clone())
            } else {
                let start_ts = cluster.timestamp().await?;
                (start_ts, Arc::new(cluster.hold(start_ts).await?))
            };
            let own = Self::new(cluster.clone(), start_ts, hold, system.clone());
            return Box::pin(own.admit(table, true)).await;
        }
        state.check_open()?;
        // Two writes could both own a key, and TiKV would silently keep the first.
        if state.tables.iter().any(|written| written.info.id == table.info.id) {
            return Err(Error::unsupported(format!(
                "table {table} can be written only once in a transaction"
            )));
        }
        checks::unchanged(
            &Snapshot::new(cluster.clone(), self.start_ts()),
            table,
            system.as_deref(),
        )
        .await?;
        state.tables.push(table.clone());
        Ok(self.clone())
    }

    /// Lets tasks lock `size` keys within `spans`, by locking the primary key if none is yet.
    pub(super) async fn prepare(
        &self,
        table: &Definition,
        spans: Vec<KeyRange>,
        size: u64,
    ) -> Result<Ticket> {
        let mut state = self.0.state.lock().await;
        state.check_open()?;
        state.spans.extend(spans);
        if let Some(primary) = &state.primary {
            return Ok(primary.ticket(size));
        }
        // A bare lock, which stores nothing. It is under the table's prefix, where flashback and log
        // backup see it, and beside neither rows nor indexes.
        let key =
            [&table_prefix(table.info.id)[..], b"_p", &self.start_ts().to_be_bytes()].concat();
        let primary = state.primary.insert(
            Primary::new(self.cluster().clone(), self.start_ts(), key.clone().into()).await?,
        );
        primary.lock(mutation(Op::Lock, key, Vec::new())).await?;
        Ok(primary.ticket(size))
    }

    pub(super) async fn decide(&self) -> Outcome<()> {
        let mut state = self.0.state.lock().await;
        if let (Phase::RolledBack, Err(error)) = (state.phase, state.check_open()) {
            return Outcome::Rejected(error, ());
        }
        state.phase = Phase::Spent;
        let State { tables, primary: Some(primary), .. } = &mut *state else {
            return Outcome::Committed(None);
        };
        let (tables, system) = (&*tables, self.0.system.as_deref());
        let check = |snapshot: Snapshot| async move {
            try_join_all(tables.iter().map(|table| checks::unchanged(&snapshot, table, system)))
                .await?;
            self.cluster().check_not_collected(self.start_ts()).await
        };
        match primary.commit(check).await {
            Decided::Committed(commit_ts) => {
                state.primary = None;
                Outcome::Committed(
                    Envelope::seal(&Receipt { start_ts: self.start_ts(), commit_ts }).ok(),
                )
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
        match state.primary.take() {
            Some(primary) => primary.roll_back(spans).await,
            None => Ok(()),
        }
    }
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
    async fn commit(self: Box<Self>, _messages: Vec<Envelope>) -> Outcome<Box<dyn Committer>> {
        self.decide().await.map(|()| self as _)
    }

    async fn abort(self: Box<Self>, _messages: Vec<Envelope>) -> Result<()> {
        self.roll_back().await
    }
}

//! A transaction's writes, from the first lock to the commit point.

use std::sync::Arc;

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
    _hold: Hold,
}

#[derive(Default)]
struct State {
    /// Whether no further write may use this timestamp.
    closed: bool,
    tables: Vec<Arc<Definition>>,
    primary: Option<Primary>,
    /// Where there may be locks to roll back.
    spans: Vec<KeyRange>,
}

impl Pending {
    pub fn new(
        cluster: Arc<Cluster>,
        start_ts: u64,
        hold: Hold,
        system: Option<Arc<System>>,
    ) -> Self {
        Self(Arc::new(Shared { cluster, start_ts, system, state: Mutex::default(), _hold: hold }))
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
    /// A timestamp can commit only once. An append reads nothing, so one that commits by itself
    /// takes a new timestamp if this one is spoken for.
    pub(super) async fn admit(&self, table: &Arc<Definition>, joint: bool) -> Result<Self> {
        let Shared { cluster, system, .. } = &*self.0;
        let mut state = self.0.state.lock().await;
        if !joint && (state.closed || !state.tables.is_empty()) {
            let start_ts = cluster.timestamp().await?;
            let fresh =
                Self::new(cluster.clone(), start_ts, cluster.hold(start_ts).await?, system.clone());
            return Box::pin(fresh.admit(table, false)).await;
        }
        if state.closed {
            return Err(Error::invalid("this transaction has had its commit; begin a new one"));
        }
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
        state.closed = !joint;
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
        state.closed = true;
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
        state.closed = true;
        let mut spans = std::mem::take(&mut state.spans);
        spans.sort_by(|a, b| a.start.cmp(&b.start));
        match state.primary.take() {
            Some(primary) => primary.roll_back(spans).await,
            None => Ok(()),
        }
    }
}

impl JointWrites for Pending {
    fn committer(&self) -> Box<dyn Committer> {
        Box::new(self.clone())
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

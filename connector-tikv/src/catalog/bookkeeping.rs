//! Job ids, streams' markers and tasks' claims, as the rows of an ordinary table.
//!
//! Keys outside TiDB's tables would escape its backups and flashbacks.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use connector_sdk::arrow::array::{ArrayRef, AsArray, Int32Array, StringViewArray};
use connector_sdk::arrow::datatypes::Int32Type;
use connector_sdk::write::{Epoch, Marker, TaskId, Turn};
use connector_sdk::{
    Context, Ddl, Dialect, Error, ErrorKind, Jobs, Result, TableName, Transaction, Zone,
};
use connector_tikv_wire::kv::{Mutation, Op};
use serde::{Deserialize, Serialize};

use super::{Definition, Settings, TikvCatalog, TikvTransaction};
use crate::cluster::{Cluster, Refusal, Snapshot, mutation};
use crate::error::{FromFormat, conflict};
use crate::rows::Rules;
use crate::rows::defaults::Clock;

const DATABASE: &str = "_connector";
const TABLE: &str = "bookkeeping";
const COLUMNS: [&str; 5] = ["kind", "name", "format", "state", "written"];
const BODY: &str = "(kind VARCHAR(16) NOT NULL, name VARCHAR(512) NOT NULL, format INT NOT NULL, \
    state LONGTEXT NOT NULL, written DATETIME NOT NULL, PRIMARY KEY (kind, name) CLUSTERED) \
    CHARSET utf8mb4 COLLATE utf8mb4_bin";
/// What the `format` column says of how `name` and `state` are to be read.
const FORMAT: i32 = 1;

const JOB: &str = "job";
const STREAM: &str = "stream";
const CLAIM: &str = "claim";

/// The bookkeeping table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Book(pub Arc<Definition>);

/// What a transaction stores together with its rows.
#[derive(Clone)]
pub(crate) struct Note {
    pub book: Book,
    /// `None` if an earlier run has stored it.
    pub row: Option<Mutation>,
}

impl Note {
    pub fn contested(refusal: Refusal) -> Error {
        match refusal {
            Refusal::Other(error) => error,
            _ => conflict("another run of this job or stream got there first; nothing was written"),
        }
    }
}

impl Book {
    fn row(&self, kind: &str, name: &str, state: &str) -> Result<Mutation> {
        if name.ends_with(' ') {
            return Err(Error::invalid(format!("the name of a {kind} cannot end in a space")));
        }
        let rules = self.rules()?;
        let text = |text: &str| Arc::new(StringViewArray::from(vec![text])) as ArrayRef;
        let written = Clock::now(Zone::UTC.into()).time_for(&rules.columns()[4], 1);
        let values = [
            text(kind),
            text(name),
            Arc::new(Int32Array::from(vec![FORMAT])),
            text(state),
            written,
        ];
        let mut rows = rules.blank(1);
        rows.columns =
            (0..).zip(values).map(|(at, it)| rules.store(at, Ok(it))).collect::<Result<_>>()?;
        let record = &rules.encoder.encode(&rows).sdk()?[0];
        Ok(mutation(Op::Put, record.keys.value(0).to_vec(), record.values.value(0).to_vec()))
    }

    fn rules(&self) -> Result<Rules> {
        Rules::new(self.0.clone(), Zone::UTC.into())
    }

    async fn state(&self, snapshot: &Snapshot, kind: &str, name: &str) -> Result<Option<String>> {
        let key = self.row(kind, name, "")?.key;
        let Some(row) = snapshot.get(key.clone()).await? else { return Ok(None) };
        let columns = self.rules()?.decode(&[(key, row)])?.columns;
        let format = columns[2].as_primitive_opt::<Int32Type>().map(|it| it.value(0));
        match columns[3].as_binary_view_opt().filter(|_| format == Some(FORMAT)) {
            Some(states) => Ok(Some(String::from_utf8_lossy(states.value(0)).into())),
            None => Err(Error::unsupported(format!("{kind} {name} was stored by a later release"))),
        }
    }

    pub(super) async fn job(&self, snapshot: &Snapshot, id: &str) -> Result<Note> {
        let row = self.state(snapshot, JOB, id).await?.is_none().then(|| self.row(JOB, id, ""));
        Ok(Note { book: self.clone(), row: row.transpose()? })
    }

    /// A marker is under its table's id, so that it does not outlive a TRUNCATE.
    async fn marker(
        &self,
        snapshot: &Snapshot,
        table_id: i64,
        stream: &str,
    ) -> Result<Option<Marker>> {
        let state = self.state(snapshot, STREAM, &format!("{table_id}/{stream}")).await?;
        let marker = state.map(|state| serde_json::from_str(&state)).transpose();
        marker.map_err(|error| {
            Error::internal(format!("the marker of {stream} cannot be read: {error}"))
        })
    }

    pub async fn epoch(
        &self,
        snapshot: &Snapshot,
        table: &Definition,
        epoch: &Epoch,
    ) -> Result<Note> {
        let (id, stream) = (table.info.id, &epoch.stream);
        let row = match epoch.turn(self.marker(snapshot, id, stream).await?.as_ref()) {
            Turn::Due => {
                let state = serde_json::to_string(&epoch.to).map_err(Error::internal)?;
                Some(self.row(STREAM, &format!("{id}/{stream}"), &state)?)
            }
            Turn::Done => None,
            Turn::Missed => {
                return Err(conflict(format!("table {table} holds another offset for {stream}")));
            }
        };
        Ok(Note { book: self.clone(), row })
    }

    /// Fails if an attempt at this task was made before. A second may compute other rows, and the
    /// first may be running still.
    pub async fn claim(
        &self,
        cluster: &Arc<Cluster>,
        start_ts: u64,
        table_id: i64,
        task: TaskId,
    ) -> Result<()> {
        let row =
            self.row(CLAIM, &format!("{start_ts}/{table_id}/{}/{}", task.stage, task.index), "")?;
        let claim = |snapshot: Snapshot| {
            let row = row.clone();
            async move {
                match snapshot.get(row.key.clone()).await? {
                    Some(_) => Err(conflict("a task was started twice; nothing was written")),
                    None => Ok(((), vec![row])),
                }
            }
        };
        cluster.transact(claim).await.map_err(super::ids::harmless("claiming a task"))
    }

    /// Removes a transaction's claims.
    pub async fn release(&self, cluster: &Arc<Cluster>, start_ts: u64) -> Result<()> {
        let [first, end] = ['/', '0'].map(|next| self.row(CLAIM, &format!("{start_ts}{next}"), ""));
        let claims = first?.key..end?.key;
        let remove = |snapshot: Snapshot| {
            let claims = claims.clone();
            async move {
                let pairs = snapshot.scan(claims).await?.into_iter();
                Ok(((), pairs.map(|pair| mutation(Op::Del, pair.key, Bytes::new())).collect()))
            }
        };
        cluster.transact(remove).await
    }
}

impl TikvCatalog {
    /// The table, which is made if there is none.
    pub(crate) async fn book(&self) -> Result<Book> {
        if let Some((book, _)) = self.existing_book().await? {
            return Ok(book);
        }
        let made = async {
            let exists = |made: Result<()>| {
                made.or_else(|error| {
                    (error.kind() == ErrorKind::AlreadyExists).then_some(()).ok_or(error)
                })
            };
            exists(self.create_namespace(DATABASE).await)?;
            exists(self.create_table_from(&TableName::new(DATABASE, TABLE), BODY).await)
        };
        made.await.map_err(|error| {
            let statements =
                format!("CREATE DATABASE {DATABASE}; CREATE TABLE {DATABASE}.{TABLE} {BODY}");
            Error::new(
                error.kind(),
                format!(
                    "the bookkeeping table cannot be made: {error}. Or run in TiDB: {statements}"
                ),
            )
        })?;
        let book = self.existing_book().await?.map(|(book, _)| book);
        book.ok_or_else(|| conflict("the bookkeeping table was dropped"))
    }

    async fn existing_book(&self) -> Result<Option<(Book, TikvTransaction)>> {
        let transaction = TikvTransaction::begin(self, Settings::default(), None).await?;
        let table = match transaction.definition(&TableName::new(DATABASE, TABLE)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        let info = &table.info;
        let is_ours = info.is_common_handle && info.indexes.len() == 1 && info.partition.is_none();
        if !is_ours || !info.columns.iter().map(|column| &column.name.lower).eq(COLUMNS) {
            return Err(Error::invalid(format!("table {table} must be {BODY}")));
        }
        Ok(Some((Book(table.into()), transaction)))
    }

    pub(crate) async fn marker(&self, table_id: i64, stream: &str) -> Result<Option<Marker>> {
        let Some((book, now)) = self.existing_book().await? else { return Ok(None) };
        book.marker(now.snapshot(), table_id, stream).await
    }
}

#[async_trait]
impl Jobs for TikvCatalog {
    async fn begin_job(&self, context: &Context, id: &str) -> Result<Arc<dyn Transaction>> {
        let (settings, book) = (Settings::of(context)?, self.book().await?);
        Ok(Arc::new(TikvTransaction::begin(self, settings, Some((book, id))).await?))
    }

    async fn is_committed(&self, id: &str) -> Result<bool> {
        let Some((book, now)) = self.existing_book().await? else { return Ok(false) };
        Ok(book.state(now.snapshot(), JOB, id).await?.is_some())
    }

    async fn record(&self, id: &str) -> Result<()> {
        let row = self.book().await?.row(JOB, id, "")?;
        self.cluster.transact(|_| std::future::ready(Ok(((), vec![row.clone()])))).await
    }
}

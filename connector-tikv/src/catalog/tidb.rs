//! TiDB's SQL port: for DDL, and for telling its statistics of our writes.

use std::collections::BTreeMap;
use std::time::Duration;

use connector_sdk::{Error, ErrorKind, Result, Secret};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::grammar::{quote_name, quote_text};
use crate::cluster::Cluster;
use crate::error::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// DDL waits its turn behind other jobs, and an index is built for every row.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
const KEEPALIVE: Duration = Duration::from_secs(30);
const SEND_EVERY: Duration = Duration::from_secs(1);
const STATISTICS_TIMEOUT: Duration = Duration::from_secs(20);

const TABLES_A_STATEMENT: usize = 256;

/// What a write did to the rows of one table or partition.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct RowDelta {
    pub added: i64,
    pub modified: u64,
}

pub(crate) struct Tidb {
    options: Opts,
    unsent: parking_lot::Mutex<BTreeMap<i64, RowDelta>>,
    last_sending: parking_lot::Mutex<Option<Instant>>,
    /// Whoever holds it is sending counts. Those that come meanwhile go together afterwards.
    connection: tokio::sync::Mutex<Option<Conn>>,
}

impl Tidb {
    /// The error says nothing of the text, which may hold a password.
    pub(super) fn at(url: &Secret) -> Result<Self> {
        let options = Opts::from_url(url.expose()).map_err(|_| {
            Error::invalid("TiDB's address must look like mysql://user:password@host:port")
        })?;
        let options =
            OptsBuilder::from_opts(options).prefer_socket(false).tcp_keepalive(Some(KEEPALIVE));
        Ok(Self {
            options: options.into(),
            unsent: Default::default(),
            last_sending: Default::default(),
            connection: Default::default(),
        })
    }

    /// Runs a statement, `within` a database and a time zone if those matter to it.
    pub async fn execute(&self, statement: &str, within: Option<(&str, &str)>) -> Result<()> {
        let mut connection = self.connect().await?;
        let unknown = |cause: String| {
            Error::new(
                ErrorKind::OutcomeUnknown,
                format!("the statement may or may not have run: {cause}"),
            )
        };
        let run = async {
            if let Some((database, zone)) = within {
                let settings = [
                    format!("USE {}", quote_name(database)),
                    format!("SET time_zone = {}", quote_text(zone)),
                ];
                for setting in settings {
                    connection
                        .query_drop(setting)
                        .await
                        .map_err(|it| failure(it, Error::unavailable))?;
                }
            }
            // A prepared statement is always a single one, whatever the server allows otherwise.
            connection.exec_drop(statement, ()).await.map_err(|error| failure(error, unknown))
        };
        let ran = timeout(STATEMENT_TIMEOUT, run).await;
        let ran =
            ran.unwrap_or_else(|_| Err(unknown(format!("no answer in {STATEMENT_TIMEOUT:?}"))));
        let _ = timeout(CONNECT_TIMEOUT, connection.disconnect()).await;
        ran.map_err(|error| error.context(self.place()))
    }

    /// Notes what was done to each table's partitions. True if these are the first counts to wait.
    pub(super) fn count<'a>(
        &self,
        tables: impl Iterator<Item = (i64, &'a BTreeMap<i64, RowDelta>)>,
    ) -> bool {
        let mut unsent = self.unsent.lock();
        let is_first = unsent.is_empty();
        for (table_id, partitions) in tables {
            for (id, delta) in partitions {
                // A partitioned table has statistics of its own too.
                for id in [*id].into_iter().chain((*id != table_id).then_some(table_id)) {
                    let sum = unsent.entry(id).or_default();
                    (sum.added, sum.modified) =
                        (sum.added + delta.added, sum.modified + delta.modified);
                }
            }
        }
        is_first && !unsent.is_empty()
    }

    /// Each telling is a transaction, which would double the cost of a run of small writes.
    pub(super) async fn send_counts_soon(&self, cluster: &Cluster) {
        let due = {
            let mut last = self.last_sending.lock();
            let due = last.map_or(Instant::now(), |it| Instant::now().max(it + SEND_EVERY));
            *last.insert(due)
        };
        tokio::time::sleep_until(due).await;
        self.send_counts(cluster).await;
    }

    /// The rows are committed whatever happens here, so a failure is only logged.
    pub(super) async fn send_counts(&self, cluster: &Cluster) {
        let mut kept = self.connection.lock().await;
        let counts = std::mem::take(&mut *self.unsent.lock());
        if counts.is_empty() {
            return;
        }
        let send = async {
            let mut connection = match kept.take() {
                Some(mut connection) => match connection.ping().await {
                    Ok(()) => connection,
                    Err(_) => self.connect().await?,
                },
                None => self.connect().await?,
            };
            for counts in Vec::from_iter(counts).chunks(TABLES_A_STATEMENT) {
                for statement in adding(counts, cluster.timestamp().await?) {
                    connection
                        .query_drop(statement)
                        .await
                        .map_err(|it| failure(it, Error::unavailable))?;
                }
            }
            Ok::<_, Error>(connection)
        };
        match timeout(STATISTICS_TIMEOUT, send)
            .await
            .unwrap_or_else(|late| Err(Error::unavailable(late)))
        {
            Ok(connection) => *kept = Some(connection),
            Err(error) => tracing::warn!(%error, "TiDB's statistics were not told of a write"),
        }
    }

    async fn connect(&self) -> Result<Conn> {
        let place = self.place();
        match timeout(CONNECT_TIMEOUT, Conn::new(self.options.clone())).await {
            Ok(connected) => connected.map_err(|it| failure(it, Error::unavailable).context(place)),
            Err(_) => {
                Err(Error::unavailable(format!("{place} did not answer in {CONNECT_TIMEOUT:?}")))
            }
        }
    }

    fn place(&self) -> String {
        format!("TiDB at {}:{}", self.options.ip_or_hostname(), self.options.tcp_port())
    }
}

/// The statements that add `counts` to the statistics, but for tables whose statistics are locked.
fn adding(counts: &[(i64, RowDelta)], version: u64) -> [String; 2] {
    let each = |separator, part: &dyn Fn(i64, RowDelta) -> String| {
        counts.iter().map(|(id, delta)| part(*id, *delta)).collect::<Vec<_>>().join(separator)
    };
    let rows = each(", ", &|id, _| format!("({version}, {id})"));
    let modified = each(" ", &|id, delta| format!("WHEN {id} THEN {}", delta.modified));
    let added = each(" ", &|id, delta| format!("WHEN {id} THEN {}", delta.added));
    let ids = each(", ", &|id, _| id.to_string());
    [
        format!("INSERT IGNORE INTO mysql.stats_meta (version, table_id) VALUES {rows}"),
        format!(
            "UPDATE mysql.stats_meta SET version = {version}, \
             modify_count = modify_count + CASE table_id {modified} END, \
             count = GREATEST(CAST(count AS SIGNED) + CASE table_id {added} END, 0) \
             WHERE table_id IN ({ids}) \
             AND table_id NOT IN (SELECT table_id FROM mysql.stats_table_locked)"
        ),
    ]
}

fn failure(error: mysql_async::Error, lost: impl Fn(String) -> Error) -> Error {
    let mysql_async::Error::Server(refusal) = error else { return lost(root_cause(&error)) };
    let kind = match refusal.code {
        1007 | 1050 => ErrorKind::AlreadyExists,
        1008 | 1049 | 1051 | 1146 => ErrorKind::NotFound,
        1044 | 1045 | 1142 => ErrorKind::Denied,
        1062 => ErrorKind::Duplicate,
        _ => ErrorKind::Invalid,
    };
    Error::new(kind, refusal.message)
}

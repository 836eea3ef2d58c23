//! A connection's state, and the way a statement gets from text to its runner.

mod frame;
mod job;
mod scope;
mod settings;
mod transaction;

use std::collections::BTreeMap;
use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::compute::concat_batches;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::scan::{Metrics, Pushdown};
use connector_sdk::write::{LocalHost, Progress, Written, temp_files};
use connector_sdk::{BatchStream, Catalog, Context, Error, Result, TableName, Zone};
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;

pub use frame::{Frame, FrameWriter};
pub(crate) use scope::Target;
use transaction::Work;

use crate::sql::{self, Name, Splitter, Statement};
use crate::{meaning, statement};

const LEAST_MEMORY: u64 = 64 << 20;

/// What a statement gives.
#[must_use]
pub enum Output {
    /// The rows of a query, EXPLAIN, SHOW or DESCRIBE.
    Rows(Rows),
    /// How many rows a write or COPY took. [`Session::written`] tells what became of them.
    Count(u64),
    /// Nothing: it changed a definition, a setting or the transaction.
    Done,
}

/// A result that is computed as it is read. Dropping it cancels the query.
#[non_exhaustive]
pub struct Rows {
    /// Its columns. Two may have one name.
    pub schema: SchemaRef,
    /// Its batches. After an error, the rows so far are not the whole answer.
    pub batches: BatchStream,
    /// What its scans have counted so far.
    pub metrics: Metrics,
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        let (schema, batches) = (batch.schema(), stream::iter([Ok(batch)]).boxed());
        Self { schema, batches, metrics: Metrics::default() }
    }
}

impl Rows {
    /// Reads all of it.
    pub async fn collect(self) -> Result<RecordBatch> {
        Ok(concat_batches(&self.schema, &self.batches.try_collect::<Vec<_>>().await?)?)
    }
}

/// Runs SQL over catalogs, one statement at a time.
pub struct Session {
    pub(crate) state: SessionState,
    pub(crate) catalogs: BTreeMap<String, Arc<dyn Catalog>>,
    pub(crate) catalog: String,
    pub(crate) namespace: String,
    pub(crate) context: Context,
    pub(crate) pushdown: Pushdown,
    /// `None` is UTC.
    pub(crate) zone: Option<Zone>,
    as_of: Option<settings::AsOf>,
    host: LocalHost,
    work: Work,
    job: Option<job::Job>,
    stopped: watch::Receiver<bool>,
    pub(crate) memory_limit: u64,
    pub(crate) written: Option<Written>,
    /// Present while EXPLAIN ANALYZE runs a write.
    pub(crate) analysis: Option<statement::Analysis>,
}

impl Session {
    /// A session whose unqualified tables are in database `namespace` of `catalog`, which it calls
    /// `name`.
    pub fn new(name: &str, catalog: Arc<dyn Catalog>, namespace: &str) -> Self {
        let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        options.sql_parser.parse_float_as_decimal = true;
        options.sql_parser.default_null_ordering = "nulls_min".into();
        // Or a scan that gives an order would be spread over streams and sorted again.
        options.optimizer.prefer_existing_sort = true;
        // It compares metadata and nullability too, which pushdown changes.
        options.execution.skip_physical_aggregate_schema_check = true;
        let builder = SessionStateBuilder::new().with_default_features().with_config(config);
        Self {
            state: meaning::install(builder).build(),
            catalogs: BTreeMap::from([(name.to_lowercase(), catalog)]),
            catalog: name.to_lowercase(),
            namespace: namespace.into(),
            context: Context::default(),
            pushdown: Pushdown::On,
            zone: None,
            as_of: None,
            host: LocalHost::default(),
            work: Work::default(),
            job: None,
            stopped: watch::channel(false).1,
            memory_limit: LocalHost::DEFAULT_MEMORY,
            written: None,
            analysis: None,
        }
    }

    /// Adds a catalog, whose tables are `name.database.table`.
    pub fn register(&mut self, name: &str, catalog: Arc<dyn Catalog>) {
        self.catalogs.insert(name.to_lowercase(), catalog);
    }

    /// Has every later statement checked against `user`'s rights. A catalog with no authorizer is
    /// then closed to the session.
    pub fn set_user(&mut self, user: &str) {
        self.context.user = Some(user.into());
    }

    /// Has a write stay under `bytes`, 2 GiB by default, by putting rows in temporary files.
    pub fn set_memory_limit(&mut self, bytes: u64) -> Result<()> {
        if bytes < LEAST_MEMORY {
            return Err(Error::invalid("memory_limit must be at least 64MiB"));
        }
        (self.memory_limit, self.host) = (bytes, self.host.clone().within(bytes));
        Ok(())
    }

    /// What the last statement wrote, or between BEGIN and COMMIT will write. After COMMIT it is the
    /// sum of the transaction's writes.
    pub fn written(&self) -> Option<&Written> {
        self.written.as_ref()
    }

    /// Sets how many bytes of a write's rows stay in memory. The rest go to temporary files.
    pub fn set_write_memory(&mut self, bytes: u64) {
        self.host = self.host.clone().holding(bytes, Some(temp_files()));
    }

    /// Calls `report` as writes advance.
    pub fn on_progress(&mut self, report: impl Fn(Progress) + Send + Sync + 'static) {
        self.host = self.host.clone().on_progress(report);
    }

    /// The current catalog and database.
    pub fn current(&self) -> (&str, &str) {
        (&self.catalog, &self.namespace)
    }

    /// Runs one statement. Outside BEGIN, a write has committed when this returns.
    pub async fn execute(&mut self, sql: &str) -> Result<Output> {
        self.execute_until(sql, std::future::pending()).await
    }

    /// Like [`Session::execute`], but once `stop` is ready a write that has not begun to commit is
    /// rolled back. Unlike dropping the future, this still tells whether the write happened.
    pub async fn execute_until(
        &mut self,
        sql: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<Output> {
        self.written = None;
        self.run_until(sql::parse(sql)?, sql, stop).await
    }

    async fn run_until(
        &mut self,
        statement: Statement,
        text: &str,
        stop: impl Future<Output = ()>,
    ) -> Result<Output> {
        (self.written, self.analysis) = (None, None);
        self.count_step(&statement, text);
        self.state.mark_start_execution();
        self.work.start_statement(matches!(statement, Statement::Rollback | Statement::Commit))?;
        let only_reads = matches!(
            statement,
            Statement::Query(_)
                | Statement::Explain { .. }
                | Statement::Show(_)
                | Statement::Check(_)
                | Statement::Copy { .. }
        );
        if only_reads && self.skips_query().await? {
            return Ok(Output::Done);
        }
        let (stopper, stopped) = watch::channel(false);
        (self.host, self.stopped) = (self.host.clone().stopped_by(stopped.clone()), stopped);
        let mut running = Box::pin(self.run(statement));
        let output = tokio::select! {
            output = &mut running => output,
            () = stop => {
                stopper.send_replace(true);
                if only_reads { Err(Error::invalid("interrupted")) } else { (&mut running).await }
            }
        };
        drop(running);
        self.work.end_statement();
        output
    }

    /// For the part of a statement that only reads.
    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut stopped = self.stopped.clone();
        tokio::select! {
            ended = work => ended,
            true = async { stopped.wait_for(|stop| *stop).await.is_ok() } => Err(Error::invalid("interrupted")),
        }
    }

    /// Runs a script up to its first error, and returns the rows of its last statement that had any.
    pub async fn query(&mut self, script: &str) -> Result<Option<RecordBatch>> {
        let mut last = None;
        for statement in Splitter::split(script) {
            if let Output::Rows(rows) = self.execute(&statement).await? {
                last = Some(rows.collect().await?);
            }
        }
        Ok(last)
    }

    pub(crate) async fn run(&mut self, statement: Statement) -> Result<Output> {
        match statement {
            Statement::Query(query) => statement::query(self, query).await.map(Output::Rows),
            Statement::Explain { query, analyze } => {
                statement::explain(self, query, analyze).await.map(Output::Rows)
            }
            Statement::Analyze(write) => statement::analyze(self, *write).await.map(Output::Rows),
            Statement::Show(listing) => statement::show(self, listing).await.map(Output::Rows),
            Statement::Copy { query, path } => {
                statement::copy(self, query, &path).await.map(Output::Count)
            }
            Statement::Insert(insert) => statement::insert(self, *insert).await.map(Output::Count),
            Statement::Update(update) => statement::update(self, *update).await.map(Output::Count),
            Statement::Delete(delete) => statement::delete(self, *delete).await.map(Output::Count),
            Statement::Merge(merge) => statement::merge(self, *merge).await.map(Output::Count),
            Statement::Define(definition) => statement::define(self, definition).await,
            Statement::Check(names) => statement::check(self, names).await.map(Output::Rows),
            Statement::Use(name) => self.use_database(&name).await.map(|()| Output::Done),
            Statement::Set { name, value } => self.set(name, &value).map(|()| Output::Done),
            Statement::Begin => self.begin().map(|()| Output::Done),
            Statement::Commit => self.commit().await.map(|()| Output::Done),
            Statement::Rollback => self.rollback().await.map(|()| Output::Done),
        }
    }

    async fn use_database(&mut self, name: &Name) -> Result<()> {
        let (catalog, namespace) = self.database(name)?;
        let known = self.transaction(&catalog).await?.namespaces().await?;
        let found =
            known.into_iter().find(|known| known.to_lowercase() == namespace.to_lowercase());
        self.namespace = found
            .ok_or_else(|| Error::not_found(format!("database {namespace} does not exist")))?;
        self.catalog = catalog;
        Ok(())
    }

    /// The catalog and namespace that `database` or `catalog.database` names.
    pub(crate) fn database(&self, name: &Name) -> Result<(String, String)> {
        match name.as_slice() {
            [namespace] => Ok((self.catalog.clone(), namespace.clone())),
            [catalog, namespace] => Ok((catalog.to_lowercase(), namespace.clone())),
            _ => Err(Error::invalid(format!("{} has too many parts", name.join(".")))),
        }
    }

    /// The catalog and table that a name of one, two or three parts names.
    pub(crate) fn locate(&self, name: &Name) -> Result<(String, TableName)> {
        let (table, database) =
            name.split_last().ok_or_else(|| Error::invalid("a table needs a name"))?;
        let (catalog, namespace) = match database {
            [] => (self.catalog.clone(), self.namespace.clone()),
            database => self.database(&database.to_vec())?,
        };
        Ok((catalog, TableName::new(namespace, table)))
    }

    pub(crate) fn catalog(&self, name: &str) -> Result<Arc<dyn Catalog>> {
        self.catalogs
            .get(name)
            .cloned()
            .ok_or_else(|| Error::not_found(format!("catalog {name} does not exist")))
    }
}

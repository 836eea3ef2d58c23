//! Writing rows to a table from Rust, with no statement.

use connector_sdk::Result;
use connector_sdk::write::Written;
use datafusion::dataframe::DataFrame;

use super::Session;
use crate::sql::{self, Definition, Existing, Insert, Name, Source, Statement};

/// Rows that are yet to be computed.
///
/// ```no_run
/// # async fn example(session: &mut connector_engine::Session) -> connector_sdk::Result<()> {
/// let df = session.sql("SELECT id, total FROM 'orders.parquet'")?;
/// let written = df.write_to("tikv.shop.orders").upsert().await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Frame<'a> {
    session: &'a mut Session,
    source: Source,
}

impl Session {
    /// The rows of a query over the session's catalogs and files.
    pub fn sql(&mut self, query: &str) -> Result<Frame<'_>> {
        Ok(Frame { source: Source::Named(sql::parse_query(query)?), session: self })
    }

    /// The rows of a data frame, which DataFusion computes by its own rules.
    pub fn frame(&mut self, rows: DataFrame) -> Frame<'_> {
        Frame { source: Source::Frame(rows.into()), session: self }
    }
}

impl<'a> Frame<'a> {
    /// Starts a write to a table, which is named as in SQL.
    pub fn write_to(self, table: &str) -> FrameWriter<'a> {
        FrameWriter { frame: self, table: table.into(), greatest: None }
    }
}

/// A write of a [`Frame`], whose columns are matched by name. It is one statement of its session:
/// it commits by itself, or with the BEGIN around it. Dropped before its commit, it rolls back.
#[must_use]
pub struct FrameWriter<'a> {
    frame: Frame<'a>,
    table: String,
    greatest: Option<String>,
}

impl FrameWriter<'_> {
    /// Of rows that share a key, writes the one that is greatest in `column`.
    pub fn keep_greatest(self, column: &str) -> Self {
        Self { greatest: Some(column.into()), ..self }
    }

    /// Adds the rows. A key that is taken is a `Duplicate` error.
    pub async fn append(self) -> Result<Written> {
        self.insert(Existing::Append).await
    }

    /// A stored row with a new row's key takes that row's columns, and keeps its others.
    pub async fn upsert(self) -> Result<Written> {
        self.insert(Existing::Upsert).await
    }

    /// A stored row that shares a unique key with a new row is deleted.
    pub async fn replace(self) -> Result<Written> {
        self.insert(Existing::Replace).await
    }

    /// The rows take the place of all the table's.
    pub async fn overwrite(self) -> Result<Written> {
        self.insert(Existing::Overwrite(None)).await
    }

    /// The rows take the place of those for which `condition`, in SQL, is true.
    pub async fn overwrite_where(self, condition: &str) -> Result<Written> {
        self.insert(Existing::Overwrite(Some(sql::parse_condition(condition)?.into()))).await
    }

    /// Creates the table with the rows' columns. If that fails, there is no table.
    pub async fn create(self) -> Result<Written> {
        self.create_with("").await
    }

    /// The same, with what would follow the name in CREATE TABLE, such as `(PRIMARY KEY (id))`.
    pub async fn create_with(self, definition: &str) -> Result<Written> {
        let body = definition.into();
        self.define(|name, rows| Definition::CreateTable {
            name,
            if_not_exists: false,
            body,
            rows: Some(rows),
        })
        .await
    }

    /// Like [`FrameWriter::create_with`], by the catalog's bulk load.
    pub async fn bulk_load(self, definition: &str) -> Result<Written> {
        let body = definition.into();
        self.define(|name, rows| Definition::BulkLoad { name, if_not_exists: false, body, rows })
            .await
    }

    async fn define(self, filled: impl FnOnce(Name, Box<Source>) -> Definition) -> Result<Written> {
        crate::error::refuse([(
            self.greatest.is_some(),
            "choosing among duplicates for a new table",
        )])?;
        let definition = filled(sql::parse_name(&self.table)?, self.frame.source.into());
        run(self.frame.session, Statement::Define(definition), &self.table).await
    }

    async fn insert(self, existing: Existing) -> Result<Written> {
        let Self { frame: Frame { session, source }, table, greatest } = self;
        let insert = Insert {
            table: sql::parse_name(&table)?,
            columns: Vec::new(),
            existing,
            greatest,
            source,
        };
        run(session, Statement::Insert(insert.into()), &table).await
    }
}

async fn run(session: &mut Session, statement: Statement, table: &str) -> Result<Written> {
    let _ = session.run_until(statement, table, std::future::pending()).await?;
    Ok(session.written.clone().unwrap_or_default())
}

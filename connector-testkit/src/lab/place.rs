//! One table in a fixture: filling it, and seeing what it holds.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::arrow::datatypes::SchemaRef;
use connector_sdk::write::Mode;
use connector_sdk::{
    Catalog, Context, Opened, Result, Scalar, Table, TableName, eval, find_column,
};

use super::{ID, Kind, Reading};
use crate::claims::Tables;
use crate::data::{Lines, Sampler, both, replaced, same_rows, values};
use crate::harness::worker::Elsewhere;
use crate::outcome::{Checked, During, REFUSALS, broke, equal, refused, skip};
use crate::{Claim, Claims, Fixture};

const TASKS: usize = 3;
/// How long work in the background gets to end.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Place {
    pub fixture: Arc<dyn Fixture>,
    pub claims: Claims,
    /// `None` if the fixture opens just the table.
    pub catalog: Option<Arc<dyn Catalog>>,
    pub name: TableName,
    pub schema: SchemaRef,
    pub primary_key: Vec<String>,
    pub sampler: Sampler,
    /// How many tasks a write has, at each stage.
    pub tasks: usize,
    subject: String,
    prefers_own_write: bool,
    was_loaded: Arc<AtomicBool>,
}

impl Place {
    pub(super) async fn new(
        subject: String,
        fixture: Arc<dyn Fixture>,
        opened: Opened,
        name: TableName,
    ) -> Checked<Self> {
        let (table, catalog) = match opened {
            Opened::Table(table) => (table, None),
            Opened::Catalog(catalog) => {
                let table = catalog.begin(&Context::default()).await?.table(&name).await;
                (table.during(format!("loading {name}"))?, Some(catalog))
            }
        };
        let (claims, schema, primary_key) = (fixture.claims(), table.schema(), table.primary_key());
        let position = |name: &String| Ok(find_column(&schema, name)?.0);
        let mut key = primary_key.iter().map(position).collect::<Result<Vec<_>>>()?;
        let mut given = claims.values.clone();
        match &claims.tables {
            Tables::Defined(_) if key.is_empty() => key.extend(schema.index_of(ID)),
            Tables::Known(rows) if rows.num_rows() == 0 => {
                return Err(broke("Claims::known_rows", "some rows to check with", "none"));
            }
            Tables::Known(rows) => {
                let names = rows.schema_ref().fields().iter().map(|field| field.name().clone());
                given.extend(names.zip(rows.columns().iter().cloned()));
                key.clear();
            }
            _ => {}
        }
        let sampler = Sampler::new(schema.clone(), &key, &given)?;
        Ok(Self {
            fixture,
            claims,
            catalog,
            name,
            schema,
            primary_key,
            sampler,
            tasks: TASKS,
            subject,
            prefers_own_write: false,
            was_loaded: Arc::default(),
        })
    }

    /// The table as it is now.
    pub async fn load(&self) -> Result<Arc<dyn Table>> {
        let catalog = match &self.catalog {
            Some(catalog) => catalog.clone(),
            None => match self.fixture.open().await? {
                Opened::Table(table) => return Ok(table),
                Opened::Catalog(catalog) => catalog,
            },
        };
        catalog.begin(&Context::default()).await?.table(&self.name).await
    }

    /// The same table, with each load going through a new connection.
    pub fn restarted(&self) -> Self {
        Self { catalog: None, ..self.clone() }
    }

    pub fn elsewhere(&self) -> Checked<Elsewhere> {
        let unnamed = || broke("Claim::OtherProcesses", "Claims::workers", "no connector named");
        let options = self.claims.remote.as_ref().ok_or_else(unnamed)?.options.clone();
        Ok(Elsewhere { subject: self.subject.clone(), options })
    }

    /// Gives an empty table about `count` rows, or all of its columns' values, and returns them.
    pub async fn filled(&self, count: Option<usize>) -> Checked<RecordBatch> {
        if let Tables::Known(rows) = &self.claims.tables {
            return self.conformed(rows).during("the known rows");
        }
        let count = match count {
            Some(many @ 100..) => self.sampler.at_most(many),
            few => few.unwrap_or(self.sampler.enough()),
        };
        let rows = self.sampler.rows(0..count)?;
        self.fill(&rows).await?;
        Ok(rows)
    }

    pub async fn fill(&self, rows: &RecordBatch) -> Checked {
        if rows.num_rows() == 0 {
            return Ok(());
        }
        self.add(rows).await?.during("filling the table")
    }

    /// Adds rows in whatever way there is. The inner error is the system's.
    pub async fn add(&self, rows: &RecordBatch) -> Checked<Result<()>> {
        let own = self.own_write();
        if own.is_none() || !self.prefers_own_write {
            match self.fixture.load(&self.name, rows).await {
                Ok(false) => {}
                loaded => {
                    self.was_loaded.store(true, Relaxed);
                    return Ok(loaded.map(drop));
                }
            }
        }
        if own.is_none() && self.claims.has(Claim::Overwrite) {
            let all = both(&self.rows().await?, &self.conformed(rows)?)?;
            return Ok(self.job(Kind::Rows(Mode::Overwrite(None)), &all).run().await.map(drop));
        }
        let neither = || broke("filling the table", "Claim::Append or Fixture::load", "neither");
        Ok(self.job(own.ok_or_else(neither)?, rows).run().await.map(drop))
    }

    /// A way for the connector itself to add rows.
    fn own_write(&self) -> Option<Kind> {
        let ways = [
            (Claim::Append, Kind::Rows(Mode::Append)),
            (Claim::Upsert, Kind::Rows(Mode::Upsert)),
            (Claim::Replace, Kind::Rows(Mode::Replace)),
            (Claim::Streaming, Kind::NextEpoch),
        ];
        ways.into_iter().find(|(claim, _)| self.claims.has(*claim)).map(|(_, kind)| kind)
    }

    /// The same table, filled by the connector where it can, and not by the fixture.
    pub fn self_filled(self) -> Self {
        Self { prefers_own_write: true, ..self }
    }

    /// Whether the fixture has added rows that the connector could have.
    pub fn has_spared_the_writer(&self) -> bool {
        self.was_loaded.load(Relaxed) && self.own_write().is_some()
    }

    /// The short extreme values that may be tried in a column.
    pub fn extremes_for(&self, column: usize) -> Vec<Scalar> {
        let extremes = values::short_extremes(self.schema.field(column).data_type());
        if self.sampler.is_free(column) { extremes } else { Vec::new() }
    }

    /// Those that the columns turn out to hold. It leaves rows in the table.
    pub async fn held_extremes(&self) -> Checked<Vec<(usize, Scalar)>> {
        let columns = 0..self.schema.fields().len();
        let tried =
            columns.flat_map(|at| self.extremes_for(at).into_iter().map(move |value| (at, value)));
        let mut held = Vec::new();
        for (number, (column, value)) in tried.enumerate() {
            match self.add(&self.row_with(number, column, &value)?).await? {
                Ok(()) => held.push((column, value)),
                refusal => refused(format!("writing {value}"), &REFUSALS, refusal)?,
            }
        }
        Ok(held)
    }

    /// Row `number`, with `value` in `column`, which takes the value's type.
    pub fn row_with(&self, number: usize, column: usize, value: &Scalar) -> Checked<RecordBatch> {
        let row = self.sampler.rows(number..number + 1)?;
        Ok(replaced(&row, column, value.array().clone())?)
    }

    /// The fixture's rows with the table's columns and types, which must lose nothing of them.
    fn conformed(&self, rows: &RecordBatch) -> Checked<RecordBatch> {
        equal("the number of columns", rows.num_columns(), self.schema.fields().len())?;
        let columns = self.schema.fields().iter().map(|field| {
            let given = rows.project(&[find_column(rows.schema_ref(), field.name())?.0])?;
            let held = eval::cast(given.column(0), field.data_type())?;
            let back = eval::cast(&held, given.column(0).data_type())?;
            let case = format!("column {} as {}", field.name(), field.data_type());
            same_rows(case, &given, &RecordBatch::try_new(given.schema(), vec![back])?)?;
            Ok(held)
        });
        Ok(eval::batch_of(self.schema.clone(), columns.collect::<Checked<_>>()?, rows.num_rows())?)
    }

    pub fn distinct_keys(&self, rows: &RecordBatch) -> Result<usize> {
        let columns = self.primary_key.iter().map(|name| Ok(find_column(&self.schema, name)?.0));
        let keys = Lines::collated(&rows.project(&columns.collect::<Result<Vec<_>>>()?)?)?;
        Ok(keys.iter().collect::<HashSet<_>>().len())
    }

    /// What a reader finds now.
    pub async fn rows(&self) -> Checked<RecordBatch> {
        if self.claims.has(Claim::Read) {
            return Reading::whole(&self.load().await?).await?.rows().await;
        }
        let neither = || broke("reading the table", "Claim::Read or Fixture::stored", "neither");
        self.conformed(&self.fixture.stored(&self.name).await?.ok_or_else(neither)?)
    }

    /// Requires these rows, from the connector and from the fixture if it can look.
    pub async fn holds(&self, case: impl Display, expected: &RecordBatch) -> Checked {
        same_rows(&case, expected, &self.rows().await.during(&case)?)?;
        match self.fixture.stored(&self.name).await? {
            Some(stored) => same_rows(
                format!("{case}, by Fixture::stored"),
                expected,
                &self.conformed(&stored)?,
            ),
            None => Ok(()),
        }
    }

    /// Requires that unfinished writes hold nothing, now or soon.
    pub async fn is_clean(&self, case: impl Display) -> Checked {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            match self.fixture.leftovers().await? {
                None => return skip("the fixture cannot list leftovers"),
                Some(left) if left.is_empty() => return Ok(()),
                Some(left) if tokio::time::Instant::now() > deadline => {
                    return Err(broke(case, "no leftovers", left.join(", ")));
                }
                Some(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    }
}

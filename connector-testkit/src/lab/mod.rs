//! What a check works with: its fixtures, and tables in them.

mod host;
mod place;
mod reading;
mod shapes;
mod writing;

use std::cell::{OnceCell, RefCell};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use connector_sdk::{Catalog, Context, Ddl, ErrorKind, Opened, Result, TableDefinition, TableName};

pub(crate) use host::Trouble;
pub(crate) use place::Place;
pub(crate) use reading::Reading;
pub(crate) use writing::{Job, Kind, Position, Writing};

use crate::claims::Tables;
use crate::harness::Settings;
use crate::outcome::{Checked, During, REFUSALS, broke, skip};
use crate::{Claim, Claims, Fixture, Subject};

/// The column that tells rows apart in the tables that the kit defines.
pub(crate) const ID: &str = "id";

pub(crate) struct Lab {
    pub claims: Claims,
    pub settings: Settings,
    subject: Subject,
    fixture: Arc<dyn Fixture>,
    /// Those that were started for one table each.
    others: RefCell<Vec<Arc<dyn Fixture>>>,
    catalog: OnceCell<Arc<dyn Catalog>>,
    namespace: OnceCell<String>,
    /// What DDL may have made. A namespace has an empty table name.
    made: RefCell<Vec<TableName>>,
}

impl Lab {
    pub async fn start(subject: Subject, settings: Settings) -> Checked<Self> {
        let fixture = (subject.start)().await?;
        Ok(Self {
            claims: fixture.claims(),
            settings,
            subject,
            fixture,
            others: RefCell::default(),
            catalog: OnceCell::new(),
            namespace: OnceCell::new(),
            made: RefCell::default(),
        })
    }

    /// Cleans up all that it can, and then gives the first error.
    pub async fn stop(&self) -> Checked {
        let mut ended = Vec::new();
        if let Some(ddl) = self.catalog.get().and_then(|catalog| catalog.ddl()) {
            for name in self.made.take() {
                ended.push(match name.table.is_empty() {
                    true => ddl.drop_namespace(&name.namespace).await,
                    false => ddl.drop_table(&name).await,
                });
            }
        }
        // A check may have dropped it, or been refused it.
        let is_absent = |kind| kind == ErrorKind::NotFound || REFUSALS.contains(&kind);
        ended.retain(|dropped| !dropped.as_ref().is_err_and(|error| is_absent(error.kind())));
        for fixture in self.others.take().iter().chain([&self.fixture]) {
            ended.push(fixture.stop().await);
        }
        Ok(ended.into_iter().collect::<Result<()>>()?)
    }

    pub fn has(&self, claim: Claim) -> bool {
        self.claims.has(claim)
    }

    /// Skips the check unless the kit can change the table's rows.
    pub fn needs_rows(&self) -> Checked {
        match self.claims.tables {
            Tables::Known(_) => skip("the fixture's rows are fixed"),
            _ => Ok(()),
        }
    }

    /// The fixture's catalog. It skips the check if the fixture opens only a table.
    pub async fn catalog(&self) -> Checked<Arc<dyn Catalog>> {
        if let Some(catalog) = self.catalog.get() {
            return Ok(catalog.clone());
        }
        match self.fixture.open().await.during("Fixture::open")? {
            Opened::Catalog(catalog) => Ok(self.catalog.get_or_init(|| catalog).clone()),
            Opened::Table(_) if self.has(Claim::Ddl) => Err(no_ddl()),
            Opened::Table(_) => skip("the connector opens one table, and no catalog"),
        }
    }

    pub async fn ddl(&self) -> Checked<&dyn Ddl> {
        self.catalog().await?;
        self.catalog.get().and_then(|catalog| catalog.ddl()).ok_or_else(no_ddl)
    }

    /// A name that no other check and no other run uses. The namespace is dropped at the end.
    pub fn new_namespace(&self) -> String {
        let name = unique("testkit");
        self.made.borrow_mut().push(TableName::new(&name, ""));
        name
    }

    /// Like [`Lab::new_namespace`], for a table whose name begins with `stem`.
    pub async fn new_name(&self, stem: &str) -> Checked<TableName> {
        let namespace = match (self.namespace.get(), &self.claims.name) {
            (Some(namespace), _) => namespace.clone(),
            _ if self.has(Claim::Namespaces) => {
                let namespace = self.new_namespace();
                self.ddl().await?.create_namespace(&namespace).await.during("create_namespace")?;
                namespace
            }
            (None, Some(named)) => named.namespace.clone(),
            (None, None) => first_namespace(self.catalog().await?.as_ref()).await?,
        };
        let name = TableName::new(self.namespace.get_or_init(|| namespace), unique(stem));
        if !self.has(Claim::Namespaces) {
            self.made.borrow_mut().push(name.clone());
        }
        Ok(name)
    }

    /// A new table with a few plain columns, or else the fixture's own.
    pub async fn table(&self) -> Checked<Place> {
        self.table_of(&self.plain()).await
    }

    /// A new table. The definition is passed over unless the kit defines tables.
    pub async fn table_of(&self, definition: &TableDefinition) -> Checked<Place> {
        self.try_table(definition).await?.during("creating a table")
    }

    /// The inner error is the system's refusal.
    async fn try_table(&self, definition: &TableDefinition) -> Checked<Result<Place>> {
        if self.shares_a_catalog() {
            let name = self.new_name("t").await?;
            return match self.ddl().await?.create_table(&name, definition).await {
                Ok(()) => self.created(name).await.map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            };
        }
        let fixture = (self.subject.start)().await.during("starting the fixture")?;
        self.others.borrow_mut().push(fixture.clone());
        let mut name = self.claims.name.clone().unwrap_or_else(|| TableName::new("test", "t"));
        if self.defines_tables() {
            match fixture.create(&name, definition).await {
                Ok(true) => {}
                Ok(false) => {
                    return Err(broke(
                        "Claims::tables_of",
                        "Claim::Ddl or Fixture::create",
                        "neither",
                    ));
                }
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        let opened = fixture.open().await.during("Fixture::open")?;
        if let (Opened::Catalog(catalog), None) = (&opened, &self.claims.name) {
            let namespace = first_namespace(catalog.as_ref()).await?;
            let tables = catalog.begin(&Context::default()).await?.tables(&namespace).await?;
            let none = || broke("the first namespace", "a table, or Claims::named", "no table");
            name = TableName::new(&namespace, tables.first().ok_or_else(none)?);
        }
        Place::new(self.subject.name.clone(), fixture, opened, name).await.map(Ok)
    }

    /// A table that DDL has made.
    pub async fn created(&self, name: TableName) -> Checked<Place> {
        let catalog = Opened::Catalog(self.catalog().await?);
        Place::new(self.subject.name.clone(), self.fixture.clone(), catalog, name).await
    }
}

fn no_ddl() -> crate::outcome::Stop {
    broke("Claim::Ddl", "a catalog that offers DDL", "none")
}

fn unique(stem: &str) -> String {
    format!("{stem}_{:012x}", RandomState::new().hash_one(stem) >> 16)
}

async fn first_namespace(catalog: &dyn Catalog) -> Checked<String> {
    let namespaces = catalog.begin(&Context::default()).await?.namespaces().await?;
    namespaces.into_iter().next().ok_or_else(|| broke("the catalog", "a namespace", "none"))
}

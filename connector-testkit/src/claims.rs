//! What a connector is expected to offer and to guarantee.

use std::collections::{BTreeMap, BTreeSet};

use connector_sdk::arrow::array::{ArrayRef, RecordBatch};
use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::{Connector, Registry, TableName};

macro_rules! claims {
    ($($(#[$doc:meta])* $claim:ident $name:literal,)*) => {
        /// A capability or a guarantee. One that is listed must be there and be right. A capability
        /// that is not listed must be refused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Claim {
            $($(#[$doc])* $claim,)*
        }

        impl Claim {
            pub(crate) const ALL: &[Self] = &[$(Self::$claim),*];

            /// As it appears in the names of tests.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$claim => $name,)*
                }
            }
        }
    };
}

claims! {
    /// Tables can be scanned.
    Read "read",
    /// Scans take some filters.
    Filters "filters",
    /// Scans leave columns out.
    Columns "columns",
    /// Scans take a limit.
    Limit "limit",
    /// Scans take some aggregates.
    Aggregate "aggregate",
    /// Scans take some top-N.
    TopN "top_n",
    /// Scans estimate their rows.
    Statistics "statistics",
    /// Some scans report the order of their rows.
    Ordering "ordering",
    /// Writes append.
    Append "append",
    /// Writes upsert, on a table with a primary key.
    Upsert "upsert",
    /// Writes replace, on a table with a primary key.
    Replace "replace",
    /// Writes overwrite a whole table.
    Overwrite "overwrite",
    /// Writes overwrite the rows that pass some filters.
    OverwriteWhere "overwrite_where",
    /// Single rows can be updated and deleted.
    RowChanges "row_changes",
    /// Tables take appends epoch by epoch.
    Streaming "streaming",
    /// Writes to several tables commit together.
    JointWrites "joint_writes",
    /// A write's tasks may be run again.
    Retries "retries",
    /// Tasks run in other processes. [`Claims::workers`] claims it.
    OtherProcesses "other_processes",
    /// The catalog creates and drops tables.
    Ddl "ddl",
    /// It creates and drops namespaces too.
    Namespaces "namespaces",
    /// It creates and shows tables in its own SQL.
    Dialect "dialect",
    /// It checks users' rights.
    Authorizer "authorizer",
    /// Tables have primary keys.
    PrimaryKeys "primary_keys",
    /// Tables can be given other unique keys.
    UniqueKeys "unique_keys",
    /// A guarantee: a transaction reads one snapshot, and overwrites no change made since.
    Snapshot "snapshot",
    /// A guarantee: a write is visible whole or not at all.
    Atomic "atomic",
    /// A guarantee: an epoch takes effect exactly once.
    ExactlyOnce "exactly_once",
    /// A guarantee: the estimate of a whole table's rows is right within a factor of two.
    CloseEstimates "close_estimates",
}

/// Where a check's tables come from.
#[derive(Clone)]
pub(crate) enum Tables {
    Known(RecordBatch),
    One,
    Defined(fn(&DataType) -> bool),
}

/// How another process rebuilds the connector's readers and writers.
#[derive(Clone)]
pub(crate) struct Remote {
    pub registry: Registry,
    pub connector: &'static str,
    pub options: serde_json::Value,
}

/// What a [`Fixture`](crate::Fixture) has, and what its connector is expected to do. The more
/// freedom the kit has with tables, the more it checks, and the smaller its reports of failures.
#[derive(Clone)]
#[must_use]
pub struct Claims {
    pub(crate) tables: Tables,
    pub(crate) listed: BTreeSet<Claim>,
    pub(crate) name: Option<TableName>,
    pub(crate) collations: Vec<String>,
    pub(crate) values: BTreeMap<String, ArrayRef>,
    pub(crate) secrets: Vec<String>,
    pub(crate) remote: Option<Remote>,
}

impl Claims {
    /// One table that holds these rows and never changes.
    pub fn known_rows(rows: RecordBatch) -> Self {
        Self::new(Tables::Known(rows))
    }

    /// One table with columns of its own, which starts empty in each fixture. The kit fills it.
    pub fn one_table() -> Self {
        Self::new(Tables::One)
    }

    /// Tables that the kit defines, with columns of the types that `has` accepts. DDL must refuse
    /// the others. A column may come back as another type that holds the same values.
    pub fn tables_of(has: fn(&DataType) -> bool) -> Self {
        Self::new(Tables::Defined(has))
    }

    fn new(tables: Tables) -> Self {
        Self {
            tables,
            listed: BTreeSet::new(),
            name: None,
            collations: Vec::new(),
            values: BTreeMap::new(),
            secrets: Vec::new(),
            remote: None,
        }
    }

    /// Adds capabilities and guarantees.
    pub fn with(mut self, claims: impl IntoIterator<Item = Claim>) -> Self {
        self.listed.extend(claims);
        self
    }

    /// Names the table to check, in a catalog that has several. With DDL, the kit makes its own
    /// tables in that table's namespace, unless it can make namespaces too.
    pub fn named(self, table: TableName) -> Self {
        Self { name: Some(table), ..self }
    }

    /// Has the kit also define text columns with this collation.
    pub fn collation(mut self, name: impl Into<String>) -> Self {
        self.collations.push(name.into());
        self
    }

    /// Gives the values to write to a column of [`Claims::one_table`] that cannot hold all of its
    /// type's, such as a status or a short text.
    pub fn values(mut self, column: impl Into<String>, values: ArrayRef) -> Self {
        self.values.insert(column.into(), values);
        self
    }

    /// Names a password or token, which must appear in no partition, spec, message or plan.
    pub fn secret(mut self, text: impl Into<String>) -> Self {
        self.secrets.push(text.into());
        self
    }

    /// Claims that [`Connector::workers`], given `options` in another process, runs the tasks that
    /// are planned in this one.
    pub fn workers<C: Connector>(self, connector: C, options: serde_json::Value) -> Self {
        let registry = Registry::default().with(connector);
        let remote = Some(Remote { registry, connector: C::NAME, options });
        Self { remote, ..self }.with([Claim::OtherProcesses])
    }

    pub(crate) fn has(&self, claim: Claim) -> bool {
        self.listed.contains(&claim)
    }
}

//! What a contender is asked and what it answers, each as a line of JSON.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Contender {
    /// The connector, with no engine.
    Rust,
    /// The connector, through a session of the engine.
    Sql,
    /// A new `connector-sql` for each request.
    Shell,
    Tidb,
    Tispark,
    Connectorx,
    TikvClient,
    /// A native provider of DataFusion's.
    Datafusion,
    /// `connector-sql --version`.
    Version,
    /// The same requests, made beforehand, with the replies thrown away.
    Limit,
}

impl Contender {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Request {
    pub database: String,
    #[serde(flatten)]
    pub job: Job,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Job {
    /// Reads all of a table. The answer is its number of rows, and the sum of an integer column.
    Scan {
        table: String,
        key: String,
    },
    Query {
        sql: String,
    },
    /// One transaction. The limit takes its pairs from table `twin`.
    Write {
        table: String,
        parquet: String,
        replace: bool,
    },
    /// Fills a new table. Those who cannot create it themselves find it empty, as `table`.
    Bulk {
        table: String,
        definition: String,
        parquet: String,
    },
    /// Reads rows of `orders` one at a time. The answer is how many there were.
    Lookup {
        keys: Vec<i64>,
    },
    /// Queries `lineitem`, which is held in memory.
    InMemory {
        sql: String,
        scale: f64,
    },
    /// Starts the shell on the embedded cluster, and has it answer one query.
    Start,
}

pub type Cells = Vec<Vec<Option<String>>>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub seconds: f64,
    /// When a write became visible, if it went on after that.
    pub committed: Option<f64>,
    /// The CPU that it spent before it started the clock.
    pub prepared: crate::usage::Cpu,
    pub rows: Cells,
    pub error: Option<String>,
    /// Only in a contender's first line.
    pub missing: Option<String>,
}

pub fn one_row<const N: usize>(cells: [i128; N]) -> Cells {
    vec![cells.map(|cell| Some(cell.to_string())).into()]
}

//! The contenders that are written in Rust. Each answers requests until its input ends.

mod limit;
mod ours;
mod raw;
mod tidb;

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use connector_engine::{Session, cell_text};
use connector_sdk::Secret;
use connector_sdk::arrow::array::RecordBatch;
use connector_tikv::{Options, TikvCatalog};

pub use raw::Raw;
pub use tidb::connect as connect_to_tidb;

use crate::protocol::{Answer, Cells, Contender, Request};
use crate::usage::{Cpu, Servers};
use crate::{AS_SHELL, Arguments, Result};

pub fn shell() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(AS_SHELL, "1");
    Ok(command)
}

pub async fn connect(arguments: &Arguments) -> Result<(TikvCatalog, Session)> {
    let mut options = Options::new(arguments.pd.clone());
    options.tidb = arguments.tidb.clone().map(Secret::new);
    let catalog = TikvCatalog::connect(options).await?;
    Ok((catalog.clone(), Session::new("tikv", Arc::new(catalog), "test")))
}

pub fn cells(batch: &RecordBatch) -> Cells {
    let columns = || batch.schema_ref().fields().iter().zip(batch.columns());
    let row = |row| columns().map(|(field, values)| cell_text(field, values, row)).collect();
    (0..batch.num_rows()).map(row).collect()
}

/// It runs from when a request comes, unless the contender has things to prepare.
struct Clock {
    started: Instant,
    stopped: Option<Instant>,
    committed: Option<Instant>,
    prepared: Cpu,
}

impl Clock {
    async fn preparing<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (servers, pid) = (Servers::find(None), Some(std::process::id()));
        let before = servers.cpu(pid);
        let prepared = work.await;
        (self.prepared, self.started) = (self.prepared + servers.cpu(pid) - before, Instant::now());
        prepared
    }

    /// Turning the answer into text is not timed.
    fn stop(&mut self) {
        self.stopped.get_or_insert_with(Instant::now);
    }
}

pub async fn serve(contender: Contender, arguments: &Arguments) -> Result<()> {
    let mut ours = ours::Ours::connect(arguments).await?;
    let mut tidb =
        if contender == Contender::Tidb { tidb::connect(arguments).await? } else { None };
    println!("{{}}");
    loop {
        let mut line = String::new();
        if tokio::task::block_in_place(|| std::io::stdin().read_line(&mut line))? == 0 {
            return Ok(());
        }
        let request: Request = serde_json::from_str(&line)?;
        ours.use_database(&request.database, tidb.as_mut()).await?;
        let mut clock = Clock {
            started: Instant::now(),
            stopped: None,
            committed: None,
            prepared: Cpu::default(),
        };
        let rows = match (contender, &mut tidb) {
            (_, Some(tidb)) => tidb::answer(tidb, &mut ours.session, request, &mut clock).await,
            (Contender::Limit | Contender::TikvClient, _) => {
                limit::answer(arguments, request, &mut clock).await
            }
            (Contender::Shell | Contender::Version, _) => {
                ours::by_shell(contender, arguments, request, &mut clock)
            }
            (Contender::Rust, _) => ours.by_rust(request, &mut clock).await,
            (Contender::Datafusion, _) => ours.by_datafusion(request, &mut clock).await,
            _ => ours.by_sql(request, &mut clock).await,
        };
        clock.stop();
        let since = |end: Option<Instant>| Some((end? - clock.started).as_secs_f64());
        let answer = Answer {
            seconds: since(clock.stopped).unwrap_or_default(),
            committed: since(clock.committed),
            prepared: clock.prepared,
            error: rows.as_ref().err().map(ToString::to_string),
            rows: rows.unwrap_or_default(),
            missing: None,
        };
        println!("{}", serde_json::to_string(&answer)?);
    }
}

fn not_mine<T>() -> Result<T> {
    Err("this contender does not do that".into())
}

/// A query of all of a file.
fn all_of(parquet: &str) -> String {
    format!("SELECT * FROM '{}'", parquet.replace('\'', "''"))
}

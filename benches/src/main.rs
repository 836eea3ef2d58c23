//! Runs each workload for us, for each peer that is installed, and for the server's limit.
//!
//! Every contender is a process of its own, so that its CPU and memory can be told apart. Ours, TiDB's
//! client and the limit are this program again, and the others are `peers.py`.

mod contenders;
mod data;
mod measure;
mod protocol;
mod report;
mod usage;
mod workloads;

use std::io::{BufRead, BufReader};
use std::process::{ExitCode, Stdio};

use clap::Parser;

use measure::{Bench, Process};
use protocol::Contender;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// With this variable set, the program is `connector-sql`.
const AS_SHELL: &str = "CONNECTOR_BENCHES_AS_SHELL";

/// Compares the connector with its peers, on a cluster that holds nothing of value.
///
/// It makes a database for each scale, such as bench_1, and keeps TPC-H's tables there for next time.
#[derive(Parser, Clone)]
struct Arguments {
    /// Only the workloads whose names begin with one of these.
    workloads: Vec<String>,
    /// PD's HOST:PORT. Without it, the embedded cluster is used.
    #[arg(long)]
    pd: Option<String>,
    /// TiDB's SQL port, as mysql://user:password@host:port.
    #[arg(long, env = "TIDB_URL", hide_env_values = true)]
    tidb: Option<String>,
    /// TPC-H's scale factor, which sizes every workload.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// How many runs a median is of.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// A contender whose runs of a workload have taken this many seconds does not run it again.
    #[arg(long, default_value_t = 600.0)]
    patience: f64,
    /// Contenders to leave out.
    #[arg(long, value_delimiter = ',')]
    without: Vec<Contender>,
    /// The Python that has connectorx and pyspark. TiSpark's jars are named by TISPARK_JARS.
    #[arg(long, default_value = "python3")]
    python: String,
    /// Print the workloads' names.
    #[arg(long)]
    list: bool,
    /// Be this contender.
    #[arg(long, hide = true)]
    serve: Option<Contender>,
}

fn main() -> ExitCode {
    if std::env::var_os(AS_SHELL).is_some() {
        return connector_sql::main(|_| {});
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(64 << 20)
        .build();
    let ended = runtime.map_err(Into::into).and_then(|runtime| {
        runtime.block_on(async { tokio::spawn(run(Arguments::parse())).await? })
    });
    ended
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn run(mut arguments: Arguments) -> Result<()> {
    if let Some(contender) = arguments.serve {
        return contenders::serve(contender, &arguments).await;
    }
    let folder = tempfile::tempdir()?;
    let mut chosen = workloads::all(arguments.scale, folder.path())?;
    let is_named = |name: &str| arguments.workloads.iter().any(|start| name.starts_with(start));
    chosen.retain(|workload| arguments.workloads.is_empty() || is_named(&workload.name));
    if chosen.is_empty() {
        return Err("no workload has such a name; --list shows them".into());
    } else if arguments.list {
        chosen.iter().for_each(|workload| println!("{}", workload.name));
        return Ok(());
    }
    let embedded = if arguments.pd.is_none() { Some(embedded(&mut arguments)?) } else { None };
    let mut bench = Bench::connect(arguments, embedded.as_ref()).await?;
    report::heading();
    for workload in &chosen {
        let measured = bench.measure(workload).await;
        report::workload(
            &workload.name,
            &measured.map_err(|it| format!("{}: {it}", workload.name))?,
        );
    }
    bench.close().await
}

fn embedded(arguments: &mut Arguments) -> Result<Process> {
    println!("No cluster was given, so this is the embedded one. These figures are not TiKV's.\n");
    let mut server = Process(contenders::shell()?.arg("serve").stdout(Stdio::piped()).spawn()?);
    let address = server.0.stdout.take().and_then(|out| BufReader::new(out).lines().next());
    (arguments.pd, arguments.tidb) =
        (Some(address.ok_or("the embedded cluster did not start")??), None);
    Ok(server)
}

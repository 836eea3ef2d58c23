//! An SQL shell for TiKV and other connectors.
//!
//! It is also a library, for a shell with more catalogs:
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! fn main() -> std::process::ExitCode {
//!     let catalog = Arc::new(connector_sdk::FixedCatalog::default());
//!     connector_sql::main(|session| session.register("mine", catalog))
//! }
//! ```

/// A line on standard error. Unlike `eprintln!`, it does not panic if that is a closed pipe.
macro_rules! note {
    ($($line:tt)*) => {{
        let _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!("{}\n", format_args!($($line)*)));
    }};
}

mod arguments;
mod demo;
mod progress;
mod repl;
mod shell;
mod table;
pub mod tpch;

use std::fs::File;
use std::io::{self, BufReader, Cursor, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use connector_engine::Session;
use connector_sdk::{Error, Result, Secret};
use connector_tikv::{Options, TikvCatalog, Tls};
use connector_tikv_embedded::Cluster;

use arguments::{Arguments, Command};
use shell::Shell;

/// Planning recurses over expressions, and an unoptimised build takes much stack for each level.
const STACK_BYTES: usize = 64 << 20;

/// Runs the program with the process's arguments. `prepare` sees the session before any SQL does.
pub fn main(prepare: impl FnOnce(&mut Session) + Send + 'static) -> ExitCode {
    let arguments = Arguments::parse();
    // A join can compute for long without yielding. The spare threads keep Ctrl-C and heartbeats alive.
    let threads = 2 * connector_sdk::cores() + 2;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build();
    let ended = runtime.map_err(Error::internal).and_then(|runtime| {
        let ended = runtime.block_on(async { tokio::spawn(run(arguments, prepare)).await? });
        // A read of standard input cannot be cancelled, so it is not waited for.
        runtime.shutdown_background();
        ended
    });
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(arguments: Arguments, prepare: impl FnOnce(&mut Session)) -> Result<()> {
    arguments.check()?;
    if let Some(Command::Serve { listen, load }) = &arguments.command {
        return serve(arguments.data.as_deref(), listen.as_deref(), load.as_deref()).await;
    }
    let embedded = match arguments.pd.is_empty() {
        true => Some(embedded(arguments.data.as_deref(), None).await?),
        false => None,
    };
    let mut options = Options::new(
        arguments
            .pd
            .iter()
            .cloned()
            .chain(embedded.iter().map(|cluster| cluster.pd_address().to_string())),
    );
    options.tidb = arguments.tidb.map(Secret::new);
    if let (Some(ca), Some(cert), Some(key)) = (arguments.ca, arguments.cert, arguments.key) {
        options.tls = Some(Tls { ca, cert, key });
    }
    let catalog = TikvCatalog::connect(options).await?;
    let mut session = Session::new("tikv", Arc::new(catalog.clone()), "test");
    arguments.job_id.iter().for_each(|id| session.set_job(id));
    arguments.memory_limit.into_iter().try_for_each(|bytes| session.set_memory_limit(bytes))?;
    prepare(&mut session);

    let mut shell = Shell::new(session, arguments.format);
    let ended = match (arguments.command, arguments.execute, arguments.file) {
        (Some(Command::Demo { scale, all }), ..) => {
            demo::run(&mut shell, scale, all, embedded.is_some()).await
        }
        (_, Some(sql), _) => shell.run_script(Cursor::new(sql)).await,
        (_, _, Some(path)) => match File::open(&path) {
            Ok(file) => shell.run_script(BufReader::new(file)).await,
            Err(error) => Err(Error::invalid(format!("cannot read {}: {error}", path.display()))),
        },
        _ if io::stdin().is_terminal() => repl::run(&mut shell).await,
        _ => shell.run_script(BufReader::new(io::stdin())).await,
    };
    let closed = shell.close().await;
    // If this fails, the hold on garbage collection expires by itself.
    let _ = tokio::time::timeout(shell::CLEANUP_PATIENCE, catalog.close()).await;
    ended.and(closed)
}

async fn embedded(data: Option<&Path>, listen: Option<&str>) -> Result<Cluster> {
    let builder = data.into_iter().fold(Cluster::builder(), |builder, folder| builder.data(folder));
    listen
        .into_iter()
        .fold(builder, |builder, address| builder.listen(address))
        .start()
        .await
        .map_err(Error::invalid)
}

async fn serve(data: Option<&Path>, listen: Option<&str>, load: Option<&Path>) -> Result<()> {
    let cluster = embedded(data, listen).await?;
    if let Some(snapshot) = load {
        cluster.load_snapshot(snapshot).map_err(Error::invalid)?;
    }
    note!("An embedded cluster is ready: one process, no Raft. Ctrl-C stops it. PD's address:");
    println!("{}", cluster.pd_address());
    tokio::signal::ctrl_c().await.map_err(Error::internal)
}

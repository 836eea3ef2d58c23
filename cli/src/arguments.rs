//! The command line.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};
use connector_sdk::{Error, Result, parse_size};

const EXAMPLES: &str = "\
Examples:
  connector-sql demo
  connector-sql --data ./db -e \"CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)\"
  connector-sql --pd 127.0.0.1:2379 --format csv -e \"SELECT * FROM shop.orders\" > orders.csv";

/// Runs SQL straight against TiKV.
///
/// With neither --pd nor --data it starts an embedded cluster in memory. With no SQL it reads
/// standard input, or prompts on a terminal.
#[derive(Parser)]
#[command(name = "connector-sql", version, after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The PD servers of a running cluster
    #[arg(long, global = true, value_name = "HOST:PORT,…", value_delimiter = ',')]
    pub pd: Vec<String>,
    /// Keep an embedded cluster's data in this folder
    #[arg(long, global = true, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// TiDB's SQL port, for DDL, ids and statistics where TiDB runs: mysql://user:password@host:port
    #[arg(long, global = true, value_name = "URL", env = "TIDB_URL", hide_env_values = true)]
    pub tidb: Option<String>,
    /// For mutual TLS: the certificate authority, as PEM
    #[arg(long, global = true, value_name = "FILE", requires_all = ["cert", "key"])]
    pub ca: Option<PathBuf>,
    /// For mutual TLS: this client's certificate
    #[arg(long, global = true, value_name = "FILE", requires = "ca")]
    pub cert: Option<PathBuf>,
    /// For mutual TLS: its private key
    #[arg(long, global = true, value_name = "FILE", requires = "ca")]
    pub key: Option<PathBuf>,
    /// Make the script a job: run again with this id, it passes over what it has committed
    #[arg(long, value_name = "ID")]
    pub job_id: Option<String>,
    /// How much memory a write may take before it spills to temporary files [default: 2GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    pub memory_limit: Option<u64>,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Run these statements
    #[arg(short, long, value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    pub execute: Option<String>,
    /// Run the statements in this file
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    /// Aligned columns
    Table,
    /// A header and then the rows, with NULL as \N
    Csv,
    /// An object on each line
    Json,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run an embedded cluster for other programs, and print its PD address
    Serve {
        /// Where PD listens [default: a free port on 127.0.0.1]
        #[arg(long, value_name = "HOST:PORT")]
        listen: Option<String>,
        /// Start with a snapshot's keys: one key and value on each line, in hex, gzipped or not
        #[arg(long, value_name = "FILE")]
        load: Option<PathBuf>,
    },
    /// Load TPC-H into database `tpch` in one transaction, and show what pushdown saves
    Demo {
        /// TPC-H's scale factor; 1 is six million line items
        #[arg(long, value_name = "N", default_value_t = 0.1)]
        scale: f64,
        /// Run all 22 queries, not just a few
        #[arg(long)]
        all: bool,
    },
}

impl Arguments {
    /// The rules that clap cannot apply across a subcommand.
    pub fn check(&self) -> Result<()> {
        let (has_pd, serves) =
            (!self.pd.is_empty(), matches!(self.command, Some(Command::Serve { .. })));
        let is_typed =
            self.execute.is_none() && self.file.is_none() && std::io::stdin().is_terminal();
        let conflicts = [
            (has_pd && self.data.is_some(), "--pd and --data cannot be used together"),
            (has_pd && serves, "serve starts a cluster of its own, and takes no --pd"),
            (!has_pd && self.ca.is_some(), "--ca, --cert and --key go with --pd"),
            (
                self.command.is_some() && (self.execute.is_some() || self.file.is_some()),
                "-e and -f cannot be used with serve or demo",
            ),
            (
                self.job_id.is_some() && (self.command.is_some() || is_typed),
                "--job-id goes with a script",
            ),
            (self.job_id.as_deref() == Some(""), "--job-id is empty"),
        ];
        conflicts
            .iter()
            .find(|(applies, _)| *applies)
            .map_or(Ok(()), |(_, message)| Err(Error::invalid(message)))
    }
}

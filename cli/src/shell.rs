//! Running statements and printing what they give: results on standard output, the rest on error.

use std::io::{self, BufRead, BufWriter, Write};
use std::time::{Duration, Instant};

use connector_engine::{Output, Rows, Session, Splitter, TextFormat, TextWriter};
use connector_sdk::write::Counts;
use connector_sdk::{Error, Result};
use futures::TryStreamExt;
use tokio::sync::mpsc;

use crate::arguments::Format;
use crate::progress::Bar;
use crate::table::TableWriter;

/// How long the program's end waits for the cluster.
pub(crate) const CLEANUP_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Shell {
    pub session: Session,
    pub bar: Bar,
    format: Format,
    /// Whether the reader of standard output has gone, as `head` does.
    output_closed: bool,
}

impl Shell {
    pub fn new(mut session: Session, format: Format) -> Self {
        let bar = Bar::default();
        let shown = bar.clone();
        session.on_progress(move |progress| shown.show(progress));
        Self { session, bar, format, output_closed: false }
    }

    /// Runs each statement as soon as it has been read, up to the first error.
    pub async fn run_script(&mut self, script: impl BufRead + Send + 'static) -> Result<()> {
        let (sender, mut statements) = mpsc::channel(1);
        std::thread::spawn(move || read_statements(script, &sender));
        while let Some(statement) =
            interruptible(async { statements.recv().await.transpose() }).await?
        {
            self.run(&statement, false).await?;
        }
        Ok(())
    }

    /// Runs one statement. `timed` adds a line with its rows and time.
    pub async fn run(&mut self, statement: &str, timed: bool) -> Result<()> {
        let started = Instant::now();
        let summary = match self.execute(statement).await? {
            Output::Rows(rows) => {
                Some(interruptible(self.print(rows)).await?).filter(|_| timed).map(count)
            }
            _ if self.session.written().is_some_and(|written| written.already_committed) => {
                Some("Skipped: an earlier run of this job has done it".into())
            }
            Output::Count(rows) => Some(self.summary(rows)),
            Output::Done => timed.then(|| "Done".into()),
        };
        if let Some(summary) = summary {
            note!("{summary} ({:.2} s)", started.elapsed().as_secs_f64());
        }
        Ok(())
    }

    /// As in `3 rows written`, or `3 rows: 2 inserted, 1 skipped`.
    fn summary(&self, rows: u64) -> String {
        let only_inserted = Counts { inserted: rows, ..Counts::default() };
        let counts = self.session.written().and_then(|written| written.counts);
        match (counts.filter(|counts| *counts != only_inserted), self.session.in_transaction()) {
            (None, false) => format!("{} written", count(rows)),
            (None, true) => format!("{} to be committed", count(rows)),
            (Some(counts), false) => format!("{}: {counts}", count(rows)),
            (Some(counts), true) => format!("{} to be committed: {counts}", count(rows)),
        }
    }

    pub async fn execute(&mut self, statement: &str) -> Result<Output> {
        let stopped = async {
            interrupted().await;
            note!("Stopping. A write that has begun to commit goes on to its end.");
        };
        let output = self.session.execute_until(statement, stopped).await;
        self.bar.clear();
        output
    }

    /// Prints rows as they come, and counts them.
    pub async fn print(&mut self, rows: Rows) -> Result<u64> {
        if self.output_closed {
            return Ok(0);
        }
        match print(self.format, rows).await {
            // Later statements may be writes, so the script goes on without its output.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.output_closed = true;
                Ok(0)
            }
            Err(error) => Err(error.downcast().unwrap_or_else(|error| {
                Error::invalid(format!("cannot print the result: {error}"))
            })),
            Ok(count) => Ok(count),
        }
    }

    /// Rolls back a transaction that is still open, which is an error.
    pub async fn close(mut self) -> Result<()> {
        if !self.session.in_transaction() {
            return Ok(());
        }
        self.session.query("ROLLBACK").await?;
        Err(Error::invalid("BEGIN had no COMMIT, so the transaction was rolled back"))
    }
}

fn count(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

async fn interrupted() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

/// For work that only reads, and so can simply be dropped at Ctrl-C.
pub(crate) async fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        ended = work => ended,
        () = interrupted() => Err(Error::invalid("interrupted")),
    }
}

fn read_statements(mut script: impl BufRead, sender: &mpsc::Sender<Result<String>>) {
    let (mut splitter, mut line) = (Splitter::default(), String::new());
    for number in 1.. {
        line.clear();
        let (statements, is_last) = match script.read_line(&mut line) {
            Ok(0) => (splitter.finish().into_iter().map(Ok).collect(), true),
            Ok(_) => {
                let text = if number == 1 { line.trim_start_matches('\u{feff}') } else { &line };
                (splitter.push(text).into_iter().map(Ok).collect(), false)
            }
            Err(error) => (
                vec![Err(Error::invalid(format!(
                    "cannot read line {number} of the script: {error}"
                )))],
                true,
            ),
        };
        if statements.into_iter().any(|statement| sender.blocking_send(statement).is_err())
            || is_last
        {
            return;
        }
    }
}

async fn print(format: Format, mut rows: Rows) -> io::Result<u64> {
    let mut next = async || rows.batches.try_next().await.map_err(io::Error::other);
    // Nothing is printed for a query that fails before its first rows.
    let mut batch = next().await?;
    let (mut out, mut count) = (BufWriter::with_capacity(1 << 16, io::stdout()), 0);
    let mut writer = match format {
        Format::Table => Writer::Table(TableWriter::new(&rows.schema, &mut out)),
        Format::Csv => Writer::Text(TextWriter::new(TextFormat::Csv, &rows.schema, &mut out)?),
        Format::Json => Writer::Text(TextWriter::new(TextFormat::Json, &rows.schema, &mut out)?),
    };
    while let Some(rows) = batch {
        count += rows.num_rows() as u64;
        match &mut writer {
            Writer::Table(table) => table.write(&rows)?,
            Writer::Text(text) => text.write(&rows)?,
        }
        batch = next().await?;
    }
    if let Writer::Table(table) = writer {
        table.finish()?;
    }
    out.flush().map(|()| count)
}

enum Writer<W> {
    Table(TableWriter<W>),
    Text(TextWriter<W>),
}

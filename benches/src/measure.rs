//! Running a workload for its contenders in turn, and checking that they agree.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use crate::data::Data;
use crate::protocol::{Answer, Cells, Contender, Job, Request};
use crate::usage::{Cpu, Servers, peak_memory};
use crate::workloads::Workload;
use crate::{Arguments, Result};

/// A store goes on compacting after a write, which the next contender must not pay for.
const IDLE_CORES: f64 = 0.3;
const IDLE_FOR: Duration = Duration::from_millis(300);
const MOST_IDLE_CHECKS: usize = 200;

/// It is killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[derive(Default)]
pub struct Run {
    pub seconds: f64,
    pub committed: f64,
    pub cpu: Cpu,
}

pub struct Measured {
    pub contender: Contender,
    pub runs: Vec<Run>,
    pub memory: f64,
}

struct Running {
    process: Process,
    answers: BufReader<ChildStdout>,
    measured: Measured,
}

impl Running {
    fn answer(&mut self) -> Result<Answer> {
        let (mut line, name) = (String::new(), self.measured.contender.name());
        self.answers.read_line(&mut line)?;
        let answer: Answer = serde_json::from_str(&line).map_err(|_| format!("{name} has died"))?;
        answer.error.clone().map_or(Ok(answer), |error| Err(format!("{name}: {error}").into()))
    }

    fn ask(&mut self, request: &Request) -> Result<Answer> {
        let input = self.process.0.stdin.as_mut().ok_or("a contender has no input")?;
        writeln!(input, "{}", serde_json::to_string(request)?)?;
        tokio::task::block_in_place(|| self.answer())
    }
}

pub struct Bench {
    arguments: Arguments,
    data: Data,
    servers: Servers,
}

impl Bench {
    pub async fn connect(arguments: Arguments, embedded: Option<&Process>) -> Result<Self> {
        let servers = Servers::find(embedded.map(|server| server.0.id()));
        Ok(Self { data: Data::connect(&arguments).await?, arguments, servers })
    }

    pub async fn close(self) -> Result<()> {
        self.data.close().await
    }

    pub async fn measure(&mut self, workload: &Workload) -> Result<Vec<Measured>> {
        self.data.prepare(workload).await?;
        let mut all = Vec::new();
        for contender in &workload.contenders {
            all.extend(self.start(*contender)?);
        }
        let mut agreed = None;
        for round in 0..self.arguments.runs as usize {
            // A store slows down as it fills, so nobody is always first.
            for turn in 0..all.len() {
                let count = all.len();
                let running = &mut all[(round + turn) % count];
                let spent: f64 = running.measured.runs.iter().map(|run| run.seconds).sum();
                if spent > self.arguments.patience {
                    continue;
                }
                let (contender, answers) =
                    (running.measured.contender, self.run(workload, running).await?);
                let (first, expected) = agreed.get_or_insert_with(|| (contender, answers.clone()));
                if let Some(at) = expected
                    .iter()
                    .zip(&answers)
                    .position(|(a, b)| !agree(a, b, contender == Contender::Limit))
                {
                    let (names, a, b) =
                        ((first.name(), contender.name()), &expected[at], &answers[at]);
                    let cells = format!("{:.300} and {:.300}", format!("{a:?}"), format!("{b:?}"));
                    return Err(
                        format!("answer {} differs between {names:?}: {cells}", at + 1).into()
                    );
                }
            }
        }
        self.data.run(&workload.after).await?;
        Ok(all.into_iter().map(|running| running.measured).collect())
    }

    /// Gives the answer to each request, and then what the table holds.
    async fn run(&mut self, workload: &Workload, running: &mut Running) -> Result<Vec<Cells>> {
        let (pid, is_first) = (running.process.0.id(), running.measured.runs.is_empty());
        self.data.run(&workload.before_each).await?;
        self.until_idle().await;
        let (mut run, mut answers, before) =
            (Run::default(), Vec::new(), self.servers.cpu(Some(pid)));
        let mut times = Vec::new();
        for job in &workload.jobs {
            let answer =
                running.ask(&Request { database: self.data.database.clone(), job: job.clone() })?;
            run.seconds += answer.seconds;
            run.committed += answer.committed.unwrap_or(answer.seconds);
            run.cpu = run.cpu - answer.prepared;
            times.push(format!("{:.2}", answer.seconds));
            answers.push(comparable(job, answer.rows));
        }
        run.cpu = run.cpu + self.servers.cpu(Some(pid)) - before;
        let each = if times.len() <= 22 { times.join(" ") } else { format!("{:.2}", run.seconds) };
        eprintln!("  {}, {}: {each}", workload.name, running.measured.contender.name());
        running.measured.runs.push(run);
        // A shell's own process has ended by now.
        if !matches!(running.measured.contender, Contender::Shell | Contender::Version) {
            running.measured.memory = peak_memory(pid);
        }
        if let Some(written) = &workload.written {
            answers.extend(self.data.contents(written, is_first).await?);
        }
        Ok(answers)
    }

    async fn until_idle(&self) {
        for _ in 0..MOST_IDLE_CHECKS {
            let before = self.servers.cpu(None);
            tokio::time::sleep(IDLE_FOR).await;
            let used = self.servers.cpu(None) - before;
            if used.tikv + used.tidb < IDLE_CORES * IDLE_FOR.as_secs_f64() {
                return;
            }
        }
    }

    /// `None` if it is left out, or not installed.
    fn start(&mut self, contender: Contender) -> Result<Option<Running>> {
        let Arguments { pd, tidb, python, without, .. } = &mut self.arguments;
        let is_python = matches!(contender, Contender::Tispark | Contender::Connectorx);
        if without.contains(&contender) {
            return Ok(None);
        }
        let mut command =
            Command::new(if is_python { python.as_str().into() } else { std::env::current_exe()? });
        match is_python {
            true => command.args(["-c", include_str!("../peers.py")]),
            false => command.arg("--serve"),
        };
        command.arg(contender.name()).arg("--pd").args(pd.iter());
        command.env_remove("TIDB_URL").envs(tidb.iter().map(|url| ("TIDB_URL", url)));
        let mut missing = "it needs TiDB".to_string();
        if tidb.is_some() || !(is_python || contender == Contender::Tidb) {
            match command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
                Err(error) => missing = error.to_string(),
                Ok(child) => {
                    let mut process = Process(child);
                    let answers = BufReader::new(process.0.stdout.take().ok_or("no output")?);
                    let measured = Measured { contender, runs: Vec::new(), memory: 0.0 };
                    let mut running = Running { process, answers, measured };
                    let Some(reason) = running.answer()?.missing else { return Ok(Some(running)) };
                    missing = reason;
                }
            }
        }
        eprintln!("  {} is skipped: {missing}", contender.name());
        without.push(contender);
        Ok(None)
    }
}

/// Rows are sorted, unless the query has put them in order. The limit knows no sum, so a scan's count
/// and sum are rows of their own, of which it has only the first.
fn comparable(job: &Job, mut rows: Cells) -> Cells {
    match job {
        Job::Scan { .. } => return rows.concat().into_iter().map(|cell| vec![cell]).collect(),
        Job::Query { sql } if sql.to_lowercase().contains("order by") => {}
        _ => rows.sort(),
    }
    rows
}

fn agree(a: &Cells, b: &Cells, is_limit: bool) -> bool {
    let same = |a: &Option<String>, b: &Option<String>| {
        // Spark gives a quotient other digits.
        let digits = |text: &str| text.split_once('.').map(|(_, fraction)| fraction.len());
        let close = |(a, b): (&String, &String)| {
            Some(
                digits(a)? != digits(b)?
                    && (a.parse::<f64>().ok()? - b.parse::<f64>().ok()?).abs() < 1e-4,
            )
        };
        a == b || a.as_ref().zip(b.as_ref()).and_then(close) == Some(true)
    };
    let is_whole = a.len() == b.len() || (is_limit && b.len() == 1);
    is_whole
        && a.iter()
            .zip(b)
            .all(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)))
}

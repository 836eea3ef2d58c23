//! A run's results as a column of a Markdown table.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Check, Claim, Claims, Outcome, checks};

const CORNER: &str = "Claim";

/// What is known of one subject so far.
#[derive(Clone)]
pub(super) struct Run {
    name: String,
    pub claims: Arc<Mutex<Option<Claims>>>,
    pub outcomes: Arc<Mutex<Vec<(Check, Outcome)>>>,
}

/// Each connector's cells, by the label of their row.
type Columns = BTreeMap<String, BTreeMap<String, String>>;

impl Run {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), claims: Arc::default(), outcomes: Arc::default() }
    }

    fn cells(&self) -> Vec<(String, String)> {
        let (claims, outcomes) = (self.claims.lock(), self.outcomes.lock());
        let count = |is_about: &dyn Fn(&Check) -> bool| {
            let mut counts = [0; 3];
            for (_, outcome) in outcomes.iter().filter(|(check, _)| is_about(check)) {
                counts[match outcome {
                    Outcome::Passed => 0,
                    Outcome::Skipped(_) => 1,
                    Outcome::Failed(_) => 2,
                }] += 1;
            }
            counts
        };
        let support = |claim: &Claim| {
            let is_claimed = claims.as_ref().is_some_and(|claims| claims.has(*claim));
            let [proofs, ..] = count(&|check| check.proves(*claim));
            let [.., refutations] = count(&|check| check.can_refute(*claim));
            let cell = match (is_claimed, proofs, refutations) {
                (_, _, 1..) => "**fails**",
                (false, ..) => "no",
                (true, 0, _) => "not checked",
                (true, ..) => "yes",
            };
            (format!("`{claim:?}`"), cell.into())
        };
        let totals = ["Checks passed", "Checks skipped", "Checks failed"].map(String::from);
        let totals = totals.into_iter().zip(count(&|_| true).map(|count| count.to_string()));
        Claim::ALL.iter().map(support).chain(totals).collect()
    }
}

/// Rewrites the runs' columns of the table in `path`, and keeps the rest of the file.
pub(super) fn update(path: &Path, runs: &[Run]) -> io::Result<()> {
    let (whole, partial): (Vec<_>, Vec<_>) =
        runs.iter().partition(|run| run.outcomes.lock().len() == checks().len());
    for run in partial {
        eprintln!("{} is left as it was in the support table: not all of its checks ran", run.name);
    }
    let Some(first) = whole.first() else { return Ok(()) };
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read?,
    };
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let start = lines.iter().position(|line| cells(line).first() == Some(&CORNER));
    let (before, rest) = lines.split_at(start.unwrap_or(lines.len()));
    let (old, after) = rest.split_at(rest.iter().take_while(|line| line.starts_with('|')).count());

    let mut columns = parse(old);
    columns.extend(whole.iter().map(|run| (run.name.clone(), run.cells().into_iter().collect())));
    let gap = if start.is_none() && !text.is_empty() { "\n\n" } else { "" };
    let table = render(first.cells().into_iter().map(|(label, _)| label), &columns);
    let table = if text.contains("\r\n") { table.replace('\n', "\r\n") } else { table };
    std::fs::write(path, [&before.concat(), gap, &table, &after.concat()].concat())
}

fn cells(line: &str) -> Vec<&str> {
    let inner = line.trim_start_matches('\u{feff}').trim_end().strip_prefix('|');
    inner.map_or(vec![], |inner| inner.trim_end_matches('|').split('|').map(str::trim).collect())
}

fn parse(lines: &[&str]) -> Columns {
    let mut columns = Columns::new();
    let names = lines.first().map(|header| cells(header)).unwrap_or_default();
    for row in lines.iter().skip(2).map(|line| cells(line)) {
        for (name, cell) in names.iter().zip(&row).skip(1) {
            columns.entry(name.to_string()).or_default().insert(row[0].into(), cell.to_string());
        }
    }
    columns
}

fn render(labels: impl Iterator<Item = String>, columns: &Columns) -> String {
    let line = |label: &str, cells: Vec<&str>| format!("| {label} | {} |\n", cells.join(" | "));
    let mut table = line(CORNER, columns.keys().map(String::as_str).collect());
    table += &format!("|{}\n", "---|".repeat(columns.len() + 1));
    for label in labels {
        let cells = columns.values().map(|column| column.get(&label).map_or("", String::as_str));
        table += &line(&label, cells.collect());
    }
    table
}

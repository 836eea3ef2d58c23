//! Makes a failing query and its table as small as they can be while they still fail.

use std::time::Duration;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::expr::Expr;
use connector_sdk::scan::{Pushdown, ScanRequest, negotiate};
use connector_sdk::{Result, TableDefinition};
use tokio::time::Instant;

use super::sample::Sample;
use super::{described, listed, oracle};
use crate::data::{Lines, after, both};
use crate::lab::Lab;
use crate::outcome::{Checked, Failure, Stop};

/// A failure that takes many rows is not worth chasing down to the last one.
const MOST_ROWS: usize = 100_000;

/// Judges the request, and says whether it had an answer to be judged by.
pub(super) async fn verify(lab: &Lab, sample: &Sample, request: ScanRequest) -> Checked<bool> {
    if !oracle::has_answer(sample, &request) {
        return Ok(false);
    }
    let Err(Stop::Fail(failure)) = oracle::judge(sample, &request).await else { return Ok(true) };
    // Reporting a large case beats being taken for a hang.
    let deadline = Instant::now() + (lab.settings.timeout / 4).min(Duration::from_secs(60));
    let mut case =
        Case { lab, sample: sample.clone(), request, failure, deadline, rows_left: MOST_ROWS };
    while case.shrink_request().await | case.shrink_table().await? {}
    Err(case.report())
}

struct Case<'a> {
    lab: &'a Lab,
    sample: Sample,
    request: ScanRequest,
    failure: Box<Failure>,
    deadline: Instant,
    /// How many more rows may be written to smaller tables.
    rows_left: usize,
}

impl Case<'_> {
    /// Takes the smaller case if it fails too.
    async fn take(&mut self, sample: Sample, request: ScanRequest) -> bool {
        if Instant::now() > self.deadline || !oracle::has_answer(&sample, &request) {
            return false;
        }
        let Err(Stop::Fail(failure)) = oracle::judge(&sample, &request).await else { return false };
        (self.sample, self.request, self.failure) = (sample, request, failure);
        true
    }

    async fn shrink_request(&mut self) -> bool {
        let mut has_shrunk = false;
        'again: loop {
            for smaller in smaller_requests(&self.request) {
                if self.take(self.sample.clone(), smaller).await {
                    has_shrunk = true;
                    continue 'again;
                }
            }
            return has_shrunk;
        }
    }

    fn may_go_on(&self) -> bool {
        self.rows_left > 0 && Instant::now() < self.deadline
    }

    async fn take_table(&mut self, definition: TableDefinition, rows: RecordBatch) -> bool {
        self.rows_left = self.rows_left.saturating_sub(rows.num_rows());
        self.may_go_on()
            && match Sample::of_rows(self.lab, definition, rows).await {
                Ok(sample) => self.take(sample, self.request.clone()).await,
                Err(_) => false,
            }
    }

    /// Leaves out columns, and then ever smaller runs of rows.
    async fn shrink_table(&mut self) -> Result<bool> {
        let size = |rows: &RecordBatch| (rows.num_rows(), rows.num_columns());
        let before = size(&self.sample.rows);
        for column in (0..before.1).rev().filter(|_| self.lab.defines_tables()) {
            let (mut definition, mut rows) =
                (self.sample.definition.clone(), self.sample.rows.clone());
            let name = definition.columns.remove(column).name().clone();
            rows.remove_column(column);
            definition.primary_key.retain(|part| *part != name);
            let fewer = Sample { rows: rows.clone(), ..self.sample.clone() };
            if rows.num_columns() > 0 && oracle::has_answer(&fewer, &self.request) {
                self.take_table(definition, rows).await;
            }
        }
        let mut run = if self.lab.needs_rows().is_ok() { before.0 } else { 0 };
        while run > 0 {
            let mut start = 0;
            while start < self.sample.rows.num_rows() && self.may_go_on() {
                let rows = both(
                    &self.sample.rows.slice(0, start),
                    &after(&self.sample.rows, start + run),
                )?;
                if !self.take_table(self.sample.definition.clone(), rows).await {
                    start += run;
                }
            }
            run /= 2;
        }
        Ok(size(&self.sample.rows) != before)
    }

    fn report(self) -> Stop {
        let Self { lab, sample: Sample { table, rows, .. }, request, mut failure, .. } = self;
        let columns =
            rows.schema_ref().fields().iter().map(|f| format!("{} {}", f.name(), f.data_type()));
        let key = Some(table.primary_key()).filter(|key| !key.is_empty());
        let key = key.map(|key| format!(", primary key ({})", listed(key))).unwrap_or_default();
        let decisions =
            negotiate(table.as_ref(), &request, Pushdown::On).map(|made| made.decisions);
        let decisions = decisions.unwrap_or_default().into_iter().map(|made| made.to_string());
        failure.details = vec![
            ("query", described(&request)),
            ("verdicts", decisions.collect::<Vec<_>>().join("\n")),
            ("table", format!("({}){key}, with {}", listed(columns), Lines::of(&rows))),
            (
                "replay",
                format!(
                    "run this test with TESTKIT_SEED={} TESTKIT_QUERIES={}",
                    lab.settings.seed, lab.settings.queries
                ),
            ),
        ];
        Stop::Fail(failure)
    }
}

/// The request with one part left out, or made simpler.
fn smaller_requests(request: &ScanRequest) -> Vec<ScanRequest> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut ScanRequest)| {
        let mut smaller = request.clone();
        change(&mut smaller);
        let computes = smaller.aggregation.iter().all(|it| it.inputs().next().is_some());
        all.extend((smaller != *request && computes).then_some(smaller));
    };
    add(&|it| it.columns = None);
    add(&|it| (it.order, it.limit) = (Vec::new(), None));
    add(&|it| it.aggregation = None);
    for (at, filter) in request.filters.iter().enumerate() {
        add(&|it| drop(it.filters.remove(at)));
        for simpler in simpler_conditions(filter) {
            add(&|it| it.filters[at] = simpler.clone());
        }
    }
    for at in 0..request.order.len() {
        add(&|it| drop(it.order.remove(at)));
    }
    if let Some(aggregation) = &request.aggregation {
        for at in 0..aggregation.groups.len() {
            add(&|it| it.aggregation.iter_mut().for_each(|it| drop(it.groups.remove(at))));
        }
        for at in 0..aggregation.measures.len() {
            add(&|it| it.aggregation.iter_mut().for_each(|it| drop(it.measures.remove(at))));
        }
    }
    for at in 0..request.columns.as_ref().map_or(0, Vec::len) {
        add(&|it| it.columns.iter_mut().for_each(|columns| drop(columns.remove(at))));
    }
    if let Some(limit @ 2..) = request.limit {
        add(&|it| it.limit = Some(1));
        add(&|it| it.limit = Some(limit / 2));
    }
    all
}

fn simpler_conditions(condition: &Expr) -> Vec<Expr> {
    let inside = |part: &Expr, rebuild: &dyn Fn(Box<Expr>) -> Expr| {
        let simpler = simpler_conditions(part).into_iter().map(|simpler| rebuild(simpler.into()));
        [part.clone()].into_iter().chain(simpler).collect::<Vec<_>>()
    };
    match condition {
        Expr::Not(inner) => inside(inner, &Expr::Not),
        Expr::And(left, right) | Expr::Or(left, right) => {
            let join = if matches!(condition, Expr::And(..)) { Expr::And } else { Expr::Or };
            [
                inside(left, &|left| join(left, right.clone())),
                inside(right, &|right| join(left.clone(), right)),
            ]
            .concat()
        }
        Expr::In(value, list) if list.len() > 1 => {
            let without = |at| [&list[..at], &list[at + 1..]].concat();
            (0..list.len()).map(|at| Expr::In(value.clone(), without(at))).collect()
        }
        _ => Vec::new(),
    }
}

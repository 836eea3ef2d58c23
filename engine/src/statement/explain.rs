//! EXPLAIN and EXPLAIN ANALYZE.

use std::sync::Arc;
use std::time::Instant;

use connector_sdk::Result;
use connector_sdk::scan::Metrics;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use futures::TryStreamExt;
use parking_lot::Mutex;

use super::plan::Planned;
use super::show::text_rows;
use crate::files::Retyped;
use crate::scan::{JoinKeysExec, ScanExec};
use crate::sql::{Query, Statement};
use crate::{Rows, Session};

/// What a write leaves to be shown. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Analysis {
    plans: Arc<Mutex<Vec<Arc<dyn ExecutionPlan>>>>,
    table: Arc<Mutex<String>>,
    metrics: Metrics,
}

impl Analysis {
    pub(super) fn reading(&self, plan: &Arc<dyn ExecutionPlan>) {
        self.plans.lock().push(plan.clone());
    }

    /// Where the write to `table` is to count its work.
    pub fn writing(&self, table: String) -> Metrics {
        *self.table.lock() = table;
        self.metrics.clone()
    }
}

/// Runs a write, and says what it and its query did.
pub(crate) async fn analyze(session: &mut Session, write: Statement) -> Result<Rows> {
    let (started, analysis) =
        (Instant::now(), session.analysis.insert(Analysis::default()).clone());
    let _ = Box::pin(session.run(write)).await?;
    let mut lines = Vec::new();
    match (session.analysis.take().and(session.written.as_ref()), &*analysis.table.lock()) {
        (Some(written), table) if !table.is_empty() => {
            let counts = written.counts.map(|counts| format!(" ({counts})")).unwrap_or_default();
            let report = format!("  rows: {}{counts}, {}", written.rows, analysis.metrics);
            lines.extend([format!("Write: {table}"), report.trim_end_matches(", ").into()]);
        }
        _ => lines.push("Nothing was written".into()),
    }
    for plan in analysis.plans.lock().iter() {
        describe(plan.as_ref(), "  ", true, &mut lines);
    }
    lines.push(format!("ran in {:.1?}", started.elapsed()));
    text_rows(["plan"], lines.into_iter().map(|line| [Some(line)]))
}

/// With `analyze` it runs the query, drops its rows, and says what each step did.
pub(crate) async fn explain(session: &mut Session, query: Query, analyze: bool) -> Result<Rows> {
    let started = Instant::now();
    let planned = Planned::new(session, &query, &Retyped::new()).await?;
    let (plan, mut lines) = (planned.physical().await?, Vec::new());
    let planning = started.elapsed();
    if analyze {
        planned.run(plan.clone())?.try_for_each(async |_| Ok(())).await?;
    }
    describe(plan.as_ref(), "", analyze, &mut lines);
    lines.extend(analyze.then(|| {
        format!("planned in {planning:.1?}, ran in {:.1?}", started.elapsed() - planning)
    }));
    text_rows(["plan"], lines.into_iter().map(|line| [Some(line)]))
}

fn describe(plan: &dyn ExecutionPlan, indent: &str, analyze: bool, lines: &mut Vec<String>) {
    let mut inner = indent.to_string();
    if !plan.is::<JoinKeysExec>() {
        let rows = plan.metrics().and_then(|metrics| metrics.output_rows()).filter(|_| analyze);
        let rows = rows.map(|rows| format!(" [rows: {rows}]")).unwrap_or_default();
        lines
            .push(format!("{indent}{}{rows}", displayable(plan).one_line().to_string().trim_end()));
        inner += "  ";
    }
    match plan.downcast_ref::<ScanExec>() {
        Some(scan) => {
            let notes =
                scan.notes().into_iter().chain(if analyze { scan.report() } else { Vec::new() });
            lines.extend(notes.map(|note| format!("{inner}{note}")));
        }
        None => plan
            .children()
            .iter()
            .for_each(|child| describe(child.as_ref(), &inner, analyze, lines)),
    }
}

//! SELECT, EXPLAIN and COPY.

use std::time::Instant;

use connector_sdk::Result;
use datafusion::physical_plan::{ExecutionPlan, displayable};
use futures::TryStreamExt;

use super::plan::Planned;
use super::show::text_rows;
use crate::files::Retyped;
use crate::scan::{JoinKeysExec, ScanExec};
use crate::sql::Query;
use crate::{Rows, Session, files};

pub(crate) async fn query(session: &mut Session, query: Query) -> Result<Rows> {
    let planned = Planned::new(session, &query, &Retyped::new()).await?;
    Ok(Rows { batches: planned.stream().await?, schema: planned.schema, metrics: planned.metrics })
}

pub(crate) async fn copy(session: &mut Session, source: Query, path: &str) -> Result<u64> {
    files::write(path, query(session, source).await?).await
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

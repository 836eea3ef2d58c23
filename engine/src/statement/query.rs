//! SELECT, EXPLAIN and COPY.

use connector_sdk::Result;
use datafusion::physical_plan::{ExecutionPlan, displayable};

use super::plan::Planned;
use super::show::text_rows;
use crate::files::Retyped;
use crate::scan::ScanExec;
use crate::sql::Query;
use crate::{Rows, Session, files};

pub(crate) async fn query(session: &mut Session, query: Query) -> Result<Rows> {
    let planned = Planned::new(session, &query, &Retyped::new()).await?;
    Ok(Rows { batches: planned.stream().await?, schema: planned.schema, metrics: planned.metrics })
}

pub(crate) async fn copy(session: &mut Session, source: Query, path: &str) -> Result<u64> {
    files::write(path, query(session, source).await?).await
}

pub(crate) async fn explain(session: &mut Session, query: Query) -> Result<Rows> {
    let plan = Planned::new(session, &query, &Retyped::new()).await?.physical().await?;
    let mut lines = Vec::new();
    describe(plan.as_ref(), "", &mut lines);
    text_rows(["plan"], lines.into_iter().map(|line| [Some(line)]))
}

fn describe(plan: &dyn ExecutionPlan, indent: &str, lines: &mut Vec<String>) {
    lines.push(format!("{indent}{}", displayable(plan).one_line().to_string().trim_end()));
    let indent = format!("{indent}  ");
    match plan.downcast_ref::<ScanExec>() {
        Some(scan) => {
            lines.extend(scan.decisions().iter().map(|decision| format!("{indent}{decision}")))
        }
        None => plan.children().iter().for_each(|child| describe(child.as_ref(), &indent, lines)),
    }
}

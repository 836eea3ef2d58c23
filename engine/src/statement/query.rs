//! SELECT and COPY.

use connector_sdk::Result;

use super::plan::Planned;
use crate::files::Retyped;
use crate::sql::Query;
use crate::{Rows, Session, files};

pub(crate) async fn query(session: &mut Session, query: Query) -> Result<Rows> {
    let planned = Planned::new(session, &query, &Retyped::new()).await?;
    Ok(Rows { batches: planned.stream().await?, schema: planned.schema, metrics: planned.metrics })
}

pub(crate) async fn copy(session: &mut Session, source: Query, path: &str) -> Result<u64> {
    files::write(path, query(session, source).await?).await
}

//! INSERT in all its forms, and REPLACE.

use connector_sdk::write::{self, Duplicates, Mode};
use connector_sdk::{Access, Result};

use super::{mode, source};
use crate::Session;
use crate::session::Target;
use crate::sql::{Existing, Insert, Source};

pub(crate) async fn insert(session: &mut Session, insert: Insert) -> Result<u64> {
    let Some(target) = session.load_to_write(&insert.table, Access::Insert).await? else {
        return Ok(0);
    };
    let also = match insert.existing {
        Existing::Append | Existing::Ignore => Access::Insert,
        Existing::Upsert | Existing::Update(_) => Access::Update,
        Existing::Replace | Existing::Overwrite(_) => Access::Delete,
    };
    session.authorize(&target.catalog, &target.name, also).await?;
    write_rows(session, target, insert).await
}

pub(in crate::statement) async fn write_rows(
    session: &mut Session,
    target: Target,
    insert: Insert,
) -> Result<u64> {
    let table = target.table.as_ref();
    let listed = source::find_all(table, &insert.columns)?;
    let mode = mode::plan(session, &insert.table, table, &listed, insert.existing).await?;
    let takes_turns = matches!(insert.source, Source::Values(_))
        && matches!(mode, Mode::Replace | Mode::Ignore | Mode::OnDuplicate(_))
        && table.batch_writes().is_some_and(|writes| writes.settles(&Duplicates::InOrder));
    let duplicates = match insert.greatest {
        Some(column) => Duplicates::Greatest(column),
        None if takes_turns => Duplicates::InOrder,
        None => Duplicates::Refused,
    };
    let (columns, rows) = source::read(session, table, listed, insert.source).await?;
    let planned =
        write::plan_settling(table, &columns, mode, duplicates, session.in_transaction()).await?;
    session.write(target, planned, rows).await
}

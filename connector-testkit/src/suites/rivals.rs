//! Two transactions that write one table.

use std::time::Duration;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::write::{Mode, Written};
use connector_sdk::{ErrorKind, Result, TableExt};
use futures::future::join_all;

use super::scenario::{self, OLD, Scenario};
use crate::Claim;
use crate::data::{Lines, both};
use crate::lab::{Job, Kind, Lab, Place, Writing};
use crate::outcome::{Checked, broke, refused, skip};

suite! { "rivals":
    appends [Append, Atomic] "Of two appends at once, each that succeeds keeps all its rows",
    many_writers [Append, Atomic] "Commits at the same moment lose none of each other's rows",
    same_key [Append, Atomic, PrimaryKeys] "Of two appends of one key, at most one succeeds",
    overwrites [Atomic, Overwrite] "Two overwrites at once leave the rows of one, and never a mix",
    lost_update [Read, Snapshot] "A write does not undo a change that its transaction's snapshot lacks",
}

/// How long a call gets before it is taken to be waiting for its rival.
pub(super) const HEAD_START: Duration = Duration::from_millis(500);
const LOSSES: [ErrorKind; 3] = [ErrorKind::Conflict, ErrorKind::Unavailable, ErrorKind::Duplicate];

/// Takes both writes from one state of the table to their commits, and then commits each.
pub(super) async fn race(place: &Place, first: Job, second: Job) -> Result<[Result<Written>; 2]> {
    let (first, second) =
        (first.through(&place.load().await?), second.through(&place.load().await?));
    let mut first = first.start();
    first.until_commit().await;
    let mut second = second.start();
    let _ = tokio::time::timeout(HEAD_START, second.until_commit()).await;
    let mut first = std::pin::pin!(first.end());
    Ok(match tokio::time::timeout(HEAD_START, &mut first).await {
        Ok(first) => [first, second.end().await],
        Err(_) => futures::join!(first, second.end()).into(),
    })
}

/// The inputs of the writes that succeeded, of which there must be one. The others must have lost
/// in a way that tells their callers to try again.
fn winners(
    ended: impl IntoIterator<Item = Result<Written>>,
    inputs: impl IntoIterator<Item = RecordBatch>,
) -> Checked<Vec<RecordBatch>> {
    let mut won = Vec::new();
    for (ended, rows) in ended.into_iter().zip(inputs) {
        match ended {
            Ok(_) => won.push(rows),
            lost => refused("the write that lost", &LOSSES, lost)?,
        }
    }
    if won.is_empty() { Err(broke("writes at once", "a winner", "only errors")) } else { Ok(won) }
}

async fn appends(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let before = place.filled(Some(OLD)).await?;
    let inputs = [place.sampler.rows(30..50)?, place.sampler.rows(50..70)?];
    let ended = race(&place, place.append(&inputs[0]), place.append(&inputs[1])).await?;
    let expected = winners(ended, inputs)?.iter().try_fold(before, |all, rows| both(&all, rows))?;
    place.holds("after both", &expected).await
}

async fn many_writers(lab: &Lab) -> Checked {
    const WRITERS: usize = 4;
    let place = lab.table().await?;
    let mut expected = place.sampler.rows(0..0)?;
    for round in 0..8 {
        let mut writes = Vec::new();
        for first in (0..WRITERS).map(|writer| 3 * (round * WRITERS + writer)) {
            let rows = place.sampler.rows(first..first + 3)?;
            writes.push((place.append(&rows).start(), rows));
        }
        let ready = join_all(writes.iter_mut().map(|(write, _)| write.until_commit()));
        let _ = tokio::time::timeout(HEAD_START / 5, ready).await;
        let (writes, inputs): (Vec<_>, Vec<_>) = writes.into_iter().unzip();
        for rows in winners(join_all(writes.into_iter().map(Writing::end)).await, inputs)? {
            expected = both(&expected, &rows)?;
        }
    }
    place.holds("after all", &expected).await
}

async fn same_key(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let inputs = [place.sampler.rows(0..20)?, place.sampler.version(19..40, 1)?];
    let ended = race(&place, place.append(&inputs[0]), place.append(&inputs[1])).await?;
    match &winners(ended, inputs)?[..] {
        [winner] => place.holds("after both", winner).await,
        _ => Err(broke("two appends of one key", "one error", "two successes")),
    }
}

async fn overwrites(lab: &Lab) -> Checked {
    for count in [OLD, 0] {
        let place = lab.table().await?;
        place.filled(Some(count)).await?;
        let inputs = [place.sampler.rows(30..50)?, place.sampler.rows(50..75)?];
        let overwrite = |rows| place.job(Kind::Rows(Mode::Overwrite(None)), rows);
        let ended = race(&place, overwrite(&inputs[0]), overwrite(&inputs[1])).await?;
        let (won, found) = (winners(ended, inputs)?, place.rows().await?.num_rows());
        let last = won.iter().find(|rows| rows.num_rows() == found).unwrap_or(&won[0]);
        place.holds(format!("after two overwrites of {count} rows"), last).await?;
    }
    Ok(())
}

async fn lost_update(lab: &Lab) -> Checked {
    use Claim::*;
    if ![Upsert, Replace, Overwrite, OverwriteWhere, RowChanges].iter().any(|kind| lab.has(*kind)) {
        return skip("no write that changes stored rows is claimed");
    }
    scenario::for_each(lab, async |Scenario { place, job, before, after }| {
        if matches!(job.kind(), Kind::Rows(Mode::Append) | Kind::NextEpoch) {
            return Ok(());
        }
        let stale = place.load().await?;
        stale.scan().collect().await?;
        // Each kind of write meets a change that it would undo.
        let newer = match job.kind() {
            Kind::Rows(Mode::Overwrite(_)) => {
                let added = place.sampler.rows(100..100 + OLD)?;
                place.fill(&added).await?;
                added
            }
            Kind::Rows(mode) => {
                let changed = place.sampler.version(0..OLD, 2)?;
                place.job(Kind::Rows(mode.clone()), &changed).run().await?;
                changed
            }
            _ => {
                let changed = place.sampler.version(0..OLD, 2)?;
                let edit = (connector_sdk::write::Change::Update, &before, &changed);
                scenario::changes(&place, &[edit]).await?.run().await?;
                changed
            }
        };
        let current = place.rows().await?;
        let case = "a write through a table that was read before another changed it";
        match job.through(&stale).run().await {
            Ok(_) => {
                let (kept, allowed) = (Lines::of(&newer), Lines::of(&both(&after, &newer)?));
                Lines::of(&place.rows().await?).between(case, &kept, &allowed)
            }
            lost => {
                refused(case, &[ErrorKind::Conflict], lost).and(place.holds(case, &current).await)
            }
        }
    })
    .await
}

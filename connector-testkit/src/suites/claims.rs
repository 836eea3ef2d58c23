//! The connector offers just the capabilities that its fixture lists.

use connector_sdk::write::{self, Mode};
use connector_sdk::{Context, ErrorKind, Key, Result, TableDefinition};

use super::{reports, scenario};
use crate::lab::{Lab, Reading};
use crate::outcome::{Checked, During, broke, refused, skip, unless_skipped};
use crate::{Check, Claim};

pub(super) const SUITE: &str = "claims";
const CONTRACT: &str = "A capability that is claimed is offered. One that is not is refused as \
                        Unsupported, so that none goes unchecked";

pub(super) fn checks() -> Vec<Check> {
    use Claim::*;
    // These have no offer to look at, and are known only by what they do.
    let unseen = [OtherProcesses, Snapshot, Atomic, ExactlyOnce, CloseEstimates];
    let seen = Claim::ALL.iter().filter(|claim| !unseen.contains(claim));
    seen.map(|&claim| {
        Check::new(SUITE, claim.name(), &[], CONTRACT, move |lab| Box::pin(agrees(lab, claim)))
    })
    .collect()
}

async fn agrees(lab: &Lab, claim: Claim) -> Checked {
    let case = format!("Claim::{claim:?}");
    match (lab.has(claim), is_offered(lab, claim).await.during(&case)?) {
        (true, false) => Err(broke(case, "an offer, as claimed", "none")),
        (false, true) => Err(broke(case, "a refusal, as it is not claimed", "an offer")),
        _ => Ok(()),
    }
}

async fn is_offered(lab: &Lab, claim: Claim) -> Checked<bool> {
    use Claim::*;
    let place = lab.table().await?;
    let table = place.load().await?;
    let builder = table.reads().map(|reads| reads.scan_builder());
    let catalog = place.catalog.as_ref();
    let writes = async |mode| taken(write::plan(table.as_ref(), &place.schema, mode, false).await);
    let defines = lab.shares_a_catalog();
    Ok(match claim {
        Read => builder.is_some(),
        Filters => builder.is_some_and(|mut builder| builder.filters().is_some()),
        Columns => builder.is_some_and(|mut builder| builder.columns().is_some()),
        Limit => builder.is_some_and(|mut builder| builder.limit().is_some()),
        Aggregate => builder.is_some_and(|mut builder| builder.aggregate().is_some()),
        TopN => builder.is_some_and(|mut builder| builder.top_n().is_some()),
        Statistics | Ordering if builder.is_none() => false,
        Statistics => {
            place.filled(None).await?;
            let reading = Reading::whole(&place.load().await?).await?;
            reading.scan.estimated_rows().is_some()
        }
        Ordering => reports::reports_an_order(&place).await?,
        Append => writes(Mode::Append).await?,
        Upsert => writes(Mode::Upsert).await?,
        Replace => writes(Mode::Replace).await?,
        Overwrite => writes(Mode::Overwrite(None)).await?,
        OverwriteWhere => !scenario::overwrite_filters(&place).await?.is_empty(),
        RowChanges => table.row_changes().is_some(),
        Streaming => table.streaming_writes().is_some(),
        Retries => {
            let may_retry = std::cell::Cell::new(false);
            let probed = scenario::for_each(lab, async |scenario| {
                let (ended, seen) = scenario.job.watch().await;
                ended?;
                may_retry.set(may_retry.get() || seen.may_retry);
                Ok(())
            });
            unless_skipped(probed.await)?;
            may_retry.get()
        }
        JointWrites => match catalog {
            Some(catalog) => catalog.begin(&Context::default()).await?.joint_writes().is_some(),
            None => false,
        },
        Ddl => catalog.is_some_and(|catalog| catalog.ddl().is_some()),
        Dialect => catalog.is_some_and(|catalog| catalog.dialect().is_some()),
        Authorizer => catalog.is_some_and(|catalog| catalog.authorizer().is_some()),
        Namespaces if lab.has(Ddl) => {
            taken(lab.ddl().await?.create_namespace(&lab.new_namespace()).await)?
        }
        Namespaces => false,
        PrimaryKeys if defines => {
            let primary_key = vec![place.schema.field(0).name().clone()];
            creates(lab, TableDefinition { primary_key, ..lab.plain() }).await?
        }
        PrimaryKeys => !table.primary_key().is_empty(),
        UniqueKeys if defines => {
            let columns = vec![place.schema.field(0).name().clone()];
            let keys = vec![Key { name: None, columns, unique: true }];
            creates(lab, TableDefinition { keys, ..lab.plain() }).await?
        }
        _ => return skip("only DDL would show it"),
    })
}

/// Whether a call succeeded. The only other answer allowed is `Unsupported`.
fn taken<T>(result: Result<T>) -> Checked<bool> {
    let is_taken = result.is_ok();
    if !is_taken {
        refused("", &[ErrorKind::Unsupported], result)?;
    }
    Ok(is_taken)
}

async fn creates(lab: &Lab, definition: TableDefinition) -> Checked<bool> {
    taken(lab.ddl().await?.create_table(&lab.new_name("t").await?, &definition).await)
}

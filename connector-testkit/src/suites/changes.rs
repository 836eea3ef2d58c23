//! Inserting, updating and deleting single rows.

use connector_sdk::write::Change::{Delete, Insert, Update};
use connector_sdk::{ErrorKind, Scalar};

use super::rivals::race;
use super::scenario::{OLD, Scenario, changes};
use crate::Claim;
use crate::data::{after, both, replaced};
use crate::lab::Lab;
use crate::outcome::{Checked, broke, refused, skip};

suite! { "changes":
    mixed [RowChanges] "Inserts, updates and deletes in one write each reach just the row that they name",
    delete [RowChanges] "A write of deletes alone needs no new values",
    some_columns [RowChanges] "An update keeps the columns that get no new value",
    new_keys [PrimaryKeys, RowChanges] "An update may move a row to a free key. A taken one is a Duplicate error",
    not_null [RowChanges] "The writer refuses NULL in a column that is not nullable",
    same_row [RowChanges] "Of two transactions that change one row, the second to commit is a Conflict error",
}

async fn mixed(lab: &Lab) -> Checked {
    let scenario = Scenario::of(lab, Claim::RowChanges).await?;
    scenario.completes("after the changes", scenario.job.clone()).await
}

async fn delete(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let rows = place.filled(Some(OLD)).await?;
    let gone = rows.slice(0, 10);
    changes(&place, &[(Delete, &gone, &gone.project(&[])?)]).await?.run().await?;
    place.holds("after the deletes", &after(&rows, 10)).await
}

async fn some_columns(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let (old, new) = (place.filled(Some(OLD)).await?, place.sampler.version(0..OLD, 1)?);
    let Some(column) = (0..old.num_columns()).find(|column| !place.sampler.is_key(*column)) else {
        return skip("every column is in the key");
    };
    changes(&place, &[(Update, &old, &new.project(&[column])?)]).await?.run().await?;
    let case = format!("after an update of {}", place.schema.field(column).name());
    place.holds(case, &replaced(&old, column, new.column(column).clone())?).await
}

async fn new_keys(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let (old, moved) = (place.filled(Some(OLD)).await?, place.sampler.rows(100..110)?);
    changes(&place, &[(Update, &old.slice(0, 10), &moved)]).await?.run().await?;
    let expected = both(&moved, &after(&old, 10))?;
    place.holds("after an update of keys", &expected).await?;
    let taken = place.sampler.version(20..21, 1)?;
    for change in [Update, Insert] {
        let (case, edit) =
            (format!("{change:?} to a taken key"), (change, &old.slice(10, 1), &taken));
        refused(&case, &[ErrorKind::Duplicate], changes(&place, &[edit]).await?.run().await)?;
        place.holds(case, &expected).await?;
    }
    Ok(())
}

async fn not_null(lab: &Lab) -> Checked {
    let columns = lab.columns().into_iter().take(1).map(|field| field.with_nullable(false));
    let place = lab.table_of(&lab.define(columns)).await?;
    let Some(column) = place.schema.fields().iter().rposition(|field| !field.is_nullable()) else {
        return skip("every column takes NULL");
    };
    let (old, field) = (place.filled(Some(3)).await?, place.schema.field(column));
    let null = place.row_with(0, column, &Scalar::null(field.data_type()))?.project(&[column])?;
    let update = changes(&place, &[(Update, &old.slice(0, 1), &null)]).await?;
    let case = format!("an update of {} to NULL", field.name());
    refused(&case, &[ErrorKind::Invalid], update.run().await)?;
    place.holds(case, &old).await
}

async fn same_row(lab: &Lab) -> Checked {
    for change in [Update, Delete] {
        let place = lab.table().await?;
        let old = place.filled(Some(OLD)).await?;
        let (row, rest) = (old.slice(0, 1), after(&old, 1));
        let values = [place.sampler.version(0..1, 1)?, place.sampler.version(0..1, 2)?];
        let first = changes(&place, &[(Update, &row, &values[0])]).await?;
        let second = changes(&place, &[(change, &row, &values[1])]).await?;
        let case = format!("Update and {change:?} of one row");
        let (lost, expected) = match race(&place, first, second).await? {
            [Ok(_), Ok(_)] => return Err(broke(case, "a Conflict error", "two successes")),
            [Ok(_), lost] => (lost, both(&values[0], &rest)?),
            [lost, won] if change == Delete => (lost, won.map(|_| rest)?),
            [lost, won] => (lost, won.and(both(&values[1], &rest))?),
        };
        refused(&case, &[ErrorKind::Conflict], lost)?;
        place.holds(case, &expected).await?;
    }
    Ok(())
}

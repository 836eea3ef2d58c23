//! What each write mode does to the rows that a table has.

use connector_sdk::arrow::array::{RecordBatch, UInt32Array, new_null_array};
use connector_sdk::arrow::compute::{concat, take_record_batch};
use connector_sdk::write::{Absent, Change, Mode};
use connector_sdk::{ErrorKind, Scalar, Table};

use super::scenario::{self, OLD, Scenario, overwrite_filters, survivors};
use crate::Claim;
use crate::data::{after, both, replaced};
use crate::lab::{Kind, Lab, Place};
use crate::outcome::{Checked, During, equal, refused, skip};

suite! { "modes":
    append [Append] "An append adds its rows, and keeps the others",
    upsert [Upsert] "An upsert adds new keys, and gives old ones the new values",
    upsert_some_columns [Upsert] "An upsert keeps the columns that it was not given",
    replace [Replace] "A replace adds new keys, and puts its rows in place of those with old ones",
    replace_some_columns [Replace] "A replace gives the columns that it was not given their defaults",
    overwrite [Overwrite] "An overwrite leaves just its own rows, even if it has none",
    overwrite_where [OverwriteWhere] "An overwrite deletes just the rows for which its filter is true, not false or NULL",
    keys [PrimaryKeys] "Rows whose keys differ in any way, in any column, are different rows to each kind of write",
    no_rows [] "A write of no rows succeeds, and adds nothing",
}

async fn plainly(lab: &Lab, claim: Claim) -> Checked<Scenario> {
    let scenario = Scenario::of(lab, claim).await?;
    let written = scenario.job.clone().run().await?;
    equal("Written::already_committed", false, written.already_committed)?;
    scenario.place.holds("after the write", &scenario.after).await?;
    scenario.place.restarted().holds("through a new connection", &scenario.after).await?;
    Ok(scenario)
}

async fn append(lab: &Lab) -> Checked {
    plainly(lab, Claim::Append).await?;
    let place = lab.table_of(&lab.keyless().await?.unwrap_or_else(|| lab.plain())).await?;
    if place.primary_key.is_empty() {
        let rows = place.filled(Some(OLD)).await?;
        place.append(&rows).run().await?;
        place.holds("the same rows again, in a table with no key", &both(&rows, &rows)?).await?;
    }
    Ok(())
}

async fn upsert(lab: &Lab) -> Checked {
    plainly(lab, Claim::Upsert).await.map(drop)
}

async fn replace(lab: &Lab) -> Checked {
    plainly(lab, Claim::Replace).await.map(drop)
}

async fn upsert_some_columns(lab: &Lab) -> Checked {
    some_columns(lab, Mode::Upsert).await
}

async fn replace_some_columns(lab: &Lab) -> Checked {
    some_columns(lab, Mode::Replace).await
}

/// The last column that is in no key and has a default, and that default.
fn optional_column(place: &Place, table: &dyn Table) -> Checked<(usize, Scalar)> {
    for (column, field) in place.schema.fields().iter().enumerate().rev() {
        if let (false, Absent::Default(value)) =
            (place.sampler.is_key(column), table.assignment(field).absent)
        {
            return Ok((column, value.cast(field.data_type())?));
        }
    }
    skip("no column may be left out")
}

async fn some_columns(lab: &Lab, mode: Mode) -> Checked {
    let place = lab.table().await?;
    let (left_out, default) = optional_column(&place, place.load().await?.as_ref())?;
    let (before, new) = (place.filled(Some(OLD)).await?, place.sampler.version(0..OLD + 6, 1)?);
    let mut given = new.clone();
    given.remove_column(left_out);
    place.job(Kind::Rows(mode.clone()), &given).run().await?;

    let defaults = |rows| default.repeat(rows);
    let old = if mode == Mode::Upsert { before.column(left_out).clone() } else { defaults(OLD)? };
    let expected = replaced(&new, left_out, concat(&[&old, &defaults(6)?])?)?;
    let case = format!("after a write without {}", place.schema.field(left_out).name());
    place.holds(case, &expected).await?;

    // NULL that is given is a value like any other.
    if place.schema.field(left_out).is_nullable() {
        let nulls = replaced(&new, left_out, new_null_array(default.data_type(), new.num_rows()))?;
        place.job(Kind::Rows(mode), &nulls).run().await?;
        place.holds("after a write of NULLs", &nulls).await?;
    }
    Ok(())
}

async fn overwrite(lab: &Lab) -> Checked {
    let Scenario { place, before, .. } = plainly(lab, Claim::Overwrite).await?;
    let none = after(&before, OLD);
    place.job(Kind::Rows(Mode::Overwrite(None)), &none).run().await?;
    place.holds("after an overwrite with no rows", &none).await
}

async fn overwrite_where(lab: &Lab) -> Checked {
    let Scenario { place, .. } = plainly(lab, Claim::OverwriteWhere).await?;
    for filter in overwrite_filters(&place).await? {
        let place = lab.table().await?;
        let (before, new) = (place.filled(Some(OLD)).await?, place.sampler.rows(OLD..OLD + 6)?);
        let case = format!("after an overwrite where {filter}");
        let expected = both(&survivors(&filter, &before)?, &new)?;
        place.job(Kind::Rows(Mode::Overwrite(Some(filter))), &new).run().await.during(&case)?;
        place.holds(case, &expected).await?;
    }
    Ok(())
}

async fn keys(lab: &Lab) -> Checked {
    let modes = [
        (Claim::Append, Mode::Append),
        (Claim::Upsert, Mode::Upsert),
        (Claim::Replace, Mode::Replace),
    ];
    let modes: Vec<_> = modes.into_iter().filter(|(claim, _)| lab.has(*claim)).collect();
    if modes.is_empty() && !lab.has(Claim::RowChanges) {
        return skip("no write by key is claimed");
    }
    for definition in [lab.plain()].into_iter().chain(lab.keyed().await?) {
        for (_, mode) in &modes {
            let place = lab.table_of(&definition).await?;
            let case = format!("{mode:?} by the key ({})", place.primary_key.join(", "));
            write_neighbours(&place, mode).await.during(case)?;
        }
        if lab.has(Claim::RowChanges) {
            let place = lab.table_of(&definition).await?;
            let [gone, kept] = alternate(&place.filled(None).await?)?;
            scenario::changes(&place, &[(Change::Delete, &gone, &gone.project(&[])?)])
                .await?
                .run()
                .await?;
            place
                .holds(
                    format!("after deletes by the key ({})", place.primary_key.join(", ")),
                    &kept,
                )
                .await?;
        }
    }
    Ok(())
}

/// Every other row, and the rest. Keys that are nearly the same are next to each other.
fn alternate(rows: &RecordBatch) -> Checked<[RecordBatch; 2]> {
    let from = |first| (first..rows.num_rows() as u32).step_by(2).collect::<UInt32Array>();
    Ok([take_record_batch(rows, &from(0))?, take_record_batch(rows, &from(1))?])
}

async fn write_neighbours(place: &Place, mode: &Mode) -> Checked {
    let write = |rows| place.job(Kind::Rows(mode.clone()), rows).run();
    let all = 0..place.sampler.enough();
    let [first, second] = alternate(&place.sampler.rows(all.clone())?)?;
    write(&first).await?;
    write(&second).await?;
    place.holds("after writes of keys that differ", &both(&first, &second)?).await?;
    let [again, _] = alternate(&place.sampler.version(all, 1)?)?;
    if *mode == Mode::Append {
        return refused("stored keys", &[ErrorKind::Duplicate], write(&again).await);
    }
    write(&again).await?;
    place.holds("after a write of stored keys", &both(&again, &second)?).await
}

async fn no_rows(lab: &Lab) -> Checked {
    scenario::for_each(lab, async |Scenario { place, job, before, .. }| {
        let expected = match job.kind() {
            Kind::Rows(Mode::Overwrite(Some(filter))) => survivors(filter, &before)?,
            Kind::Rows(Mode::Overwrite(None)) => after(&before, OLD),
            _ => before,
        };
        job.without_rows().run().await?;
        place.holds("after the write", &expected).await
    })
    .await
}

//! For each kind of write: a table, a write to it, and what the table must then hold.

use std::sync::Arc;

use connector_sdk::arrow::array::{
    Array, ArrayRef, AsArray, RecordBatch, UInt8Array, new_null_array,
};
use connector_sdk::arrow::compute::filter_record_batch;
use connector_sdk::expr::{Expr, col, lit};
use connector_sdk::write::{Change, Mode};
use connector_sdk::{Result, Scalar, eval, find_column};

use crate::Claim;
use crate::data::{after, both, values};
use crate::lab::{Job, Kind, Lab, Place};
use crate::outcome::{Checked, During, broke, skip};

/// How many rows the table has before the write.
pub(super) const OLD: usize = 24;

pub(super) struct Scenario {
    pub place: Place,
    pub job: Job,
    pub before: RecordBatch,
    pub after: RecordBatch,
}

/// Runs `check` on a scenario of each kind of write that is claimed.
pub(super) async fn for_each(lab: &Lab, check: impl AsyncFn(Scenario) -> Checked) -> Checked {
    use Claim::*;
    let kinds = [Append, Upsert, Replace, Overwrite, OverwriteWhere, RowChanges, Streaming];
    if !kinds.iter().any(|kind| lab.has(*kind)) {
        return skip("no write is claimed");
    }
    for kind in kinds.into_iter().filter(|kind| lab.has(*kind)) {
        check(Scenario::of(lab, kind).await?).await.during(format!("{kind:?}"))?;
    }
    if lab.has(Append)
        && let Some(keyless) = lab.keyless().await?
    {
        let scenario = Scenario::in_table(lab.table_of(&keyless).await?, Append).await?;
        check(scenario).await.during("Append, with no primary key")?;
    }
    Ok(())
}

impl Scenario {
    pub async fn of(lab: &Lab, claim: Claim) -> Checked<Self> {
        if lab.needs_rows().is_err() {
            return Err(broke(
                "Claims::known_rows",
                "a table that never changes",
                format!("{claim:?}"),
            ));
        }
        Self::in_table(lab.table().await?, claim).await
    }

    async fn in_table(place: Place, claim: Claim) -> Checked<Self> {
        let before = place.filled(Some(OLD)).await?;
        let new = place.sampler.rows(OLD..2 * OLD)?;
        let (job, after) = match claim {
            Claim::Upsert | Claim::Replace => {
                let mode = if claim == Claim::Upsert { Mode::Upsert } else { Mode::Replace };
                let rows = place.sampler.version(OLD / 2..2 * OLD, 1)?;
                (place.job(Kind::Rows(mode), &rows), both(&before.slice(0, OLD / 2), &rows)?)
            }
            Claim::Overwrite => {
                let rows = place.sampler.version(OLD / 2..2 * OLD, 1)?;
                (place.job(Kind::Rows(Mode::Overwrite(None)), &rows), rows)
            }
            Claim::OverwriteWhere => {
                let filter = overwrite_filters(&place).await?.into_iter().next();
                let filter =
                    filter.ok_or_else(|| broke("overwrite", "a filter that is taken", "none"))?;
                let after = both(&survivors(&filter, &before)?, &new)?;
                (place.job(Kind::Rows(Mode::Overwrite(Some(filter))), &new), after)
            }
            Claim::RowChanges => {
                let updated = place.sampler.version(4..12, 1)?;
                let edits = [
                    (Change::Delete, &before.slice(0, 4), &new.slice(0, 4)),
                    (Change::Update, &before.slice(4, 8), &updated),
                    (Change::Insert, &new, &new),
                ];
                (changes(&place, &edits).await?, both(&both(&updated, &after(&before, 12))?, &new)?)
            }
            Claim::Streaming => (place.job(Kind::NextEpoch, &new), both(&before, &new)?),
            _ => (place.append(&new), both(&before, &new)?),
        };
        Ok(Self { place, job, before, after })
    }

    /// Requires the write to succeed now, and to do what it should.
    pub async fn completes(&self, case: &str, job: Job) -> Checked {
        job.run().await.during(case)?;
        self.place.holds(case, &self.after).await
    }
}

/// Filters that the table takes for an overwrite. Those that are NULL for some rows come first.
pub(super) async fn overwrite_filters(place: &Place) -> Checked<Vec<Expr>> {
    let table = place.load().await?;
    let Some(writes) = table.batch_writes() else { return Ok(Vec::new()) };
    let (rows, mut filters) = (place.sampler.rows(2..4)?, Vec::new());
    for (field, values) in place.schema.fields().iter().zip(rows.columns()).rev() {
        if values::is_comparable(field.data_type()) {
            let value = Scalar::at(values, usize::from(values.is_null(0)))?;
            let (c, v) = (|| col(field.name()), || lit(value.clone()));
            let forms = [
                c().not_eq(v()),
                c().eq(v()),
                c().lt(v()),
                c().lt_eq(v()),
                c().gt(v()),
                c().gt_eq(v()),
            ];
            let more =
                [c().is_null(), c().is_in([value.clone()]), c().gt_eq(v()).and(c().lt_eq(v()))];
            for filter in forms.into_iter().chain(more) {
                filters.push(filter.bind_filter(&place.schema)?);
            }
        }
    }
    filters.retain(|filter| writes.offers(&Mode::Overwrite(Some(filter.clone()))));
    Ok(filters)
}

/// The rows for which `filter` is false or NULL.
pub(super) fn survivors(filter: &Expr, rows: &RecordBatch) -> Result<RecordBatch> {
    let goes = eval::evaluate(filter, rows)?;
    let stays = goes.as_boolean().iter().map(|goes| Some(goes != Some(true)));
    Ok(filter_record_batch(rows, &stays.collect())?)
}

/// A write of row changes. Each edit has the old rows and the new values, which all have the same
/// columns. An insert passes over the first, and a delete over the second.
pub(super) async fn changes(
    place: &Place,
    edits: &[(Change, &RecordBatch, &RecordBatch)],
) -> Checked<Job> {
    let table = place.load().await?;
    let row_id = table.row_changes().ok_or_else(|| broke("", "row changes", "no offer"))?.row_id();
    let mut batches = Vec::new();
    for (change, old, new) in edits {
        let unless = |blank: Change, values: &ArrayRef| match *change == blank {
            true => new_null_array(values.data_type(), values.len()),
            false => values.clone(),
        };
        let mut columns =
            vec![Arc::new(UInt8Array::from_value(*change as u8, old.num_rows())) as _];
        for name in &row_id {
            columns
                .push(unless(Change::Insert, old.column(find_column(old.schema_ref(), name)?.0)));
        }
        columns.extend(new.columns().iter().map(|values| unless(Change::Delete, values)));
        let named =
            columns.into_iter().enumerate().map(|(n, values)| (n.to_string(), values, true));
        batches.push(RecordBatch::try_from_iter_with_nullable(named)?);
    }
    let rows = batches.iter().skip(1).try_fold(batches[0].clone(), |all, more| both(&all, more))?;
    Ok(place.job(Kind::Changes(edits[0].2.schema()), &rows))
}

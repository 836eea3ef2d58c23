//! A table whose rows are known, and constants to query it with.

use std::sync::Arc;

use connector_sdk::arrow::array::RecordBatch;
use connector_sdk::expr::{Unbound, col};
use connector_sdk::{Scalar, Table, TableDefinition};
use fastrand::Rng;

use crate::data::values;
use crate::lab::{Lab, Place};
use crate::outcome::Checked;

const MOST_STORED_CONSTANTS: usize = 32;

#[derive(Clone)]
pub(super) struct Sample {
    pub definition: TableDefinition,
    pub table: Arc<dyn Table>,
    pub rows: RecordBatch,
}

impl Sample {
    /// Each value that the columns hold, several times in a row so that sums overflow.
    pub async fn of_edges(lab: &Lab, definition: TableDefinition) -> Checked<Self> {
        let place = with_extremes(lab, &definition).await?;
        let rows = place.sampler.runs()?;
        Self::in_place(lab, definition, place, rows).await
    }

    pub async fn at_random(lab: &Lab, definition: TableDefinition, rng: &mut Rng) -> Checked<Self> {
        let place = with_extremes(lab, &definition).await?;
        let rows = place.sampler.random(rng.usize(..50), rng)?;
        Self::in_place(lab, definition, place, rows).await
    }

    pub async fn of_first_rows(
        lab: &Lab,
        definition: TableDefinition,
        count: usize,
    ) -> Checked<Self> {
        let place = lab.table_of(&definition).await?;
        let rows = place.filled(Some(count)).await?;
        Ok(Self { definition, table: place.load().await?, rows })
    }

    pub async fn of_rows(
        lab: &Lab,
        definition: TableDefinition,
        rows: RecordBatch,
    ) -> Checked<Self> {
        let place = lab.table_of(&definition).await?;
        Self::in_place(lab, definition, place, rows).await
    }

    async fn in_place(
        lab: &Lab,
        definition: TableDefinition,
        place: Place,
        mut rows: RecordBatch,
    ) -> Checked<Self> {
        match lab.needs_rows() {
            Ok(()) => place.fill(&rows).await?,
            Err(_) => rows = place.filled(None).await?,
        }
        Ok(Self { definition, table: place.load().await?, rows })
    }

    /// The columns that expressions can compare.
    pub fn comparable(&self) -> Vec<usize> {
        let columns = 0..self.rows.num_columns();
        columns
            .filter(|column| values::is_comparable(self.rows.column(*column).data_type()))
            .collect()
    }

    pub fn column(&self, column: usize) -> Unbound {
        col(self.rows.schema_ref().field(column).name())
    }

    /// Some of the column's own values.
    pub fn stored(&self, column: usize) -> Vec<Scalar> {
        let mut distinct = Vec::new();
        for value in values::scalars(self.rows.column(column)) {
            if distinct.len() < MOST_STORED_CONSTANTS
                && !value.value().is_null()
                && !distinct.contains(&value)
            {
                distinct.push(value);
            }
        }
        distinct
    }

    /// Those, then values that it may not be able to hold, and last NULL.
    pub fn constants(&self, column: usize) -> Vec<Scalar> {
        let data_type = self.rows.column(column).data_type();
        let others = [values::neighbours(data_type), values::short_extremes(data_type)].concat();
        [self.stored(column), others, vec![Scalar::null(data_type)]].concat()
    }
}

/// An empty table whose sampler also gives NaN and the like, where another table took them.
async fn with_extremes(lab: &Lab, definition: &TableDefinition) -> Checked<Place> {
    let mut place = lab.table_of(definition).await?;
    let has_some = |column| !place.extremes_for(column).is_empty();
    if lab.needs_rows().is_ok() && (0..place.schema.fields().len()).any(has_some) {
        for (column, value) in lab.table_of(definition).await?.held_extremes().await? {
            place.sampler.admit(column, value.array())?;
        }
    }
    Ok(place)
}

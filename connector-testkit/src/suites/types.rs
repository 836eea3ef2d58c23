//! Values come back as they were written.

use connector_sdk::ErrorKind::{Invalid, Unsupported};
use connector_sdk::arrow::array::{ArrayRef, RecordBatch, new_null_array};
use connector_sdk::arrow::compute::concat;
use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::write::Absent;
use connector_sdk::{FieldExt, Scalar, TableDefinition, eval};

use crate::data::{after, both, replaced, same_rows, values};
use crate::lab::{Lab, Place};
use crate::outcome::{Checked, During, REFUSALS, broke, equal, refused, skip};
use crate::{Check, Claim};

suite! { "types":
    all_columns [] "A row of many types comes back as it was written",
    own_columns [] "Each column's edges come back as they were written. An extreme value does too, or is refused",
    left_out [Append] "A column that a write leaves out gets the default that the table states",
    computed [Append] "A computed column that a write leaves out gets a value, and in a key a new one for each row",
    trimmed [Read] "No value of a column that is marked as trimmed ends in a space",
    not_null [Append] "NULL in a column that is not nullable is refused",
}

const CONTRACT: &str = "Each edge of a claimed type, and NULL, comes back as it was written. An \
                        extreme value does too, or is refused. A type that is not claimed is refused";

/// A check for each type.
pub(super) fn each_type() -> Vec<Check> {
    let each = values::types().into_iter().map(|(name, data_type)| {
        Check::new("types", name, &[], CONTRACT, move |lab| {
            Box::pin(one_type(lab, data_type.clone()))
        })
    });
    each.collect()
}

async fn one_type(lab: &Lab, data_type: DataType) -> Checked {
    lab.needs_definitions()?;
    let field = Field::new("value", data_type.clone(), true);
    let definition = lab.define([field.clone()]);
    if lab.has_type(&data_type) {
        let column = definition.columns.len() - 1;
        return both_ways(lab, &definition, async |place| round_trip(place, column, &field).await)
            .await;
    }
    if !lab.has(Claim::Ddl) {
        return skip(format!("{data_type} is not claimed"));
    }
    let created = lab.ddl().await?.create_table(&lab.new_name("t").await?, &definition).await;
    refused(format!("a column of {data_type}, which is not claimed"), &[Unsupported], created)
}

/// Checks rows that the fixture loads, so that mistakes of the reader and the writer cannot cancel
/// out, and rows that the connector writes.
async fn both_ways(
    lab: &Lab,
    definition: &TableDefinition,
    check: impl AsyncFn(&Place) -> Checked,
) -> Checked {
    let place = lab.table_of(definition).await?;
    check(&place).await?;
    if place.has_spared_the_writer() {
        check(&lab.table_of(definition).await?.self_filled())
            .await
            .during("written by the connector")?;
    }
    Ok(())
}

/// Writes values of `field`'s type to an empty table, and compares them as that type.
async fn round_trip(place: &Place, column: usize, field: &Field) -> Checked {
    let data_type = field.data_type();
    let nulls = new_null_array(data_type, field.is_nullable().into());
    let mut rows = with_values(place, 0, column, concat(&[&values::edges(field)?, &nulls])?)?;
    place.fill(&rows).await?;
    let holds = async |case: &str, rows: &RecordBatch| {
        let stored = place.rows().await.during(case)?;
        let values = eval::cast(stored.column(column), data_type).during(case)?;
        same_rows(case, rows, &replaced(&stored, column, values)?)
    };
    holds(&format!("the edges of {data_type} in {}", field.name()), &rows).await?;
    for extreme in values::extremes(data_type) {
        let shown: String = extreme.to_string().escape_debug().take(40).collect();
        let case = format!("{shown} in {}", field.name());
        let row = with_values(place, rows.num_rows(), column, extreme.array().clone())?;
        match place.add(&row).await? {
            Ok(()) => rows = both(&rows, &row)?,
            refusal => refused(&case, &REFUSALS, refusal)?,
        }
        holds(&case, &rows).await?;
    }
    Ok(())
}

/// Rows from number `first` on, with `values` in `column`.
fn with_values(
    place: &Place,
    first: usize,
    column: usize,
    values: ArrayRef,
) -> Checked<RecordBatch> {
    Ok(replaced(&place.sampler.rows(first..first + values.len())?, column, values)?)
}

async fn all_columns(lab: &Lab) -> Checked {
    lab.needs_rows()?;
    let check = async |place: &Place| {
        place.holds("every column's values", &place.filled(None).await?).await
    };
    both_ways(lab, &lab.define(lab.columns()), check).await
}

async fn own_columns(lab: &Lab) -> Checked {
    lab.needs_rows()?;
    if lab.defines_tables() {
        return skip("each type has a check of its own");
    }
    let place = lab.table().await?;
    let columns = place.schema.fields().iter().enumerate();
    let free: Vec<_> = columns.filter(|(column, _)| place.sampler.is_free(*column)).collect();
    if free.is_empty() {
        return skip("each column is in the key, or has its values from the fixture");
    }
    for (column, field) in free {
        both_ways(lab, &lab.plain(), async |place| round_trip(place, column, field).await).await?;
    }
    Ok(())
}

async fn left_out(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let (table, rows) = (place.load().await?, place.sampler.rows(0..10)?);
    let (mut given, mut expected) = (Vec::new(), rows.clone());
    for (column, field) in place.schema.fields().iter().enumerate() {
        match table.assignment(field).absent {
            Absent::Default(value) if !given.is_empty() && !place.sampler.is_key(column) => {
                expected = replaced(&expected, column, value.cast(field.data_type())?.repeat(10)?)?;
            }
            _ => given.push(column),
        }
    }
    if given.len() == rows.num_columns() {
        return skip("no column has a default");
    }
    given.reverse();
    place.append(&rows.project(&given)?).run().await?;
    place.holds("after a write of the other columns, in another order", &expected).await
}

async fn computed(lab: &Lab) -> Checked {
    let place = lab.table().await?;
    let (table, rows) = (place.load().await?, place.sampler.rows(0..20)?);
    let is_given =
        |column: &usize| table.assignment(place.schema.field(*column)).absent != Absent::Computed;
    let given: Vec<_> = (0..rows.num_columns()).filter(is_given).collect();
    if given.len() == rows.num_columns() || given.is_empty() {
        return skip("no column is computed");
    }
    for half in [rows.slice(0, 10), rows.slice(10, 10)] {
        place.restarted().append(&half.project(&given)?).run().await?;
    }
    let stored = place.rows().await?;
    same_rows("the other columns", &rows.project(&given)?, &stored.project(&given)?)?;
    if place.primary_key.is_empty() {
        Ok(())
    } else {
        equal("the number of distinct keys", 20, place.distinct_keys(&stored)?)
    }
}

async fn trimmed(lab: &Lab) -> Checked {
    let place = lab.table().await?.self_filled();
    let columns =
        (0..place.schema.fields().len()).filter(|at| place.schema.field(*at).is_trimmed());
    let columns: Vec<_> = columns.collect();
    if columns.is_empty() {
        return skip("no column is marked as trimmed");
    }
    let count = place.filled(None).await?.num_rows();
    for (number, column) in (count..).zip(&columns).filter(|_| lab.needs_rows().is_ok()) {
        // The table may trim it or refuse it.
        let _ = place.add(&place.row_with(number, *column, &"z ".into())?).await?;
    }
    let stored = place.rows().await?;
    for column in columns {
        let values = values::scalars(stored.column(column));
        if let Some(padded) = values.iter().find(|it| it.value().to_string().ends_with(' ')) {
            return Err(broke(place.schema.field(column).name(), "no trailing space", padded));
        }
    }
    Ok(())
}

async fn not_null(lab: &Lab) -> Checked {
    let columns = lab.columns().into_iter().take(1).map(|field| field.with_nullable(false));
    let place = lab.table_of(&lab.define(columns)).await?;
    let table = place.load().await?;
    // NULL may ask a computed column for its next value.
    let is_strict =
        |field: &Field| !field.is_nullable() && table.assignment(field).absent != Absent::Computed;
    let Some(column) = place.schema.fields().iter().rposition(|field| is_strict(field)) else {
        return skip("every column takes NULL");
    };
    let field = place.schema.field(column);
    let row = place.row_with(0, column, &Scalar::null(field.data_type()))?;
    refused(format!("NULL in {}", field.name()), &[Invalid], place.append(&row).run().await)?;
    place.holds("after the refusal", &after(&row, 1)).await
}

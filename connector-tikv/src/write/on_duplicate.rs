//! The update of a stored row that a new row has met.

use connector_sdk::arrow::array::ArrayRef;
use connector_sdk::arrow::datatypes::Schema;
use connector_sdk::expr::Expr;
use connector_sdk::write::{Mode, Set};
use connector_sdk::{Result, eval};
use connector_tikv_format::Rows;
use connector_tikv_format::schema::flags;

use super::encoding::Encoding;
use super::spec::NewRows;

/// The offsets of the columns that an update sets.
pub(super) fn assigned(task: &Encoding<'_>, wanted: &NewRows) -> Result<Vec<usize>> {
    let Mode::OnDuplicate(sets) = &wanted.mode else { return Ok(wanted.given.clone()) };
    let mut offsets =
        sets.iter().map(|set| task.rules.offset(&set.column)).collect::<Result<Vec<_>>>()?;
    offsets.retain(|at| !task.rules.columns()[*at].is_generated());
    Ok(offsets)
}

/// Whether an update can change which row a later one meets.
pub(super) fn moves_keys(task: &Encoding<'_>, wanted: &NewRows) -> Result<bool> {
    let (rules, info) = (&task.rules, &task.rules.table.info);
    let mut assigned = assigned(task, wanted)?;
    let is_stamped = |at: &usize| info.columns[*at].field_type.has_flag(flags::ON_UPDATE_NOW);
    assigned.extend((0..info.columns.len()).filter(is_stamped));
    let affected = rules.affected(&assigned);
    let in_indexes = info.indexes.iter().filter(|it| it.is_unique).flat_map(|it| &it.columns);
    let in_handle = info.columns.iter().filter(|column| column.is_in_primary_key());
    let mut keyed = in_indexes.map(|part| part.offset).chain(in_handle.map(|column| column.offset));
    Ok(wanted.mode != Mode::Upsert
        && (rules.affects_partition(&affected) || keyed.any(|at| affected[at])))
}

/// The columns of the `old` rows, once each has met its row of `inserted`.
pub(super) fn assign(
    task: &Encoding<'_>,
    wanted: &NewRows,
    old: &Rows,
    mut inserted: Rows,
) -> Result<Vec<ArrayRef>> {
    let (rules, mut columns) = (&task.rules, old.columns.clone());
    let Mode::OnDuplicate(sets) = &wanted.mode else {
        wanted.given.iter().for_each(|at| columns[*at] = inserted.columns[*at].clone());
        return Ok(columns);
    };
    for Set { column, value } in sets {
        let at = rules.offset(column)?;
        columns[at] = match value {
            _ if rules.columns()[at].is_generated() => continue,
            None => task.default_of(at, old.len())?,
            Some(Expr::Column(field)) if field.name() == column => continue,
            Some(Expr::Column(field)) if Set::inserted_column(field) == Some(column) => {
                inserted.columns[at].clone()
            }
            Some(value) => {
                let (mut fields, mut inputs) = (Vec::new(), Vec::new());
                for field in value.columns() {
                    inputs.push(match Set::inserted_column(field) {
                        Some(name) => rules.values(&mut inserted.columns, rules.offset(name)?)?,
                        None => rules.values(&mut columns, rules.offset(field.name())?)?,
                    });
                    let data_type = inputs[inputs.len() - 1].data_type().clone();
                    fields.push((**field).clone().with_data_type(data_type).with_nullable(true));
                }
                let inputs = eval::batch_of(Schema::new(fields).into(), inputs, old.len())?;
                rules.store(at, eval::evaluate(value, &inputs))?
            }
        };
    }
    Ok(columns)
}

//! Expressions in terms of what rows store. An ENUM or a SET is stored as a number.
//!
//! A condition on just one such column is tried on every value that it can hold, and becomes a
//! list of the numbers that pass. So it has the SDK's meaning, whatever it is, and can use an index.

use std::sync::Arc;

use connector_sdk::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use connector_sdk::arrow::datatypes::{DataType, Field, FieldRef};
use connector_sdk::expr::{Comparison, Expr};
use connector_sdk::{FieldExt, Members, Scalar, eval};
use connector_tikv_format::Form;

use crate::catalog::TikvTable;

/// A SET of more has too many values to try.
const MOST_SET_MEMBERS: usize = 10;

/// The parts that cannot be restated stay as they are.
pub(super) fn stored(expr: &Expr) -> Expr {
    if expr.columns().iter().all(|field| field.members().is_none()) {
        return expr.clone();
    }
    expr.replacing(&|part| match part {
        Expr::Call(function, arguments) if function.name() == eval::NUMBER_OF => {
            let Some(Expr::Column(field)) = arguments.first() else { return None };
            // The empty text would stand for two numbers.
            let (Members::Enum(names) | Members::Set(names)) = field.members()?;
            (!names.contains(&String::new())).then(|| number(field))
        }
        Expr::IsNull(value) if let Expr::Column(field) = &**value => {
            field.members().map(|_| Expr::IsNull(number(field).into()))
        }
        _ if part.data_type().ok()? == DataType::Boolean => tried_on_all(part),
        _ => None,
    })
}

/// The column as a number. It keeps its name, and has no members.
pub(super) fn number(field: &Field) -> Expr {
    Expr::Column(Field::new(field.name(), DataType::UInt64, field.is_nullable()).into())
}

fn tried_on_all(condition: &Expr) -> Option<Expr> {
    let columns = condition.columns();
    let field: &FieldRef =
        columns.first().filter(|first| columns.iter().all(|it| it.name() == first.name()))?;
    let (count, form) = match field.members()? {
        Members::Enum(names) => (names.len() as u64 + 1, Form::Enum(names)),
        Members::Set(names) if names.len() <= MOST_SET_MEMBERS => {
            (1 << names.len(), Form::Set(names))
        }
        Members::Set(_) => return None,
    };
    let numbers: ArrayRef = Arc::new((0..count).map(Some).chain([None]).collect::<UInt64Array>());
    let values = RecordBatch::try_from_iter([(field.name(), form.finish(numbers).ok()?)]).ok()?;
    let mut answers: Vec<_> =
        eval::evaluate(condition, &values).ok()?.as_boolean_opt()?.iter().collect();
    let of_null = answers.pop()?;

    let column = || Box::new(number(field));
    let giving = |wanted: Option<bool>| {
        let listed = (0_u64..).zip(&answers).filter(|(_, answer)| **answer == wanted);
        match listed.map(|(number, _)| number.into()).collect::<Vec<Scalar>>() {
            none if none.is_empty() => {
                Expr::Compare(Comparison::Lt, column(), Expr::Literal(0_u64.into()).into())
            }
            some => Expr::In(column(), some),
        }
    };
    let mut restated = giving(Some(true));
    if answers.contains(&None) {
        let unknown = Expr::Literal(Scalar::null(&DataType::Boolean));
        restated = Expr::Or(restated.into(), Expr::And(giving(None).into(), unknown.into()).into());
    }
    Some(match of_null {
        None => restated,
        Some(true) => Expr::Or(Expr::IsNull(column()).into(), restated.into()),
        Some(false) => Expr::And(Expr::Not(Expr::IsNull(column()).into()).into(), restated.into()),
    })
}

/// A [`stored`] expression for rows that have been read, in which members are text again.
pub(super) fn as_fetched(table: &TikvTable, expr: &Expr) -> Expr {
    expr.replacing(&|part| {
        let Expr::Column(field) = part else { return None };
        Expr::Column(table.field(table.definition.column(field.name()).ok()?).into())
            .numbered()
            .ok()
    })
}

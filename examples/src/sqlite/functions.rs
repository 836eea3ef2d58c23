//! Functions for where SQLite's own mean something else than the SDK's.

use connector_sdk::eval::is_like;
use rusqlite::functions::{Aggregate, Context, FunctionFlags, SqlFnOutput};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};

pub(super) fn register(connection: &Connection) -> Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    // Its LIKE ignores case, and stops at a zero byte.
    connection.create_scalar_function("exact_like", 2, pure, |call| {
        let (text, pattern) = (call.get_raw(0).as_str_or_null()?, call.get_raw(1).as_str()?);
        Ok(text.map(|text| is_like(text, pattern, None)))
    })?;
    connection.create_scalar_function("checked", 3, pure, checked)?;
    connection.create_aggregate_function("exact_sum", 1, pure, ExactSum)
}

/// `checked(value, kind, column)`. Outside a STRICT table any column can hold anything, and a
/// pushed filter or sum would quietly make something of it.
fn checked(call: &mut Context) -> Result<impl SqlFnOutput + use<>> {
    let (value, wanted) = (call.get_raw(0), call.get_raw(1).as_str()?);
    let kind = value.data_type().to_string();
    if value != ValueRef::Null && !kind.eq_ignore_ascii_case(wanted) {
        let message = format!("column {} is {wanted}, but holds {kind}", call.get_raw(2).as_str()?);
        return Err(Error::UserFunctionError(message.into()));
    }
    Ok(call.get_arg(0))
}

/// Its SUM overflows at 64 bits. This gives 128, as a blob that sorts as the number does.
struct ExactSum;

impl Aggregate<Option<i128>, Option<i128>> for ExactSum {
    fn init(&self, _call: &mut Context) -> Result<Option<i128>> {
        Ok(None)
    }

    fn step(&self, call: &mut Context, sum: &mut Option<i128>) -> Result<()> {
        if let Some(value) = call.get::<Option<i64>>(0)? {
            *sum.get_or_insert(0) += i128::from(value);
        }
        Ok(())
    }

    fn finalize(&self, _call: &mut Context, sum: Option<Option<i128>>) -> Result<Option<i128>> {
        Ok(sum.flatten())
    }
}

//! From what TiKV returns to Arrow arrays, a column at a time.
//!
//! Each decoder first finds where every column's values lie, without copying. One shared step then
//! builds the arrays, so that both ways of reading a table give the same answer.

mod array;
mod chunk;
mod form;
mod row;

pub use chunk::ChunkDecoder;
pub use form::Form;
pub use row::RowDecoder;

use serde::{Deserialize, Serialize};

/// What to do with a stored date that is not in the calendar, such as `0000-00-00` or `2020-02-30`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ZeroDates {
    /// Fail, naming the column.
    #[default]
    Error,
    /// Read NULL, even from a NOT NULL column.
    Null,
}

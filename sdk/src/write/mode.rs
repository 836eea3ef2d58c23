//! What a write does where two rows share a unique key.

use arrow::datatypes::Field;
use serde::{Deserialize, Serialize};

use crate::expr::Expr;

/// What happens to the rows that a table already has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Mode {
    /// They stay. A repeated unique key fails the write.
    Append,
    /// One with a new row's key takes that row's given columns, and keeps its others. The key is the
    /// primary one, or if that is not given the first unique key that is.
    Upsert,
    /// Each one that shares a unique key with a new row is deleted.
    Replace,
    /// Those for which the filter is true are deleted, or all if there is none.
    Overwrite(Option<Expr>),
    /// They stay, and a new row that shares a unique key with one is left out.
    Ignore,
    /// The first that shares a unique key with a new row is updated, and the new row is left out.
    /// Each [`Set`] sees the values of those before it.
    OnDuplicate(Vec<Set>),
}

impl Mode {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Upsert => "upsert",
            Self::Replace => "replace",
            Self::Overwrite(_) => "this overwrite",
            Self::Ignore => "INSERT IGNORE",
            Self::OnDuplicate(_) => "ON DUPLICATE KEY UPDATE",
        }
    }
}

/// One assignment of [`Mode::OnDuplicate`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Set {
    /// The column, as the table spells it.
    pub column: String,
    /// Its new value, which may be of another type, or `None` for its default. It reads the stored
    /// row's columns by their names, and the new row's as [`Set::inserted`].
    pub value: Option<Expr>,
}

impl Set {
    const INSERTED: &str = "$new.";

    /// The field that stands for the new row's value in `column`.
    pub fn inserted(column: &Field) -> Field {
        column.clone().with_name(format!("{}{}", Self::INSERTED, column.name()))
    }

    /// The column behind a field that [`Set::inserted`] gave.
    pub fn inserted_column(field: &Field) -> Option<&str> {
        field.name().strip_prefix(Self::INSERTED)
    }
}

/// What happens to rows of one input that share a unique key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Duplicates {
    /// The write fails with a `Duplicate` error that names the key.
    #[default]
    Refused,
    /// Rows take effect one by one, each as if those before it were stored. The input must be one
    /// stream, and small enough to hold.
    InOrder,
    /// A row is left out if one that shares a key with it is greater in this column. NULL is the
    /// least. Rows that tie are an error, unless they are the same in all that was given.
    Greatest(String),
}

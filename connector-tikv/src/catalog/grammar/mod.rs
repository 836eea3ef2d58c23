//! TiDB's CREATE TABLE and ALTER TABLE, both ways: from text to the definition that TiDB would store, and back.
//!
//! Whatever TiDB would refuse is an invalid-input error. Whatever it would accept and this
//! connector cannot honour is an unsupported error that names the clause. Only clauses that have no
//! effect in TiDB either, such as ENGINE, are passed over.

mod alter;
mod charset;
mod check;
mod column;
mod data_type;
mod default;
mod expression;
mod generated;
mod index;
mod lexer;
mod options;
mod outline;
mod partition;
mod quote;
mod restate;
mod show;
mod table;
#[cfg(test)]
mod tests;
mod tokens;

pub use alter::alter_table;
pub use data_type::parse_type;
pub use expression::{Volatile, is_json, parse_expression};
pub use options::parse_database;
pub use outline::{Outline, with_named_checks};
pub use quote::{quote_name, quote_table, quote_text};
pub use show::show_create;
pub use table::parse_table;

use std::fmt::Display;

use connector_tikv_format::schema::Name;
use connector_tikv_format::{Error, Result};

const MAX_NAME_LENGTH: usize = 64;

fn unsupported(what: impl Display) -> Error {
    Error::unsupported(format_args!("{what} is not supported"))
}

/// An error of the SDK's, from an expression or a value in a definition.
fn from_sdk(error: connector_sdk::Error) -> Error {
    match error.kind() {
        connector_sdk::ErrorKind::Unsupported => Error::unsupported(error),
        _ => Error::invalid(error),
    }
}

/// Fails with the first mistake that was made.
fn check_mistakes<const N: usize>(mistakes: [(bool, &str); N]) -> Result<()> {
    mistakes.into_iter().find(|&(made, _)| made).map_or(Ok(()), |(_, it)| Err(Error::invalid(it)))
}

/// Checks the name of a table, column or index; `kind` says which.
fn checked_name(kind: &str, name: &str) -> Result<Name> {
    if name.is_empty() || name.ends_with(' ') {
        return Err(Error::invalid(format_args!("incorrect {kind} name '{name}'")));
    }
    if name.chars().count() > MAX_NAME_LENGTH {
        return Err(Error::invalid(format_args!(
            "{kind} name '{name}' is longer than {MAX_NAME_LENGTH} characters"
        )));
    }
    Ok(Name::new(name))
}

fn checked_comment(comment: String, max_length: usize) -> Result<String> {
    if comment.len() > max_length {
        return Err(Error::invalid(format_args!("a comment is longer than {max_length} bytes")));
    }
    Ok(comment)
}

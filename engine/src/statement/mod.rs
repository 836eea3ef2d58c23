//! One runner for each kind of statement.

mod change;
mod define;
mod insert;
mod plan;
mod query;
mod show;
mod values;

pub(crate) use change::{delete, update};
pub(crate) use define::define;
pub(crate) use insert::insert;
pub(crate) use query::{copy, explain, query};
pub(crate) use show::show;

use connector_sdk::{Error, Result};

/// Refuses the first clause that the statement has and the engine does not.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, clause)) => Err(Error::unsupported(format!("{clause} is not supported"))),
        None => Ok(()),
    }
}

//! One runner for each kind of statement.

mod change;
mod define;
mod insert;
mod plan;
mod query;
mod show;
mod tables;
mod values;

pub(crate) use change::{delete, update};
pub(crate) use define::define;
pub(crate) use insert::insert;
pub(crate) use query::{copy, explain, query};
pub(crate) use show::show;

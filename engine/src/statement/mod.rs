//! One runner for each kind of statement.

mod check;
mod define;
mod explain;
mod plan;
mod query;
mod show;
mod tables;
mod write;

pub(crate) use check::check;
pub(crate) use define::define;
pub(crate) use explain::{Analysis, analyze, explain};
pub(crate) use query::{copy, query};
pub(crate) use show::show;
pub(crate) use write::{delete, insert, merge, update};

//! The statements that add, change and remove rows.

mod change;
mod insert;
mod merge;
mod mode;
mod source;
mod values;

pub(crate) use change::{delete, update};
pub(crate) use insert::insert;
pub(super) use insert::write_rows;
pub(crate) use merge::merge;
pub(super) use source::columns_of;

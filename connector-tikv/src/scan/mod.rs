//! Scans. Filters become key ranges and a coprocessor selection; columns, limits, top-N and partial
//! aggregates go to the coprocessor too. A scan of most of a table's columns with nothing else to
//! push reads raw rows, which costs TiKV less.

mod builder;
mod dag;
mod expr;
mod ranges;
mod reader;

pub(crate) use reader::TikvReader;

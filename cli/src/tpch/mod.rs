//! TPC-H's tables and queries, as the demo and the benchmarks use them.

mod generator;
mod queries;

pub use generator::{TABLES, catalog};
pub use queries::query;
pub(crate) use queries::{cells, check_published};

/// A script that creates database `tpch` and its empty tables.
pub const SCHEMA: &str = include_str!("schema.sql");

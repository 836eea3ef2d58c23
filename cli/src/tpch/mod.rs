//! TPC-H's tables and queries, as the demo and the benchmarks use them.

mod generator;
mod queries;

pub use generator::{TABLES, catalog};
pub(crate) use queries::check_published;
pub use queries::{cells, query};

/// A script that creates database `tpch` and its empty tables.
pub const SCHEMA: &str = include_str!("schema.sql");

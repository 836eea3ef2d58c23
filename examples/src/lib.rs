//! Small whole connectors, each of which passes the testkit, and an application with no engine.

pub mod no_engine;
pub mod parquet_folder;
pub mod planets;
pub mod sqlite;
pub mod tickets;

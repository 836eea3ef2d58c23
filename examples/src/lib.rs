//! Small whole connectors, each of which passes the testkit, and applications with no engine.

pub mod export_and_upsert;
pub mod no_engine;
pub mod parquet_folder;
pub mod planets;
pub mod sqlite;
pub mod tickets;

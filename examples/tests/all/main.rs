//! What is particular to each example, beyond the testkit's checks.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod export_and_upsert;
mod guide;
mod parquet_folder;
mod programs;
mod sqlite;
mod support;
mod tickets;

//! The connector through the SDK, with no engine.
//!
//! The tests in `any_cluster` use the cluster at `PD_ADDRS` if that is set. The others break things
//! on purpose, and so always use an embedded one.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod any_cluster;
mod beside_tidb;
mod bulk_loads;
mod catalog;
mod commits;
mod connections;
mod past_and_replicas;
mod reads;
mod repeats;
mod support;

//! The engine, the connectors and the shell together, through SQL and through the program itself.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod evaluators;
mod files;
mod generated;
mod golden;
mod paths;
mod program;
mod recorded;
mod session;
mod support;
mod work;
mod writes;

//! Small whole connectors and applications. Each is a function here, which the tests run, and
//! `cargo run -p connector-examples` runs them all.

pub mod no_engine;
pub mod squares;

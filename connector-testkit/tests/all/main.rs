//! The SDK's drivers and evaluator, over the memory connector and over small scripted ones.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod driver;
mod harness;
mod helpers;
mod meanings;
mod negotiation;
mod support;
mod writes;

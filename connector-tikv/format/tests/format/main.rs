//! Checks the crate against what real servers stored and answered, and against itself.

#![cfg(test)]

mod chunks;
mod definitions;
mod encoding;
mod properties;
mod recorded;
mod rows;

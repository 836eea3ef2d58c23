//! Tools for testing connectors and their hosts.
//!
//! [`memory`] is the reference connector: it has every capability of the SDK, in as little code as
//! that takes.

pub mod memory;

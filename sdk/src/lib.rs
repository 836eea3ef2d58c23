//! Traits and drivers for connectors that read and write Arrow.

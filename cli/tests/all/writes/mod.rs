//! Writes that a script cannot show: their bytes, their races and their Rust interface.

mod frames;
mod jobs;
mod model;
mod races;
mod recorded;
mod stored;

//! A connector's table in a DataFusion plan.
//!
//! DataFusion plans and optimizes over a bare [`Source`]. Then [`push_down`] moves work from the
//! plan into each source's request, and planning the source negotiates that request for good.

mod aggregate;
mod exec;
mod join_keys;
mod narrow;
mod reuse;
mod rule;
mod source;
mod translate;

pub(crate) use exec::ScanExec;
pub(crate) use join_keys::JoinKeysExec;
pub(crate) use narrow::narrow_probe_sides;
pub(crate) use reuse::share_rows;
pub(crate) use rule::push_down;
pub(crate) use source::Source;
pub(crate) use translate::translate;

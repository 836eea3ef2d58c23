//! The coprocessor: a scan, and the stages that its rows pass through.
//!
//! ```text
//! storage ─▶ scan ─▶ selection, projection, aggregation, top-N, limit ─▶ output
//! ```
//!
//! Rows are pushed through one at a time, in slots that are reused. TiKV works in batches instead,
//! and that shows in where its pages and chunks end, so the runner counts rows as if it did too.
//! Nothing here is shared with the connector's own evaluator: each checks the other.

mod expression;
mod halt;
mod output;
mod plan;
mod runner;
mod scan;
mod stages;
mod value;

pub use runner::handle;

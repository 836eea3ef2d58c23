//! Coprocessor plans and their results (`tipb`).
//!
//! These are proto2 messages. A scalar is an `Option` where TiKV tells "absent" from zero, and
//! plain where it does not.

mod executor;
mod expression;
mod request;

pub use executor::*;
pub use expression::*;
pub use request::*;

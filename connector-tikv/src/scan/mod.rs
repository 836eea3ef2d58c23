//! Scans.
//!
//! | Module | Job |
//! |---|---|
//! | `builder` | Answers the five pushdowns |
//! | `stored` | Restates expressions in terms of what rows store |
//! | `coprocessor` | Translates the work into TiKV's requests |
//! | `plan` | Finds key ranges and partitions, and picks the cheapest path to the rows |
//! | `read` | Reads a partition into Arrow |

mod builder;
mod coprocessor;
mod plan;
mod read;
mod stored;

pub(crate) use read::TikvReader;

//! Writing rows, in one transaction across all writers.
//!
//! ```text
//! rows ─ fill ─ meet stored rows ─ encode ─ by key range, sorted ─ merge ─ prewrite ─ commit ─ finish
//! ```
//!
//! Each row of the input yields whole rows: old ones to delete and new ones to put, with all their
//! index entries. Sorting then gives each key one owner, who sees all that is done to it, and so
//! every duplicate. Nothing is locked until all rows are encoded, so locks are held briefly and a
//! bad value costs no rollback.
//!
//! | Module | Job |
//! |---|---|
//! | `offer` | The SDK's traits, and what is refused before any row is read |
//! | `coordinator`, `pending` | One write's stages, and the transaction that commits it |
//! | `bulk` | The same stages for a new table, with an import in place of locks |
//! | `writer` | Runs a task, and watches for what must end it |
//! | `encoding`, `ids` | From the input to new rows, and from old and new rows to entries |
//! | `greatest`, `clashes`, `on_duplicate`, `changes`, `sweep` | Which rows are old and new, for each kind of write |
//! | `entries`, `merge` | What passes to a key's owner, and what the owner makes of it |

mod bulk;
mod changes;
mod checks;
mod clashes;
mod coordinator;
mod encoding;
mod entries;
mod greatest;
mod ids;
mod merge;
mod offer;
mod on_duplicate;
mod pending;
mod spec;
mod sweep;
mod writer;

pub(crate) use bulk::Staged;
pub(crate) use merge::{duplicate, requests};
pub(crate) use pending::{Pending, spare_key};
pub(crate) use writer::TikvWriter;

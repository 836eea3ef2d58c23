//! The raw keys that TiDB uses.
//!
//! ```text
//! record   t <table id> _r <handle>
//! index    t <table id> _i <index id> <values> [<handle>]
//! meta     m <name> s   or   m <name> h <field>
//! ```
//!
//! A partition takes its table's place, under an id of its own.

mod describe;
pub mod meta;
mod table;

pub use describe::{KeyDescription, describe, describe_entry};
pub(crate) use table::Prefixes;
pub use table::{
    Handle, TableKey, index_prefix, pad_common_handle, record_key, record_key_of, record_prefix,
    table_id, table_prefix,
};

/// The end of the range of keys that begin with `prefix`.
///
/// The result keeps the length of `prefix`, since that is how TiKV recognises a range of one key.
/// A prefix of only 0xFF bytes has no such end, and gives the next key after it.
pub fn prefix_successor(prefix: &[u8]) -> Vec<u8> {
    let mut successor = prefix.to_vec();
    match successor.iter().rposition(|&byte| byte != 0xff) {
        Some(last) => {
            successor[last] += 1;
            successor[last + 1..].fill(0);
        }
        None => successor.push(0),
    }
    successor
}

//! Turning a key and its value into a row.

mod index;
mod table;

use connector_tikv_format::key;
use connector_tikv_format::row::Cell;

pub use index::IndexScan;
pub use table::TableScan;

use super::halt::{Eval, Halt};
use super::value::Slot;

/// The ids of the columns that come from where an entry lies, not from what it holds.
const PARTITION_ID_COLUMN: i64 = -2;
const PHYSICAL_TABLE_ID_COLUMN: i64 = -3;

pub trait Scan {
    /// Fills every slot of `row`.
    fn decode(&mut self, key: &[u8], value: &[u8], row: &mut [Slot]) -> Eval<()>;
}

fn physical_table_id(key: &[u8]) -> Eval<Cell<'static>> {
    key::table_id(key).map(Cell::Handle).ok_or_else(|| Halt::corrupt("a key is in no table"))
}

/// What follows a key's table prefix and its mark: `_r` for a row and `_i` for an index entry.
#[inline]
fn after_mark<'a>(key: &'a [u8], mark: &[u8; 2]) -> Eval<&'a [u8]> {
    let rest = key.get(crate::state::TABLE_PREFIX_LEN..).and_then(|rest| rest.strip_prefix(mark));
    rest.ok_or_else(|| {
        Halt::corrupt(format!("key {} is not of the kind scanned", hex::encode(key)))
    })
}

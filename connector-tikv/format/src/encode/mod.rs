//! From Arrow arrays to the keys and values that TiDB would write.
//!
//! Each column is first encoded whole, in every form that the table needs. Keys and values are then
//! put together by copying those pieces.

mod byte_list;
mod datums;
mod index;
mod key_column;
mod layout;
mod row_columns;
mod table;

pub use key_column::KeyColumn;
pub use table::{Entries, Rows, TableEncoder};

//! The values stored under record and index keys.
//!
//! One table can hold rows of both formats:
//!
//! ```text
//! format 1   (<column id datum> <value datum>)*, or a lone NULL for no columns
//! format 2   0x80 <flags> <value count> <NULL count> <value ids> <NULL ids> <end offsets> <values>
//! ```
//!
//! A column that a row does not mention is in its key, or has the column's origin default.

mod cell;
mod index_value;
mod reader;
mod writer;

pub use cell::Cell;
pub use index_value::IndexValue;
pub use reader::{Cells, Row};
pub use writer::RowWriter;

/// The first byte of a row in format 2.
const FORMAT_2: u8 = 0x80;
/// The flag under which ids and offsets take four bytes, rather than one and two.
const LARGE: u8 = 0x01;

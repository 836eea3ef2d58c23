//! How TiDB lays a table out in TiKV: keys, rows, index entries, types and metadata. No I/O.
//!
//! [`ChunkDecoder`] and [`RowDecoder`] turn what TiKV returns into Arrow arrays, and
//! [`TableEncoder`] turns arrays into the entries that TiDB would write. They stand on:
//!
//! | Module | Job |
//! |---|---|
//! | [`codec`] | Single values: numbers, byte strings, decimals, times and flagged datums |
//! | [`key`] | Record, index and metadata keys |
//! | [`raw`] | Arrays that hold stored values with no loss |
//! | [`row`] | The values stored under record and index keys |
//! | [`schema`] | The definitions of databases, tables, columns and indexes |
//!
//! Encoders append to a `Vec<u8>`. Decoders that take `&mut &[u8]` advance it past what they read.
//! Malformed bytes give an error of kind [`ErrorKind::Corrupt`], never a panic.

pub mod codec;
mod decode;
mod encode;
mod error;
pub mod key;
pub mod raw;
pub mod row;
pub mod schema;

pub use decode::{ChunkDecoder, Form, RowDecoder, ZeroDates};
pub use encode::{Entries, KeyColumn, Rows, TableEncoder};
pub use error::{Error, ErrorKind, Result};

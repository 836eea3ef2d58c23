//! Encodings of single values.
//!
//! A *memcomparable* encoding sorts as bytes in the order of its values, so keys are made of them.
//! Rows use more compact ones.

pub mod bytes;
mod datum;
pub mod decimal;
pub mod json;
pub mod number;
mod time;

pub use datum::{Datum, flag};
pub use decimal::Decimal;
pub use time::{DateTime, TimeKind, duration_text, parse_duration};

use crate::{Error, Result};

/// Cuts `length` bytes off the front of `input`.
#[inline]
pub(crate) fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8]> {
    input.split_off(..length).ok_or_else(truncated)
}

/// Cuts `N` bytes off the front of `input`.
#[inline]
pub(crate) fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    let (head, rest) = input.split_first_chunk().ok_or_else(truncated)?;
    *input = rest;
    Ok(*head)
}

fn truncated() -> Error {
    Error::corrupt("the encoded value ends too early")
}

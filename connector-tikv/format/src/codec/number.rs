//! Integers and floats: memcomparable, as varints, and in the short form of row format 2.

use super::take_array;
use crate::{Error, Result};

const SIGN_BIT: u64 = 1 << 63;

/// Appends a memcomparable signed integer.
#[inline]
pub fn encode_i64(value: i64, out: &mut Vec<u8>) {
    encode_u64(value.cast_unsigned() ^ SIGN_BIT, out);
}

/// Reads a memcomparable signed integer.
#[inline]
pub fn decode_i64(input: &mut &[u8]) -> Result<i64> {
    Ok((decode_u64(input)? ^ SIGN_BIT).cast_signed())
}

/// Appends a memcomparable unsigned integer.
#[inline]
pub fn encode_u64(value: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&value.to_be_bytes());
}

/// Reads a memcomparable unsigned integer.
#[inline]
pub fn decode_u64(input: &mut &[u8]) -> Result<u64> {
    take_array(input).map(u64::from_be_bytes)
}

/// Appends a memcomparable float. Both zeros give the same bytes.
#[inline]
pub fn encode_f64(value: f64, out: &mut Vec<u8>) {
    let bits = value.to_bits();
    encode_u64(if value >= 0.0 { bits | SIGN_BIT } else { !bits }, out);
}

/// Reads a memcomparable float.
#[inline]
pub fn decode_f64(input: &mut &[u8]) -> Result<f64> {
    let bits = decode_u64(input)?;
    Ok(f64::from_bits(if bits & SIGN_BIT == 0 { !bits } else { bits ^ SIGN_BIT }))
}

/// Appends an unsigned varint.
pub fn encode_uvarint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Reads an unsigned varint.
pub fn decode_uvarint(input: &mut &[u8]) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let [byte] = take_array(input)?;
        if shift == 63 && byte > 1 {
            break;
        }
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::corrupt("a varint is wider than 64 bits"))
}

/// Appends a signed (zigzag) varint.
pub fn encode_varint(value: i64, out: &mut Vec<u8>) {
    encode_uvarint(((value << 1) ^ (value >> 63)).cast_unsigned(), out);
}

/// Reads a signed (zigzag) varint.
pub fn decode_varint(input: &mut &[u8]) -> Result<i64> {
    let zigzag = decode_uvarint(input)?;
    Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
}

/// Appends a signed integer in the fewest of 1, 2, 4 or 8 little-endian bytes.
#[inline]
pub fn encode_short_i64(value: i64, out: &mut Vec<u8>) {
    if let Ok(value) = i8::try_from(value) {
        out.extend_from_slice(&value.to_le_bytes());
    } else if let Ok(value) = i16::try_from(value) {
        out.extend_from_slice(&value.to_le_bytes());
    } else if let Ok(value) = i32::try_from(value) {
        out.extend_from_slice(&value.to_le_bytes());
    } else {
        out.extend_from_slice(&value.to_le_bytes());
    }
}

/// Reads the whole of `bytes` as written by [`encode_short_i64`].
#[inline]
pub fn decode_short_i64(bytes: &[u8]) -> Result<i64> {
    let value = decode_short_u64(bytes)?.cast_signed();
    let spare_bits = 64 - 8 * bytes.len();
    Ok(value << spare_bits >> spare_bits)
}

/// Appends an unsigned integer in the fewest of 1, 2, 4 or 8 little-endian bytes.
#[inline]
pub fn encode_short_u64(value: u64, out: &mut Vec<u8>) {
    if let Ok(value) = u8::try_from(value) {
        out.push(value);
    } else if let Ok(value) = u16::try_from(value) {
        out.extend_from_slice(&value.to_le_bytes());
    } else if let Ok(value) = u32::try_from(value) {
        out.extend_from_slice(&value.to_le_bytes());
    } else {
        out.extend_from_slice(&value.to_le_bytes());
    }
}

/// Reads the whole of `bytes` as written by [`encode_short_u64`].
#[inline]
pub fn decode_short_u64(bytes: &[u8]) -> Result<u64> {
    match *bytes {
        [a] => Ok(a.into()),
        [a, b] => Ok(u16::from_le_bytes([a, b]).into()),
        [a, b, c, d] => Ok(u32::from_le_bytes([a, b, c, d]).into()),
        [a, b, c, d, e, f, g, h] => Ok(u64::from_le_bytes([a, b, c, d, e, f, g, h])),
        _ => Err(Error::corrupt(format_args!("an integer takes {} bytes", bytes.len()))),
    }
}

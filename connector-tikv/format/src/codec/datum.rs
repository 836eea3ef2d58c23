//! Values that carry their encoding in a leading flag byte.

use std::borrow::Cow;

use super::{Decimal, bytes, decimal, json, number, take, take_array};
use crate::{Error, Result};

/// The first byte of an encoded [`Datum`].
pub mod flag {
    /// NULL, which sorts first.
    pub const NULL: u8 = 0x00;
    /// A memcomparable string. Alone, it is a bound between NULL and every other value.
    pub const BYTES: u8 = 0x01;
    /// A string after its length.
    pub const COMPACT_BYTES: u8 = 0x02;
    /// A memcomparable signed integer.
    pub const INT: u8 = 0x03;
    /// A memcomparable unsigned integer.
    pub const UINT: u8 = 0x04;
    /// A memcomparable float.
    pub const FLOAT: u8 = 0x05;
    /// A binary decimal.
    pub const DECIMAL: u8 = 0x06;
    /// Memcomparable nanoseconds.
    pub const DURATION: u8 = 0x07;
    /// A signed varint.
    pub const VARINT: u8 = 0x08;
    /// An unsigned varint.
    pub const UVARINT: u8 = 0x09;
    /// Binary JSON.
    pub const JSON: u8 = 0x0a;
    /// A vector of 32-bit floats.
    pub const VECTOR: u8 = 0x14;
    /// A bound above every value.
    pub const MAX: u8 = 0xfa;
}

/// One value, as TiDB stores it. Several SQL types share a variant.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum<'a> {
    /// NULL.
    Null,
    /// A signed integer or a YEAR.
    Int(i64),
    /// An unsigned integer, a BIT, an ENUM's index, a SET's mask, or a packed
    /// [`DateTime`](super::DateTime).
    UInt(u64),
    /// A DOUBLE, or a FLOAT widened to one.
    Float(f64),
    /// A DECIMAL.
    Decimal(Decimal),
    /// Text or a binary string. In a key, its sort key.
    Bytes(Cow<'a, [u8]>),
    /// A TIME, in nanoseconds.
    Duration(i64),
    /// A type byte and binary JSON.
    Json(Cow<'a, [u8]>),
    /// A count and that many floats, each in four little-endian bytes.
    Vector(Cow<'a, [u8]>),
}

impl<'a> Datum<'a> {
    /// Appends the memcomparable form that keys use. A string must already be its sort key.
    #[inline]
    pub fn encode_key(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Null => out.push(flag::NULL),
            Self::Int(value) => number::encode_i64(*value, flagged(flag::INT, out)),
            Self::UInt(value) => number::encode_u64(*value, flagged(flag::UINT, out)),
            Self::Float(value) => number::encode_f64(*value, flagged(flag::FLOAT, out)),
            Self::Decimal(value) => value.encode(flagged(flag::DECIMAL, out))?,
            Self::Bytes(value) => bytes::encode(value, flagged(flag::BYTES, out)),
            Self::Duration(value) => number::encode_i64(*value, flagged(flag::DURATION, out)),
            Self::Json(value) => flagged(flag::JSON, out).extend_from_slice(value),
            Self::Vector(value) => flagged(flag::VECTOR, out).extend_from_slice(value),
        }
        Ok(())
    }

    /// Appends the compact form that row format 1 and a scan's column defaults use.
    pub fn encode_value(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Int(value) | Self::Duration(value) => {
                number::encode_varint(*value, flagged(flag::VARINT, out));
            }
            Self::UInt(value) => number::encode_uvarint(*value, flagged(flag::UVARINT, out)),
            Self::Bytes(value) => bytes::encode_compact(value, flagged(flag::COMPACT_BYTES, out)),
            _ => self.encode_key(out)?,
        }
        Ok(())
    }

    /// Appends the form that row format 2 uses, which has no flag. NULL takes no bytes.
    #[inline]
    pub fn encode_bare(&self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Null => {}
            Self::Int(value) | Self::Duration(value) => number::encode_short_i64(*value, out),
            Self::UInt(value) => number::encode_short_u64(*value, out),
            Self::Float(value) => number::encode_f64(*value, out),
            Self::Decimal(value) => value.encode(out)?,
            Self::Bytes(value) | Self::Json(value) | Self::Vector(value) => {
                out.extend_from_slice(value);
            }
        }
        Ok(())
    }

    /// Reads either flagged form. Only a memcomparable string allocates.
    pub fn decode(input: &mut &'a [u8]) -> Result<Self> {
        let [first] = take_array(input)?;
        Ok(match first {
            flag::NULL => Self::Null,
            flag::BYTES => Self::Bytes(bytes::decode(input)?.into()),
            flag::COMPACT_BYTES => Self::Bytes(bytes::decode_compact(input)?.into()),
            flag::INT => Self::Int(number::decode_i64(input)?),
            flag::UINT => Self::UInt(number::decode_u64(input)?),
            flag::FLOAT => Self::Float(number::decode_f64(input)?),
            flag::DECIMAL => Self::Decimal(Decimal::decode(input)?),
            flag::DURATION => Self::Duration(number::decode_i64(input)?),
            flag::VARINT => Self::Int(number::decode_varint(input)?),
            flag::UVARINT => Self::UInt(number::decode_uvarint(input)?),
            flag::JSON => Self::Json(take(input, json::length(input)?)?.into()),
            flag::VECTOR => Self::Vector(take(input, vector_length(input)?)?.into()),
            _ => return Err(Error::corrupt(format_args!("unknown datum flag {first:#04x}"))),
        })
    }

    /// Passes over one datum without allocating, and returns its bytes, flag included.
    pub fn skip(input: &mut &'a [u8]) -> Result<&'a [u8]> {
        let whole = *input;
        match whole {
            [flag::BYTES, rest @ ..] => {
                *input = rest;
                bytes::skip(input)?;
            }
            [flag::DECIMAL, rest @ ..] => {
                *input = rest;
                decimal::skip(input)?;
            }
            _ => drop(Self::decode(input)?),
        }
        Ok(&whole[..whole.len() - input.len()])
    }

    /// Copies whatever is borrowed.
    pub fn into_owned(self) -> Datum<'static> {
        match self {
            Self::Null => Datum::Null,
            Self::Int(value) => Datum::Int(value),
            Self::UInt(value) => Datum::UInt(value),
            Self::Float(value) => Datum::Float(value),
            Self::Decimal(value) => Datum::Decimal(value),
            Self::Bytes(value) => Datum::Bytes(value.into_owned().into()),
            Self::Duration(value) => Datum::Duration(value),
            Self::Json(value) => Datum::Json(value.into_owned().into()),
            Self::Vector(value) => Datum::Vector(value.into_owned().into()),
        }
    }
}

fn flagged(flag: u8, out: &mut Vec<u8>) -> &mut Vec<u8> {
    out.push(flag);
    out
}

fn vector_length(mut vector: &[u8]) -> Result<usize> {
    let count = u32::from_le_bytes(take_array(&mut vector)?) as usize;
    Ok(count.saturating_add(1).saturating_mul(4))
}

//! One column of one row, still encoded.

use std::borrow::Cow;

use crate::codec::{Datum, Decimal, bytes, decimal, flag, number};
use crate::schema::{FieldType, TypeCode};
use crate::{Error, Result};

/// A stored value, wherever it was found. The typed readers fail on NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    /// NULL.
    Null,
    /// A value of row format 2. Only its column's type says how to read it.
    Bare(&'a [u8]),
    /// One whole [`Datum`] other than NULL, from row format 1 or from a key.
    Flagged(&'a [u8]),
    /// An integer handle.
    Handle(i64),
}

impl<'a> Cell<'a> {
    /// Cuts one datum off the front of a key or a format 1 row.
    #[inline]
    pub fn cut(input: &mut &'a [u8]) -> Result<Self> {
        if let Some((datum @ [flag::INT, ..], rest)) = input.split_at_checked(9) {
            *input = rest;
            return Ok(Self::Flagged(datum));
        }
        Ok(match Datum::skip(input)? {
            [flag::NULL] => Self::Null,
            datum => Self::Flagged(datum),
        })
    }

    /// Reads a signed integer, a YEAR or a TIME.
    #[inline(always)]
    pub fn int(self) -> Result<i64> {
        match self {
            Self::Bare(bytes) => number::decode_short_i64(bytes),
            Self::Flagged([flag::INT, bytes @ ..]) => number::decode_i64(&mut { bytes }),
            Self::Handle(value) => Ok(value),
            _ => self.integer_bits(),
        }
    }

    /// Reads an unsigned integer, a BIT, ENUM or SET, or a packed date.
    #[inline(always)]
    pub fn uint(self) -> Result<u64> {
        match self {
            Self::Bare(bytes) => number::decode_short_u64(bytes),
            _ => self.integer_bits().map(i64::cast_unsigned),
        }
    }

    /// Reads a FLOAT or DOUBLE.
    #[inline]
    pub fn float(self) -> Result<f64> {
        number::decode_f64(&mut self.body(flag::FLOAT)?)
    }

    /// Reads a DECIMAL at the precision and scale that it was stored with.
    pub fn decimal(self) -> Result<Decimal> {
        Decimal::decode(&mut self.body(flag::DECIMAL)?)
    }

    /// Reads a DECIMAL as an unscaled value of the given scale.
    #[inline]
    pub fn decimal_i128(self, scale: u8) -> Result<i128> {
        decimal::decode_i128(&mut self.body(flag::DECIMAL)?, scale)
    }

    /// Reads a string. It is copied only if it comes from a key.
    #[inline]
    pub fn bytes(self) -> Result<Cow<'a, [u8]>> {
        match self {
            Self::Bare(bytes) => Ok(bytes.into()),
            Self::Flagged(mut datum) => match Datum::decode(&mut datum)? {
                Datum::Bytes(bytes) => Ok(bytes),
                _ => Err(wrong_type()),
            },
            _ => Err(wrong_type()),
        }
    }

    /// Reads a string, or the bytes of JSON or a vector, onto the end of `out`.
    #[inline]
    pub fn append_bytes(self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Flagged([flag::BYTES, groups @ ..]) => bytes::decode_into(&mut { groups }, out),
            Self::Flagged([flag::JSON | flag::VECTOR, bytes @ ..]) => {
                out.extend_from_slice(bytes);
                Ok(())
            }
            _ => self.bytes().map(|bytes| out.extend_from_slice(&bytes)),
        }
    }

    /// Reads a value of any type, or NULL.
    pub fn datum(self, field_type: &FieldType) -> Result<Datum<'a>> {
        if self == Self::Null {
            return Ok(Datum::Null);
        }
        Ok(match field_type.code {
            TypeCode::YEAR => Datum::Int(self.int()?),
            code if code.is_integer() && field_type.is_unsigned() => Datum::UInt(self.uint()?),
            code if code.is_integer() => Datum::Int(self.int()?),
            code if code.is_string() => Datum::Bytes(self.bytes()?),
            code if code.has_date() => Datum::UInt(self.uint()?),
            TypeCode::BIT | TypeCode::ENUM | TypeCode::SET => Datum::UInt(self.uint()?),
            TypeCode::FLOAT | TypeCode::DOUBLE => Datum::Float(self.float()?),
            TypeCode::DECIMAL => Datum::Decimal(self.decimal()?),
            TypeCode::TIME => Datum::Duration(self.int()?),
            TypeCode::JSON => Datum::Json(self.body(flag::JSON)?.into()),
            TypeCode::VECTOR => Datum::Vector(self.body(flag::VECTOR)?.into()),
            _ => return Err(field_type.unsupported()),
        })
    }

    fn integer_bits(self) -> Result<i64> {
        match self {
            Self::Handle(value) => Ok(value),
            Self::Flagged(mut datum) => match Datum::decode(&mut datum)? {
                Datum::Int(value) | Datum::Duration(value) => Ok(value),
                Datum::UInt(value) => Ok(value.cast_signed()),
                _ => Err(wrong_type()),
            },
            _ => Err(wrong_type()),
        }
    }

    /// The bytes of a type that format 2 stores as its datum without the flag.
    #[inline]
    fn body(self, expected_flag: u8) -> Result<&'a [u8]> {
        match self {
            Self::Bare(bytes) => Ok(bytes),
            Self::Flagged([flag, body @ ..]) if *flag == expected_flag => Ok(body),
            _ => Err(wrong_type()),
        }
    }
}

fn wrong_type() -> Error {
    Error::corrupt("a stored value is not of its column's type")
}

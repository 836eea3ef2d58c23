//! The binary form: precision, scale, then big-endian groups of digits.
//!
//! Groups hold nine digits, counted outwards from the point, so the first and last may be short.
//! A negative value has every bit inverted, and then the top bit is flipped so that it sorts first.

use arrow::array::ArrowNativeTypeOp;
use arrow::datatypes::i256;

use super::{
    Decimal, I64_DIGITS, I128_DIGITS, I256_DIGITS, POWERS_OF_TEN, WORD_DIGITS, bad_word,
    does_not_fit, out_of_range, power_of_ten, push_digits, rescale, with_sign,
};
use crate::codec::{take, take_array};
use crate::{Error, Result};

/// The bytes that a group takes, by its number of digits.
const GROUP_BYTES: [usize; WORD_DIGITS + 1] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
const SIGN_BIT: u8 = 0x80;

impl Decimal {
    /// Appends the binary form. It sorts among values of one precision and scale.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        match self.unscaled.to_i128() {
            Some(unscaled) => encode_i128(unscaled, self.precision, self.scale, out),
            None => Shape::new(self.precision, self.scale)?.write(self.unscaled, out),
        }
    }

    /// Reads the binary form.
    pub fn decode(input: &mut &[u8]) -> Result<Self> {
        let (shape, body) = split(input)?;
        let unscaled = if shape.precision <= I128_DIGITS {
            i256::from_i128(shape.read(body)?)
        } else {
            shape.read(body)?
        };
        Ok(Self { unscaled, precision: shape.precision, scale: shape.scale })
    }
}

/// Appends the binary form of `unscaled` as a `DECIMAL(precision, scale)`.
#[inline]
pub fn encode_i128(unscaled: i128, precision: u8, scale: u8, out: &mut Vec<u8>) -> Result<()> {
    let shape = Shape::new(precision, scale)?;
    match i64::try_from(unscaled) {
        Ok(narrow) if narrow != i64::MIN => shape.write(narrow, out),
        _ => shape.write(unscaled, out),
    }
}

/// Reads the binary form as an unscaled value of the given scale.
#[inline]
pub fn decode_i128(input: &mut &[u8], scale: u8) -> Result<i128> {
    let (shape, body) = split(input)?;
    let (from, to) = (shape.scale.into(), scale.into());
    let unscaled = if shape.precision <= I64_DIGITS {
        rescale(i128::from(shape.read::<i64>(body)?), from, to)
    } else if shape.precision <= I128_DIGITS {
        rescale(shape.read(body)?, from, to)
    } else {
        rescale(shape.read(body)?, from, to).and_then(i256::to_i128)
    };
    unscaled.ok_or_else(out_of_range)
}

/// Reads values of one type that take at most eight bytes, as most do, with no loop over groups.
pub(crate) struct ShortDecimals {
    shape: [u8; 2],
    length: usize,
    /// For each group: where its bits start, their mask, and the least number that it cannot hold.
    groups: [(u32, u64, u64); 3],
}

impl ShortDecimals {
    /// For values of the type of this one, if that has the wanted `scale`.
    pub fn like(mut value: &[u8], scale: u8) -> Option<Self> {
        let (shape, body) = split(&mut value).ok()?;
        let (leading, full @ ..=1, trailing) = shape.groups() else { return None };
        if shape.scale != scale || body.len() > 8 {
            return None;
        }
        let mut left = 8 * body.len() as u32;
        let groups = [leading, full * WORD_DIGITS, trailing].map(|digits| {
            let bits = 8 * GROUP_BYTES[digits] as u32;
            left -= bits;
            (left % 64, (1 << bits) - 1, u64::from(POWERS_OF_TEN[digits]))
        });
        Some(Self { shape: [shape.precision, shape.scale], length: body.len(), groups })
    }

    /// `None` for a value of another type, or one that is corrupt.
    #[inline]
    pub fn read(&self, value: &[u8]) -> Option<i64> {
        let (_, body) = value
            .split_first_chunk()
            .filter(|(shape, body)| **shape == self.shape && body.len() == self.length)?;
        let bits = match value.last_chunk() {
            Some(last) => u64::from_be_bytes(*last),
            None => body.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)),
        };
        let sign_bit = 1 << (8 * self.length - 1);
        let negative = bits & sign_bit == 0;
        let bits = if negative { !bits } else { bits } ^ sign_bit;
        let mut magnitude = 0;
        for (start, mask, limit) in self.groups {
            magnitude = magnitude * limit + Some(bits >> start & mask).filter(|it| *it < limit)?;
        }
        Some(with_sign(magnitude as i64, negative))
    }
}

/// Passes over the binary form.
pub fn skip(input: &mut &[u8]) -> Result<()> {
    split(input).map(drop)
}

#[inline]
fn split<'a>(input: &mut &'a [u8]) -> Result<(Shape, &'a [u8])> {
    let [precision, scale] = take_array(input)?;
    let shape = Shape::new(precision, scale).map_err(Error::corrupt)?;
    Ok((shape, take(input, shape.body_length())?))
}

/// A valid precision and scale.
#[derive(Clone, Copy)]
struct Shape {
    precision: u8,
    scale: u8,
}

impl Shape {
    #[inline]
    fn new(precision: u8, scale: u8) -> Result<Self> {
        if precision == 0 || precision > I256_DIGITS || scale > precision {
            return Err(Error::invalid(format_args!("decimal({precision},{scale}) is not a type")));
        }
        Ok(Self { precision, scale })
    }

    /// The digits of the leading group, the number of full groups, and the digits of the last.
    #[inline]
    fn groups(self) -> (usize, usize, usize) {
        let (whole, fraction) = (usize::from(self.precision - self.scale), usize::from(self.scale));
        (whole % WORD_DIGITS, whole / WORD_DIGITS + fraction / WORD_DIGITS, fraction % WORD_DIGITS)
    }

    #[inline]
    fn body_length(self) -> usize {
        let (leading, full, trailing) = self.groups();
        GROUP_BYTES[leading] + full * GROUP_BYTES[WORD_DIGITS] + GROUP_BYTES[trailing]
    }

    /// Reads [`Self::body_length`] bytes into a `T` that is wide enough for the precision.
    #[inline]
    fn read<T: ArrowNativeTypeOp>(self, body: &[u8]) -> Result<T> {
        let negative = body.first().is_some_and(|first| first & SIGN_BIT == 0);
        let inversion = if negative { 0xff } else { 0 };
        let mut mask = inversion ^ SIGN_BIT;
        let mut bytes = body.iter();
        let mut magnitude = T::ZERO;
        let mut valid = true;
        let mut read_group = |digits: usize| {
            let mut word = 0;
            for byte in bytes.by_ref().take(GROUP_BYTES[digits]) {
                word = word << 8 | u32::from(byte ^ mask);
                mask = inversion;
            }
            valid &= word < POWERS_OF_TEN[digits];
            magnitude = push_digits(magnitude, word, digits);
        };
        let (leading, full, trailing) = self.groups();
        read_group(leading);
        (0..full).for_each(|_| read_group(WORD_DIGITS));
        read_group(trailing);
        if valid { Ok(with_sign(magnitude, negative)) } else { Err(bad_word()) }
    }

    #[inline]
    fn write<T: ArrowNativeTypeOp>(self, unscaled: T, out: &mut Vec<u8>) -> Result<()> {
        let negative = unscaled.is_lt(T::ZERO);
        let inversion = if negative { 0xff } else { 0 };
        let mut rest = with_sign(unscaled, negative);
        out.extend_from_slice(&[self.precision, self.scale]);
        let start = out.len();
        out.resize(start + self.body_length(), inversion);
        let mut bytes = out[start..].iter_mut().rev();
        let mut write_group = |digits: usize| {
            if rest.is_zero() {
                return;
            }
            let mut word = rest.mod_wrapping(power_of_ten(digits)).as_usize();
            rest = rest.div_wrapping(power_of_ten(digits));
            for byte in bytes.by_ref().take(GROUP_BYTES[digits]) {
                *byte ^= word as u8;
                word >>= 8;
            }
        };
        let (leading, full, trailing) = self.groups();
        write_group(trailing);
        (0..full).for_each(|_| write_group(WORD_DIGITS));
        write_group(leading);
        out[start] ^= SIGN_BIT;
        if rest.is_zero() { Ok(()) } else { Err(does_not_fit(self.precision, self.scale)) }
    }
}

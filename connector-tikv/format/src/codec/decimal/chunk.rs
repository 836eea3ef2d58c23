//! The chunk form: the 40 bytes of a decimal in TiKV's memory.
//!
//! Four header bytes (digits before the point, digits after it, digits to display, sign) precede
//! nine little-endian words. The whole part comes first; the fraction is padded on the right.
//! Each value has its own digit counts, and words beyond them hold anything.

use arrow::array::ArrowNativeTypeOp;
use arrow::datatypes::i256;

use super::{
    Decimal, I64_DIGITS, I128_DIGITS, I256_DIGITS, POWERS_OF_TEN, WORD_DIGITS, bad_word,
    out_of_range, power_of_ten, with_sign,
};
use crate::Result;

/// The bytes that a decimal takes in a chunk.
pub const CHUNK_WIDTH: usize = 40;
const HEADER: usize = 4;
const WORD_BASE: u32 = POWERS_OF_TEN[WORD_DIGITS];

impl Decimal {
    /// Reads the chunk form, at the value's own scale.
    pub fn from_chunk(chunk: &[u8; CHUNK_WIDTH]) -> Result<Self> {
        let scale = chunk[1];
        Ok(Self::new(chunk_to_i256(chunk, scale)?, scale))
    }

    /// The chunk form.
    pub fn to_chunk(&self) -> Result<[u8; CHUNK_WIDTH]> {
        match self.unscaled.to_i128() {
            Some(unscaled) => match i64::try_from(unscaled) {
                Ok(narrow) if narrow != i64::MIN => write(narrow, self.precision, self.scale),
                _ => write(unscaled, self.precision, self.scale),
            },
            None => write(self.unscaled, self.precision, self.scale),
        }
    }
}

/// Reads the chunk form as an unscaled value of the given scale.
#[inline]
pub fn chunk_to_i128(chunk: &[u8; CHUNK_WIDTH], scale: u8) -> Result<i128> {
    let &[whole_digits, fraction_digits, _, negative, ..] = chunk;
    let whole_words = usize::from(whole_digits).div_ceil(WORD_DIGITS);
    let scale_digits = usize::from(scale);
    // Nearly every stored value has at most two words before the point and one after it, with
    // nothing to round away.
    if whole_digits > I64_DIGITS || fraction_digits > scale || scale_digits > WORD_DIGITS {
        return read(chunk, scale);
    }
    let (words, _) = chunk[HEADER..].as_chunks();
    let word = |index: usize| u32::from_le_bytes(words[index]);
    let high = if whole_words == 2 { word(0) } else { 0 };
    let low = if whole_words == 0 { 0 } else { word(whole_words - 1) };
    let fraction = if fraction_digits == 0 { 0 } else { word(whole_words) };
    if high.max(low).max(fraction) >= WORD_BASE {
        return Err(bad_word());
    }
    let whole = u64::from(high) * u64::from(WORD_BASE) + u64::from(low);
    let fraction = u64::from(fraction) * u64::from(POWERS_OF_TEN[scale_digits]);
    let magnitude = i128::from(whole) * i128::from(POWERS_OF_TEN[scale_digits])
        + i128::from(fraction / u64::from(WORD_BASE));
    Ok(with_sign(magnitude, negative != 0))
}

/// Reads the chunk form as an unscaled value of the given scale.
pub fn chunk_to_i256(chunk: &[u8; CHUNK_WIDTH], scale: u8) -> Result<i256> {
    let &[whole_digits, ..] = chunk;
    if whole_digits.saturating_add(scale) <= I128_DIGITS {
        return chunk_to_i128(chunk, scale).map(i256::from_i128);
    }
    read(chunk, scale)
}

fn read<T: ArrowNativeTypeOp>(chunk: &[u8; CHUNK_WIDTH], scale: u8) -> Result<T> {
    let &[whole_digits, fraction_digits, _, negative, ..] = chunk;
    let whole_words = usize::from(whole_digits).div_ceil(WORD_DIGITS);
    let used_words = whole_words + usize::from(fraction_digits).div_ceil(WORD_DIGITS);
    let words = chunk[HEADER..].as_chunks().0.get(..used_words).ok_or_else(bad_word)?;
    if words.iter().any(|word| u32::from_le_bytes(*word) >= WORD_BASE) {
        return Err(bad_word());
    }
    let word = |index: usize| words.get(index).map_or(0, |word| u32::from_le_bytes(*word));
    let push = |value: T, word: u32, digits: usize| {
        let shifted = value.mul_checked(power_of_ten(digits));
        let sum = shifted.and_then(|value| value.add_checked(T::usize_as(word as usize)));
        sum.map_err(|_| out_of_range())
    };

    let full_words = whole_words + usize::from(scale) / WORD_DIGITS;
    let mut magnitude = T::ZERO;
    for index in 0..full_words {
        magnitude = push(magnitude, word(index), WORD_DIGITS)?;
    }
    let last_digits = usize::from(scale) % WORD_DIGITS;
    let unit = POWERS_OF_TEN[WORD_DIGITS - last_digits];
    magnitude = push(magnitude, (word(full_words) + unit / 2) / unit, last_digits)?;
    Ok(with_sign(magnitude, negative != 0))
}

fn write<T: ArrowNativeTypeOp>(unscaled: T, precision: u8, scale: u8) -> Result<[u8; CHUNK_WIDTH]> {
    if precision > I256_DIGITS {
        return Err(out_of_range());
    }
    let whole_digits = precision.saturating_sub(scale);
    let used_words =
        usize::from(whole_digits).div_ceil(WORD_DIGITS) + usize::from(scale).div_ceil(WORD_DIGITS);
    let negative = unscaled.is_lt(T::ZERO);
    let mut chunk = [0; CHUNK_WIDTH];
    chunk[..HEADER].copy_from_slice(&[whole_digits, scale, scale, negative.into()]);
    let words = chunk[HEADER..].as_chunks_mut().0.get_mut(..used_words).ok_or_else(out_of_range)?;

    let mut rest = with_sign(unscaled, negative);
    let mut padding = usize::from(scale).next_multiple_of(WORD_DIGITS) - usize::from(scale);
    for word in words.iter_mut().rev() {
        let base = power_of_ten(WORD_DIGITS - padding);
        let digits = rest.mod_wrapping(base).as_usize() as u32;
        *word = digits.wrapping_mul(POWERS_OF_TEN[padding]).to_le_bytes();
        rest = rest.div_wrapping(base);
        padding = 0;
    }
    if rest.is_zero() { Ok(chunk) } else { Err(out_of_range()) }
}

//! Decimals, held as Arrow holds them: an integer and a scale.
//!
//! Rows and keys hold the *binary* form and coprocessor replies the *chunk* form. Both are made of
//! base 10⁹ words. The functions that take a scale rescale to it, rounding half away from zero.

mod binary;
mod chunk;

use std::fmt;
use std::str::FromStr;

use arrow::array::ArrowNativeTypeOp;
use arrow::datatypes::i256;

pub(crate) use binary::ShortDecimals;
pub use binary::{decode_i128, encode_i128, skip};
pub use chunk::{CHUNK_WIDTH, chunk_to_i128, chunk_to_i256};

use crate::{Error, Result};

/// The most digits that always fit 64 bits, 128 bits and 256 bits.
const I64_DIGITS: u8 = 18;
const I128_DIGITS: u8 = 38;
const I256_DIGITS: u8 = 76;

const WORD_DIGITS: usize = 9;
const POWERS_OF_TEN: [u32; WORD_DIGITS + 1] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

/// A decimal with the precision and scale that it is stored under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    /// The value times ten to the power of `scale`.
    pub unscaled: i256,
    /// How many digits are stored in all.
    pub precision: u8,
    /// How many of them follow the point.
    pub scale: u8,
}

impl Decimal {
    /// A decimal of the least precision that holds `unscaled`.
    pub fn new(unscaled: i256, scale: u8) -> Self {
        let mut digits = 0;
        let mut rest = unscaled;
        while rest != i256::ZERO {
            rest = rest.wrapping_div(power_of_ten(1));
            digits += 1;
        }
        Self { unscaled, precision: scale.max(digits).max(1), scale }
    }

    /// The unscaled value under another scale.
    pub fn rescaled(&self, scale: u8) -> Result<i256> {
        rescale(self.unscaled, self.scale.into(), scale.into()).ok_or_else(out_of_range)
    }

    /// This value as a column of type `DECIMAL(precision, scale)` stores it.
    pub fn cast(&self, precision: u8, scale: u8) -> Result<Self> {
        let unscaled = self.rescaled(scale)?;
        if Self::new(unscaled, scale).precision > precision {
            return Err(does_not_fit(precision, scale));
        }
        Ok(Self { unscaled, precision, scale })
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scale = usize::from(self.scale);
        let sign = if self.unscaled.is_negative() { "-" } else { "" };
        let text = self.unscaled.to_string();
        let digits = format!("{:0>width$}", text.trim_start_matches('-'), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let point = if scale == 0 { "" } else { "." };
        write!(f, "{sign}{whole}{point}{fraction}")
    }
}

impl FromStr for Decimal {
    type Err = Error;

    /// Parses an optional sign and digits with an optional point.
    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::invalid(format_args!("'{text}' is not a decimal number"));
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        if whole.is_empty() && fraction.is_empty() {
            return Err(invalid());
        }
        if whole.trim_start_matches('0').len() + fraction.len() > I256_DIGITS.into() {
            return Err(out_of_range());
        }
        let mut unscaled = i256::ZERO;
        for character in whole.chars().chain(fraction.chars()) {
            let digit = character.to_digit(10).ok_or_else(invalid)?;
            unscaled = push_digits(unscaled, digit, 1);
        }
        Ok(Self::new(with_sign(unscaled, text.starts_with('-')), fraction.len() as u8))
    }
}

/// Ten to the power of at most [`WORD_DIGITS`].
#[inline]
fn power_of_ten<T: ArrowNativeTypeOp>(exponent: usize) -> T {
    T::usize_as(POWERS_OF_TEN[exponent] as usize)
}

/// Writes `digits` more digits to the right of `value`. The caller has made sure that they fit.
#[inline]
fn push_digits<T: ArrowNativeTypeOp>(value: T, word: u32, digits: usize) -> T {
    value.mul_wrapping(power_of_ten(digits)).add_wrapping(T::usize_as(word as usize))
}

#[inline]
fn with_sign<T: ArrowNativeTypeOp>(magnitude: T, negative: bool) -> T {
    if negative { magnitude.neg_wrapping() } else { magnitude }
}

/// Moves `value` between scales, or gives `None` on overflow.
#[inline]
fn rescale<T: ArrowNativeTypeOp>(value: T, from: usize, to: usize) -> Option<T> {
    if from == to {
        return Some(value);
    }
    let ten = power_of_ten::<T>(1);
    if from < to {
        return (from..to).try_fold(value, |value, _| value.mul_checked(ten).ok());
    }
    let one_digit_more = (to + 1..from).fold(value, |value, _| value.div_wrapping(ten));
    let half = with_sign(T::usize_as(5), value.is_lt(T::ZERO));
    Some(one_digit_more.add_checked(half).ok()?.div_wrapping(ten))
}

fn out_of_range() -> Error {
    Error::invalid("a decimal has too many digits")
}

fn does_not_fit(precision: u8, scale: u8) -> Error {
    Error::invalid(format_args!("a value is out of range for decimal({precision},{scale})"))
}

fn bad_word() -> Error {
    Error::corrupt("a decimal holds more digits than it declares")
}

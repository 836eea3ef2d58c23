//! Exact decimal arithmetic, to 76 digits. An operation gives `None` beyond that.

use std::cmp::Ordering;

use arrow::datatypes::i256;
use connector_tikv_format::codec::Decimal;

/// TiKV cuts a product off after this many fraction digits.
const MAX_PRODUCT_SCALE: u8 = 31;
/// TiKV works in words of this many digits, which decides how far it takes a quotient.
const WORD_DIGITS: u8 = 9;

/// The powers of ten that a double holds exactly.
const POWERS_OF_TEN: [i128; 23] = {
    let mut powers = [1; 23];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[derive(Clone, Copy)]
pub struct Number {
    unscaled: i256,
    scale: u8,
}

impl From<Decimal> for Number {
    fn from(Decimal { unscaled, scale, .. }: Decimal) -> Self {
        Self { unscaled, scale }
    }
}

impl Number {
    #[inline]
    pub fn new(unscaled: i128, scale: u8) -> Self {
        Self { unscaled: i256::from_i128(unscaled), scale }
    }

    /// The form that the codecs take, with no more precision than the value needs.
    #[inline]
    pub fn to_stored(self) -> Decimal {
        let Self { unscaled, scale } = self;
        let Some(small) = narrow(unscaled) else { return Decimal::new(unscaled, scale) };
        let digits = small.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
        Decimal { unscaled, precision: digits.max(scale), scale }
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        match (narrow(self.unscaled), POWERS_OF_TEN.get(usize::from(self.scale))) {
            // Both are exact as doubles, so the division rounds just once.
            (Some(small), Some(&unit)) if small.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => {
                small as f64 / unit as f64
            }
            _ => self.to_stored().to_string().parse().unwrap_or_default(),
        }
    }

    pub fn is_zero(&self) -> bool {
        self.unscaled == i256::ZERO
    }

    #[inline]
    pub fn compare(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        match (self.at_scale(scale), other.at_scale(scale)) {
            (Some(a), Some(b)) => a.cmp(&b),
            // The one that overflowed is the further from zero.
            (None, _) => self.unscaled.cmp(&i256::ZERO),
            (_, None) => i256::ZERO.cmp(&other.unscaled),
        }
    }

    pub fn append_identity(mut self, out: &mut Vec<u8>) {
        let ten = i256::from_i128(10);
        while self.scale > 0 && self.unscaled.wrapping_rem(ten) == i256::ZERO {
            self = Self { unscaled: self.unscaled.wrapping_div(ten), scale: self.scale - 1 };
        }
        out.push(self.scale);
        out.extend_from_slice(&self.unscaled.to_le_bytes());
    }

    #[inline]
    pub fn negate(self) -> Self {
        Self { unscaled: self.unscaled.wrapping_neg(), ..self }
    }

    #[inline]
    pub fn add(self, other: Self) -> Option<Self> {
        let scale = self.scale.max(other.scale);
        Some(Self { unscaled: self.at_scale(scale)?.checked_add(other.at_scale(scale)?)?, scale })
    }

    #[inline]
    pub fn multiply(self, other: Self) -> Option<Self> {
        let unscaled = multiply(self.unscaled, other.unscaled)?;
        let scale = self.scale.checked_add(other.scale)?;
        if scale <= MAX_PRODUCT_SCALE {
            return Some(Self { unscaled, scale });
        }
        let unscaled = unscaled.checked_div(power_of_ten(scale - MAX_PRODUCT_SCALE)?)?;
        Some(Self { unscaled, scale: MAX_PRODUCT_SCALE })
    }

    /// Truncates after at least `extra_digits` more fraction digits than the operands have.
    pub fn divide(self, divisor: Self, extra_digits: u8) -> Option<Self> {
        let in_words = |digits: u8| digits.checked_next_multiple_of(WORD_DIGITS);
        let wanted = self.scale.checked_add(divisor.scale)?.checked_add(extra_digits)?;
        let padded = in_words(self.scale)?.checked_add(in_words(divisor.scale)?)?;
        let scale = in_words(wanted)?.max(padded);
        let dividend = self.at_scale(scale.checked_add(divisor.scale)?)?;
        Some(Self { unscaled: dividend.checked_div(divisor.unscaled)?, scale })
    }

    /// The same value with `scale` fraction digits, which must be no fewer than it has.
    pub fn widen(self, scale: u8) -> Option<Self> {
        Some(Self { unscaled: self.at_scale(scale)?, scale })
    }

    #[inline]
    fn at_scale(self, scale: u8) -> Option<i256> {
        match scale.checked_sub(self.scale)? {
            0 => Some(self.unscaled),
            digits => multiply(self.unscaled, power_of_ten(digits)?),
        }
    }
}

#[inline]
fn narrow(value: i256) -> Option<i64> {
    value.to_i128()?.try_into().ok()
}

#[inline]
fn multiply(a: i256, b: i256) -> Option<i256> {
    match (narrow(a), narrow(b)) {
        (Some(a), Some(b)) => Some(i256::from_i128(i128::from(a) * i128::from(b))),
        _ => a.checked_mul(b),
    }
}

#[inline]
fn power_of_ten(exponent: u8) -> Option<i256> {
    match POWERS_OF_TEN.get(usize::from(exponent)) {
        Some(&power) => Some(i256::from_i128(power)),
        None => i256::from_i128(10).checked_pow(exponent.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        text.parse::<Decimal>().unwrap().into()
    }

    fn text(number: Option<Number>) -> String {
        number.unwrap().to_stored().to_string()
    }

    #[test]
    fn arithmetic_is_exact_at_every_width() {
        assert_eq!(text(number("1.5").add(number("-0.25"))), "1.25");
        assert_eq!(text(number("-1.5").multiply(number("0.25"))), "-0.375");
        assert_eq!(text(number("2").divide(number("3"), 4)), "0.666666666");
        let nines = number(&"9".repeat(32));
        let square = format!("{}8{}1", "9".repeat(31), "0".repeat(31));
        assert_eq!(text(nines.multiply(nines)), square);
        assert!(number(&square).multiply(nines).is_none());
    }

    #[test]
    fn values_compare_and_group_across_scales() {
        let (huge, tiny) = (number(&"9".repeat(65)), number(&format!("0.{}", "1".repeat(30))));
        assert_eq!(huge.compare(&tiny), Ordering::Greater);
        assert_eq!(tiny.compare(&huge.negate()), Ordering::Greater);
        let (mut a, mut b) = (Vec::new(), Vec::new());
        number("1.50").append_identity(&mut a);
        number("1.5").append_identity(&mut b);
        assert_eq!(a, b);
    }
}

//! Sizes as people write them.

use crate::{Error, Result};

/// The bytes in a size such as `1048576`, `512MiB` or `2 GB`. Every unit is a power of 1,024.
pub fn parse_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[number.len()..];
    let unit = unit
        .strip_suffix("ib")
        .filter(|it| !it.is_empty())
        .or(unit.strip_suffix('b'))
        .unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let bytes = number.trim().parse::<u64>().ok().zip(power);
    bytes.and_then(|(number, power)| number.checked_mul(1 << (10 * power))).ok_or_else(|| {
        Error::invalid(format!("'{text}' is not a size; give one such as '512MiB' or '4GiB'"))
    })
}

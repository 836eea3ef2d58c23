//! Numbers and times from text.

use arrow::datatypes::i256;
use chrono::NaiveDate;

/// The digits of a number such as `-1.5e3`, and how many of them follow the point.
pub(super) fn number(text: &str) -> Option<(i256, i32)> {
    let text = text.trim();
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i16>().ok()?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let digits = whole.chars().chain(fraction.chars()).try_fold(i256::ZERO, |so_far, digit| {
        so_far.checked_mul(10.into())?.checked_add(i64::from(digit.to_digit(10)?).into())
    })?;
    let scale = i32::try_from(fraction.len()).ok()? - i32::from(exponent);
    Some((if mantissa.starts_with('-') { -digits } else { digits }, scale))
}

/// Microseconds since 1970 for a date, year first, with an optional time and zone offset.
pub(super) fn time(text: &str) -> Option<i64> {
    (nanos(text)? + 500).div_euclid(1000).try_into().ok()
}

/// [`time`] in nanoseconds.
pub(super) fn nanos(text: &str) -> Option<i128> {
    let text = text.trim();
    let (date, clock) = match text.split_once([' ', 'T']) {
        Some((date, clock)) => (date, clock.trim_start()),
        None if text.len() == 14 && is_digits(text) => text.split_at(8),
        None => (text, ""),
    };
    let midnight = self::date(date)?.and_hms_opt(0, 0, 0)?.and_utc().timestamp_micros();
    if clock.is_empty() {
        return Some(i128::from(midnight) * 1000);
    }
    let (clock, offset) = match clock.find(['+', '-', 'Z']) {
        Some(zone) => (clock[..zone].trim_end(), offset(&clock[zone..])?),
        None => (clock, 0),
    };
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    Some(
        i128::from(midnight + (seconds(clock)? - offset) * 1_000_000) * 1000
            + fraction_nanos(fraction)?,
    )
}

/// Whether the text of a time ends in a zone offset, and so names an instant.
pub(super) fn has_offset(text: &str) -> bool {
    text.trim().split_once([' ', 'T']).is_some_and(|(_, clock)| clock.contains(['+', '-', 'Z']))
}

/// Microseconds for `[-][days ]hours:minutes[:seconds][.fraction]`, or for the digits `hhmmss`.
pub(super) fn duration(text: &str) -> Option<i64> {
    let text = text.trim();
    let size = text.strip_prefix('-').unwrap_or(text);
    let (days, clock) = size.split_once(' ').unwrap_or(("0", size));
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let (hours, minutes, seconds) = match clock.split(':').collect::<Vec<_>>()[..] {
        [hours] if size.contains(' ') => (part(hours, 2)?, 0, 0),
        [digits] => part(digits, 9).map(|n| (n / 10_000, n / 100 % 100, n % 100))?,
        [hours, minutes] => (part(hours, 9)?, part(minutes, 2)?, 0),
        [hours, minutes, seconds] => (part(hours, 9)?, part(minutes, 2)?, part(seconds, 2)?),
        _ => return None,
    };
    let hours = i64::from(part(days, 2)?) * 24 + i64::from(hours);
    let whole = (hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds);
    let micros = whole * 1_000_000 + (fraction_nanos(fraction)? as i64 + 500) / 1000;
    (minutes < 60 && seconds < 60).then_some(if size == text { micros } else { -micros })
}

/// Whether [`cast`](super::cast) can read `text` as a date or a time.
pub fn is_time(text: &str) -> bool {
    time(text).is_some()
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn part(text: &str, longest: usize) -> Option<u32> {
    if is_digits(text) && text.len() <= longest { text.parse().ok() } else { None }
}

fn date(text: &str) -> Option<NaiveDate> {
    let (year, month, day) = if text.len() == 8 && is_digits(text) {
        (&text[..4], &text[4..6], &text[6..])
    } else {
        let (year, rest) = text.split_once(['-', '/', '.'])?;
        let (month, day) = rest.split_once(['-', '/', '.'])?;
        (year, month, day)
    };
    let year = match (year.len(), part(year, 4)?) {
        (4, year) => year,
        // `01/02/24` and `01.02.24` are rarely meant year first, so only dashes are taken.
        (2, year) if text.contains('-') => year + if year < 70 { 2000 } else { 1900 },
        _ => return None,
    };
    NaiveDate::from_ymd_opt(year as i32, part(month, 2)?, part(day, 2)?)
}

fn seconds(clock: &str) -> Option<i64> {
    let parts: Vec<&str> = match clock.len() {
        4 if is_digits(clock) => vec![&clock[..2], &clock[2..]],
        6 if is_digits(clock) => vec![&clock[..2], &clock[2..4], &clock[4..]],
        _ => clock.split(':').collect(),
    };
    let nth =
        |n: usize, limit| parts.get(n).map_or(Some(0), |text| part(text, 2).filter(|v| *v < limit));
    (parts.len() <= 3).then_some(i64::from(nth(0, 24)? * 3600 + nth(1, 60)? * 60 + nth(2, 60)?))
}

fn offset(zone: &str) -> Option<i64> {
    match zone.split_at(1) {
        ("Z", "") => Some(0),
        ("+", size) => seconds(size),
        ("-", size) => Some(-seconds(size)?),
        _ => None,
    }
}

fn fraction_nanos(fraction: &str) -> Option<i128> {
    let nine_digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
    is_digits(fraction).then(|| nine_digits.fold(0, |n, digit| n * 10 + i128::from(digit - b'0')))
}

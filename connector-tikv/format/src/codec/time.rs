//! Dates and times of day, in their two 64-bit packings.

use std::fmt;
use std::str::FromStr;

use chrono::{Datelike, NaiveDate};

use crate::{Error, Result};

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
const MAX_YEAR: u16 = 9999;
/// The day of the common era on which 1970 began.
const UNIX_EPOCH_DAY: i32 = 719_163;

/// The parts of a DATE, DATETIME or TIMESTAMP. They need not name a real day: lax SQL modes store
/// `0000-00-00` and `2020-02-30`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DateTime {
    /// 0 to 9999.
    pub year: u16,
    /// 1 to 12, or 0.
    pub month: u8,
    /// 1 to 31, or 0.
    pub day: u8,
    /// 0 to 23.
    pub hour: u8,
    /// 0 to 59.
    pub minute: u8,
    /// 0 to 59.
    pub second: u8,
    /// 0 to 999,999.
    pub microsecond: u32,
}

/// The SQL type that a time in a chunk declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeKind {
    /// A DATE.
    Date,
    /// A DATETIME with this many fraction digits.
    DateTime(u8),
    /// A TIMESTAMP with this many fraction digits.
    Timestamp(u8),
}

impl DateTime {
    /// Unpacks the form used in rows, keys and literals.
    #[inline]
    pub fn from_packed(packed: u64) -> Self {
        let months = bits(packed, 46, 18);
        Self {
            year: (months / 13) as u16,
            month: (months % 13) as u8,
            day: bits(packed, 41, 5) as u8,
            hour: bits(packed, 36, 5) as u8,
            minute: bits(packed, 30, 6) as u8,
            second: bits(packed, 24, 6) as u8,
            microsecond: bits(packed, 0, 24),
        }
    }

    /// The form used in rows, keys and literals. It sorts in time order.
    #[inline]
    pub fn to_packed(self) -> u64 {
        let months = u64::from(self.year) * 13 + u64::from(self.month);
        months << 46 | self.day_to_second_bits() | u64::from(self.microsecond)
    }

    /// Unpacks the form used in chunks.
    #[inline]
    pub fn from_chunk(chunk: u64) -> Self {
        Self {
            year: bits(chunk, 50, 14) as u16,
            month: bits(chunk, 46, 4) as u8,
            microsecond: bits(chunk, 4, 20),
            ..Self::from_packed(chunk)
        }
    }

    /// The form used in chunks.
    #[inline]
    pub fn to_chunk(self, kind: TimeKind) -> u64 {
        let kind = match kind {
            TimeKind::Date => 0b1110,
            TimeKind::DateTime(digits) => digits.min(6) << 1,
            TimeKind::Timestamp(digits) => digits.min(6) << 1 | 1,
        };
        u64::from(self.year) << 50
            | u64::from(self.month) << 46
            | self.day_to_second_bits()
            | u64::from(self.microsecond) << 4
            | u64::from(kind)
    }

    /// Midnight of a day counted from 1970-01-01, or `None` outside the years 0 to 9999.
    #[inline]
    pub fn from_days(days: i32) -> Option<Self> {
        let date = NaiveDate::from_num_days_from_ce_opt(days.checked_add(UNIX_EPOCH_DAY)?)?;
        let year = u16::try_from(date.year()).ok().filter(|&year| year <= MAX_YEAR)?;
        Some(Self { year, month: date.month() as u8, day: date.day() as u8, ..Self::default() })
    }

    /// Days since 1970-01-01, or `None` if the calendar has no such day.
    #[inline]
    pub fn to_days(self) -> Option<i32> {
        // By hand, as this runs for every value of a scan, and the library's cannot be inlined.
        const DAYS_BEFORE: [i32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
        let (year, month, day) =
            (i32::from(self.year), usize::from(self.month), i32::from(self.day));
        let [before, after] = *DAYS_BEFORE.get(month.checked_sub(1)?..)?.first_chunk()?;
        let leap = i32::from((year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0)));
        let earlier_leaps = (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
        let days = year * 365 + earlier_leaps + before + leap * i32::from(month > 2) + day;
        let length = after - before + leap * i32::from(month == 2);
        // Year 0 has 366 days, and the count that the epoch is in starts after it.
        (1..=length).contains(&day).then_some(days - 366 - UNIX_EPOCH_DAY)
    }

    /// A time counted from 1970-01-01 00:00:00, or `None` outside the years 0 to 9999.
    #[inline]
    pub fn from_micros(micros: i64) -> Option<Self> {
        let date = Self::from_days(micros.div_euclid(MICROS_PER_DAY).try_into().ok()?)?;
        let seconds = micros.rem_euclid(MICROS_PER_DAY) / MICROS_PER_SECOND;
        Some(Self {
            hour: (seconds / 3600) as u8,
            minute: (seconds / 60 % 60) as u8,
            second: (seconds % 60) as u8,
            microsecond: micros.rem_euclid(MICROS_PER_SECOND) as u32,
            ..date
        })
    }

    /// Microseconds since 1970-01-01 00:00:00, or `None` if the calendar has no such day.
    #[inline]
    pub fn to_micros(self) -> Option<i64> {
        let minutes = i64::from(self.hour) * 60 + i64::from(self.minute);
        let seconds = minutes * 60 + i64::from(self.second);
        let time_of_day = seconds * MICROS_PER_SECOND + i64::from(self.microsecond);
        Some(i64::from(self.to_days()?) * MICROS_PER_DAY + time_of_day)
    }

    /// The text that TiDB prints for a value of this kind.
    pub fn to_text(self, kind: TimeKind) -> String {
        let mut text = self.to_string();
        let unwanted = match kind {
            TimeKind::Date => " 00:00:00.000000".len(),
            TimeKind::DateTime(0) | TimeKind::Timestamp(0) => ".000000".len(),
            TimeKind::DateTime(digits) | TimeKind::Timestamp(digits) => {
                6_usize.saturating_sub(digits.into())
            }
        };
        text.truncate(text.len() - unwanted);
        text
    }

    /// The bits that the two packings share.
    #[inline]
    fn day_to_second_bits(self) -> u64 {
        u64::from(self.day) << 41
            | u64::from(self.hour) << 36
            | u64::from(self.minute) << 30
            | u64::from(self.second) << 24
    }
}

impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { year, month, day, hour, minute, second, microsecond } = self;
        write!(f, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")?;
        write!(f, ".{microsecond:06}")
    }
}

impl FromStr for DateTime {
    type Err = Error;

    /// Parses `YYYY-MM-DD[ HH:MM:SS[.ffffff]]`. Zero dates and days such as 02-30 pass.
    fn from_str(text: &str) -> Result<Self> {
        parse(text).ok_or_else(|| {
            Error::invalid(format_args!("'{text}' is not of the form YYYY-MM-DD[ HH:MM:SS[.f]]"))
        })
    }
}

fn parse(text: &str) -> Option<DateTime> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0:0"));
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let (year, month_and_day) = date.split_once('-').filter(|(year, _)| year.len() == 4)?;
    let (month, day) = month_and_day.split_once('-')?;
    let (hour, minute_and_second) = time.split_once(':')?;
    let (minute, second) = minute_and_second.split_once(':')?;
    let part = |digits: &str, max: u32| {
        let plain = digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse::<u32>().ok().filter(|&value| plain && value <= max)
    };
    let missing_digits = 6_usize.checked_sub(fraction.len())?;
    Some(DateTime {
        year: part(year, MAX_YEAR.into())? as u16,
        month: part(month, 12)? as u8,
        day: part(day, 31)? as u8,
        hour: part(hour, 23)? as u8,
        minute: part(minute, 59)? as u8,
        second: part(second, 59)? as u8,
        microsecond: part(fraction, 999_999)? * 10_u32.pow(missing_digits as u32),
    })
}

/// A TIME of so many nanoseconds, as `[-]HH:MM:SS.ffffff`.
pub fn duration_text(nanos: i64) -> String {
    let (sign, micros) = (if nanos < 0 { "-" } else { "" }, (nanos / 1000).abs());
    let (seconds, fraction) = (micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND);
    format!(
        "{sign}{:02}:{:02}:{:02}.{fraction:06}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}

/// The nanoseconds of `[-]HH:MM:SS[.ffffff]`.
pub fn parse_duration(text: &str) -> Option<i64> {
    let (hours, rest) = text.trim_start_matches('-').split_once(':')?;
    let within_hour = parse(&format!("1970-01-01 00:{rest}"))?.to_micros()?;
    let micros = i64::from(hours.parse::<u16>().ok()?) * 3600 * MICROS_PER_SECOND + within_hour;
    Some(if text.starts_with('-') { -micros } else { micros } * 1000)
}

#[inline]
fn bits(value: u64, lowest: u32, count: u32) -> u32 {
    (value >> lowest & ((1 << count) - 1)) as u32
}

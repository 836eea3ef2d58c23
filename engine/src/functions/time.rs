//! Functions of dates and times.

use std::fmt::Write;

use chrono::{Datelike, NaiveDateTime, Timelike};
use connector_sdk::Result;
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::{DatePart, date_part, nullif};
use datafusion::arrow::datatypes::{DataType, Date32Type, Int32Type};

use super::Takes::{Any, Integer, Text, Time};
use super::{Body, Function, Row, function};

macro_rules! part {
    ($($name:literal),+; $time:ident => $part:expr) => {
        function(&[$($name),+], 1..=1, &[Time], Body::Integer(|row| row.time(0).map(|$time| $part.into())))
    };
}

pub(super) const ALL: &[Function] = &[
    part!("year"; time => time.year()),
    part!("quarter"; time => time.quarter()),
    part!("month"; time => time.month()),
    part!("day", "dayofmonth"; time => time.day()),
    part!("dayofyear"; time => time.ordinal()),
    part!("dayofweek"; time => time.weekday().number_from_sunday()),
    part!("weekday"; time => time.weekday().num_days_from_monday()),
    part!("hour"; time => time.hour()),
    part!("minute"; time => time.minute()),
    part!("second"; time => time.second()),
    part!("microsecond"; time => time.nanosecond() / 1000),
    function(
        &["date"],
        1..=1,
        &[Time],
        Body::Date(|row| Some(Date32Type::from_naive_date(row.time(0)?.date()))),
    ),
    function(
        &["datediff"],
        2..=2,
        &[Time],
        Body::Integer(|row| Some((row.time(0)?.date() - row.time(1)?.date()).num_days())),
    ),
    function(
        &["date_format"],
        2..=2,
        &[Time, Text],
        Body::Text(|row| format(row.time(0)?, row.text(1)?)),
    ),
    function(
        &[IN_CALENDAR],
        1..=1,
        &[Any],
        Body::Whole(|types, _| Ok(types[0].clone()), in_calendar),
    ),
    function(&[ROUNDED], 2..=2, &[Time, Integer], Body::Time(rounded)),
];

/// What `CAST(time AS DATETIME(digits))` becomes.
pub(crate) const ROUNDED: &str = "as datetime";
/// What goes around the sum of a time and an interval, which is NULL outside the years 1 to 9999.
pub(crate) const IN_CALENDAR: &str = "in calendar";
/// The specifiers of weeks, which depend on a mode that the engine does not have.
pub(crate) const WEEK_SPECIFIERS: [&str; 6] = ["%U", "%u", "%V", "%v", "%X", "%x"];

fn in_calendar(arguments: &[ArrayRef], _to: &DataType) -> Result<ArrayRef> {
    let years = date_part(&arguments[0], DatePart::Year)?;
    let outside = years
        .as_primitive::<Int32Type>()
        .iter()
        .map(|year| Some(year.is_none_or(|year| !(1..=9999).contains(&year))));
    Ok(nullif(&arguments[0], &outside.collect())?)
}

fn rounded(row: &Row) -> Option<i64> {
    let step = 10_i64.pow(6 - row.integer(1)?.clamp(0, 6) as u32);
    Some((row.time(0)?.and_utc().timestamp_micros() + step / 2).div_euclid(step) * step)
}

fn format(time: NaiveDateTime, pattern: &str) -> Option<String> {
    let (mut text, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let Some(specifier) = (character == '%').then(|| characters.next()).flatten() else {
            text.push(character);
            continue;
        };
        let chronos = match specifier {
            'a' => "%a",
            'b' => "%b",
            'c' => "%-m",
            'D' => ["%-dth", "%-dst", "%-dnd", "%-drd"]
                .get(time.day() as usize % 10)
                .filter(|_| time.day() / 10 != 1)
                .unwrap_or(&"%-dth"),
            'd' => "%d",
            'e' => "%-d",
            'f' => "%6f",
            'H' => "%H",
            'h' | 'I' => "%I",
            'i' => "%M",
            'j' => "%j",
            'k' => "%-H",
            'l' => "%-I",
            'M' => "%B",
            'm' => "%m",
            'p' => "%p",
            'r' => "%I:%M:%S %p",
            'S' | 's' => "%S",
            'T' => "%T",
            'W' => "%A",
            'w' => "%w",
            'Y' => "%Y",
            'y' => "%y",
            itself => {
                text.push(itself);
                continue;
            }
        };
        write!(text, "{}", time.format(chronos)).ok()?;
    }
    Some(text)
}

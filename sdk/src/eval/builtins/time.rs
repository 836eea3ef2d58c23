//! Functions of dates and times.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array};
use arrow::compute::{DatePart, date_part, nullif};
use arrow::datatypes::{DataType, Date32Type, Int32Type};
use chrono::{Datelike, Months, NaiveDateTime, TimeDelta};

use super::Takes::{Any, Clock, Integer, Text, Time};
use super::{Body, Builtin, Row, function};
use crate::{Error, Result, Value};

macro_rules! part {
    ($($name:literal),+; $time:ident => $part:expr) => {
        function(&[$($name),+], 1..=1, &[Time], Body::Integer(|row| row.time(0).map(|$time| $part.into())))
    };
}

/// Takes a part of a time and that time, and gives the part the sign of a duration, as EXTRACT does.
pub const SIGNED_AS: &str = "signed as";

pub(super) const ALL: &[Builtin] = &[
    function(
        &[SIGNED_AS],
        2..=2,
        &[Integer, Any],
        Body::Integer(|row| {
            let sign = if matches!(row.value(1), Value::Duration(..0)) { -1 } else { 1 };
            i64::try_from(sign * row.integer(0)?).ok()
        }),
    ),
    part!("year"; time => time.year()),
    part!("quarter"; time => time.quarter()),
    part!("month"; time => time.month()),
    part!("day", "dayofmonth"; time => time.day()),
    part!("dayofyear"; time => time.ordinal()),
    part!("dayofweek"; time => time.weekday().number_from_sunday()),
    part!("weekday"; time => time.weekday().num_days_from_monday()),
    function(&["hour"], 1..=1, &[Clock], Body::Integer(|row| Some(row.clock(0)? / 3_600_000_000))),
    function(
        &["minute"],
        1..=1,
        &[Clock],
        Body::Integer(|row| Some(row.clock(0)? / 60_000_000 % 60)),
    ),
    function(
        &["second"],
        1..=1,
        &[Clock],
        Body::Integer(|row| Some(row.clock(0)? / 1_000_000 % 60)),
    ),
    function(
        &["microsecond"],
        1..=1,
        &[Clock],
        Body::Integer(|row| Some(row.clock(0)? % 1_000_000)),
    ),
    function(&["to_days"], 1..=1, &[Time], Body::Integer(|row| row.time(0).map(day_number))),
    function(
        &["to_seconds"],
        1..=1,
        &[Time],
        Body::Integer(|row| Some(day_number(row.time(0)?) * 86_400 + row.clock(0)? / 1_000_000)),
    ),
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
    function(&[SHIFTED], 3..=3, &[Time, Integer], Body::Time(shifted)),
    function(&[EPOCH_SECONDS], 1..=1, &[Any], Body::Whole(epoch_type, epoch_seconds)),
    function(&[ROUNDED], 2..=2, &[Time, Integer], Body::Time(rounded)),
];

/// What `CAST(time AS DATETIME(digits))` becomes.
pub const ROUNDED: &str = "as datetime";
/// What goes around the sum of a time and an interval, which is NULL outside the years 1 to 9999.
pub const IN_CALENDAR: &str = "in calendar";
/// A time that is so many months and seconds later, or NULL outside the years 1 to 9999.
pub const SHIFTED: &str = "shifted by";
/// The whole seconds since 1970 of a timestamp with a zone.
pub const EPOCH_SECONDS: &str = "epoch seconds";
/// The specifiers of weeks, which depend on a mode that the SDK does not have.
pub const WEEK_SPECIFIERS: [&str; 6] = ["%U", "%u", "%V", "%v", "%X", "%x"];

/// MySQL counts from the year 0, which for it has no leap day.
fn day_number(time: NaiveDateTime) -> i64 {
    i64::from(time.num_days_from_ce()) + 365 + i64::from(time.year() == 0 && time.month() < 3)
}

fn in_calendar(arguments: &[ArrayRef], _to: &DataType) -> Result<ArrayRef> {
    let years = date_part(&arguments[0], DatePart::Year)?;
    let outside = years
        .as_primitive::<Int32Type>()
        .iter()
        .map(|year| Some(year.is_none_or(|year| !(1..=9999).contains(&year))));
    Ok(nullif(&arguments[0], &outside.collect())?)
}

fn shifted(row: &Row) -> Option<i64> {
    let (time, months) = (row.time(0)?, row.integer(1)?);
    let step = Months::new(months.unsigned_abs().try_into().ok()?);
    let time =
        if months < 0 { time.checked_sub_months(step) } else { time.checked_add_months(step) }?;
    let time =
        time.checked_add_signed(TimeDelta::try_seconds(row.integer(2)?.try_into().ok()?)?)?;
    (1..=9999).contains(&time.year()).then(|| time.and_utc().timestamp_micros())
}

fn epoch_type(arguments: &[DataType], _second: Option<i64>) -> Result<DataType> {
    match &arguments[0] {
        DataType::Timestamp(_, Some(_)) => Ok(DataType::Int64),
        other => Err(Error::unsupported(format!("it takes a timestamp with a zone, not {other}"))),
    }
}

fn epoch_seconds(arguments: &[ArrayRef], _to: &DataType) -> Result<ArrayRef> {
    let seconds = (0..arguments[0].len()).map(|row| match Value::at(&arguments[0], row) {
        Value::Timestamp(micros) => Some(micros.div_euclid(1_000_000)),
        _ => None,
    });
    Ok(Arc::new(seconds.collect::<Int64Array>()))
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

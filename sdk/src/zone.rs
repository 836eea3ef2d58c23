//! Time zones.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::datatypes::DataType;
use chrono::{DateTime, MappedLocalTime, Offset, TimeZone};

use crate::{Error, Result};

/// The zone on whose clocks an instant is read.
///
/// A timestamp type with a zone holds instants. They are printed, taken apart, and compared with
/// text and with times that have no zone, as that zone's clocks show them.
#[derive(Clone, Debug)]
pub struct Zone {
    name: Arc<str>,
    rules: Tz,
}

impl Zone {
    /// The name of the zone that a session has unless it asks for another.
    pub const UTC: &str = "UTC";

    /// From an IANA name such as `Asia/Kolkata`, or an offset such as `+05:30`.
    pub fn named(name: &str) -> Result<Self> {
        let name: Arc<str> = match name.split_at_checked(1) {
            Some(("+" | "-", "00:00" | "0:00")) => Self::UTC.into(),
            Some((sign @ ("+" | "-"), size)) if size.find(':') == Some(1) => {
                format!("{sign}0{size}").into()
            }
            _ if name.eq_ignore_ascii_case(Self::UTC) => Self::UTC.into(),
            _ => name.into(),
        };
        let rules = name.parse().map_err(|_| {
            Error::invalid(format!(
                "'{name}' is not a time zone; give one such as 'Europe/Paris' or '+05:30'"
            ))
        })?;
        Ok(Self { name, rules })
    }

    /// The zone of a timestamp type, unless it has none or has UTC.
    pub fn of(data_type: &DataType) -> Result<Option<Self>> {
        let DataType::Timestamp(_, Some(name)) = data_type else { return Ok(None) };
        Ok(Some(Self::named(name)?).filter(|zone| &*zone.name != Self::UTC))
    }

    /// Its name, as an Arrow type takes it.
    pub fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    /// What its clocks show at an instant. Both are microseconds since 1970.
    pub fn clock(&self, instant: i64) -> i64 {
        let offset = DateTime::from_timestamp_micros(instant)
            .map(|time| self.rules.offset_from_utc_datetime(&time.naive_utc()).fix());
        instant + offset.map_or(0, |offset| i64::from(offset.local_minus_utc()) * 1_000_000)
    }

    /// When its clocks show a time: never if they skip it, and twice if they are put back over it.
    pub fn instants(&self, clock: i64) -> MappedLocalTime<i64> {
        match DateTime::from_timestamp_micros(clock) {
            Some(time) => {
                self.rules.from_local_datetime(&time.naive_utc()).map(|it| it.timestamp_micros())
            }
            None => MappedLocalTime::None,
        }
    }
}

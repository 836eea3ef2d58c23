//! SET.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use connector_sdk::arrow::datatypes::{DataType, TimeUnit};
use connector_sdk::scan::Pushdown;
use connector_sdk::{Context, Error, Result, Scalar, Value, Zone, parse_size};

use super::Session;
use crate::error::refuse;

/// The past that a session reads.
#[derive(Clone)]
pub(super) enum AsOf {
    Time(SystemTime),
    /// So long before each transaction begins.
    Ago(Duration),
    /// A number that only a catalog can make sense of.
    Version(String),
}

impl Session {
    pub(super) fn set(&mut self, name: String, value: &str) -> Result<()> {
        let lower = value.to_lowercase();
        match name.as_str() {
            "pushdown" => {
                self.pushdown = match lower.as_str() {
                    "on" | "true" | "1" => Pushdown::On,
                    "off" | "false" | "0" => Pushdown::Off,
                    _ => return Err(Error::invalid(format!("pushdown is on or off, not {value}"))),
                };
                return Ok(());
            }
            "memory_limit" => {
                return self
                    .set_memory_limit(parse_size(value).map_err(|error| error.context(&name))?);
            }
            "names" => {
                return refuse([(
                    !lower.starts_with("utf8"),
                    "a client character set other than UTF-8",
                )]);
            }
            _ => self.refuse_in_transaction("changing a catalog's setting")?,
        }
        match name.as_str() {
            "time_zone" => {
                self.zone =
                    Some(value).filter(|_| lower != "default").map(Zone::named).transpose()?;
                self.zone = self.zone.take().filter(|zone| &*zone.name() != Zone::UTC);
                self.context.time_zone = self.zone.as_ref().map(|zone| zone.name().to_string());
            }
            Context::AS_OF if ["", "null", "default"].contains(&lower.as_str()) => {
                self.as_of = None
            }
            Context::AS_OF => {
                self.as_of = Some(self.past(value).map_err(|error| error.context(&name))?)
            }
            _ => {
                let known =
                    self.catalogs.values().map(|catalog| catalog.check_setting(&name, value));
                if !known.collect::<Result<Vec<_>>>()?.contains(&true) {
                    return Err(Error::not_found(format!("no setting is named {name}")));
                }
                self.context.settings.insert(name, value.into());
            }
        }
        Ok(())
    }

    fn past(&self, text: &str) -> Result<AsOf> {
        let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
        let ago = units.into_iter().find_map(|(unit, seconds)| {
            Some(
                u64::from(text.strip_prefix('-')?.strip_suffix(unit)?.parse::<u32>().ok()?)
                    * seconds,
            )
        });
        if let Some(seconds) = ago {
            return Ok(AsOf::Ago(Duration::from_secs(seconds)));
        }
        // Eight digits are a date, and fourteen a time.
        if text.bytes().all(|byte| byte.is_ascii_digit()) && ![8, 14].contains(&text.len()) {
            return Ok(AsOf::Version(text.into()));
        }
        match Scalar::from(text).cast(&self.instant_type(TimeUnit::Microsecond))?.value() {
            Value::Timestamp(micros @ 0..) => {
                Ok(AsOf::Time(UNIX_EPOCH + Duration::from_micros(micros as u64)))
            }
            _ => Err(Error::invalid(format!("'{text}' is before 1970"))),
        }
    }

    /// The type of an instant that is shown in the session's zone.
    pub(crate) fn instant_type(&self, unit: TimeUnit) -> DataType {
        DataType::Timestamp(unit, Some(self.zone.as_ref().map_or(Zone::UTC.into(), Zone::name)))
    }

    /// What a transaction with `catalog` begins with.
    pub(crate) fn context_for(&self, catalog: &str) -> Result<Context> {
        let mut context = self.context.clone();
        match &self.as_of {
            None => {}
            Some(AsOf::Time(time)) => context.as_of = Some(*time),
            Some(AsOf::Ago(ago)) => {
                context.as_of = Some(SystemTime::now().checked_sub(*ago).unwrap_or(UNIX_EPOCH))
            }
            Some(AsOf::Version(number))
                if self.catalog(catalog)?.check_setting(Context::AS_OF, number)? =>
            {
                context.settings.insert(Context::AS_OF.into(), number.clone());
            }
            Some(AsOf::Version(number)) => {
                return Err(Error::unsupported(format!(
                    "catalog {catalog} cannot be read as of {number}"
                )));
            }
        }
        Ok(context)
    }

    pub(crate) fn refuse_in_the_past(&self) -> Result<()> {
        match self.as_of {
            Some(_) => Err(Error::invalid(
                "nothing can be changed while as_of is set; SET as_of = NULL first",
            )),
            None => Ok(()),
        }
    }
}

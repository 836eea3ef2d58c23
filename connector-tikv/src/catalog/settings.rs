//! How a transaction reads and writes, from its [`Context`].

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use connector_sdk::{Context, Error, Result, Zone, parse_size};
use connector_tikv_format::ZeroDates;

use crate::cluster::{Replica, timestamp_at};

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub zero_dates: ZeroDates,
    /// The name of the zone that TIMESTAMP columns are labelled with.
    pub zone: Arc<str>,
    /// The past timestamp to read at.
    pub as_of: Option<u64>,
    pub replica: Replica,
    pub access_path: AccessPath,
    /// How many nanoseconds of a store's CPU it is worth to send the client one byte less.
    pub byte_cost: f64,
    pub allow_auto_random_explicit_insert: bool,
    pub max_transaction_size: Option<u64>,
}

/// Overrides the choice by cost, for where the estimates mislead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum AccessPath {
    Cheapest,
    Table,
    /// Any index that narrows or orders the scan.
    Index,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            zero_dates: ZeroDates::Error,
            zone: Zone::UTC.into(),
            as_of: None,
            replica: Replica::Leader,
            access_path: AccessPath::Cheapest,
            byte_cost: 2.0,
            allow_auto_random_explicit_insert: false,
            max_transaction_size: None,
        }
    }
}

impl Settings {
    pub(super) fn of(context: &Context) -> Result<Self> {
        if context.user.is_some() {
            return Err(Error::unsupported("checking a user's rights is not supported on TiKV"));
        }
        let mut settings = Self::default();
        if let Some(zone) = &context.time_zone {
            settings.zone = Zone::named(zone)?.name();
        }
        settings.as_of = context
            .as_of
            .map(|time| timestamp_at(time.duration_since(UNIX_EPOCH).unwrap_or_default()));
        for (name, value) in &context.settings {
            settings.set(name, value)?;
        }
        if settings.replica == Replica::Stale && settings.as_of.is_none() {
            return Err(Error::invalid(
                "replica_read = 'stale' needs a past time to read at; set as_of too",
            ));
        }
        Ok(settings)
    }

    /// False if there is no such setting.
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<bool> {
        match name {
            "zero_dates" => {
                self.zero_dates =
                    one_of(name, value, [("error", ZeroDates::Error), ("null", ZeroDates::Null)])?;
            }
            "replica_read" => {
                let choices = [
                    ("leader", Replica::Leader),
                    ("follower", Replica::Follower),
                    ("stale", Replica::Stale),
                ];
                self.replica = one_of(name, value, choices)?;
            }
            "access_path" => {
                use AccessPath::*;
                self.access_path = one_of(
                    name,
                    value,
                    [("cheapest", Cheapest), ("table", Table), ("index", Index)],
                )?;
            }
            "byte_cost" => {
                let cost = value.parse().ok().filter(|cost| (0.0..=1e6).contains(cost));
                self.byte_cost = cost.ok_or_else(|| {
                    Error::invalid(format!("{name} is a number from 0 to 1000000, not '{value}'"))
                })?;
            }
            "allow_auto_random_explicit_insert" => {
                let choices = [
                    ("off", false),
                    ("on", true),
                    ("0", false),
                    ("1", true),
                    ("false", false),
                    ("true", true),
                ];
                self.allow_auto_random_explicit_insert = one_of(name, value, choices)?;
            }
            "max_transaction_size" => {
                self.max_transaction_size = Some(parse_size(value).map_err(|it| it.context(name))?);
            }
            Context::AS_OF => {
                let not_a_timestamp =
                    |_| Error::invalid(format!("{name}: '{value}' is not a timestamp of PD's"));
                self.as_of = Some(value.parse().map_err(not_a_timestamp)?);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn one_of<T: Copy, const N: usize>(name: &str, value: &str, choices: [(&str, T); N]) -> Result<T> {
    let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
    found.map(|(_, choice)| *choice).ok_or_else(|| {
        let words = choices.map(|(word, _)| format!("'{word}'")).join(" or ");
        Error::invalid(format!("{name} is {words}, not '{value}'"))
    })
}

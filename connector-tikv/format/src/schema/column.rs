//! Column definitions and their defaults.

use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldType, Name, Opaque, SchemaState, TypeCode, flags};
use crate::codec::{DateTime, Datum, Decimal, json, parse_duration};
use crate::{Error, Result};

/// How a definition spells the default that is the time of the statement.
pub const CURRENT_TIMESTAMP: &str = "CURRENT_TIMESTAMP";
/// How it spells the default that is the day of the statement.
pub const CURRENT_DATE: &str = "CURRENT_DATE";

/// The definition of a column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ColumnInfo {
    /// What rows know the column by. It is never reused in a table.
    pub id: i64,
    /// The column's name.
    pub name: Name,
    /// Its position among the table's columns.
    pub offset: usize,
    /// The value of rows older than the column. See [`Self::origin_default_datum`].
    pub origin_default: Option<Value>,
    /// The same for a BIT, in base 64.
    pub origin_default_bit: Option<String>,
    /// The value of a row that gives none. See [`Self::current_default`].
    pub default: Option<Value>,
    /// The same for a BIT, in base 64.
    pub default_bit: Option<String>,
    /// Whether `default` is the text of an expression.
    pub default_is_expr: bool,
    /// The expression of a generated column, or nothing.
    pub generated_expr_string: String,
    /// Whether a generated column is stored in rows.
    pub generated_stored: bool,
    /// The names of the columns that a generated column reads, as a JSON object's keys.
    pub dependences: Opaque,
    /// The column's type and flags.
    #[serde(rename = "type")]
    pub field_type: FieldType,
    /// Whether it is in use yet, or still.
    pub state: SchemaState,
    /// Its COMMENT.
    pub comment: String,
    /// Whether it exists only for an expression index.
    pub hidden: bool,
    /// Present while the column is replacing another, of a different type.
    pub change_state_info: Opaque,
    /// The version of this structure.
    pub version: u64,
}

/// What a column takes when an INSERT leaves it out.
#[derive(Clone, Debug, PartialEq)]
pub enum ColumnDefault {
    /// Nothing: a value must be given, unless it is an automatic id or a generated column.
    Missing,
    /// A constant, which may be NULL.
    Constant(Datum<'static>),
    /// The time of the statement, cut to the column's type.
    CurrentTimestamp,
    /// Any other expression, as SQL.
    Expression(String),
}

impl ColumnInfo {
    /// The [`version`](Self::version) of the columns that TiDB makes today.
    pub const CURRENT_VERSION: u64 = 2;

    /// Whether the column can hold NULL.
    pub fn is_nullable(&self) -> bool {
        self.field_type.is_nullable()
    }

    /// Whether the column is AUTO_INCREMENT.
    pub fn is_auto_increment(&self) -> bool {
        self.field_type.has_flag(flags::AUTO_INCREMENT)
    }

    /// Whether the column is part of the primary key, clustered or not.
    pub fn is_in_primary_key(&self) -> bool {
        self.field_type.has_flag(flags::PRIMARY_KEY)
    }

    /// Whether the column is computed from others.
    pub fn is_generated(&self) -> bool {
        !self.generated_expr_string.is_empty()
    }

    /// Whether the column is computed on reading, and so absent from rows.
    pub fn is_virtual(&self) -> bool {
        self.is_generated() && !self.generated_stored
    }

    /// The column's Arrow type, or an error that says why its stored values cannot take it.
    pub fn convertible_type(&self) -> Result<DataType> {
        if self.is_virtual() {
            let error = Error::unsupported("virtual generated columns are not supported");
            Err(error.in_column(&self.name))
        } else if self.field_type.is_convertible() {
            Ok(self.field_type.arrow_type())
        } else {
            Err(self.field_type.unsupported().in_column(&self.name))
        }
    }

    /// The value of a row that does not mention this column; NULL if the column names none.
    pub fn origin_default_datum(&self) -> Result<Datum<'static>> {
        match (&self.origin_default, &self.origin_default_bit) {
            (_, Some(bits)) if self.field_type.code == TypeCode::BIT => parse_bits(bits),
            (Some(value), _) => self.parse(&text_of(value)),
            (None, _) => Ok(Datum::Null),
        }
    }

    /// What the column takes when an INSERT leaves it out.
    pub fn current_default(&self) -> Result<ColumnDefault> {
        let Some(text) = self.default_text() else {
            let takes_null =
                self.is_nullable() && !self.field_type.has_flag(flags::NO_DEFAULT_VALUE);
            let null = ColumnDefault::Constant(Datum::Null);
            return Ok(if takes_null { null } else { ColumnDefault::Missing });
        };
        let is_now = [CURRENT_TIMESTAMP, CURRENT_DATE].map(|now| text.eq_ignore_ascii_case(now));
        Ok(match is_now {
            [true, _] if self.field_type.code.has_date() => ColumnDefault::CurrentTimestamp,
            [_, true] if self.field_type.code == TypeCode::DATE => ColumnDefault::CurrentTimestamp,
            [_, true] if self.field_type.code.has_date() => ColumnDefault::Expression(text),
            _ if self.default_is_expr => ColumnDefault::Expression(text),
            _ => ColumnDefault::Constant(match &self.default_bit {
                Some(bits) if self.field_type.code == TypeCode::BIT => parse_bits(bits)?,
                _ => self.parse(&text)?,
            }),
        })
    }

    /// The default as the definition spells it, unless that is NULL or missing.
    pub fn default_text(&self) -> Option<String> {
        self.default.as_ref().map(text_of)
    }

    fn parse(&self, text: &str) -> Result<Datum<'static>> {
        if self.field_type.code == TypeCode::TIMESTAMP
            && self.version == 0
            && !text.starts_with("0000")
        {
            let reason = "its default is from before TiDB 3.0, which did not store the time zone";
            return Err(Error::unsupported(reason).in_column(&self.name));
        }
        parse_default(text, &self.field_type).map_err(|error| error.in_column(&self.name))
    }
}

/// Defaults are strings, except that old versions of TiDB wrote some as numbers.
fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn parse_bits(base64: &str) -> Result<Datum<'static>> {
    BASE64_STANDARD.decode(base64).map(|bytes| bits(&bytes)).map_err(Error::corrupt)
}

fn bits(bytes: &[u8]) -> Datum<'static> {
    Datum::UInt(bytes.iter().fold(0, |so_far, byte| so_far << 8 | u64::from(*byte)))
}

fn parse_default(text: &str, field_type: &FieldType) -> Result<Datum<'static>> {
    let misfit = || Error::invalid(format_args!("the default '{text}' is not a {field_type}"));
    let number = || match text.trim().split_once(['e', 'E']) {
        // A double holds 15 digits exactly.
        Some((digits, _)) if digits.len() <= 15 => {
            text.trim().parse::<f64>().map_err(|_| misfit())?.to_string().parse::<Decimal>()
        }
        _ => text.trim().parse::<Decimal>(),
    };
    if let Some(range) = field_type.integer_range() {
        let value = number()?.rescaled(0)?.to_i128();
        let value = value.filter(|value| range.contains(value)).ok_or_else(misfit)?;
        let unsigned = field_type.is_unsigned();
        return Ok(if unsigned { Datum::UInt(value as u64) } else { Datum::Int(value as i64) });
    }
    Ok(match field_type.code {
        TypeCode::FLOAT | TypeCode::DOUBLE => {
            let mut value: f64 = text.trim().parse().map_err(|_| misfit())?;
            if field_type.decimals >= 0 {
                let unit = 10_f64.powi(field_type.decimals);
                value = (value * unit).round_ties_even() / unit;
            }
            if field_type.code == TypeCode::FLOAT {
                value = f64::from(value as f32);
            }
            Datum::Float(Some(value).filter(|value| value.is_finite()).ok_or_else(misfit)?)
        }
        TypeCode::DECIMAL => {
            Datum::Decimal(number()?.cast(field_type.precision(), field_type.scale())?)
        }
        TypeCode::DATE => {
            let DateTime { year, month, day, .. } = text.parse()?;
            Datum::UInt(DateTime { year, month, day, ..DateTime::default() }.to_packed())
        }
        TypeCode::DATETIME | TypeCode::TIMESTAMP => {
            Datum::UInt(text.parse::<DateTime>()?.to_packed())
        }
        TypeCode::TIME => Datum::Duration(parse_duration(text).ok_or_else(misfit)?),
        TypeCode::YEAR => Datum::Int(match number()?.rescaled(0)?.to_i128() {
            Some(0) if text.len() == 4 => 0,
            Some(short @ 0..70) => 2000 + short as i64,
            Some(short @ 70..100) => 1900 + short as i64,
            Some(year @ 1901..=2155) => year as i64,
            _ => return Err(misfit()),
        }),
        TypeCode::BIT => bits(text.as_bytes()),
        TypeCode::ENUM => Datum::UInt(match field_type.member(text, true) {
            Some(place) => place as u64 + 1,
            None if text.is_empty() => 0,
            None => return Err(misfit()),
        }),
        TypeCode::SET if text.is_empty() => Datum::UInt(0),
        TypeCode::SET => {
            let add = |bits: u64, name| {
                Some(bits | 1_u64.checked_shl(field_type.member(name, true)? as u32)?)
            };
            Datum::UInt(text.split(',').try_fold(0, add).ok_or_else(misfit)?)
        }
        TypeCode::JSON => {
            Datum::Json(json::from_text(if text.is_empty() { "null" } else { text })?.into())
        }
        TypeCode::VECTOR => {
            let floats: Vec<f32> = serde_json::from_str(text).map_err(|_| misfit())?;
            let count = (floats.len() as u32).to_le_bytes();
            Datum::Vector(
                count
                    .into_iter()
                    .chain(floats.iter().flat_map(|float| float.to_le_bytes()))
                    .collect(),
            )
        }
        TypeCode::CHAR if field_type.is_text() => {
            Datum::Bytes(text.trim_end_matches(' ').as_bytes().to_vec().into())
        }
        TypeCode::CHAR => {
            let mut bytes = text.as_bytes().to_vec();
            bytes.resize(bytes.len().max(u8::try_from(field_type.length).unwrap_or(0).into()), 0);
            Datum::Bytes(bytes.into())
        }
        code if code.is_string() => Datum::Bytes(text.as_bytes().to_vec().into()),
        _ => return Err(field_type.unsupported()),
    })
}

//! A column's type, and the Arrow type that stands for it.

use std::fmt;
use std::ops::RangeInclusive;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use serde::{Deserialize, Serialize};

use super::{Collation, SortKey, TypeCode, null_as_empty};
use crate::codec::TimeKind;
use crate::{Error, Result};

/// The value of a length or a digit count that was not given.
pub const UNSPECIFIED: i32 = -1;

/// The bits of [`FieldType::flags`].
pub mod flags {
    /// NOT NULL.
    pub const NOT_NULL: u32 = 1;
    /// Part of the primary key.
    pub const PRIMARY_KEY: u32 = 1 << 1;
    /// The only column of a unique index.
    pub const UNIQUE_KEY: u32 = 1 << 2;
    /// The first column of any other index.
    pub const MULTIPLE_KEY: u32 = 1 << 3;
    /// UNSIGNED.
    pub const UNSIGNED: u32 = 1 << 5;
    /// ZEROFILL.
    pub const ZEROFILL: u32 = 1 << 6;
    /// A binary string or a time.
    pub const BINARY: u32 = 1 << 7;
    /// AUTO_INCREMENT.
    pub const AUTO_INCREMENT: u32 = 1 << 9;
    /// An INSERT must give a value.
    pub const NO_DEFAULT_VALUE: u32 = 1 << 12;
    /// ON UPDATE CURRENT_TIMESTAMP.
    pub const ON_UPDATE_NOW: u32 = 1 << 13;
}

/// A type with its parameters. It displays as SQL, such as `decimal(15,2)` or `int unsigned`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldType {
    /// Which type.
    #[serde(rename = "Tp")]
    pub code: TypeCode,
    /// See [`flags`].
    #[serde(rename = "Flag")]
    pub flags: u32,
    /// A string's length, a decimal's precision or a display width; or [`UNSPECIFIED`].
    #[serde(rename = "Flen")]
    pub length: i64,
    /// Digits after the point, or [`UNSPECIFIED`].
    #[serde(rename = "Decimal")]
    pub decimals: i32,
    /// The character set; `binary` for anything but text.
    #[serde(rename = "Charset")]
    pub charset: String,
    /// The name of the collation.
    #[serde(rename = "Collate")]
    pub collate: String,
    /// The members of an ENUM or SET.
    #[serde(rename = "Elems", deserialize_with = "null_as_empty")]
    pub elements: Vec<String>,
    /// Whether this is the hidden column of a multi-valued index.
    #[serde(rename = "Array")]
    pub array: bool,
}

impl FieldType {
    /// A type with its default parameters, no flags and the binary collation.
    pub fn new(code: TypeCode) -> Self {
        let (length, decimals) = code.default_length_and_decimals();
        Self { code, length, decimals, ..Self::default() }.with_collation(Collation::BINARY)
    }

    /// This type under another collation and its character set.
    #[must_use]
    pub fn with_collation(self, collation: Collation) -> Self {
        Self { charset: collation.charset.into(), collate: collation.name.into(), ..self }
    }

    /// Whether any of the given [`flags`] is set.
    pub fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Whether the type is UNSIGNED.
    pub fn is_unsigned(&self) -> bool {
        self.has_flag(flags::UNSIGNED)
    }

    /// Whether the column can hold NULL.
    pub fn is_nullable(&self) -> bool {
        !self.has_flag(flags::NOT_NULL)
    }

    /// Whether this is a CHAR, VARCHAR or TEXT, rather than a binary string or no string.
    pub fn is_text(&self) -> bool {
        self.code.is_string() && !self.collate.eq_ignore_ascii_case(Collation::BINARY.name)
    }

    /// Whether its values compare under a collation: it is text, or an ENUM or a SET of text.
    pub fn is_collated(&self) -> bool {
        (self.code.is_string() || self.has_members())
            && !self.collate.eq_ignore_ascii_case(Collation::BINARY.name)
    }

    /// Whether this is an ENUM or a SET.
    pub fn has_members(&self) -> bool {
        matches!(self.code, TypeCode::ENUM | TypeCode::SET)
    }

    /// The plainest type whose values are stored as this one's are. An ENUM, SET, BIT or YEAR is
    /// only a number, and a TIMESTAMP a DATETIME in UTC.
    pub fn stored_type(&self) -> Self {
        let number = |sign| Self {
            flags: self.flags & flags::NOT_NULL | sign,
            ..Self::new(TypeCode::BIGINT)
        };
        match self.code {
            TypeCode::ENUM | TypeCode::SET | TypeCode::BIT => number(flags::UNSIGNED),
            TypeCode::YEAR => number(0),
            TypeCode::TIMESTAMP => Self { code: TypeCode::DATETIME, ..self.clone() },
            _ => self.clone(),
        }
    }

    /// The values of an integer type, or `None` for any other type.
    pub fn integer_range(&self) -> Option<RangeInclusive<i128>> {
        let count = 1_i128 << self.code.integer_bits()?;
        Some(if self.is_unsigned() { 0..=count - 1 } else { -count / 2..=count / 2 - 1 })
    }

    /// A decimal's precision.
    pub fn precision(&self) -> u8 {
        let (default, _) = TypeCode::DECIMAL.default_length_and_decimals();
        u8::try_from(self.length).ok().filter(|&digits| digits > 0).unwrap_or(default as u8)
    }

    /// The digits after the point of a decimal or a time.
    pub fn scale(&self) -> u8 {
        u8::try_from(self.decimals).unwrap_or(0)
    }

    /// Which of the types with a date this is, if any.
    pub fn time_kind(&self) -> Option<TimeKind> {
        match self.code {
            TypeCode::DATE => Some(TimeKind::Date),
            TypeCode::DATETIME => Some(TimeKind::DateTime(self.scale())),
            TypeCode::TIMESTAMP => Some(TimeKind::Timestamp(self.scale())),
            _ => None,
        }
    }

    /// The collation, if it is one that TiDB's new framework knows.
    pub fn collation(&self) -> Option<Collation> {
        Collation::by_name(&self.collate)
    }

    /// The collation id to send to TiKV. Like TiDB, it takes an unknown name for the default.
    pub fn wire_collation(&self, new_collations: bool) -> i32 {
        self.collation().unwrap_or(Collation::DEFAULT).wire_id(new_collations)
    }

    /// What stands for a string of this type in keys and comparisons.
    pub fn sort_key(&self, new_collations: bool) -> Result<SortKey> {
        if !new_collations || !self.is_collated() {
            return Ok(SortKey::Bytes);
        }
        self.collation().and_then(|collation| collation.sort_key).ok_or_else(|| {
            Error::unsupported(format_args!("collation {} is not supported", self.collate))
        })
    }

    /// Whether a key loses part of such a value, so that rows and index values must keep it.
    ///
    /// A CHAR under a `_bin` collation loses nothing, having no trailing spaces to begin with.
    pub fn needs_restore_data(&self, new_collations: bool) -> bool {
        match self.sort_key(new_collations) {
            _ if self.has_members() || self.array => false,
            Ok(SortKey::Bytes) => false,
            Ok(SortKey::TrimmedBytes) => self.code.is_varchar(),
            Ok(SortKey::Weighted(_)) | Err(_) => true,
        }
    }

    /// Whether values of this type can be read into Arrow.
    pub fn is_convertible(&self) -> bool {
        !self.array && self.arrow_type() != DataType::Null
    }

    /// The Arrow type of its [raw](crate::raw) values. That of a multi-valued index is a list.
    pub fn raw_type(&self) -> DataType {
        match self.code {
            _ if self.array => DataType::new_list(self.element_type().raw_type(), true),
            TypeCode::YEAR => DataType::Int64,
            TypeCode::JSON | TypeCode::VECTOR => DataType::BinaryView,
            code if code.is_string() => DataType::BinaryView,
            code if code.has_date() || self.has_members() => DataType::UInt64,
            _ => self.arrow_type(),
        }
    }

    /// The type of the values in a multi-valued index, or else this type.
    pub fn element_type(&self) -> Self {
        match self.array {
            true => Self { array: false, ..self.clone() }.with_collation(Collation::BINARY),
            false => self.clone(),
        }
    }

    /// The place of an ENUM's or a SET's member, by its name under the type's collation.
    pub fn member(&self, name: &str, new_collations: bool) -> Option<usize> {
        let by_key = || {
            let key = self.sort_key(new_collations).ok()?;
            let wanted = key.of(name.as_bytes());
            self.elements.iter().position(|member| key.of(member.as_bytes()) == wanted)
        };
        self.elements.iter().position(|member| member == name).or_else(by_key)
    }

    /// The Arrow type that stands for this one, whether or not it [converts](Self::is_convertible).
    pub fn arrow_type(&self) -> DataType {
        let integer = |signed, unsigned| if self.is_unsigned() { unsigned } else { signed };
        match self.code {
            TypeCode::TINYINT => integer(DataType::Int8, DataType::UInt8),
            TypeCode::SMALLINT => integer(DataType::Int16, DataType::UInt16),
            TypeCode::MEDIUMINT | TypeCode::INT => integer(DataType::Int32, DataType::UInt32),
            TypeCode::BIGINT => integer(DataType::Int64, DataType::UInt64),
            TypeCode::YEAR => DataType::UInt16,
            TypeCode::BIT => DataType::UInt64,
            TypeCode::FLOAT => DataType::Float32,
            TypeCode::DOUBLE => DataType::Float64,
            TypeCode::DECIMAL if self.precision() <= DECIMAL128_MAX_PRECISION => {
                DataType::Decimal128(self.precision(), self.scale().cast_signed())
            }
            TypeCode::DECIMAL => DataType::Decimal256(self.precision(), self.scale().cast_signed()),
            TypeCode::DATE => DataType::Date32,
            TypeCode::DATETIME => DataType::Timestamp(TimeUnit::Microsecond, None),
            TypeCode::TIMESTAMP => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            TypeCode::TIME => DataType::Duration(TimeUnit::Microsecond),
            TypeCode::ENUM | TypeCode::SET | TypeCode::JSON => DataType::Utf8View,
            TypeCode::VECTOR => DataType::new_list(DataType::Float32, false),
            _ if self.is_text() => DataType::Utf8View,
            code if code.is_string() => DataType::BinaryView,
            _ => DataType::Null,
        }
    }

    /// The error for a value of this type that cannot be converted.
    pub(crate) fn unsupported(&self) -> Error {
        Error::unsupported(format_args!("type {self} is not supported"))
    }

    fn write_parameters(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { length, decimals, .. } = *self;
        match self.code {
            TypeCode::ENUM | TypeCode::SET => {
                let quoted = |member: &String| member.replace('\\', r"\\").replace('\'', "''");
                let members: Vec<_> = self.elements.iter().map(quoted).collect();
                write!(f, "('{}')", members.join("','"))
            }
            TypeCode::DECIMAL => write!(f, "({},{})", self.precision(), self.scale()),
            TypeCode::FLOAT | TypeCode::DOUBLE if decimals >= 0 && length > 0 => {
                write!(f, "({length},{decimals})")
            }
            TypeCode::DATETIME | TypeCode::TIMESTAMP | TypeCode::TIME if decimals > 0 => {
                write!(f, "({decimals})")
            }
            _ if self.shows_length() => write!(f, "({length})"),
            _ => Ok(()),
        }
    }

    fn shows_length(&self) -> bool {
        let shown = match self.code {
            // Drivers take tinyint(1) for a boolean; other display widths are deprecated.
            TypeCode::TINYINT if self.length == 1 => true,
            code if code.is_integer() => self.has_flag(flags::ZEROFILL),
            TypeCode::CHAR | TypeCode::BIT | TypeCode::YEAR | TypeCode::VECTOR => true,
            code => code.is_varchar(),
        };
        shown && self.length >= 0
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.code.name(!self.is_text()))?;
        self.write_parameters(f)?;
        if matches!(self.code, TypeCode::BIT | TypeCode::YEAR) {
            return Ok(());
        }
        if self.is_unsigned() {
            f.write_str(" unsigned")?;
        }
        if self.has_flag(flags::ZEROFILL) {
            f.write_str(" zerofill")?;
        }
        Ok(())
    }
}

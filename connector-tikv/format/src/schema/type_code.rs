//! MySQL's numbers for its types.

use serde::{Deserialize, Serialize};

/// A type without its parameters. Unknown codes are kept, so that any definition parses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TypeCode(pub u8);

impl TypeCode {
    /// `TINYINT`.
    pub const TINYINT: Self = Self(1);
    /// `SMALLINT`.
    pub const SMALLINT: Self = Self(2);
    /// `INT`.
    pub const INT: Self = Self(3);
    /// `FLOAT`.
    pub const FLOAT: Self = Self(4);
    /// `DOUBLE`.
    pub const DOUBLE: Self = Self(5);
    /// The type of the literal NULL.
    pub const NULL: Self = Self(6);
    /// `TIMESTAMP`.
    pub const TIMESTAMP: Self = Self(7);
    /// `BIGINT`.
    pub const BIGINT: Self = Self(8);
    /// `MEDIUMINT`.
    pub const MEDIUMINT: Self = Self(9);
    /// `DATE`.
    pub const DATE: Self = Self(10);
    /// `TIME`.
    pub const TIME: Self = Self(11);
    /// `DATETIME`.
    pub const DATETIME: Self = Self(12);
    /// `YEAR`.
    pub const YEAR: Self = Self(13);
    /// `VARCHAR` or `VARBINARY`.
    pub const VARCHAR: Self = Self(15);
    /// `BIT`.
    pub const BIT: Self = Self(16);
    /// `VECTOR`.
    pub const VECTOR: Self = Self(225);
    /// `JSON`.
    pub const JSON: Self = Self(245);
    /// `DECIMAL`.
    pub const DECIMAL: Self = Self(246);
    /// `ENUM`.
    pub const ENUM: Self = Self(247);
    /// `SET`.
    pub const SET: Self = Self(248);
    /// `TINYBLOB` or `TINYTEXT`.
    pub const TINYBLOB: Self = Self(249);
    /// `MEDIUMBLOB` or `MEDIUMTEXT`.
    pub const MEDIUMBLOB: Self = Self(250);
    /// `LONGBLOB` or `LONGTEXT`.
    pub const LONGBLOB: Self = Self(251);
    /// `BLOB` or `TEXT`.
    pub const BLOB: Self = Self(252);
    /// The type of a string expression.
    pub const VAR_STRING: Self = Self(253);
    /// `CHAR` or `BINARY`.
    pub const CHAR: Self = Self(254);
    /// `GEOMETRY`.
    pub const GEOMETRY: Self = Self(255);

    /// How many bits an integer type has, or `None` for any other type.
    pub fn integer_bits(self) -> Option<u32> {
        match self {
            Self::TINYINT => Some(8),
            Self::SMALLINT => Some(16),
            Self::MEDIUMINT => Some(24),
            Self::INT => Some(32),
            Self::BIGINT => Some(64),
            _ => None,
        }
    }

    /// Whether this is one of TINYINT to BIGINT.
    pub fn is_integer(self) -> bool {
        self.integer_bits().is_some()
    }

    /// Whether this is text or a binary string, of any size.
    pub fn is_string(self) -> bool {
        self == Self::CHAR || self.is_varchar() || self.is_blob()
    }

    /// Whether this is VARCHAR or VARBINARY.
    pub fn is_varchar(self) -> bool {
        matches!(self, Self::VARCHAR | Self::VAR_STRING)
    }

    /// Whether this is a BLOB or TEXT, of any size.
    pub fn is_blob(self) -> bool {
        matches!(self, Self::TINYBLOB | Self::BLOB | Self::MEDIUMBLOB | Self::LONGBLOB)
    }

    /// Whether this is DATE, DATETIME or TIMESTAMP.
    pub fn has_date(self) -> bool {
        matches!(self, Self::DATE | Self::DATETIME | Self::TIMESTAMP)
    }

    /// The type's name in SQL. For a string type that depends on whether it is `binary`.
    pub fn name(self, binary: bool) -> &'static str {
        let string = |binary_name, text_name| if binary { binary_name } else { text_name };
        match self {
            Self::TINYINT => "tinyint",
            Self::SMALLINT => "smallint",
            Self::INT => "int",
            Self::FLOAT => "float",
            Self::DOUBLE => "double",
            Self::NULL => "null",
            Self::TIMESTAMP => "timestamp",
            Self::BIGINT => "bigint",
            Self::MEDIUMINT => "mediumint",
            Self::DATE => "date",
            Self::TIME => "time",
            Self::DATETIME => "datetime",
            Self::YEAR => "year",
            Self::BIT => "bit",
            Self::VECTOR => "vector",
            Self::JSON => "json",
            Self::DECIMAL => "decimal",
            Self::ENUM => "enum",
            Self::SET => "set",
            Self::GEOMETRY => "geometry",
            Self::CHAR => string("binary", "char"),
            Self::VARCHAR | Self::VAR_STRING => string("varbinary", "varchar"),
            Self::TINYBLOB => string("tinyblob", "tinytext"),
            Self::BLOB => string("blob", "text"),
            Self::MEDIUMBLOB => string("mediumblob", "mediumtext"),
            Self::LONGBLOB => string("longblob", "longtext"),
            _ => "unknown",
        }
    }

    /// The length and fraction digits that the type has when a definition gives none.
    pub fn default_length_and_decimals(self) -> (i64, i32) {
        match self {
            Self::BIT | Self::CHAR => (1, 0),
            Self::TINYINT | Self::YEAR => (4, 0),
            Self::SMALLINT => (6, 0),
            Self::MEDIUMINT => (9, 0),
            Self::INT => (11, 0),
            Self::BIGINT => (20, 0),
            Self::FLOAT => (12, -1),
            Self::DOUBLE => (22, -1),
            Self::DECIMAL | Self::DATE | Self::TIME => (10, 0),
            Self::DATETIME | Self::TIMESTAMP => (19, 0),
            Self::TINYBLOB => (0xff, 0),
            Self::BLOB => (0xffff, 0),
            Self::MEDIUMBLOB => (0xff_ffff, 0),
            Self::LONGBLOB | Self::JSON => (0xffff_ffff, 0),
            _ => (-1, 0),
        }
    }
}

//! Column types: their spellings, parameters and limits.

use connector_tikv_format::schema::{Collation, FieldType, TypeCode, flags};
use connector_tikv_format::{Error, Result};

use super::charset::{CHARSET, CharsetClauses};
use super::check_mistakes;
use super::tokens::Tokens;

const MAX_DISPLAY_WIDTH: i64 = 255;
const MAX_DECIMAL_PRECISION: i64 = 65;
const MAX_SCALE: i64 = 30;
const MAX_TIME_DIGITS: i64 = 6;
const MAX_BITS: i64 = 64;
const MAX_DIMENSIONS: i64 = 16_383;
const MAX_CHAR_LENGTH: i64 = 255;
const MAX_VARCHAR_BYTES: i64 = 65_535;
/// The bits of precision in a FLOAT and in a DOUBLE.
const FLOAT_BITS: i64 = 24;
const DOUBLE_BITS: i64 = 53;

const BINARY_STRINGS: &[(TypeCode, &[&str])] = &[
    (TypeCode::CHAR, &["BINARY"]),
    (TypeCode::VARCHAR, &["VARBINARY"]),
    (TypeCode::TINYBLOB, &["TINYBLOB"]),
    (TypeCode::BLOB, &["BLOB"]),
    (TypeCode::MEDIUMBLOB, &["MEDIUMBLOB", "LONG VARBINARY"]),
    (TypeCode::LONGBLOB, &["LONGBLOB"]),
];

/// A phrase comes before any other that it begins with.
const OTHER_TYPES: &[(TypeCode, &[&str])] = &[
    (TypeCode::TINYINT, &["TINYINT", "INT1"]),
    (TypeCode::SMALLINT, &["SMALLINT", "INT2"]),
    (TypeCode::MEDIUMINT, &["MEDIUMINT", "MIDDLEINT", "INT3"]),
    (TypeCode::INT, &["INT", "INTEGER", "INT4"]),
    (TypeCode::BIGINT, &["BIGINT", "INT8"]),
    (TypeCode::FLOAT, &["FLOAT", "FLOAT4"]),
    (TypeCode::DOUBLE, &["DOUBLE PRECISION", "DOUBLE", "REAL", "FLOAT8"]),
    (TypeCode::DECIMAL, &["DECIMAL", "DEC", "NUMERIC", "FIXED"]),
    (TypeCode::DATE, &["DATE"]),
    (TypeCode::DATETIME, &["DATETIME"]),
    (TypeCode::TIMESTAMP, &["TIMESTAMP"]),
    (TypeCode::TIME, &["TIME"]),
    (TypeCode::YEAR, &["YEAR"]),
    (TypeCode::BIT, &["BIT"]),
    (TypeCode::ENUM, &["ENUM"]),
    (TypeCode::SET, &["SET"]),
    (TypeCode::JSON, &["JSON"]),
    (TypeCode::VECTOR, &["VECTOR < FLOAT >", "VECTOR"]),
    (TypeCode::VARCHAR, &["VARCHAR", "VARCHARACTER", "CHAR VARYING", "CHARACTER VARYING"]),
    (TypeCode::VARCHAR, &["NVARCHAR", "NCHAR VARCHAR", "NCHAR VARYING", "NATIONAL VARCHAR"]),
    (TypeCode::VARCHAR, &["NATIONAL CHAR VARYING", "NATIONAL CHARACTER VARYING"]),
    (TypeCode::CHAR, &["CHAR", "CHARACTER", "NCHAR", "NATIONAL CHAR", "NATIONAL CHARACTER"]),
    (TypeCode::TINYBLOB, &["TINYTEXT"]),
    (TypeCode::BLOB, &["TEXT"]),
    (TypeCode::MEDIUMBLOB, &["MEDIUMTEXT", "LONG VARCHAR", "LONG"]),
    (TypeCode::LONGBLOB, &["LONGTEXT"]),
];

/// One type and nothing more, with text under the default collation.
pub fn parse_type(text: &str) -> Result<FieldType> {
    let mut tokens = Tokens::new(text)?;
    let syntax = TypeSyntax::parse(&mut tokens).ok().filter(|_| tokens.peek().is_none());
    syntax
        .ok_or_else(|| Error::invalid(format_args!("{text} is not a type")))?
        .build(Collation::DEFAULT)
}

/// A type as written. A string's limits depend on a character set that may be given later.
#[derive(Clone, Debug, Default)]
pub(super) struct TypeSyntax {
    code: TypeCode,
    length: Option<i64>,
    decimals: Option<i64>,
    flags: u32,
    members: Vec<String>,
    pub clauses: CharsetClauses,
    /// The BINARY attribute of text, which asks for its character set's `_bin` collation.
    bin_collation: bool,
}

impl TypeSyntax {
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Self> {
        if tokens.eat_any(&["BOOL", "BOOLEAN"]) {
            return Ok(Self { code: TypeCode::TINYINT, length: Some(1), ..Self::default() });
        }
        let binary_code = eat_type_name(tokens, BINARY_STRINGS);
        let code = binary_code.or_else(|| eat_type_name(tokens, OTHER_TYPES));
        let mut syntax =
            Self { code: code.ok_or_else(|| tokens.expected("a type"))?, ..Self::default() };
        syntax.parse_parameters(tokens)?;
        if binary_code.is_some() {
            syntax.clauses.charset = Some(Collation::BINARY.charset.into());
        } else if syntax.code.is_string() || !syntax.members.is_empty() {
            syntax.parse_text_attributes(tokens)?;
        } else if !syntax.code.has_date() {
            syntax.parse_number_attributes(tokens);
        }
        Ok(syntax)
    }

    /// The type of a SERIAL column.
    pub fn serial() -> Self {
        Self { code: TypeCode::BIGINT, flags: flags::UNSIGNED, ..Self::default() }
    }

    pub fn build(&self, table_collation: Collation) -> Result<FieldType> {
        let plain = FieldType { flags: self.flags, ..FieldType::new(self.code) };
        match self.code {
            TypeCode::DECIMAL => self.decimal(plain),
            TypeCode::FLOAT | TypeCode::DOUBLE => self.float(plain),
            code if code.has_date() || code == TypeCode::TIME => self.time(plain),
            TypeCode::YEAR => Ok(FieldType { flags: flags::UNSIGNED | flags::ZEROFILL, ..plain }),
            TypeCode::BIT => {
                check_mistakes([(self.length == Some(0), "a BIT has at least one bit")])?;
                let length = at_most("length", self.length.unwrap_or(1), MAX_BITS)?;
                Ok(FieldType { length, flags: flags::UNSIGNED, ..plain })
            }
            TypeCode::JSON => Ok(FieldType { flags: flags::BINARY, ..plain }),
            TypeCode::VECTOR => {
                let length =
                    at_most("dimension", self.length.unwrap_or(plain.length), MAX_DIMENSIONS)?;
                Ok(FieldType { length, flags: flags::BINARY, ..plain })
            }
            TypeCode::ENUM | TypeCode::SET => {
                self.with_members(plain.with_collation(self.collation(table_collation)?))
            }
            code if code.is_string() => self.string(table_collation),
            _ => self.integer(plain),
        }
    }

    fn parse_parameters(&mut self, tokens: &mut Tokens<'_>) -> Result<()> {
        let most = match self.code {
            TypeCode::ENUM | TypeCode::SET => {
                return tokens.list(Tokens::text).map(|members| self.members = members);
            }
            TypeCode::JSON => 0,
            TypeCode::DECIMAL | TypeCode::FLOAT | TypeCode::DOUBLE => 2,
            TypeCode::DATE | TypeCode::TINYBLOB | TypeCode::MEDIUMBLOB | TypeCode::LONGBLOB => 0,
            _ => 1,
        };
        if most > 0 && tokens.eat("(") {
            self.length = Some(tokens.integer::<u32>()?.into());
            if most > 1 && tokens.eat(",") {
                self.decimals = Some(tokens.integer::<u32>()?.into());
            }
            tokens.expect(")")?;
        } else if self.code == TypeCode::VARCHAR {
            return Err(tokens.expected("a length"));
        }
        Ok(())
    }

    fn parse_text_attributes(&mut self, tokens: &mut Tokens<'_>) -> Result<()> {
        self.bin_collation = tokens.eat("BINARY");
        if tokens.eat_any(CHARSET) {
            self.clauses.charset = Some(tokens.setting()?);
        }
        self.bin_collation |= tokens.eat("BINARY");
        Ok(())
    }

    fn parse_number_attributes(&mut self, tokens: &mut Tokens<'_>) {
        loop {
            if tokens.eat("UNSIGNED") {
                self.flags |= flags::UNSIGNED;
            } else if tokens.eat("ZEROFILL") {
                self.flags |= flags::UNSIGNED | flags::ZEROFILL;
            } else if !tokens.eat("SIGNED") {
                return;
            }
        }
    }

    fn integer(&self, plain: FieldType) -> Result<FieldType> {
        // The default width leaves room for a sign, except that BIGINT needs it all either way.
        let spare = i64::from(plain.is_unsigned() && self.code != TypeCode::BIGINT);
        let width = self.length.unwrap_or(plain.length - spare);
        Ok(FieldType { length: at_most("display width", width, MAX_DISPLAY_WIDTH)?, ..plain })
    }

    fn decimal(&self, plain: FieldType) -> Result<FieldType> {
        match (self.length.unwrap_or(0), self.decimals.unwrap_or(0)) {
            (0, 0) => Ok(plain),
            (precision, scale) => with_digits(plain, precision, scale, MAX_DECIMAL_PRECISION),
        }
    }

    fn float(&self, plain: FieldType) -> Result<FieldType> {
        match (self.length, self.decimals) {
            (None, _) => Ok(plain),
            (Some(0), Some(_)) => Err(Error::invalid("the precision must be at least 1")),
            (Some(precision), Some(scale)) => {
                with_digits(plain, precision, scale, MAX_DISPLAY_WIDTH)
            }
            (Some(_), None) if self.code == TypeCode::DOUBLE => {
                Err(Error::invalid("DOUBLE takes both a precision and a scale, or neither"))
            }
            (Some(bits), None) if bits <= FLOAT_BITS => Ok(plain),
            (Some(bits), None) => {
                at_most("precision", bits, DOUBLE_BITS)?;
                Ok(FieldType { flags: plain.flags, ..FieldType::new(TypeCode::DOUBLE) })
            }
        }
    }

    fn time(&self, plain: FieldType) -> Result<FieldType> {
        let digits = at_most("precision", self.length.unwrap_or(0), MAX_TIME_DIGITS)?;
        let length = plain.length + digits + i64::from(digits > 0);
        Ok(FieldType { length, decimals: digits as i32, flags: flags::BINARY, ..plain })
    }

    fn with_members(&self, plain: FieldType) -> Result<FieldType> {
        let kept = |member: &String| {
            if plain.is_collated() { member.trim_end_matches(' ').into() } else { member.clone() }
        };
        let (elements, sort_key): (Vec<String>, _) =
            (self.members.iter().map(kept).collect(), plain.sort_key(true)?);
        let (mut keys, is_set) = (std::collections::HashSet::new(), self.code == TypeCode::SET);
        check_mistakes([
            (
                !elements.iter().all(|it| keys.insert(sort_key.of(it.as_bytes()))),
                "a member is listed twice",
            ),
            (elements.len() > if is_set { 64 } else { 65_535 }, "there are too many members"),
            (
                is_set && elements.iter().any(|it| it.contains(',')),
                "a member of a SET cannot hold a comma",
            ),
        ])?;
        let lengths = elements.iter().map(|member| member.len() as i64);
        let length = if is_set {
            lengths.map(|it| it + 1).sum::<i64>() - 1
        } else {
            lengths.max().unwrap_or(0)
        };
        Ok(FieldType { length, elements: elements.clone(), ..plain })
    }

    fn collation(&self, table_collation: Collation) -> Result<Collation> {
        let collation = self.clauses.resolve()?.unwrap_or(table_collation);
        let is_bin = |it: &&Collation| it.charset == collation.charset && it.name.ends_with("_bin");
        let asks_for_bin = self.bin_collation && self.clauses.collate.is_none();
        Ok(Collation::ALL
            .iter()
            .find(is_bin)
            .filter(|_| asks_for_bin)
            .copied()
            .unwrap_or(collation))
    }

    fn string(&self, table_collation: Collation) -> Result<FieldType> {
        let collation = self.collation(table_collation)?;
        let character_length = i64::from(collation.max_character_length());
        let sized = |length, max| {
            Ok(FieldType { length: at_most("length", length, max)?, ..FieldType::new(self.code) })
        };
        let field_type: Result<FieldType> = match (self.code, self.length) {
            (code, None) => Ok(FieldType::new(code)),
            (TypeCode::CHAR, Some(length)) => sized(length, MAX_CHAR_LENGTH),
            (TypeCode::VARCHAR, Some(length)) => {
                sized(length, MAX_VARCHAR_BYTES / character_length)
            }
            (_, Some(length)) => smallest_blob(length * character_length),
        };
        let flags = if collation == Collation::BINARY { flags::BINARY } else { 0 };
        Ok(FieldType { flags, ..field_type? }.with_collation(collation))
    }
}

fn eat_type_name(tokens: &mut Tokens<'_>, types: &[(TypeCode, &[&str])]) -> Option<TypeCode> {
    types.iter().find(|(_, spellings)| tokens.eat_any(spellings)).map(|&(code, _)| code)
}

fn with_digits(plain: FieldType, precision: i64, scale: i64, max: i64) -> Result<FieldType> {
    let length = at_most("precision", precision, max)?;
    let decimals = at_most("scale", scale, MAX_SCALE.min(precision))? as i32;
    Ok(FieldType { length, decimals, ..plain })
}

fn smallest_blob(bytes: i64) -> Result<FieldType> {
    [TypeCode::TINYBLOB, TypeCode::BLOB, TypeCode::MEDIUMBLOB, TypeCode::LONGBLOB]
        .into_iter()
        .map(FieldType::new)
        .find(|blob| bytes <= blob.length)
        .ok_or_else(|| Error::invalid(format_args!("no type holds {bytes} bytes")))
}

fn at_most(what: &str, value: i64, max: i64) -> Result<i64> {
    if value > max {
        return Err(Error::invalid(format_args!("{what} {value} is too big; the most is {max}")));
    }
    Ok(value)
}

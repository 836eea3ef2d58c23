//! DEFAULT clauses, and the text that a definition keeps of them.

use connector_tikv_format::codec::{DateTime, Datum, Decimal, TimeKind};
use connector_tikv_format::schema::{
    CURRENT_TIMESTAMP, ColumnDefault, ColumnInfo, FieldType, TypeCode,
};
use connector_tikv_format::{Error, Result};

use super::lexer::Token;
use super::tokens::Tokens;
use super::unsupported;

/// Prefixes of a string literal that do not change its bytes.
const INTRODUCERS: &[&str] = &["_utf8mb4", "_utf8", "_binary", "N"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum DefaultSyntax {
    Null,
    /// CURRENT_TIMESTAMP, with this many fraction digits.
    Now(u8),
    /// A string, or a number in plain notation.
    Constant(String),
    Bytes(Vec<u8>),
}

impl DefaultSyntax {
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Self> {
        let not_constant = || unsupported("a default other than a constant or CURRENT_TIMESTAMP");
        let parenthesized = tokens.eat("(");
        let default = if tokens.eat("NULL") {
            Self::Null
        } else if tokens.eat("TRUE") {
            Self::Constant("1".into())
        } else if tokens.eat("FALSE") {
            Self::Constant("0".into())
        } else if let Some(digits) = parse_now(tokens)? {
            Self::Now(digits)
        } else if let Some(literal) = parse_literal(tokens)? {
            literal
        } else if parenthesized || matches!(tokens.peek(), Some(Token::Word(_))) {
            return Err(not_constant());
        } else {
            return Err(tokens.expected("a default value"));
        };
        if parenthesized && !tokens.eat(")") {
            return Err(not_constant());
        }
        Ok(default)
    }

    /// The text that TiDB stores for this default in a column of `field_type`; `None` for NULL.
    pub fn stored_text(&self, field_type: &FieldType) -> Result<Option<String>> {
        let text = match self {
            Self::Null => return Ok(None),
            _ if field_type.code.is_blob() => {
                return Err(Error::invalid("a BLOB or TEXT column cannot have a default"));
            }
            Self::Now(digits) => takes_now(field_type, *digits).then(|| CURRENT_TIMESTAMP.into()),
            Self::Constant(text) => constant(text, field_type),
            Self::Bytes(bytes) if field_type.code.is_string() => {
                let text = str::from_utf8(bytes);
                constant(text.map_err(|_| unsupported("a default that is not UTF-8"))?, field_type)
            }
            Self::Bytes(bytes) => {
                let push = |value: u64, &byte| Some(value.checked_mul(256)? | u64::from(byte));
                bytes.iter().try_fold(0, push).and_then(|n| constant(&n.to_string(), field_type))
            }
        };
        let misfit = || Error::invalid(format_args!("invalid default value for {field_type}"));
        text.map(Some).ok_or_else(misfit)
    }
}

/// Takes CURRENT_TIMESTAMP or a synonym if it comes next, and gives its fraction digits.
pub(super) fn parse_now(tokens: &mut Tokens<'_>) -> Result<Option<u8>> {
    if !tokens.eat_any(&[CURRENT_TIMESTAMP, "NOW", "LOCALTIME", "LOCALTIMESTAMP"]) {
        return Ok(None);
    }
    Ok(Some(if tokens.eat("( )") { 0 } else { tokens.length()?.unwrap_or(0) }))
}

/// Whether a column of this type may be set to CURRENT_TIMESTAMP with so many fraction digits.
pub(super) fn takes_now(field_type: &FieldType, digits: u8) -> bool {
    field_type.time_kind() == Some(TimeKind::DateTime(digits))
}

fn parse_literal(tokens: &mut Tokens<'_>) -> Result<Option<DefaultSyntax>> {
    let sign = ["-", "+"].into_iter().find(|sign| tokens.eat(sign));
    if sign.is_none() {
        tokens.eat_any(INTRODUCERS);
    }
    let literal = tokens.eat_with(|token| match (token, sign) {
        (Token::Number(digits), _) => Some(
            plain_number(&format!("{}{digits}", sign.unwrap_or(""))).map(DefaultSyntax::Constant),
        ),
        (Token::Text(text), None) => Some(Ok(DefaultSyntax::Constant(text.clone()))),
        (Token::Bytes(bytes), None) => Some(Ok(DefaultSyntax::Bytes(bytes.clone()))),
        _ => None,
    });
    literal.transpose()
}

/// A number with an exponent is a double, and any other is exact.
fn plain_number(literal: &str) -> Result<String> {
    if !literal.contains(['e', 'E']) {
        return Ok(literal.parse::<Decimal>()?.to_string());
    }
    let value = literal.parse::<f64>().ok().filter(|value| value.is_finite());
    let value = value.ok_or_else(|| Error::invalid(format_args!("{literal} is out of range")))?;
    Ok(value.to_string())
}

/// The stored form of a constant, or `None` if it does not fit.
fn constant(text: &str, field_type: &FieldType) -> Option<String> {
    match field_type.time_kind() {
        Some(kind) => time(text, kind),
        None if field_type.code.is_string() => string(text, field_type),
        None => number(text, field_type),
    }
}

fn number(text: &str, field_type: &FieldType) -> Option<String> {
    // Read it as a writer will.
    let column = ColumnInfo {
        default: Some(text.into()),
        field_type: field_type.clone(),
        ..ColumnInfo::default()
    };
    let ColumnDefault::Constant(datum) = column.current_default().ok()? else { return None };
    let (stored, fits) = match datum {
        Datum::Int(value) => (value.to_string(), true),
        Datum::UInt(value) => (value.to_string(), true),
        // TiDB keeps a decimal as it was written.
        Datum::Decimal(value) => {
            (text.into(), !(field_type.is_unsigned() && value.unscaled.is_negative()))
        }
        Datum::Float(value) => {
            let limit = 10_f64.powi(field_type.length as i32 - field_type.decimals);
            let within_digits = field_type.decimals < 0 || value.abs() < limit;
            let single = field_type.code == TypeCode::FLOAT;
            let stored = if single { (value as f32).to_string() } else { value.to_string() };
            (stored, within_digits && !(field_type.is_unsigned() && value < 0.0))
        }
        _ => return None,
    };
    fits.then_some(stored)
}

fn string(text: &str, field_type: &FieldType) -> Option<String> {
    let max_length = usize::try_from(field_type.length).ok()?;
    let fixed = field_type.code == TypeCode::CHAR;
    if !field_type.is_text() {
        let spare = max_length.checked_sub(text.len())?;
        return Some(text.to_owned() + &"\0".repeat(if fixed { spare } else { 0 }));
    }
    let in_charset = match field_type.charset.as_str() {
        "ascii" => text.is_ascii(),
        "utf8" => text.chars().all(|character| character.len_utf8() <= 3),
        _ => true,
    };
    let counted = if fixed { text.trim_end_matches(' ') } else { text };
    (in_charset && counted.chars().count() <= max_length).then(|| text.into())
}

fn time(text: &str, kind: TimeKind) -> Option<String> {
    let mut micros = text.parse::<DateTime>().ok()?.to_micros()?;
    if let TimeKind::DateTime(digits) = kind {
        // Printing cuts the spare digits off, so this rounds.
        micros += 1_000_000 / 10_i64.pow(digits.into()) / 2;
    }
    Some(DateTime::from_micros(micros)?.to_text(kind))
}

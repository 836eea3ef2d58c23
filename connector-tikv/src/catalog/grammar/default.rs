//! DEFAULT clauses, and the text that a definition keeps of them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use connector_sdk::arrow::datatypes::DataType;
use connector_sdk::{Scalar, Value, Zone};
use connector_tikv_format::codec::{Decimal, TimeKind};
use connector_tikv_format::schema::{
    CURRENT_DATE, CURRENT_TIMESTAMP, ColumnInfo, FieldType, TypeCode,
};
use connector_tikv_format::{Error, Result};

use super::lexer::Token;
use super::restate::{Style, restate};
use super::tokens::Tokens;
use super::{from_sdk, unsupported};
use crate::rows::cast::Target;
use crate::rows::defaults::{self, Clock};

/// Prefixes of a string literal that do not change its bytes.
const INTRODUCERS: &[&str] = &["_utf8mb4", "_utf8", "_binary", "N"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum DefaultSyntax {
    Null,
    /// CURRENT_TIMESTAMP, with this many fraction digits.
    Now(u8),
    Text(String),
    /// In plain notation.
    Number(String),
    Bytes(Vec<u8>),
    Expression(String),
}

impl DefaultSyntax {
    pub fn parse(tokens: &mut Tokens<'_>) -> Result<Self> {
        if let Some(simple) = Self::parse_simple(tokens)? {
            return Ok(simple);
        }
        let expression = match tokens.peek().cloned() {
            Some(Token::Symbol('(')) => tokens.enclosed()?,
            Some(call @ Token::Word(_)) => {
                tokens.name()?;
                let arguments = match tokens.at("(") && !tokens.eat("( )") {
                    true => tokens.list(Tokens::expression)?.join(&Token::Symbol(',')),
                    false => Vec::new(),
                };
                [vec![call, Token::Symbol('(')], arguments, vec![Token::Symbol(')')]].concat()
            }
            _ => return Err(tokens.expected("a default value")),
        };
        let sql = restate(&expression, Style::Column);
        let mut inner = Tokens::new(&sql)?;
        Ok(Self::parse_simple(&mut inner)?
            .filter(|_| inner.peek().is_none())
            .unwrap_or(Self::Expression(sql.clone())))
    }

    fn parse_simple(tokens: &mut Tokens<'_>) -> Result<Option<Self>> {
        Ok(Some(match ["NULL", "FALSE", "TRUE"].into_iter().position(|word| tokens.eat(word)) {
            Some(0) => Self::Null,
            Some(truth) => Self::Number((truth - 1).to_string()),
            None => {
                return parse_now(tokens)?
                    .map_or_else(|| parse_literal(tokens), |it| Ok(Some(Self::Now(it))));
            }
        }))
    }

    /// Makes it the default of `column`, in the text that TiDB stores.
    pub fn give_to(&self, column: &mut ColumnInfo, zone: &Zone) -> Result<()> {
        let field_type = column.field_type.clone();
        let misfit = || Error::invalid(format_args!("invalid default value for {field_type}"));
        (column.default, column.default_bit, column.default_is_expr) = (None, None, false);
        let value = match self {
            Self::Null => return Ok(()),
            Self::Now(digits) => {
                column.default = Some(CURRENT_TIMESTAMP.into());
                return takes_now(&field_type, *digits).then_some(()).ok_or_else(misfit);
            }
            Self::Expression(sql) => {
                let is_today =
                    ["current_date", "current_date()", "curdate()"].contains(&sql.as_str());
                column.default_is_expr = !(is_today && field_type.code.has_date());
                column.default =
                    Some(if column.default_is_expr { sql } else { CURRENT_DATE }.into());
                return defaults::values(column, &Clock::now(zone.name()), 1)
                    .map(drop)
                    .map_err(from_sdk);
            }
            _ if field_type.code.is_blob() || field_type.code == TypeCode::JSON => {
                return Err(Error::invalid("a BLOB, TEXT or JSON column cannot have a default"));
            }
            Self::Text(text) => Scalar::from(text.as_str()),
            Self::Number(digits) if field_type.code.is_string() || field_type.code.has_date() => {
                Scalar::from(digits.as_str())
            }
            Self::Number(digits) => Scalar::decimal(digits)
                .or_else(|_| Scalar::from(digits.as_str()).cast(&DataType::Float64))
                .map_err(from_sdk)?,
            Self::Bytes(bytes) if field_type.code.is_string() || field_type.has_members() => {
                Scalar::from(&bytes[..])
            }
            Self::Bytes(bytes) => {
                let push = |value: u64, &byte| Some(value.checked_mul(256)? | u64::from(byte));
                bytes.iter().try_fold(0, push).ok_or_else(misfit)?.into()
            }
        };
        let data_type = match field_type.arrow_type() {
            DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(unit, Some(zone.name())),
            other => other,
        };
        let target =
            Target { field_type: &field_type, data_type: &data_type, new_collations: true };
        let stored = target.convert(value.array()).map_err(|_| misfit())?;
        let text = match (Value::at(&stored, 0), self) {
            // TiDB keeps these as they were written.
            (Value::Decimal(..), Self::Text(text) | Self::Number(text)) => text.clone(),
            (Value::Text(_) | Value::Other(..), Self::Text(text))
                if !field_type.has_members() && field_type.code != TypeCode::VARCHAR =>
            {
                text.clone()
            }
            (Value::Integer(bits), _) if field_type.code == TypeCode::BIT => {
                let bytes = &(bits as u64).to_be_bytes()
                    [((bits as u64).leading_zeros() as usize / 8).min(7)..];
                column.default_bit = Some(BASE64_STANDARD.encode(bytes));
                String::from_utf8_lossy(bytes).into()
            }
            (Value::Integer(year), _) if field_type.code == TypeCode::YEAR => format!("{year:04}"),
            (Value::Bytes(bytes), _) => str::from_utf8(bytes)
                .map_err(|_| unsupported("a default that is not UTF-8"))?
                .into(),
            (Value::Float(float), _) => float.to_string(),
            (Value::Double(float), _) => float.to_string(),
            (time @ (Value::Timestamp(_) | Value::Duration(_)), _) => {
                format!("{time:.*}", field_type.scale().into())
            }
            (other, _) => other.to_string(),
        };
        column.default = Some(text.into());
        Ok(())
    }
}

/// Gives a column that is being added the value of the rows that are older than it.
pub(super) fn set_origin(column: &mut ColumnInfo, zone: &Zone) -> Result<()> {
    if column.default_is_expr {
        return Err(unsupported("adding a column whose default is an expression"));
    }
    let (field_type, mut origin) = (&column.field_type, column.clone());
    let zero = match field_type.code {
        _ if column.default.is_some() || column.is_nullable() || column.is_generated() => None,
        TypeCode::ENUM => field_type.elements.first().cloned(),
        TypeCode::VECTOR => Some(format!("{:?}", vec![0; field_type.length.max(0) as usize])),
        TypeCode::TIME => Some("00:00:00".into()),
        TypeCode::YEAR => Some("0000".into()),
        code if code.has_date() => Some("0000-00-00".into()),
        code if code.is_string()
            || matches!(code, TypeCode::SET | TypeCode::BIT | TypeCode::JSON) =>
        {
            Some(String::new())
        }
        _ => Some("0".into()),
    };
    if defaults::constant(column).map_err(from_sdk)?.is_none() && column.default.is_some() {
        let now = defaults::values(column, &Clock::now(zone.name()), 1).map_err(from_sdk)?;
        DefaultSyntax::Text(Value::shown_at(&now, 0).to_string()).give_to(&mut origin, zone)?;
    }
    (column.origin_default, column.origin_default_bit) =
        (zero.map(Into::into).or(origin.default), origin.default_bit);
    Ok(())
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
    [TimeKind::DateTime(digits), TimeKind::Timestamp(digits)]
        .map(Some)
        .contains(&field_type.time_kind())
}

fn parse_literal(tokens: &mut Tokens<'_>) -> Result<Option<DefaultSyntax>> {
    let sign = ["-", "+"].into_iter().find(|sign| tokens.eat(sign));
    if sign.is_none() {
        tokens.eat_any(INTRODUCERS);
    }
    let literal = tokens.eat_with(|token| match (token, sign) {
        (Token::Number(digits), _) => Some(
            plain_number(&format!("{}{digits}", sign.unwrap_or(""))).map(DefaultSyntax::Number),
        ),
        (Token::Text(text), None) => Some(Ok(DefaultSyntax::Text(text.clone()))),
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

//! Making values what their columns store, as MySQL's strict mode does. The SDK has already cast
//! them to the columns' Arrow types; what is left are the limits that Arrow does not know.

use std::borrow::Cow;
use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::datatypes::{DataType, TimestampMicrosecondType};
use connector_sdk::{Error, Result, Value, eval};
use connector_tikv_format::schema::{ColumnInfo, FieldType, TypeCode};

pub(crate) fn stored(column: &ColumnInfo, values: &ArrayRef) -> Result<ArrayRef> {
    let field_type = &column.field_type;
    let misfit = |value: &dyn std::fmt::Display| {
        Error::invalid(format!("value '{:.80}' does not fit {field_type}", value.to_string()))
    };
    if !column.is_nullable() && values.null_count() > 0 {
        return Err(Error::invalid("cannot be NULL"));
    }
    match values.data_type() {
        DataType::Utf8View => {
            let texts = values.as_string_view();
            let rule = TextRule::of(field_type);
            if texts
                .iter()
                .flatten()
                .all(|text| rule.apply(text).is_some_and(|kept| kept.len() == text.len()))
            {
                return Ok(values.clone());
            }
            let kept = texts.iter().map(|text| {
                text.map(|text| rule.apply(text).ok_or_else(|| misfit(&text))).transpose()
            });
            Ok(Arc::new(kept.collect::<Result<StringViewArray>>()?))
        }
        DataType::BinaryView => {
            let stored =
                |bytes| binary(field_type, bytes).ok_or_else(|| misfit(&Value::Bytes(bytes)));
            let kept = values.as_binary_view().iter().map(|bytes| bytes.map(stored).transpose());
            Ok(Arc::new(kept.collect::<Result<BinaryViewArray>>()?))
        }
        DataType::Timestamp(..) => {
            let step = 10_i64.pow(6 - field_type.decimals.clamp(0, 6) as u32);
            let round =
                |micros: i64| micros.saturating_add(step / 2).div_euclid(step).saturating_mul(step);
            Ok(Arc::new(
                values
                    .as_primitive::<TimestampMicrosecondType>()
                    .unary::<_, TimestampMicrosecondType>(round)
                    .with_data_type(values.data_type().clone()),
            ))
        }
        data_type
            if data_type.is_floating()
                || field_type.code == TypeCode::MEDIUMINT
                || (data_type.is_decimal() && field_type.is_unsigned()) =>
        {
            let range = field_type.integer_range();
            let fits = |value: &Value| match *value {
                Value::Integer(whole) => range.as_ref().is_none_or(|range| range.contains(&whole)),
                Value::Float(float) => {
                    float.is_finite() && !(field_type.is_unsigned() && float < 0.0)
                }
                Value::Double(float) => {
                    float.is_finite() && !(field_type.is_unsigned() && float < 0.0)
                }
                Value::Decimal(digits, _) => !digits.is_negative(),
                _ => true,
            };
            let outside =
                (0..values.len()).map(|row| Value::at(values, row)).find(|value| !fits(value));
            outside.map_or_else(|| Ok(values.clone()), |value| Err(misfit(&value)))
        }
        _ => Ok(values.clone()),
    }
}

/// `CURRENT_TIMESTAMP`: the transaction's start on its zone's clocks, cut to the column's precision.
pub(super) fn now(column: &ColumnInfo, micros: i64, rows: usize) -> Result<ArrayRef> {
    let step = 10_i64.pow(6 - column.field_type.decimals.clamp(0, 6) as u32);
    let times: ArrayRef =
        Arc::new(TimestampMicrosecondArray::from_value(micros - micros % step, rows));
    eval::cast(&times, &column.field_type.arrow_type())
}

/// The most bytes, or for CHAR and VARCHAR characters, that a column holds.
fn capacity(field_type: &FieldType) -> usize {
    match field_type.code {
        TypeCode::TINYBLOB => 0xff,
        TypeCode::BLOB => 0xffff,
        TypeCode::MEDIUMBLOB => 0xff_ffff,
        TypeCode::LONGBLOB => usize::MAX,
        _ => usize::try_from(field_type.length).unwrap_or(usize::MAX),
    }
}

struct TextRule {
    capacity: usize,
    counts_bytes: bool,
    trims: bool,
    /// The most bytes that a character of the column's set takes in UTF-8.
    widest: usize,
}

impl TextRule {
    fn of(field_type: &FieldType) -> Self {
        let charset = field_type.charset.to_lowercase();
        Self {
            capacity: capacity(field_type),
            // TiDB takes latin1 for bytes.
            counts_bytes: field_type.code.is_blob() || charset == "latin1",
            trims: field_type.code == TypeCode::CHAR,
            widest: match charset.as_str() {
                "ascii" => 1,
                "utf8" => 3,
                _ => 4,
            },
        }
    }

    /// The text as stored. Only spaces may be cut from its end.
    fn apply<'a>(&self, text: &'a str) -> Option<&'a str> {
        if self.widest < 4 && text.chars().any(|character| character.len_utf8() > self.widest) {
            return None;
        }
        let end = match text.len() <= self.capacity {
            true => text.len(),
            false if self.counts_bytes => text.floor_char_boundary(self.capacity),
            false => text.char_indices().nth(self.capacity).map_or(text.len(), |(at, _)| at),
        };
        let (kept, cut) = text.split_at(end);
        cut.bytes()
            .all(|byte| byte == b' ')
            .then(|| if self.trims { kept.trim_end_matches(' ') } else { kept })
    }
}

fn binary<'a>(field_type: &FieldType, bytes: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let room = capacity(field_type).checked_sub(bytes.len())?;
    let is_padded = field_type.code == TypeCode::CHAR && (1..=255).contains(&room);
    Some(if is_padded { [bytes, &vec![0; room]].concat().into() } else { bytes.into() })
}

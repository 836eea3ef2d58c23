//! The limits of a column that its Arrow type does not know.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use connector_sdk::arrow::array::*;
use connector_sdk::arrow::datatypes::{
    DataType, DurationMicrosecondType, TimestampMicrosecondType,
};
use connector_sdk::{Error, Result, Value};
use connector_tikv_format::schema::{FieldType, TypeCode, Weights};

/// A TIMESTAMP's microseconds: its seconds are a positive 32-bit number.
const INSTANTS: RangeInclusive<i64> = 1_000_000..=i32::MAX as i64 * 1_000_000 + 999_999;
/// 838:59:59.
const LONGEST_TIME: i64 = (839 * 3600 - 1) * 1_000_000;

pub(super) fn misfit(value: impl std::fmt::Display, field_type: &FieldType) -> Error {
    Error::invalid(format!("value '{:.80}' does not fit {field_type}", value.to_string()))
}

/// The microseconds between two times that a column can tell apart.
pub(super) fn time_step(field_type: &FieldType) -> i64 {
    10_i64.pow(6 - field_type.decimals.clamp(0, 6) as u32)
}

/// Takes values of the column's Arrow type, and rounds, pads or trims them as storing does.
pub(super) fn within(field_type: &FieldType, values: &ArrayRef) -> Result<ArrayRef> {
    let misfit = |value: &dyn std::fmt::Display| misfit(value, field_type);
    let step = time_step(field_type);
    let round = |micros: i64| micros.saturating_add(step / 2).div_euclid(step).saturating_mul(step);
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
        DataType::Timestamp(_, zone) => {
            let times = values.as_primitive::<TimestampMicrosecondType>();
            let times = times.try_unary::<_, TimestampMicrosecondType, _>(|micros| {
                let kept = Some(round(micros)).filter(|it| zone.is_none() || INSTANTS.contains(it));
                kept.ok_or_else(|| misfit(&format_args!("{} UTC", Value::Timestamp(micros))))
            })?;
            Ok(Arc::new(times.with_data_type(values.data_type().clone())))
        }
        DataType::Duration(_) => {
            let times = values.as_primitive::<DurationMicrosecondType>();
            Ok(Arc::new(times.try_unary::<_, DurationMicrosecondType, _>(|micros| {
                let size = Some(round(micros.saturating_abs())).filter(|it| *it <= LONGEST_TIME);
                Ok::<_, Error>(
                    size.ok_or_else(|| misfit(&Value::Duration(micros)))? * micros.signum(),
                )
            })?))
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
    is_gbk: bool,
}

impl TextRule {
    fn of(field_type: &FieldType) -> Self {
        let charset = field_type.charset.to_lowercase();
        Self {
            capacity: capacity(field_type),
            // TiDB takes latin1 for bytes.
            counts_bytes: field_type.code.is_blob() || charset == "latin1",
            trims: field_type.code == TypeCode::CHAR,
            is_gbk: charset == "gbk",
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
        if self.is_gbk && !Weights::Gbk.has_all(text) {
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

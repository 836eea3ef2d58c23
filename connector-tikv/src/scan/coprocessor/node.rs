//! The nodes of the coprocessor's expressions, and their types.

use connector_sdk::arrow::datatypes::{DataType, TimeUnit};
use connector_sdk::expr::Expr;
use connector_sdk::{Scalar, Value, eval};
use connector_tikv_format::codec::{DateTime, Decimal, number};
use connector_tikv_format::schema::{Collation, SortKey, TypeCode, flags};
use connector_tikv_wire::dag::{self, ExprType, ScalarFuncSig as Sig};

use super::Pushed;

/// TiKV's decimals have nine words of nine digits, with the point between two words.
pub(super) const DECIMAL_WORDS: u8 = 9;
pub(super) const MAX_DIGITS: u8 = 65;
pub(super) const MAX_SCALE: u8 = 30;
/// 838:59:59, in microseconds.
const LONGEST_TIME: u64 = 3_020_399_000_000;

/// The coprocessor has a function for each of these, and casts nothing by itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    Int,
    Real,
    Decimal,
    String,
    Time,
    Duration,
}

impl Class {
    pub fn of(data_type: &DataType) -> Pushed<Self> {
        Ok(match data_type {
            DataType::Boolean => Self::Int,
            DataType::Float32 | DataType::Float64 => Self::Real,
            DataType::Date32 | DataType::Timestamp(TimeUnit::Microsecond, _) => Self::Time,
            DataType::Duration(TimeUnit::Microsecond) => Self::Duration,
            _ if data_type.is_integer() => Self::Int,
            _ if data_type.is_decimal() => Self::Decimal,
            _ if data_type.is_string() || data_type.is_binary() => Self::String,
            _ => return Err(format!("TiKV is not asked to compute with {data_type}")),
        })
    }

    /// One of a function's signatures, listed in the order of the variants.
    pub fn pick(self, signatures: [Sig; 6]) -> Sig {
        signatures[self as usize]
    }
}

pub(super) fn type_of(expr: &Expr) -> Pushed<DataType> {
    expr.data_type().map_err(|error| error.to_string())
}

pub(super) fn words(decimal: &DataType) -> u8 {
    eval::exact_digits(decimal).map_or(0, |(whole, scale)| whole.div_ceil(9) + scale.div_ceil(9))
}

/// The collation of a text value or of a comparison. Those that mean the same are sent as the one
/// that every version of TiKV knows.
pub(super) fn collation_of(expr: &Expr) -> Pushed<Collation> {
    let Some(name) = expr.collation().map_err(|error| error.to_string())?.map(|it| it.name())
    else {
        return Ok(Collation::BINARY);
    };
    match Collation::by_name(name) {
        Some(Collation { sort_key: Some(SortKey::Bytes), .. }) => Ok(Collation::BINARY),
        Some(Collation { sort_key: Some(SortKey::TrimmedBytes), .. }) => Ok(Collation::DEFAULT),
        other => other.ok_or_else(|| format!("TiKV has no collation {name}")),
    }
}

/// The type of a value that is not text, or whose text is not compared.
pub(super) fn plain_type(data_type: &DataType) -> Pushed<dag::FieldType> {
    field_type(data_type, Collation::BINARY)
}

pub(super) fn field_type(data_type: &DataType, collation: Collation) -> Pushed<dag::FieldType> {
    let (whole, scale) = eval::exact_digits(data_type).unwrap_or_default();
    let (code, flen, decimal) = match (Class::of(data_type)?, data_type) {
        (Class::Int, _) => (TypeCode::BIGINT, 20, 0),
        (Class::Real, DataType::Float32) => (TypeCode::FLOAT, 12, -1),
        (Class::Real, _) => (TypeCode::DOUBLE, 22, -1),
        (Class::Decimal, _) => {
            (TypeCode::DECIMAL, (whole + scale).min(MAX_DIGITS).into(), scale.min(MAX_SCALE).into())
        }
        (Class::String, _) => (TypeCode::VAR_STRING, -1, -1),
        (Class::Time, DataType::Date32) => (TypeCode::DATE, 10, 0),
        (Class::Time, _) => (TypeCode::DATETIME, 26, 6),
        (Class::Duration, _) => (TypeCode::TIME, 17, 6),
    };
    Ok(dag::FieldType {
        tp: code.0.into(),
        flag: if data_type.is_unsigned_integer() { flags::UNSIGNED } else { 0 },
        flen,
        decimal,
        collate: collation.wire_id(true),
        charset: collation.charset.into(),
        elems: Vec::new(),
    })
}

pub(super) fn leaf(kind: ExprType, value: Vec<u8>, field_type: dag::FieldType) -> dag::Expr {
    dag::Expr {
        tp: kind as i32,
        val: value.into(),
        field_type: Some(field_type),
        ..Default::default()
    }
}

pub(super) fn function(
    sig: Sig,
    children: Vec<dag::Expr>,
    field_type: dag::FieldType,
) -> dag::Expr {
    dag::Expr { sig: sig as i32, children, ..leaf(ExprType::ScalarFunc, Vec::new(), field_type) }
}

pub(super) fn literal(constant: &Scalar) -> Pushed {
    let beyond = || format!("TiKV has no value {constant}");
    let mut bytes = Vec::new();
    let mut float = |float: f64| {
        float.is_finite().then(|| number::encode_f64(float, &mut bytes)).ok_or_else(beyond)
    };
    let kind = match constant.value() {
        Value::Null => ExprType::Null,
        Value::Float(value) => float(value.into()).map(|()| ExprType::Float64)?,
        Value::Double(value) => float(value).map(|()| ExprType::Float64)?,
        Value::Boolean(truth) => return literal(&i64::from(truth).into()),
        Value::Integer(value) if constant.data_type().is_unsigned_integer() => {
            number::encode_u64(value as u64, &mut bytes);
            ExprType::Uint64
        }
        Value::Integer(value) => {
            number::encode_i64(value as i64, &mut bytes);
            ExprType::Int64
        }
        Value::Decimal(digits, scale) => {
            let decimal = Decimal::new(digits, u8::try_from(scale).map_err(|_| beyond())?);
            if decimal.precision > MAX_DIGITS || decimal.scale > MAX_SCALE {
                return Err(beyond());
            }
            decimal.encode(&mut bytes).map_err(|_| beyond())?;
            ExprType::MysqlDecimal
        }
        time @ (Value::Date(_) | Value::Timestamp(_)) => {
            let time = match time {
                Value::Date(days) => DateTime::from_days(days),
                Value::Timestamp(micros) => DateTime::from_micros(micros),
                _ => None,
            };
            number::encode_u64(time.ok_or_else(beyond)?.to_packed(), &mut bytes);
            ExprType::MysqlTime
        }
        Value::Duration(micros) if micros.unsigned_abs() <= LONGEST_TIME => {
            number::encode_i64(micros * 1000, &mut bytes);
            ExprType::MysqlDuration
        }
        Value::Text(text) => {
            bytes.extend(text.as_bytes());
            ExprType::String
        }
        Value::Bytes(value) => {
            bytes.extend(value);
            ExprType::Bytes
        }
        _ => return Err(beyond()),
    };
    Ok(leaf(kind, bytes, plain_type(constant.data_type())?))
}

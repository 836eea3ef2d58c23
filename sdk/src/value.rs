//! Single values: a borrowed view into an array, and an owned constant.

use std::fmt;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::*;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::util::display::array_value_to_string;
use bytes::Bytes;
use chrono::{DateTime, NaiveDate, NaiveDateTime};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, Zone};

/// One value of an array, with the widths and layouts of Arrow's types folded together.
///
/// It displays as MySQL prints it. A precision, as in `{:.3}`, fixes the digits of a second.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// NULL, of any type.
    Null,
    /// True or false.
    Boolean(bool),
    /// An integer of any width and sign.
    Integer(i128),
    /// A 32-bit float, kept apart so that it prints no more digits than it has.
    Float(f32),
    /// A 64-bit float.
    Double(f64),
    /// Digits, and how many of them follow the point.
    Decimal(i256, i8),
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds since 1970-01-01 00:00, in UTC if the type has a zone.
    Timestamp(i64),
    /// A length of time, in microseconds.
    Duration(i64),
    /// Text.
    Text(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// A value of any other type, by its array and row.
    Other(&'a dyn Array, usize),
}

impl<'a> Value<'a> {
    /// The value at `row`, which must be within the array.
    pub fn at(array: &'a dyn Array, row: usize) -> Self {
        use DataType::*;
        macro_rules! get {
            ($kind:ty) => {
                array.as_primitive::<$kind>().value(row)
            };
        }
        match array.data_type() {
            Null => Self::Null,
            _ if array.is_null(row) => Self::Null,
            Boolean => Self::Boolean(array.as_boolean().value(row)),
            Int8 => Self::Integer(get!(Int8Type).into()),
            Int16 => Self::Integer(get!(Int16Type).into()),
            Int32 => Self::Integer(get!(Int32Type).into()),
            Int64 => Self::Integer(get!(Int64Type).into()),
            UInt8 => Self::Integer(get!(UInt8Type).into()),
            UInt16 => Self::Integer(get!(UInt16Type).into()),
            UInt32 => Self::Integer(get!(UInt32Type).into()),
            UInt64 => Self::Integer(get!(UInt64Type).into()),
            Float32 => Self::Float(get!(Float32Type)),
            Float64 => Self::Double(get!(Float64Type)),
            Decimal32(_, scale) => Self::Decimal(get!(Decimal32Type).into(), *scale),
            Decimal64(_, scale) => Self::Decimal(get!(Decimal64Type).into(), *scale),
            Decimal128(_, scale) => Self::Decimal(i256::from_i128(get!(Decimal128Type)), *scale),
            Decimal256(_, scale) => Self::Decimal(get!(Decimal256Type), *scale),
            Date32 => Self::Date(get!(Date32Type)),
            Date64 => Self::Timestamp(get!(Date64Type).saturating_mul(1000)),
            Timestamp(unit, _) => Self::Timestamp(match unit {
                TimeUnit::Second => get!(TimestampSecondType).saturating_mul(1_000_000),
                TimeUnit::Millisecond => get!(TimestampMillisecondType).saturating_mul(1000),
                TimeUnit::Microsecond => get!(TimestampMicrosecondType),
                TimeUnit::Nanosecond => {
                    get!(TimestampNanosecondType).saturating_add(500).div_euclid(1000)
                }
            }),
            Duration(TimeUnit::Microsecond) => Self::Duration(get!(DurationMicrosecondType)),
            Utf8 => Self::Text(array.as_string::<i32>().value(row)),
            LargeUtf8 => Self::Text(array.as_string::<i64>().value(row)),
            Utf8View => Self::Text(array.as_string_view().value(row)),
            Binary => Self::Bytes(array.as_binary::<i32>().value(row)),
            LargeBinary => Self::Bytes(array.as_binary::<i64>().value(row)),
            BinaryView => Self::Bytes(array.as_binary_view().value(row)),
            FixedSizeBinary(_) => Self::Bytes(array.as_fixed_size_binary().value(row)),
            _ => Self::Other(array, row),
        }
    }

    /// Like [`Value::at`], but a timestamp with a zone is the time on that zone's clocks.
    pub fn shown_at(array: &'a dyn Array, row: usize) -> Self {
        match Self::at(array, row) {
            Self::Timestamp(instant) if let Ok(Some(zone)) = Zone::of(array.data_type()) => {
                Self::Timestamp(zone.clock(instant))
            }
            other => other,
        }
    }

    /// Whether it is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |size: f64| size == 0.0 || (1e-15..1e15).contains(&size.abs());
        match *self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => write!(f, "{}", u8::from(value)),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) if plain(value.into()) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:e}"),
            Self::Double(value) if plain(value) => write!(f, "{value}"),
            Self::Double(value) => write!(f, "{value:e}"),
            Self::Decimal(digits, scale) => f.write_str(&Decimal256Type::format_decimal(
                digits,
                DECIMAL256_MAX_PRECISION,
                scale,
            )),
            Self::Date(days) => match Date32Type::to_naive_date_opt(days) {
                Some(date) => write!(f, "{date}"),
                None => write!(f, "day {days}"),
            },
            Self::Timestamp(micros) => write_timestamp(f, micros),
            Self::Duration(micros) => {
                let (sign, seconds) =
                    (if micros < 0 { "-" } else { "" }, (micros / 1_000_000).abs());
                write!(
                    f,
                    "{sign}{:02}:{:02}:{:02}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60
                )?;
                write_fraction(f, (micros % 1_000_000).abs())
            }
            Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => {
                f.write_str("0x")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02X}"))
            }
            Self::Other(array, row) => {
                f.write_str(&array_value_to_string(array, row).unwrap_or_else(|e| e.to_string()))
            }
        }
    }
}

fn write_timestamp(f: &mut fmt::Formatter<'_>, micros: i64) -> fmt::Result {
    let Some(seconds) = DateTime::from_timestamp(micros.div_euclid(1_000_000), 0) else {
        return write!(f, "microsecond {micros}");
    };
    write!(f, "{}", seconds.naive_utc())?;
    write_fraction(f, micros.rem_euclid(1_000_000))
}

fn write_fraction(f: &mut fmt::Formatter<'_>, fraction: i64) -> fmt::Result {
    // A digit that is not zero is never hidden, whatever precision was asked for.
    let needed = (0..6).find(|digits| fraction % 10_i64.pow(6 - digits) == 0).unwrap_or(6) as usize;
    let digits = f.precision().unwrap_or(if needed == 0 { 0 } else { 6 }).clamp(needed, 6);
    match digits {
        0 => Ok(()),
        _ => write!(f, ".{:0digits$}", fraction / 10_i64.pow(6 - digits as u32)),
    }
}

/// A typed constant: an Arrow array of one value.
#[derive(Clone, Debug)]
pub struct Scalar(ArrayRef);

impl Scalar {
    /// The value at `row` of `array`.
    pub fn at(array: &dyn Array, row: usize) -> Result<Self> {
        if row >= array.len() {
            return Err(Error::internal(format!("no row {row} among {}", array.len())));
        }
        Ok(Self(array.slice(row, 1)))
    }

    /// The NULL of a type.
    pub fn null(data_type: &DataType) -> Self {
        Self(new_null_array(data_type, 1))
    }

    /// An exact number, from text such as `-12.50`.
    pub fn decimal(text: &str) -> Result<Self> {
        crate::eval::decimal_from_text(text).map(Self)
    }

    /// Its type.
    pub fn data_type(&self) -> &DataType {
        self.0.data_type()
    }

    /// Its value.
    pub fn value(&self) -> Value<'_> {
        Value::at(&self.0, 0)
    }

    /// The array of one value.
    pub fn array(&self) -> &ArrayRef {
        &self.0
    }

    /// The value `rows` times over.
    pub fn repeat(&self, rows: usize) -> Result<ArrayRef> {
        Ok(arrow::compute::take(&self.0, &UInt32Array::from_value(0, rows), None)?)
    }

    /// The value as another type, by [`eval::cast`](crate::eval::cast).
    pub fn cast(&self, to: &DataType) -> Result<Self> {
        crate::eval::cast(&self.0, to).map(Self)
    }

    fn to_ipc(&self) -> Result<Vec<u8>> {
        let batch = RecordBatch::try_from_iter([("", self.0.clone())])?;
        let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
        writer.write(&batch)?;
        Ok(writer.into_inner()?)
    }

    fn from_ipc(bytes: &[u8]) -> Result<Self> {
        let batch = StreamReader::try_new(bytes, None)?.next().transpose()?;
        let column = batch.as_ref().and_then(|batch| batch.columns().first());
        Self::at(column.ok_or_else(|| Error::internal("a constant has no value"))?, 0)
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref() == other.0.as_ref()
    }
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_ipc().map_err(serde::ser::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_ipc(&Bytes::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// As an SQL literal.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Value::shown_at(&self.0, 0) {
            Value::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Value::Boolean(value) => write!(f, "{value}"),
            time @ (Value::Date(_) | Value::Timestamp(_) | Value::Duration(_)) => {
                write!(f, "'{time}'")
            }
            other => write!(f, "{other}"),
        }
    }
}

macro_rules! scalar_from {
    ($($native:ty => $array:ty),*) => {$(
        impl From<$native> for Scalar {
            fn from(value: $native) -> Self {
                Self(Arc::new(<$array>::from(vec![value])))
            }
        }
    )*};
}

scalar_from!(
    bool => BooleanArray, i32 => Int32Array, i64 => Int64Array, u64 => UInt64Array,
    f64 => Float64Array, &str => StringViewArray, String => StringViewArray, &[u8] => BinaryViewArray
);

impl From<NaiveDate> for Scalar {
    fn from(date: NaiveDate) -> Self {
        Self(Arc::new(Date32Array::from(vec![Date32Type::from_naive_date(date)])))
    }
}

impl From<NaiveDateTime> for Scalar {
    fn from(time: NaiveDateTime) -> Self {
        Self(Arc::new(TimestampMicrosecondArray::from(vec![time.and_utc().timestamp_micros()])))
    }
}

//! Values, and the slots that hold them.

mod number;
mod types;
mod zone;

use std::cmp::Ordering;
use std::fmt;

use connector_tikv_format::schema::SortKey;

pub use number::Number;
pub use types::{Class, Type};
pub use zone::Zone;

/// A value, whose [`Type`] says what it stands for.
#[derive(Clone, Copy, Default)]
pub enum Value<'a> {
    #[default]
    Null,
    /// An integer of either sign, a packed time, nanoseconds, or an ENUM's or SET's number.
    Int(i128),
    Real(f64),
    Decimal(Number),
    /// A string or binary JSON.
    Bytes(&'a [u8]),
}

impl Value<'_> {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether a number is other than zero.
    #[inline]
    pub fn truth(&self) -> Option<bool> {
        match self {
            Self::Int(value) => Some(*value != 0),
            Self::Real(value) => Some(*value != 0.0),
            Self::Decimal(value) => Some(!value.is_zero()),
            Self::Null | Self::Bytes(_) => None,
        }
    }

    /// Orders values of one class, with NULL first.
    #[inline]
    pub fn compare(&self, other: &Value<'_>, strings: SortKey) -> Ordering {
        match (self, other) {
            (Self::Int(a), Value::Int(b)) => a.cmp(b),
            (Self::Real(a), Value::Real(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
            (Self::Decimal(a), Value::Decimal(b)) => a.compare(b),
            (Self::Bytes(a), Value::Bytes(b)) => strings.of(a).cmp(&strings.of(b)),
            _ => other.is_null().cmp(&self.is_null()),
        }
    }

    /// Appends bytes that are the same exactly when the values compare equal.
    #[inline]
    pub fn append_identity(&self, strings: SortKey, out: &mut Vec<u8>) {
        out.push(self.is_null().into());
        match self {
            Self::Null => {}
            Self::Int(value) => out.extend_from_slice(&(*value as u64).to_le_bytes()),
            Self::Real(value) => out.extend_from_slice(&(value + 0.0).to_le_bytes()),
            Self::Decimal(value) => value.append_identity(out),
            Self::Bytes(value) => {
                let key = strings.of(value);
                out.extend_from_slice(&(key.len() as u32).to_le_bytes());
                out.extend_from_slice(&key);
            }
        }
    }
}

impl From<Option<bool>> for Value<'_> {
    #[inline]
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, |truth| Self::Int(truth.into()))
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Int(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
            Self::Decimal(value) => value.to_stored().fmt(f),
            Self::Bytes(value) => String::from_utf8_lossy(value).fmt(f),
        }
    }
}

/// Owns one value after another, and keeps its buffer between them.
#[derive(Clone, Default)]
pub struct Slot {
    /// A string here only marks that the value is in `bytes`.
    value: Value<'static>,
    bytes: Vec<u8>,
}

impl Slot {
    pub fn new(value: Value<'_>) -> Self {
        let mut slot = Self::default();
        slot.set(value);
        slot
    }

    #[inline]
    pub fn get(&self) -> Value<'_> {
        match self.value {
            Value::Bytes(_) => Value::Bytes(&self.bytes),
            other => other,
        }
    }

    #[inline]
    pub fn set(&mut self, value: Value<'_>) {
        self.value = match value {
            Value::Null => Value::Null,
            Value::Int(value) => Value::Int(value),
            Value::Real(value) => Value::Real(value),
            Value::Decimal(value) => Value::Decimal(value),
            Value::Bytes(value) => return self.start_string().extend_from_slice(value),
        };
    }

    /// Makes the value an empty string, for the caller to fill.
    #[inline]
    pub fn start_string(&mut self) -> &mut Vec<u8> {
        self.value = Value::Bytes(&[]);
        self.bytes.clear();
        &mut self.bytes
    }

    /// The string that the slot holds, if it holds one.
    pub fn string_mut(&mut self) -> Option<&mut Vec<u8>> {
        matches!(self.value, Value::Bytes(_)).then_some(&mut self.bytes)
    }
}

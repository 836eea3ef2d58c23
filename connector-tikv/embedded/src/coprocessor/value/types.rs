//! Types, as TiKV understands those of a plan.

use connector_tikv_format::codec::{TimeKind, flag};
use connector_tikv_format::row::Cell;
use connector_tikv_format::schema::{Collation, SortKey, TypeCode, flags};
use connector_tikv_wire::dag;

use super::{Number, Slot, Value, Zone};
use crate::coprocessor::halt::{Eval, Halt};

/// Collation ids as a plan gives them.
const BINARY: [i32; 3] = [63, -63, 47];
const LATIN1_BIN: i32 = -47;
const PADDED_BIN: [i32; 4] = [-46, -83, -65, LATIN1_BIN];
const UNPADDED_BIN: i32 = -309;

/// The most digits that 128 bits always hold.
const I128_DIGITS: u8 = 38;

/// The types that one function signature takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Real,
    Decimal,
    String,
    Time,
    Duration,
    Json,
    Enum,
    /// No function takes a SET, and no chunk holds one.
    Set,
}

#[derive(Clone)]
pub struct Type {
    pub class: Class,
    pub code: TypeCode,
    pub unsigned: bool,
    pub not_null: bool,
    pub length: i32,
    pub decimals: i32,
    collation: i32,
    pub elements: Vec<String>,
    /// The zone that a TIMESTAMP is seen in. It is UTC for every other type.
    pub zone: Zone,
}

impl Type {
    /// `zone` is `None` if the request's is unknown, which matters only to a TIMESTAMP.
    pub fn new(field: &dag::FieldType, zone: Option<Zone>) -> Eval<Self> {
        let code = TypeCode(field.tp.try_into().unwrap_or_default());
        let class = match code {
            _ if code.is_integer() => Class::Int,
            _ if code.is_string() => Class::String,
            _ if code.has_date() => Class::Time,
            TypeCode::YEAR | TypeCode::BIT => Class::Int,
            TypeCode::FLOAT | TypeCode::DOUBLE => Class::Real,
            TypeCode::DECIMAL => Class::Decimal,
            TypeCode::NULL => Class::String,
            TypeCode::TIME => Class::Duration,
            TypeCode::JSON => Class::Json,
            TypeCode::ENUM => Class::Enum,
            TypeCode::SET => Class::Set,
            _ => return Err(Halt::refused(format!("unsupported type {}", field.tp))),
        };
        let zone = match code {
            TypeCode::TIMESTAMP => zone.ok_or_else(|| Halt::refused("unsupported time zone"))?,
            _ => Zone::UTC,
        };
        Ok(Self {
            class,
            code,
            unsigned: match class {
                Class::Int => field.flag & flags::UNSIGNED != 0,
                _ => matches!(class, Class::Time | Class::Enum | Class::Set),
            },
            not_null: field.flag & flags::NOT_NULL != 0,
            length: field.flen,
            decimals: field.decimal,
            collation: field.collate,
            elements: field.elems.clone(),
            zone,
        })
    }

    pub fn of_column(column: &dag::ColumnInfo, zone: Option<Zone>) -> Eval<Self> {
        let field = dag::FieldType {
            tp: column.tp,
            flag: column.flag as u32,
            flen: column.column_len,
            decimal: column.decimal,
            collate: column.collation,
            elems: column.elems.clone(),
            ..Default::default()
        };
        Self::new(&field, zone)
    }

    /// The type of a count.
    pub fn unsigned_bigint() -> Eval<Self> {
        let tp = TypeCode::BIGINT.0.into();
        Self::new(&dag::FieldType { tp, flag: flags::UNSIGNED, ..Default::default() }, None)
    }

    /// How strings compare under this type's collation. An id that is not negated means bytewise.
    pub fn collation(&self) -> Eval<SortKey> {
        if self.collation >= 0 {
            return Ok(SortKey::Bytes);
        }
        let sort_key = Collation::by_id(self.collation).and_then(|collation| collation.sort_key);
        sort_key.ok_or_else(|| Halt::refused(format!("unsupported collation {}", self.collation)))
    }

    /// How values of this type are ordered and grouped.
    pub fn order(&self) -> Eval<SortKey> {
        match self.class {
            Class::String => self.collation(),
            Class::Json | Class::Set => {
                Err(Halt::refused(format!("cannot order {:?}", self.class)))
            }
            _ => Ok(SortKey::Bytes),
        }
    }

    /// Whether a character can be longer than a byte.
    pub fn is_utf8(&self) -> bool {
        !BINARY.contains(&self.collation) && self.collation != LATIN1_BIN
    }

    /// Whether a key loses only this type's trailing spaces.
    pub fn is_padded_bin(&self) -> bool {
        PADDED_BIN.contains(&self.collation)
    }

    /// Whether a key does not hold all of a value of this type.
    pub fn needs_restoring(&self) -> bool {
        let keeps_bytes = BINARY.contains(&self.collation) || self.collation == UNPADDED_BIN;
        self.code.is_string() && !keeps_bytes && (self.code.is_varchar() || !self.is_padded_bin())
    }

    pub fn time_kind(&self) -> TimeKind {
        let digits = self.decimals.clamp(0, 6) as u8;
        match self.code {
            TypeCode::DATE => TimeKind::Date,
            TypeCode::TIMESTAMP => TimeKind::Timestamp(digits),
            _ => TimeKind::DateTime(digits),
        }
    }

    /// The name of an ENUM's member, counted from 1.
    pub fn enum_name(&self, index: i128) -> Eval<&[u8]> {
        let Some(position) = (index as usize).checked_sub(1) else { return Ok(&[]) };
        let name = self.elements.get(position).map(String::as_bytes);
        name.ok_or_else(|| Halt::crash(format!("an ENUM's elems lack member {index}")))
    }

    /// What 64 bits mean under this type's sign.
    #[inline]
    pub fn integer(&self, bits: u64) -> Value<'static> {
        Value::Int(if self.unsigned { bits.into() } else { bits.cast_signed().into() })
    }

    /// Decodes a stored value of this type.
    #[inline]
    pub fn read(&self, cell: Cell<'_>, slot: &mut Slot) -> Eval<()> {
        let value = match (self.class, cell) {
            (_, Cell::Null) => Value::Null,
            (Class::String, _) => return Ok(cell.append_bytes(slot.start_string())?),
            (Class::Json, Cell::Bare(json) | Cell::Flagged([flag::JSON, json @ ..])) => {
                Value::Bytes(json)
            }
            (Class::Json, _) => return Err(Halt::corrupt("a stored value is not JSON")),
            (Class::Real, _) if self.code == TypeCode::FLOAT => {
                Value::Real((cell.float()? as f32).into())
            }
            (Class::Real, _) => Value::Real(cell.float()?),
            (
                Class::Decimal,
                Cell::Bare(&[0..=I128_DIGITS, scale, ..])
                | Cell::Flagged(&[_, 0..=I128_DIGITS, scale, ..]),
            ) => Value::Decimal(Number::new(cell.decimal_i128(scale)?, scale)),
            (Class::Decimal, _) => Value::Decimal(cell.decimal()?.into()),
            (Class::Time, _) => Value::Int(self.zone.local(cell.uint()?).into()),
            // A row holds YEAR as signed and BIT as unsigned, whatever their flags say.
            _ if self.code == TypeCode::BIT || (self.unsigned && self.code != TypeCode::YEAR) => {
                self.integer(cell.uint()?)
            }
            _ => self.integer(cell.int()?.cast_unsigned()),
        };
        slot.set(value);
        Ok(())
    }
}

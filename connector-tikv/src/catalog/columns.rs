//! TiDB's columns as Arrow fields, and back.

use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::write::{Absent, Assignment, Casts};
use connector_sdk::{Collation, Error, FieldExt, Result, Scalar};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::{ColumnDefault, ColumnInfo, SortKey, TypeCode};

/// The collations that compare bytes and ignore trailing spaces. Those that need tables of weights
/// stay unregistered, so that comparing under them is refused by name.
static PADDED: [Collation; 4] = [
    Collation::pad_space("utf8mb4_bin"),
    Collation::pad_space("utf8_bin"),
    Collation::pad_space("ascii_bin"),
    Collation::pad_space("latin1_bin"),
];

pub(super) fn register_collations() {
    PADDED.iter().for_each(Collation::register);
}

pub(super) fn field(column: &ColumnInfo, new_collations: bool, zero_dates: ZeroDates) -> Field {
    let field_type = &column.field_type;
    let nullable =
        column.is_nullable() || (field_type.code.has_date() && zero_dates == ZeroDates::Null);
    let mut field = Field::new(column.name.as_str(), field_type.arrow_type(), nullable)
        .with_native_type(field_type.to_string());
    if matches!(field.data_type(), DataType::Timestamp(..)) {
        field = field.with_fraction_digits(field_type.decimals.clamp(0, 6) as u8);
    }
    if !matches!(field_type.sort_key(new_collations), Ok(SortKey::Bytes)) {
        field = field.with_collation(field_type.collate.to_lowercase());
        if field_type.code == TypeCode::CHAR {
            field = field.trimmed();
        }
    }
    field
}

pub(super) fn assignment(column: &ColumnInfo, field: &Field) -> Assignment {
    // NULL and 0 ask for an id there, so the driver must not refuse them.
    if column.is_auto_increment() {
        return Assignment { absent: Absent::Computed, casts: Casts::Own };
    }
    let absent = match column.current_default() {
        _ if column.is_generated() => Absent::Computed,
        Ok(ColumnDefault::Missing) => Absent::Refused,
        Ok(ColumnDefault::Constant(Datum::Null)) => {
            Absent::Default(Scalar::null(field.data_type()))
        }
        Ok(ColumnDefault::Constant(_)) => {
            let text = Scalar::from(column.default_text().unwrap_or_default());
            // The write refuses by name a default that it cannot compute.
            text.cast(field.data_type()).map_or(Absent::Computed, Absent::Default)
        }
        _ => Absent::Computed,
    };
    Assignment { absent, casts: Casts::Strict }
}

/// The column type that holds every value of `field`. Text in a key needs a length.
pub(super) fn sql_type(field: &Field, is_in_key: bool) -> Result<String> {
    use DataType::*;
    let data_type = field.data_type();
    let unsigned = if data_type.is_unsigned_integer() { " unsigned" } else { "" };
    Ok(match data_type {
        Boolean => "tinyint(1)".into(),
        Int8 | UInt8 => format!("tinyint{unsigned}"),
        Int16 | UInt16 => format!("smallint{unsigned}"),
        Int32 | UInt32 => format!("int{unsigned}"),
        Int64 | UInt64 => format!("bigint{unsigned}"),
        Float32 => "float".into(),
        Float64 => "double".into(),
        Decimal128(digits, scale) | Decimal256(digits, scale) => {
            format!("decimal({digits},{scale})")
        }
        Date32 => "date".into(),
        Timestamp(_, None) => format!("datetime({})", field.fraction_digits().unwrap_or(6)),
        _ if data_type.is_string() => if is_in_key { "varchar(255)" } else { "longtext" }.into(),
        _ if data_type.is_binary() => if is_in_key { "varbinary(255)" } else { "longblob" }.into(),
        _ => {
            return Err(Error::unsupported(format!(
                "column {}: type {data_type} is not supported",
                field.name()
            )));
        }
    })
}

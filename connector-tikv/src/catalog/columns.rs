//! TiDB's columns as Arrow fields, and back.

use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::write::{Absent, Assignment, Casts};
use connector_sdk::{Error, FieldExt, Members, Result, Scalar};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::codec::Datum;
use connector_tikv_format::schema::{ColumnDefault, ColumnInfo, TypeCode};

use super::Settings;

pub(super) fn field(column: &ColumnInfo, new_collations: bool, settings: &Settings) -> Field {
    let field_type = &column.field_type;
    let may_lose_date = settings.zero_dates == ZeroDates::Null
        && (field_type.code.has_date() || column.is_virtual());
    let data_type = match field_type.arrow_type() {
        DataType::Timestamp(unit, Some(_)) => {
            DataType::Timestamp(unit, Some(settings.zone.clone()))
        }
        other => other,
    };
    let mut field =
        Field::new(column.name.as_str(), data_type, column.is_nullable() || may_lose_date)
            .with_native_type(field_type.to_string());
    if matches!(field.data_type(), DataType::Timestamp(..) | DataType::Duration(_)) {
        field = field.with_fraction_digits(field_type.decimals.clamp(0, 6) as u8);
    }
    if new_collations && field_type.is_collated() {
        field = field.with_collation(field_type.collate.to_lowercase());
        if field_type.code == TypeCode::CHAR {
            field = field.trimmed();
        }
    }
    match field_type.code {
        TypeCode::ENUM => field.with_members(&Members::Enum(field_type.elements.clone())),
        TypeCode::SET => field.with_members(&Members::Set(field_type.elements.clone())),
        TypeCode::JSON => field.holding_json(),
        _ => field,
    }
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
        Ok(ColumnDefault::Constant(Datum::UInt(bits)))
            if column.field_type.code == TypeCode::BIT =>
        {
            Absent::Default(bits.into())
        }
        Ok(ColumnDefault::Constant(_)) => {
            let text = Scalar::from(column.default_text().unwrap_or_default());
            // A TIMESTAMP's is stored in UTC.
            let value = text
                .cast(&column.field_type.arrow_type())
                .and_then(|it| it.cast(field.data_type()));
            // The write refuses by name a default that it cannot compute.
            value.map_or(Absent::Computed, Absent::Default)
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

//! TiDB's columns as Arrow fields, and back.

use connector_sdk::arrow::datatypes::{DataType, Field};
use connector_sdk::{Collation, Error, FieldExt, Members, Result};
use connector_tikv_format::ZeroDates;
use connector_tikv_format::schema::{self, ColumnInfo, FieldType, TypeCode};

use super::Settings;
use super::grammar::{self, quote_name};
use crate::error::FromFormat;

pub(crate) fn field(column: &ColumnInfo, new_collations: bool, settings: &Settings) -> Field {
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

/// A column of a CREATE TABLE. If `is_exact`, a native type is meant to be one of TiDB's. Otherwise
/// it is passed over unless it is TiDB's name for the field's own type.
pub(super) fn definition(field: &Field, is_in_key: bool, is_exact: bool) -> Result<String> {
    let in_column = |error: Error| error.context(format!("column {}", field.name()));
    // Field metadata may come from a file, so what goes into the statement is written anew.
    let native = field.native_type().map(|text| grammar::parse_type(text).sdk().map_err(in_column));
    let is_own = |native: &FieldType| {
        let (own, theirs) = (field.data_type(), native.arrow_type());
        *own == theirs
            || (own.is_string() && theirs.is_string())
            || (is_instant(own) && is_instant(&theirs))
    };
    let native = match is_exact {
        true => native.transpose()?,
        false => {
            native.and_then(Result::ok).filter(|it| is_own(it) && !(is_in_key && it.code.is_blob()))
        }
    };
    let sql_type =
        native.map_or_else(|| sql_type(field, is_in_key), |native| Ok(native.to_string()))?;
    let is_meant = |name: &&str| {
        *name != Collation::JSON && (is_exact || schema::Collation::by_name(name).is_some())
    };
    let collation =
        field.collation().filter(is_meant).map(|name| format!(" COLLATE {}", quote_name(name)));
    let not_null = if field.is_nullable() { "" } else { " NOT NULL" };
    Ok(format!(
        "{} {sql_type}{}{not_null}",
        quote_name(field.name()),
        collation.unwrap_or_default()
    ))
}

fn is_instant(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Timestamp(_, Some(_)))
}

/// The column type that holds every value of `field`. Text in a key needs a length.
fn sql_type(field: &Field, is_in_key: bool) -> Result<String> {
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
            format!("decimal({},{scale})", digits.min(&65))
        }
        Date32 => "date".into(),
        Timestamp(_, None) => format!("datetime({})", field.fraction_digits().unwrap_or(6)),
        Timestamp(_, Some(_)) => format!("timestamp({})", field.fraction_digits().unwrap_or(6)),
        Duration(_) => format!("time({})", field.fraction_digits().unwrap_or(6)),
        List(item) if *item.data_type() == Float32 => "vector".into(),
        _ if field.collation() == Some(Collation::JSON) => "json".into(),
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

//! Puts a key into words, for a duplicate-key error.

use super::{Handle, TableKey};
use crate::codec::{DateTime, Datum, duration_text};
use crate::row::Cell;
use crate::schema::{FieldType, HandleKind, IndexInfo, TableInfo, TypeCode};
use crate::{Error, Result};

/// The two parts of "Duplicate entry '`entry`' for key 't.`key_name`'".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyDescription {
    /// `PRIMARY`, or the name of a unique index.
    pub key_name: String,
    /// The key's values, joined by `-`. A string is its sort key, so it may be cut or trimmed.
    pub entry: String,
}

/// Says which unique key of `table` a record or index key stands for, and with which values.
///
/// An index entry that ends in its row's handle can collide only if the handle does, so it is
/// described as the primary key.
pub fn describe(table: &TableInfo, key: &[u8]) -> Result<KeyDescription> {
    let (index_id, mut datums) = match TableKey::parse(key)? {
        TableKey::Record { handle, .. } => return describe_handle(table, handle),
        TableKey::Index { index_id, datums, .. } => (index_id, datums),
    };
    let index = table.indexes.iter().find(|index| index.id == index_id).ok_or_else(|| {
        Error::corrupt(format_args!("table `{}` has no index {index_id}", table.name))
    })?;
    let entry = join_values(table, index, &mut datums)?;
    if datums.is_empty() {
        Ok(KeyDescription { key_name: index.name.to_string(), entry })
    } else if table.is_common_handle {
        describe_handle(table, Handle::Common(datums))
    } else {
        describe_handle(table, Handle::Int(Cell::cut(&mut datums)?.int()?))
    }
}

fn describe_handle(table: &TableInfo, handle: Handle<'_>) -> Result<KeyDescription> {
    let entry = match (table.handle_kind()?, handle) {
        (HandleKind::RowId, Handle::Int(id)) => id.to_string(),
        (HandleKind::Int(column), Handle::Int(id)) => text(Cell::Handle(id), &column.field_type)?,
        (HandleKind::Common(index), Handle::Common(mut datums)) => {
            join_values(table, index, &mut datums)?
        }
        _ => return Err(Error::corrupt("a key's handle is not of its table's kind")),
    };
    Ok(KeyDescription { key_name: IndexInfo::PRIMARY.into(), entry })
}

fn join_values(table: &TableInfo, index: &IndexInfo, datums: &mut &[u8]) -> Result<String> {
    let columns = table.index_columns(index)?;
    let values = columns.iter().map(|(column, _)| text(Cell::cut(datums)?, &column.field_type));
    Ok(values.collect::<Result<Vec<_>>>()?.join("-"))
}

fn text(cell: Cell<'_>, field_type: &FieldType) -> Result<String> {
    Ok(match cell.datum(field_type)? {
        Datum::Null => "NULL".into(),
        Datum::Int(value) => value.to_string(),
        Datum::Duration(nanos) => duration_text(nanos),
        Datum::UInt(value) => match field_type.time_kind() {
            Some(kind) => DateTime::from_packed(value).to_text(kind),
            None => value.to_string(),
        },
        Datum::Float(value) if field_type.code == TypeCode::FLOAT => (value as f32).to_string(),
        Datum::Float(value) => value.to_string(),
        Datum::Decimal(value) => value.to_string(),
        Datum::Bytes(bytes) | Datum::Json(bytes) | Datum::Vector(bytes) => {
            match str::from_utf8(&bytes) {
                Ok(text) if field_type.is_text() => text.into(),
                _ => bytes.escape_ascii().to_string(),
            }
        }
    })
}

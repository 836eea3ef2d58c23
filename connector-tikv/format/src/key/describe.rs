//! Puts a key into words, for a duplicate-key error.

use super::{Handle, TableKey};
use crate::codec::{DateTime, Datum, duration_text};
use crate::row::{Cell, IndexValue, Row};
use crate::schema::{ColumnInfo, FieldType, HandleKind, IndexInfo, SortKey, TableInfo, TypeCode};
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
    describe_entry(table, key, &[])
}

/// Like [`describe`], but text is taken from the key's `value`, where that has it as it was written.
pub fn describe_entry(table: &TableInfo, key: &[u8], value: &[u8]) -> Result<KeyDescription> {
    let (index_id, mut datums) = match TableKey::parse(key)? {
        TableKey::Record { handle, .. } => {
            let kept = Row::parse(value).ok().map(|row| Kept { row, counts_spaces: false });
            return describe_handle(table, handle, kept);
        }
        TableKey::Index { index_id, datums, .. } => (index_id, datums),
    };
    let index = table.indexes.iter().find(|index| index.id == index_id).ok_or_else(|| {
        Error::corrupt(format_args!("table `{}` has no index {index_id}", table.name))
    })?;
    let kept = IndexValue::parse(value).ok().and_then(|value| {
        Some(Kept {
            row: Row::parse(value.restore_data).ok()?,
            counts_spaces: value.common_handle_v1,
        })
    });
    let entry = join_values(table, index, &mut datums, kept)?;
    if datums.is_empty() {
        Ok(KeyDescription { key_name: index.name.to_string(), entry })
    } else if table.is_common_handle {
        describe_handle(table, Handle::Common(datums), kept)
    } else {
        describe_handle(table, Handle::Int(Cell::cut(&mut datums)?.int()?), None)
    }
}

/// What an entry's value keeps of the text in its key.
#[derive(Clone, Copy)]
struct Kept<'a> {
    row: Row<'a>,
    counts_spaces: bool,
}

impl Kept<'_> {
    fn text(self, column: &ColumnInfo, prefix: Option<usize>, in_key: &str) -> Option<String> {
        let cell = self.row.get(column.id).ok()?.filter(|_| column.field_type.is_text())?;
        if self.counts_spaces && column.field_type.sort_key(true) == Ok(SortKey::TrimmedBytes) {
            return Some(
                in_key.to_owned() + &" ".repeat(u16::try_from(cell.uint().ok()?).ok()?.into()),
            );
        }
        let whole = cell.bytes().ok()?;
        Some(String::from_utf8_lossy(&whole).chars().take(prefix.unwrap_or(usize::MAX)).collect())
    }
}

fn describe_handle(
    table: &TableInfo,
    handle: Handle<'_>,
    kept: Option<Kept<'_>>,
) -> Result<KeyDescription> {
    let entry = match (table.handle_kind()?, handle) {
        (HandleKind::RowId, Handle::Int(id)) => {
            return Ok(KeyDescription { key_name: "_tidb_rowid".into(), entry: id.to_string() });
        }
        (HandleKind::Int(column), Handle::Int(id)) => text(Cell::Handle(id), &column.field_type)?,
        (HandleKind::Common(index), Handle::Common(mut datums)) => {
            join_values(table, index, &mut datums, kept)?
        }
        _ => return Err(Error::corrupt("a key's handle is not of its table's kind")),
    };
    Ok(KeyDescription { key_name: IndexInfo::PRIMARY.into(), entry })
}

fn join_values(
    table: &TableInfo,
    index: &IndexInfo,
    datums: &mut &[u8],
    kept: Option<Kept<'_>>,
) -> Result<String> {
    let values = table.index_columns(index)?.into_iter().map(|(column, prefix)| {
        let in_key = text(Cell::cut(datums)?, &column.field_type.element_type())?;
        Ok(kept.and_then(|kept| kept.text(column, prefix, &in_key)).unwrap_or(in_key))
    });
    Ok(values.collect::<Result<Vec<_>>>()?.join("-"))
}

fn text(cell: Cell<'_>, field_type: &FieldType) -> Result<String> {
    Ok(match cell.datum(field_type)? {
        Datum::Null => "NULL".into(),
        Datum::Int(value) => value.to_string(),
        Datum::Duration(nanos) => duration_text(nanos),
        Datum::UInt(value) => match field_type.time_kind() {
            Some(kind) => DateTime::from_packed(value).to_text(kind),
            None if field_type.code == TypeCode::ENUM => {
                let member = field_type.elements.get((value as usize).wrapping_sub(1));
                member.cloned().unwrap_or_default()
            }
            None => value.to_string(),
        },
        Datum::Float(value) if field_type.code == TypeCode::FLOAT => (value as f32).to_string(),
        Datum::Float(value) => value.to_string(),
        Datum::Decimal(value) => value.to_string(),
        Datum::Bytes(bytes) | Datum::Json(bytes) | Datum::Vector(bytes) => {
            match str::from_utf8(&bytes) {
                Ok(text) if field_type.is_text() && !text.contains(char::is_control) => text.into(),
                _ => bytes.escape_ascii().to_string(),
            }
        }
    })
}

//! Record and index keys.

use crate::codec::{number, take_array};
use crate::row::{Cell, IndexValue};
use crate::{Error, Result};

const TABLE_TAG: u8 = b't';
const RECORD_TAG: [u8; 2] = *b"_r";
const INDEX_TAG: [u8; 2] = *b"_i";
const INT_HANDLE_LENGTH: usize = 8;

/// What identifies a row within its table or partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handle<'a> {
    /// An integer primary key or `_tidb_rowid`. An unsigned key is reinterpreted as signed.
    Int(i64),
    /// The key datums of any other clustered primary key.
    Common(&'a [u8]),
}

impl<'a> Handle<'a> {
    /// Reads the part of a record key that follows its prefix.
    #[inline]
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self> {
        if bytes.len() > INT_HANDLE_LENGTH {
            Ok(Self::Common(bytes))
        } else {
            number::decode_i64(&mut bytes).map(Self::Int)
        }
    }

    /// Appends the handle as it ends a record key.
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        match self {
            Self::Int(value) => number::encode_i64(value, out),
            Self::Common(datums) => {
                let start = out.len();
                out.extend_from_slice(datums);
                pad_common_handle(out, start);
            }
        }
    }
}

/// Pads the common handle that runs from `start` to the end of `key`, so that it is longer than an
/// integer handle. Only a key of short decimals needs it.
#[inline]
pub fn pad_common_handle(key: &mut Vec<u8>, start: usize) {
    key.resize(key.len().max(start + INT_HANDLE_LENGTH + 1), 0);
}

/// A record or index key, taken apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKey<'a> {
    /// The key of a row.
    Record {
        /// The id of the table or partition.
        table_id: i64,
        /// Which row.
        handle: Handle<'a>,
    },
    /// The key of an index entry.
    Index {
        /// The id of the table or partition.
        table_id: i64,
        /// The id of the index.
        index_id: i64,
        /// The key datums of the indexed columns, then the handle's unless the entry is distinct.
        datums: &'a [u8],
    },
}

impl<'a> TableKey<'a> {
    /// Takes a whole key apart.
    #[inline]
    pub fn parse(key: &'a [u8]) -> Result<Self> {
        let unknown = || Error::corrupt("a key is neither a record's nor an index entry's");
        let (table_id, mut rest) = split_table_id(key).ok_or_else(unknown)?;
        match take_array(&mut rest)? {
            RECORD_TAG => Ok(Self::Record { table_id, handle: Handle::parse(rest)? }),
            INDEX_TAG => {
                let index_id = number::decode_i64(&mut rest)?;
                Ok(Self::Index { table_id, index_id, datums: rest })
            }
            _ => Err(unknown()),
        }
    }
}

/// The id of the table or partition that `key` lies in, if it lies in one.
pub fn table_id(key: &[u8]) -> Option<i64> {
    split_table_id(key).map(|(id, _)| id)
}

#[inline]
fn split_table_id(key: &[u8]) -> Option<(i64, &[u8])> {
    let mut rest = key.strip_prefix(&[TABLE_TAG])?;
    Some((number::decode_i64(&mut rest).ok()?, rest))
}

/// What every key of a table or partition begins with.
pub fn table_prefix(table_id: i64) -> Vec<u8> {
    let mut key = Vec::with_capacity(32);
    key.push(TABLE_TAG);
    number::encode_i64(table_id, &mut key);
    key
}

/// What every record key of a table or partition begins with.
pub fn record_prefix(table_id: i64) -> Vec<u8> {
    let mut key = table_prefix(table_id);
    key.extend_from_slice(&RECORD_TAG);
    key
}

/// The key of one row.
pub fn record_key(table_id: i64, handle: Handle<'_>) -> Vec<u8> {
    let mut key = record_prefix(table_id);
    handle.encode(&mut key);
    key
}

/// What every key of an index begins with.
pub fn index_prefix(table_id: i64, index_id: i64) -> Vec<u8> {
    let mut key = table_prefix(table_id);
    key.extend_from_slice(&INDEX_TAG);
    number::encode_i64(index_id, &mut key);
    key
}

/// The key of the row that an index entry leads to. The index has so many `columns`.
pub fn record_key_of(
    (key, value): (&[u8], &[u8]),
    columns: usize,
    has_common_handle: bool,
) -> Result<Vec<u8>> {
    let value = IndexValue::parse(value)?;
    let TableKey::Index { table_id, mut datums, .. } = TableKey::parse(key)? else {
        return Err(Error::corrupt("an index entry has a record's key"));
    };
    (0..columns).try_for_each(|_| Cell::cut(&mut datums).map(drop))?;
    let handle = match value.handle {
        Some(handle) => handle,
        None if has_common_handle => Handle::Common(datums),
        None => Handle::Int(Cell::cut(&mut datums)?.int()?),
    };
    Ok(record_key(value.partition_id.unwrap_or(table_id), handle))
}

/// The prefix of records, or of one index, in whichever partition a row is.
pub(crate) struct Prefixes(Vec<u8>);

impl Prefixes {
    pub fn of_records() -> Self {
        Self(record_prefix(0))
    }

    pub fn of_index(index_id: i64) -> Self {
        Self(index_prefix(0, index_id))
    }

    #[inline]
    pub fn of(&mut self, table_id: i64) -> &[u8] {
        self.0[1..9].copy_from_slice(&(table_id ^ i64::MIN).to_be_bytes());
        &self.0
    }
}

//! The keys of TiDB's catalog: named strings, and named hashes of fields.
//!
//! Definitions are JSON, and counters are decimal text.

use crate::codec::{bytes, number};
use crate::{Error, Result};

const META_TAG: u8 = b'm';
const STRING_TAG: u64 = b's' as u64;
const HASH_TAG: u64 = b'h' as u64;
const DATABASES: &[u8] = b"DBs";
const TABLE_FIELD: &str = "Table:";

/// A catalog key, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MetaKey {
    /// The name of the string or hash.
    pub name: Vec<u8>,
    /// The field of a hash, or `None` for a string.
    pub field: Option<Vec<u8>>,
}

impl MetaKey {
    /// Takes a whole key apart.
    pub fn parse(key: &[u8]) -> Result<Self> {
        let unknown = || Error::corrupt("a key is not one of the catalog's");
        let mut rest = key.strip_prefix(&[META_TAG]).ok_or_else(unknown)?;
        let name = bytes::decode(&mut rest)?;
        match number::decode_u64(&mut rest)? {
            STRING_TAG => Ok(Self { name, field: None }),
            HASH_TAG => Ok(Self { name, field: Some(bytes::decode(&mut rest)?) }),
            _ => Err(unknown()),
        }
    }

    /// Whether the key holds a [`TableInfo`](crate::schema::TableInfo), rather than a counter.
    pub fn is_table(&self) -> bool {
        self.field.as_ref().is_some_and(|field| field.starts_with(TABLE_FIELD.as_bytes()))
    }
}

/// The key of a named string.
pub fn string(name: &[u8]) -> Vec<u8> {
    tagged(name, STRING_TAG)
}

/// What the keys of all fields of a hash begin with.
pub fn hash_prefix(name: &[u8]) -> Vec<u8> {
    tagged(name, HASH_TAG)
}

/// The key of one field of a hash.
pub fn hash_field(name: &[u8], field: &[u8]) -> Vec<u8> {
    let mut key = hash_prefix(name);
    bytes::encode(field, &mut key);
    key
}

/// The counter that every schema change raises.
pub fn schema_version() -> Vec<u8> {
    string(b"SchemaVersionKey")
}

/// What the change that raised the schema version to `version` touched, as JSON.
pub fn schema_diff(version: i64) -> Vec<u8> {
    string(format!("Diff:{version}").as_bytes())
}

/// The last id given to a database, table or partition.
pub fn next_global_id() -> Vec<u8> {
    string(b"NextGlobalID")
}

/// Present once TiDB has set the cluster up.
pub fn bootstrap() -> Vec<u8> {
    string(b"BootstrapKey")
}

/// What the keys of all database definitions begin with.
pub fn databases_prefix() -> Vec<u8> {
    hash_prefix(DATABASES)
}

/// The definition of a database.
pub fn database(database_id: i64) -> Vec<u8> {
    hash_field(DATABASES, &database_name(database_id))
}

/// What the keys of a database's table definitions and counters begin with.
pub fn database_contents_prefix(database_id: i64) -> Vec<u8> {
    hash_prefix(&database_name(database_id))
}

/// The definition of a table.
pub fn table(database_id: i64, table_id: i64) -> Vec<u8> {
    table_field(database_id, TABLE_FIELD, table_id)
}

/// The last reserved row id, which most tables' AUTO_INCREMENT shares.
pub fn row_id_counter(database_id: i64, table_id: i64) -> Vec<u8> {
    table_field(database_id, "TID:", table_id)
}

/// The last reserved AUTO_INCREMENT value of a table that
/// [counts it apart](crate::schema::TableInfo::has_separate_auto_increment).
pub fn auto_increment_counter(database_id: i64, table_id: i64) -> Vec<u8> {
    table_field(database_id, "IID:", table_id)
}

/// The last reserved AUTO_RANDOM value.
pub fn auto_random_counter(database_id: i64, table_id: i64) -> Vec<u8> {
    table_field(database_id, "TARID:", table_id)
}

fn table_field(database_id: i64, kind: &str, table_id: i64) -> Vec<u8> {
    hash_field(&database_name(database_id), format!("{kind}{table_id}").as_bytes())
}

fn database_name(database_id: i64) -> Vec<u8> {
    format!("DB:{database_id}").into_bytes()
}

fn tagged(name: &[u8], tag: u64) -> Vec<u8> {
    let mut key = vec![META_TAG];
    bytes::encode(name, &mut key);
    number::encode_u64(tag, &mut key);
    key
}

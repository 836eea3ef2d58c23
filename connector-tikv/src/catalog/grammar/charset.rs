//! Character sets and collations, and how a table or column inherits them.

use connector_tikv_format::schema::Collation;
use connector_tikv_format::{Error, Result};

use super::unsupported;

/// The ways to spell CHARACTER SET.
pub(super) const CHARSET: &[&str] = &["CHARSET", "CHARACTER SET", "CHAR SET"];

/// The CHARACTER SET and COLLATE clauses of a database, table or column.
#[derive(Clone, Debug, Default)]
pub(super) struct CharsetClauses {
    pub charset: Option<String>,
    pub collate: Option<String>,
}

impl CharsetClauses {
    /// The collation that the clauses ask for, or `None` if there are none.
    pub fn resolve(&self) -> Result<Option<Collation>> {
        let default = self.charset.as_deref().map(|charset| {
            Collation::default_for(&canonical(charset))
                .ok_or_else(|| unsupported(format_args!("character set {charset}")))
        });
        let named = self.collate.as_deref().map(|collate| {
            Collation::by_name(&canonical(collate))
                .ok_or_else(|| unsupported(format_args!("collation {collate}")))
        });
        match (default.transpose()?, named.transpose()?) {
            (Some(default), Some(named)) if default.charset != named.charset => {
                Err(Error::invalid(format_args!(
                    "collation {} is not valid for character set {}",
                    named.name, default.charset
                )))
            }
            (default, named) => match named.or(default) {
                Some(Collation { sort_key: None, name, .. }) => {
                    Err(unsupported(format_args!("collation {name}")))
                }
                collation => Ok(collation),
            },
        }
    }
}

/// TiDB stores `utf8mb3` under its older name.
fn canonical(name: &str) -> String {
    name.to_ascii_lowercase().replace("utf8mb3", "utf8")
}

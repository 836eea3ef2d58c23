//! Identifiers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An identifier that keeps its spelling and is looked up without regard to case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Name {
    /// As it was written.
    #[serde(rename = "O")]
    pub original: String,
    /// In lower case.
    #[serde(rename = "L")]
    pub lower: String,
}

impl Name {
    /// A name spelt as given.
    pub fn new(name: impl Into<String>) -> Self {
        let original = name.into();
        Self { lower: lower_case(&original).collect(), original }
    }

    /// The name as it was written.
    pub fn as_str(&self) -> &str {
        &self.original
    }

    /// Whether `name` is this name, in any case.
    pub fn matches(&self, name: &str) -> bool {
        self.lower.chars().eq(lower_case(name))
    }
}

/// Maps one character to one, whatever surrounds it, as Go does and `str::to_lowercase` does not.
fn lower_case(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter_map(|character| character.to_lowercase().next())
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.original)
    }
}

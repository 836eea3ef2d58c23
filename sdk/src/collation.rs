//! How a connector's text compares.

use std::collections::BTreeMap;

use arrow::array::{Array, BinaryViewArray, BinaryViewBuilder, StringViewArray};
use parking_lot::RwLock;

use crate::{Error, Result};

static REGISTERED: RwLock<BTreeMap<&str, &Collation>> = RwLock::new(BTreeMap::new());

/// A name and a sort key. Two texts compare, group and join as their keys' bytes do.
///
/// Texts with equal keys are the same value. Which of them stands for a group, or is its minimum,
/// is not specified.
///
/// Fields refer to a collation by name ([`FieldExt`](crate::FieldExt)), so a connector calls
/// [`Collation::register`] when it opens. One name must have one meaning in a process.
#[derive(Debug)]
pub struct Collation {
    name: &'static str,
    key: Key,
    precedence: u8,
    encoding: Option<Append>,
}

type Append = fn(&str, &mut Vec<u8>);

#[derive(Clone, Copy, Debug)]
enum Key {
    Bytes,
    TrimmedBytes,
    Computed(Append),
}

impl Collation {
    /// What JSON text has for a collation. It does not order as its values do, so comparing,
    /// grouping and sorting it is refused.
    pub const JSON: &str = "json";

    /// A collation whose `key` appends a text's sort key to the buffer. LIKE matches two
    /// characters that give equal keys.
    pub const fn new(name: &'static str, key: fn(&str, &mut Vec<u8>)) -> Self {
        Self { name, key: Key::Computed(key), precedence: 0, encoding: None }
    }

    /// A collation that compares bytes and ignores trailing spaces. It costs next to nothing.
    pub const fn pad_space(name: &'static str) -> Self {
        Self { name, key: Key::TrimmedBytes, precedence: u8::MAX, encoding: None }
    }

    /// A collation that compares all the bytes.
    pub const fn no_pad(name: &'static str) -> Self {
        Self { key: Key::Bytes, ..Self::pad_space(name) }
    }

    /// Sets which of two collations [wins](Collation::combine). By default those that compare
    /// bytes have the greatest precedence, and the others the least.
    #[must_use]
    pub const fn with_precedence(self, precedence: u8) -> Self {
        Self { precedence, ..self }
    }

    /// For a character set other than UTF-8: `encode` appends the bytes that LENGTH counts.
    #[must_use]
    pub const fn with_encoding(self, encode: fn(&str, &mut Vec<u8>)) -> Self {
        Self { encoding: Some(encode), ..self }
    }

    /// Makes the name known to [`Collation::named`].
    pub fn register(&'static self) {
        REGISTERED.write().insert(self.name, self);
    }

    /// A registered collation. Any other name is an `Unsupported` error.
    pub fn named(name: &str) -> Result<&'static Self> {
        REGISTERED.read().get(name).copied().ok_or_else(|| {
            Error::unsupported(match name {
                Self::JSON => "comparing, grouping or sorting JSON is not supported; \
                               take its text with ->> or JSON_UNQUOTE"
                    .into(),
                _ => format!("comparing text under collation {name} is not supported"),
            })
        })
    }

    /// The collation under which texts with these collations meet: the one of the greatest
    /// precedence. A tie between two that compare differently is an error.
    pub fn combine<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Option<&'static Self>> {
        let all = names.into_iter().map(Self::named).collect::<Result<Vec<_>>>()?;
        let greatest = all.iter().map(|collation| collation.precedence).max();
        let mut tied = all.into_iter().filter(|collation| Some(collation.precedence) == greatest);
        let Some(winner) = tied.next() else { return Ok(None) };
        let is_alike = |other: &Self| {
            other.name == winner.name
                || matches!((other.key, winner.key), (Key::TrimmedBytes, Key::TrimmedBytes))
        };
        match tied.find(|other| !is_alike(other)) {
            Some(other) => Err(Error::invalid(format!(
                "cannot mix collations {} and {}",
                winner.name, other.name
            ))),
            None => Ok(Some(winner)),
        }
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether it compares UTF-8 bytes, so that a character equals only itself.
    pub fn is_binary(&self) -> bool {
        !matches!(self.key, Key::Computed(_))
    }

    /// Whether its character set is [not UTF-8](Collation::with_encoding).
    pub fn has_encoding(&self) -> bool {
        self.encoding.is_some()
    }

    /// Appends the sort key of `text` to `out`.
    pub fn append_key(&self, text: &str, out: &mut Vec<u8>) {
        match self.key {
            Key::Computed(key) => key(text, out),
            Key::TrimmedBytes => out.extend_from_slice(text.trim_end_matches(' ').as_bytes()),
            Key::Bytes => out.extend_from_slice(text.as_bytes()),
        }
    }

    /// The sort key of each text. NULL stays NULL.
    pub fn keys(&self, texts: &StringViewArray) -> BinaryViewArray {
        let are_own_keys = match self.key {
            Key::Bytes => true,
            Key::TrimmedBytes => !texts.bytes_iter().any(|text| text.ends_with(b" ")),
            Key::Computed(_) => false,
        };
        if are_own_keys {
            return texts.clone().to_binary_view();
        }
        convert_each(texts, |text, out| self.append_key(text, out))
    }

    /// Each text in the collation's character set.
    pub fn encoded(&self, texts: &StringViewArray) -> BinaryViewArray {
        match self.encoding {
            Some(encode) => convert_each(texts, encode),
            None => texts.clone().to_binary_view(),
        }
    }
}

fn convert_each(texts: &StringViewArray, append: impl Fn(&str, &mut Vec<u8>)) -> BinaryViewArray {
    let mut converted = BinaryViewBuilder::with_capacity(texts.len());
    let mut bytes = Vec::new();
    for text in texts {
        bytes.clear();
        converted.append_option(text.map(|text| {
            append(text, &mut bytes);
            &bytes
        }));
    }
    converted.finish()
}

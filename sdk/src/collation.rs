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
    key: Option<fn(&str, &mut Vec<u8>)>,
}

impl Collation {
    /// A collation whose `key` appends a text's sort key to the buffer. LIKE matches two
    /// characters whose own keys are equal.
    pub const fn new(name: &'static str, key: fn(&str, &mut Vec<u8>)) -> Self {
        Self { name, key: Some(key) }
    }

    /// A collation that compares bytes and ignores trailing spaces. It costs next to nothing.
    pub const fn pad_space(name: &'static str) -> Self {
        Self { name, key: None }
    }

    /// Makes the name known to [`Collation::named`].
    pub fn register(&'static self) {
        REGISTERED.write().insert(self.name, self);
    }

    /// A registered collation. Any other name is an `Unsupported` error.
    pub fn named(name: &str) -> Result<&'static Self> {
        REGISTERED.read().get(name).copied().ok_or_else(|| {
            Error::unsupported(format!("comparing text under collation {name} is not supported"))
        })
    }

    /// The collation under which texts with these collations meet. One that
    /// [tells all characters apart](Collation::is_binary) wins; two that do not are an error.
    pub fn combine<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Option<&'static Self>> {
        let mut winner: Option<&'static Self> = None;
        for name in names {
            let next = Self::named(name)?;
            winner = match winner {
                Some(so_far) if so_far.is_binary() => Some(so_far),
                Some(so_far) if so_far.name != next.name && !next.is_binary() => {
                    let mix = format!("cannot mix collations {} and {name}", so_far.name);
                    return Err(Error::invalid(mix));
                }
                _ => Some(next),
            };
        }
        Ok(winner)
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether a character equals only itself.
    pub fn is_binary(&self) -> bool {
        self.key.is_none()
    }

    /// Appends the sort key of `text` to `out`.
    pub fn append_key(&self, text: &str, out: &mut Vec<u8>) {
        match self.key {
            Some(key) => key(text, out),
            None => out.extend_from_slice(text.trim_end_matches(' ').as_bytes()),
        }
    }

    /// The sort key of each text. NULL stays NULL.
    pub fn keys(&self, texts: &StringViewArray) -> BinaryViewArray {
        if self.is_binary() && !texts.bytes_iter().any(|text| text.ends_with(b" ")) {
            return texts.clone().to_binary_view();
        }
        let mut keys = BinaryViewBuilder::with_capacity(texts.len());
        let mut key = Vec::new();
        for text in texts {
            key.clear();
            keys.append_option(text.map(|text| {
                self.append_key(text, &mut key);
                &key
            }));
        }
        keys.finish()
    }
}

//! The members of an ENUM or a SET.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// The texts that a column can hold. A value compares and groups as its text, but ORDER BY and
/// arithmetic take its number.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Members {
    /// A value is one of these. Its number is its place, from 1, or 0 for any other text.
    Enum(Vec<String>),
    /// A value is any of these, joined by commas. Its number has a bit for each.
    Set(Vec<String>),
}

impl Members {
    /// The function that gives a value's number.
    pub fn numbering(&self) -> impl Fn(&str) -> u64 {
        let (Self::Enum(names) | Self::Set(names)) = self;
        let places: HashMap<&str, u32> = names.iter().map(String::as_str).zip(0..).collect();
        move |value| match self {
            Self::Enum(_) => places.get(value).map_or(0, |place| u64::from(*place) + 1),
            Self::Set(_) if value.is_empty() => 0,
            Self::Set(_) => value
                .split(',')
                .filter_map(|name| 1_u64.checked_shl(*places.get(name)?))
                .fold(0, |bits, bit| bits | bit),
        }
    }

    /// The form that field metadata, and the function [`NUMBER_OF`](crate::eval::NUMBER_OF), take.
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(crate) fn from_text(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}

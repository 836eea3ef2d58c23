//! Collations, and the sort keys that stand for strings in keys.

use std::borrow::Cow;

use super::Weights;

/// How a string becomes the bytes that it is compared by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The string's own bytes.
    Bytes,
    /// Its bytes without trailing spaces.
    TrimmedBytes,
    /// Its characters' weights.
    Weighted(Weights),
}

impl SortKey {
    /// Whether weighing `string` would meet [`Weights::FATAL`].
    pub fn is_fatal_for(self, string: &[u8]) -> bool {
        self == Self::Weighted(Weights::Unicode0900)
            && String::from_utf8_lossy(string).contains(Weights::FATAL)
    }

    /// The sort key of `string`.
    #[inline]
    pub fn of(self, string: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Bytes => string.into(),
            Self::TrimmedBytes => string
                [..string.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
                .into(),
            Self::Weighted(weights) => {
                let mut key = Vec::with_capacity(2 * string.len());
                weights.append_key(&String::from_utf8_lossy(string), &mut key);
                key.into()
            }
        }
    }
}

/// A collation of TiDB's new collation framework.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collation {
    /// Its name in SQL.
    pub name: &'static str,
    /// MySQL's id for it.
    pub id: i32,
    /// The character set that it belongs to.
    pub charset: &'static str,
    /// Its sort key while new collations are on, or `None` if its weights are not known here.
    pub sort_key: Option<SortKey>,
}

impl Collation {
    /// The collation of binary strings, and of everything that is not a string.
    pub const BINARY: Self = Self::new("binary", 63, "binary", Some(SortKey::Bytes));
    /// `utf8mb4_bin`, which text has unless it asks for another.
    pub const DEFAULT: Self = Self::new("utf8mb4_bin", 46, "utf8mb4", Some(SortKey::TrimmedBytes));

    /// Every collation. The first of each character set is its default.
    pub const ALL: &[Self] = &[
        Self::BINARY,
        Self::DEFAULT,
        Self::new("utf8mb4_0900_bin", 309, "utf8mb4", Some(SortKey::Bytes)),
        Self::new("utf8mb4_general_ci", 45, "utf8mb4", Some(SortKey::Weighted(Weights::General))),
        Self::new("utf8mb4_unicode_ci", 224, "utf8mb4", Some(SortKey::Weighted(Weights::Unicode))),
        Self::new(
            "utf8mb4_0900_ai_ci",
            255,
            "utf8mb4",
            Some(SortKey::Weighted(Weights::Unicode0900)),
        ),
        Self::new("utf8_bin", 83, "utf8", Some(SortKey::TrimmedBytes)),
        Self::new("utf8_general_ci", 33, "utf8", Some(SortKey::Weighted(Weights::General))),
        Self::new("utf8_unicode_ci", 192, "utf8", Some(SortKey::Weighted(Weights::Unicode))),
        Self::new("ascii_bin", 65, "ascii", Some(SortKey::TrimmedBytes)),
        Self::new("latin1_bin", 47, "latin1", Some(SortKey::TrimmedBytes)),
        Self::new("gbk_chinese_ci", 28, "gbk", Some(SortKey::Weighted(Weights::GbkChinese))),
        Self::new("gbk_bin", 87, "gbk", Some(SortKey::Weighted(Weights::Gbk))),
        Self::new("gb18030_chinese_ci", 248, "gb18030", None),
        Self::new("gb18030_bin", 249, "gb18030", None),
    ];

    const fn new(
        name: &'static str,
        id: i32,
        charset: &'static str,
        sort_key: Option<SortKey>,
    ) -> Self {
        Self { name, id, charset, sort_key }
    }

    /// The collation of this name, in any case.
    pub fn by_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|collation| collation.name.eq_ignore_ascii_case(name))
    }

    /// The collation of this id, negated or not.
    pub fn by_id(id: i32) -> Option<Self> {
        Self::ALL.iter().copied().find(|collation| collation.id == id.wrapping_abs())
    }

    /// The collation that a character set has unless another is named.
    pub fn default_for(charset: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|collation| collation.charset.eq_ignore_ascii_case(charset))
    }

    /// The id to send to TiKV, which applies a collation only if its id is negated.
    pub fn wire_id(self, new_collations: bool) -> i32 {
        if new_collations { -self.id } else { self.id }
    }

    /// The most bytes that one character takes.
    pub fn max_character_length(self) -> u8 {
        match self.charset {
            "utf8mb4" | "gb18030" => 4,
            "utf8" => 3,
            "gbk" => 2,
            _ => 1,
        }
    }
}

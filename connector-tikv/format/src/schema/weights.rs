//! The collations that give each character a weight.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// The last code point of the plane that nearly all text is in.
const LAST_COMMON: u32 = 0xffff;

/// A table of weights. A string's sort key is its characters' weights, one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// `general_ci`: two bytes for each character.
    General,
    /// `unicode_ci`: a character may count as several, or as none.
    Unicode,
    /// `0900_ai_ci`: the same from a later Unicode, and trailing spaces count.
    Unicode0900,
    /// `gbk_bin`: the character's bytes in GBK.
    Gbk,
    /// `gbk_chinese_ci`.
    GbkChinese,
}

impl Weights {
    /// Under [`Self::Unicode0900`], TiDB fails on this character, and a TiKV store crashes.
    pub const FATAL: char = '\u{2cea1}';

    /// Appends the sort key of `text`.
    pub fn append_key(self, text: &str, out: &mut Vec<u8>) {
        let is_padded = self != Self::Unicode0900;
        self.append(if is_padded { text.trim_end_matches(' ') } else { text }, out);
    }

    /// Appends the weight of every character, trailing spaces included.
    pub fn append(self, text: &str, out: &mut Vec<u8>) {
        let table = self.table();
        for character in text.chars().map(u32::from) {
            match table.common_ends.get(character as usize..character as usize + 2) {
                Some(&[start, end]) => {
                    out.extend_from_slice(&table.common[start as usize..end as usize])
                }
                _ => self.append_slowly(&table.runs, character, out),
            }
        }
    }

    /// Whether every character has exactly one weight.
    pub fn is_one_to_one(self) -> bool {
        !matches!(self, Self::Unicode | Self::Unicode0900)
    }

    /// Whether the character set has every character of `text`.
    pub fn has_all(self, text: &str) -> bool {
        let is_listed = |character: char| run_of(&self.table().runs, character.into()).is_some();
        !matches!(self, Self::Gbk | Self::GbkChinese) || text.chars().all(is_listed)
    }

    fn append_slowly(self, runs: &[Run], character: u32, out: &mut Vec<u8>) {
        let (weight, length) = match (run_of(runs, character), self) {
            (Some(run), _) => {
                (run.weight + u128::from(character - run.characters.start()), run.length)
            }
            // TiDB takes these for '?'. No stored text has them, so none may equal them.
            (None, Self::Gbk | Self::GbkChinese) => (0xff00_0000 | u128::from(character), 4),
            (None, Self::General | Self::Unicode) if character > LAST_COMMON => (0xfffd, 2),
            (None, Self::General) => (character.into(), 2),
            (None, _) => {
                (((0xfbc0 + (character >> 15)) << 16 | 0x8000 | character & 0x7fff).into(), 4)
            }
        };
        out.extend_from_slice(&weight.to_be_bytes()[16 - length..]);
    }

    fn table(self) -> &'static Table {
        macro_rules! loaded {
            ($weights:ident, $file:literal) => {{
                static TABLE: LazyLock<Table> = LazyLock::new(|| {
                    Table::new(
                        Weights::$weights,
                        include_str!(concat!("../../weights/", $file, ".txt")),
                    )
                });
                &TABLE
            }};
        }
        match self {
            Self::General => loaded!(General, "utf8mb4_general_ci"),
            Self::Unicode => loaded!(Unicode, "utf8mb4_unicode_ci"),
            Self::Unicode0900 => loaded!(Unicode0900, "utf8mb4_0900_ai_ci"),
            Self::Gbk => loaded!(Gbk, "gbk_bin"),
            Self::GbkChinese => loaded!(GbkChinese, "gbk_chinese_ci"),
        }
    }
}

struct Table {
    runs: Vec<Run>,
    /// The weights of the code points up to [`LAST_COMMON`], and where each begins and ends.
    common: Vec<u8>,
    common_ends: Vec<u32>,
}

struct Run {
    characters: RangeInclusive<u32>,
    /// The first character's weight, and its length in bytes.
    weight: u128,
    length: usize,
}

impl Table {
    fn new(weights: Weights, listing: &str) -> Self {
        let runs: Vec<_> = listing.split_ascii_whitespace().filter_map(Run::parse).collect();
        let (mut common, mut common_ends) = (Vec::new(), vec![0]);
        for character in 0..=LAST_COMMON {
            weights.append_slowly(&runs, character, &mut common);
            common_ends.push(common.len() as u32);
        }
        Self { runs, common, common_ends }
    }
}

impl Run {
    fn parse(text: &str) -> Option<Self> {
        let (characters, weight) = text.split_once(':')?;
        let (first, last) = characters.split_once('-').unwrap_or((characters, characters));
        Some(Self {
            characters: u32::from_str_radix(first, 16).ok()?
                ..=u32::from_str_radix(last, 16).ok()?,
            weight: u128::from_str_radix(weight, 16).unwrap_or(0),
            length: weight.len() / 2,
        })
    }
}

fn run_of(runs: &[Run], character: u32) -> Option<&Run> {
    let next = runs.partition_point(|run| *run.characters.end() < character);
    runs.get(next).filter(|run| run.characters.contains(&character))
}

//! TiDB's collations as the SDK's.

use connector_sdk::Collation;
use connector_tikv_format::schema::Weights::{self, *};

macro_rules! weighted {
    ($name:literal, $weights:ident, $precedence:literal) => {
        Collation::new($name, |text, out| $weights.append_key(text, out))
            .with_precedence($precedence)
    };
}

/// Of two character sets the wider wins, and within one `_bin` does; but `0900_bin` does not mix
/// with the `_ci` collations of its own.
static ALL: [Collation; 12] = [
    Collation::pad_space("ascii_bin").with_precedence(0),
    Collation::pad_space("latin1_bin").with_precedence(1),
    weighted!("gbk_chinese_ci", GbkChinese, 1).with_encoding(gbk),
    weighted!("gbk_bin", Gbk, 2).with_encoding(gbk),
    weighted!("utf8_general_ci", General, 3),
    weighted!("utf8_unicode_ci", Unicode, 3),
    Collation::pad_space("utf8_bin").with_precedence(4),
    weighted!("utf8mb4_general_ci", General, 5),
    weighted!("utf8mb4_unicode_ci", Unicode, 5),
    weighted!("utf8mb4_0900_ai_ci", Unicode0900, 5),
    Collation::no_pad("utf8mb4_0900_bin").with_precedence(5),
    Collation::pad_space("utf8mb4_bin"),
];

fn gbk(text: &str, out: &mut Vec<u8>) {
    Weights::Gbk.append(text, out);
}

pub(crate) fn register() {
    ALL.iter().for_each(Collation::register);
}

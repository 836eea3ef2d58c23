//! Column types, each with the values at which something tends to break.

use connector_tikv_format::schema::{Collation, SortKey};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Integer,
    Decimal,
    Float,
    Date,
    Time,
    Text,
    Binary,
    /// ENUM and SET.
    Members,
    /// JSON and VECTOR, which cannot be compared.
    Opaque,
}

pub struct Kind {
    pub sql: &'static str,
    pub family: Family,
    /// Values to store, as SQL.
    pub stored: &'static [&'static str],
    /// Further constants to compare with.
    pub others: &'static [&'static str],
}

const WORDS: &[&str] = &[
    "''",
    "' '",
    "'a'",
    "'A'",
    "'a '",
    "'a\\t'",
    "'a b'",
    "'a\\tb'",
    "'ab'",
    "'abc'",
    "'ABD'",
    "'abcde'",
    "'á'",
    "'ss'",
    "'ß'",
    "'ßa'",
    "'s'",
    "'5%x'",
    "'a_c'",
    "'中'",
    "'中文字'",
    "'😀'",
    "'😁'",
    "'a\u{a0}'",
    "'\u{1}a'",
];
const NARROW_WORDS: &[&str] =
    &["''", "'a'", "'A'", "'a '", "'a b'", "'ab'", "'abc'", "'啊'", "'座'", "'一座'", "'é'"];
const ASCII_WORDS: &[&str] = &["''", "'a'", "'A'", "'a '", "'a\\t'", "'ab'", "'abc'", "'~'"];
const OTHER_WORDS: &[&str] = &["'b'", "'abd'", "'a  '", "'S'", "'zz'"];
const TIMES: &[&str] = &[
    "'1970-01-01 00:00:01'",
    "'2019-12-31 23:59:59'",
    "'2020-01-01'",
    "'2024-02-29 12:00:00'",
    "'2024-03-10 06:59:59'",
    "'2024-03-10 07:00:00'",
    "'2024-11-03 05:30:00'",
    "'2024-11-03 06:10:00'",
    "'2038-01-19 03:14:07'",
];
const OTHER_TIMES: &[&str] =
    &["'2024-03-10 02:30:00'", "'2024-11-03 01:20:00'", "'2020-01-01 00:00:00.5'", "'1960-01-01'"];

const fn kind(
    sql: &'static str,
    family: Family,
    stored: &'static [&'static str],
    others: &'static [&'static str],
) -> Kind {
    Kind { sql, family, stored, others }
}

use Family::*;

/// Those that the connector can create and write by itself come first.
pub const WRITABLE: usize = 24;

#[rustfmt::skip]
pub static KINDS: [Kind; 36] = [
    kind("tinyint", Integer, &["0", "1", "-1", "7", "127", "-128"], &["1000", "-1000", "0.5", "'7'"]),
    kind("int", Integer, &["0", "1", "-1", "2", "7", "255", "256", "2147483647", "-2147483648"], &["2.5", "-0.5", "3000000000", "1e0"]),
    kind("int unsigned", Integer, &["0", "1", "7", "4294967295"], &["-1", "6.5", "4294967296"]),
    kind("bigint", Integer, &["0", "-3", "7", "9223372036854775807", "-9223372036854775808"], &["18446744073709551615", "-2.5"]),
    kind("bigint unsigned", Integer, &["0", "1", "9223372036854775807", "9223372036854775808", "18446744073709551615"], &["-1", "0.5"]),
    kind("decimal(4,1)", Decimal, &["0", "0.1", "-0.1", "7", "999.9", "-999.9"], &["0.05", "-0.05", "999.95", "1000", "7e0"]),
    kind("decimal(12,2)", Decimal, &["0", "0.01", "-0.01", "7", "1.5", "9999999999.99"], &["0.005", "100000000000"]),
    kind("decimal(65,30)", Decimal, &["0", "1.5", "-99999999999999999999999999999999999.999999999999999999999999999999", "0.000000000000000000000000000001"], &["7", "-1"]),
    kind("double", Float, &["0e0", "0.1", "-1.5", "7", "1e100"], &["-0e0", "1"]),
    kind("float", Float, &["0", "0.1", "1.5", "-7"], &["1.5e0", "16777217", "1e100"]),
    kind("date", Date, &["'1000-01-01'", "'1969-12-31'", "'2019-12-31'", "'2020-01-01'", "'2024-02-29'", "'9999-12-31'"], &["'2024-02-29 00:00:01'", "'2019-12-31 23:59:59.7'", "20240229"]),
    kind("datetime", Date, TIMES, OTHER_TIMES),
    kind("datetime(6)", Date, &["'1969-12-31 23:59:59.999999'", "'2020-01-01'", "'2024-02-29 00:00:00.000001'", "'2024-02-29 12:00:00.5'"], &["'2024-02-29'"]),
    kind("varchar(9) COLLATE utf8mb4_bin", Text, WORDS, OTHER_WORDS),
    kind("char(9) COLLATE utf8mb4_bin", Text, WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE utf8mb4_general_ci", Text, WORDS, OTHER_WORDS),
    kind("char(9) COLLATE utf8mb4_unicode_ci", Text, WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE utf8mb4_0900_ai_ci", Text, WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE utf8mb4_0900_bin", Text, WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE utf8_general_ci", Text, NARROW_WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE ascii_bin", Text, ASCII_WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE latin1_bin", Text, ASCII_WORDS, OTHER_WORDS),
    kind("varbinary(9)", Binary, &["''", "'a'", "'a '", "'abc'", "x'00'", "x'6100'", "x'ff'", "x'ffffff'"], &["'b'"]),
    kind("binary(3)", Binary, &["''", "'a'", "'abc'", "x'ffffff'"], &["x'610000'", "x'000000'"]),
    kind("varchar(9) COLLATE gbk_chinese_ci", Text, NARROW_WORDS, OTHER_WORDS),
    kind("varchar(9) COLLATE gbk_bin", Text, NARROW_WORDS, OTHER_WORDS),
    kind("timestamp", Date, TIMES, OTHER_TIMES),
    kind("timestamp(3)", Date, &["'1970-01-01 00:00:01.001'", "'2020-01-01'", "'2024-11-03 05:30:00.5'", "'2024-11-03 06:30:00.5'"], OTHER_TIMES),
    kind("time(2)", Time, &["'00:00:00'", "'-00:00:00.01'", "'12:34:56.78'", "'838:59:59'", "'-838:59:59'"], &["'25:00:00'", "'12:34:56.785'"]),
    kind("year", Integer, &["0", "1901", "2024", "2155"], &["24", "'2024'", "2000.5", "70000"]),
    kind("bit(9)", Integer, &["0", "1", "256", "511"], &["512", "-1"]),
    kind("enum('small','medium','large','10')", Members, &["'small'", "'medium'", "'large'", "'10'"], &["'m'", "''", "'large '"]),
    kind("enum('Yes','','No') COLLATE utf8mb4_general_ci", Members, &["'Yes'", "''", "'No'"], &["'YES'", "'o'"]),
    kind("set('x','b','a')", Members, &["''", "'x'", "'x,a'", "'b'", "'x,b,a'"], &["'a,x'", "'c'"]),
    kind("json", Opaque, &["'null'", "'7'", "'\"a\"'", "'{\"a\": [1, \"é\"], \"b\": 2.5}'", "'[]'"], &[]),
    kind("vector", Opaque, &["'[]'", "'[1,2.5]'"], &[]),
];

impl Kind {
    /// The kind that is most like a type as DESCRIBE prints it.
    pub fn like(described: &str) -> &'static Self {
        let name = |sql: &str| sql.split(['(', ' ']).next().unwrap().to_string();
        let wanted = match name(described).as_str() {
            "smallint" | "mediumint" => "int".into(),
            text if text.ends_with("text") => "varchar".into(),
            blob if blob.ends_with("blob") => "varbinary".into(),
            other => other.to_string(),
        };
        KINDS
            .iter()
            .find(|kind| name(kind.sql) == wanted)
            .unwrap_or_else(|| panic!("no kind is like {described}"))
    }

    pub fn sort_key(&self) -> Option<SortKey> {
        let named =
            self.sql.split_once("COLLATE ").map(|(_, name)| Collation::by_name(name).unwrap());
        named.unwrap_or(Collation::BINARY).sort_key
    }
}

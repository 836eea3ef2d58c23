//! The options after a table's list of columns.

use connector_tikv_format::Result;
use connector_tikv_format::schema::TableInfo;

use super::charset::{CHARSET, CharsetClauses};
use super::checked_comment;
use super::tokens::Tokens;

const MAX_COMMENT_LENGTH: usize = 2048;
const MAX_SHARD_BITS: u64 = 15;

/// MySQL's storage options, which TiDB takes and does not keep.
const WITHOUT_EFFECT: &[&str] = &[
    "ENGINE",
    "ROW_FORMAT",
    "KEY_BLOCK_SIZE",
    "AVG_ROW_LENGTH",
    "MAX_ROWS",
    "MIN_ROWS",
    "CHECKSUM",
    "DELAY_KEY_WRITE",
    "PACK_KEYS",
    "STATS_AUTO_RECALC",
    "STATS_PERSISTENT",
    "STATS_SAMPLE_PAGES",
];

const UNSUPPORTED_OPTIONS: &[(&str, &str)] = &[
    ("PARTITION", "PARTITION BY"),
    ("TTL", "TTL"),
    ("TTL_ENABLE", "TTL"),
    ("TTL_JOB_INTERVAL", "TTL"),
    ("PLACEMENT", "a placement policy"),
    ("AUTO_RANDOM_BASE", "AUTO_RANDOM"),
    ("ON COMMIT", "a temporary table"),
    ("LIKE", "CREATE TABLE … LIKE"),
    ("( LIKE", "CREATE TABLE … LIKE"),
    ("AS", "CREATE TABLE … AS SELECT"),
    ("SELECT", "CREATE TABLE … AS SELECT"),
    ("( SELECT", "CREATE TABLE … AS SELECT"),
    ("WITH", "CREATE TABLE … AS SELECT"),
];

/// Fails if a clause that is out of scope comes next. Some can stand in place of the columns.
pub(super) fn refuse_unsupported(tokens: &Tokens<'_>) -> Result<()> {
    tokens.refuse(UNSUPPORTED_OPTIONS)
}

/// Reads the rest of the statement into `table`, and gives the clauses about its collation.
pub(super) fn parse(tokens: &mut Tokens<'_>, table: &mut TableInfo) -> Result<CharsetClauses> {
    let mut clauses = CharsetClauses::default();
    while tokens.peek().is_some() && !tokens.eat(";") {
        parse_option(tokens, table, &mut clauses)?;
        tokens.eat(",");
    }
    if tokens.peek().is_some() {
        return Err(tokens.expected("the end of the statement"));
    }
    table.max_shard_row_id_bits = table.shard_row_id_bits;
    table.pre_split_regions = table.pre_split_regions.min(table.shard_row_id_bits);
    Ok(clauses)
}

fn parse_option(
    tokens: &mut Tokens<'_>,
    table: &mut TableInfo,
    clauses: &mut CharsetClauses,
) -> Result<()> {
    tokens.eat("DEFAULT");
    refuse_unsupported(tokens)?;
    if eat_option(tokens, CHARSET) {
        clauses.charset = Some(tokens.setting()?);
    } else if eat_option(tokens, &["COLLATE"]) {
        clauses.collate = Some(tokens.setting()?);
    } else if eat_option(tokens, &["COMMENT"]) {
        table.comment = checked_comment(tokens.text()?, MAX_COMMENT_LENGTH)?;
    } else if eat_option(tokens, &["COMPRESSION"]) {
        table.compression = tokens.text()?;
    } else if eat_option(tokens, &["AUTO_INCREMENT"]) {
        table.auto_inc_id = tokens.integer::<u64>()?.cast_signed();
    } else if eat_option(tokens, &["AUTO_ID_CACHE"]) {
        table.auto_id_cache = tokens.integer()?;
    } else if eat_option(tokens, &["SHARD_ROW_ID_BITS"]) {
        table.shard_row_id_bits = tokens.integer::<u64>()?.min(MAX_SHARD_BITS);
    } else if eat_option(tokens, &["PRE_SPLIT_REGIONS"]) {
        table.pre_split_regions = tokens.integer()?;
    } else if eat_option(tokens, WITHOUT_EFFECT) {
        if tokens.integer::<u64>().is_err() {
            tokens.setting()?;
        }
    } else {
        return Err(tokens.expected("a supported table option"));
    }
    Ok(())
}

/// Takes one of `names` and any `=` after it.
fn eat_option(tokens: &mut Tokens<'_>, names: &[&str]) -> bool {
    let found = tokens.eat_any(names);
    if found {
        tokens.eat("=");
    }
    found
}

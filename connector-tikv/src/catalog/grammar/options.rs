//! The options after a table's list of columns.

use connector_sdk::Zone;
use connector_tikv_format::Result;
use connector_tikv_format::schema::{DbInfo, Name, TableInfo, TimeToLive};

use super::charset::{CHARSET, CharsetClauses};
use super::tokens::Tokens;
use super::{checked_comment, partition};

const MAX_COMMENT_LENGTH: usize = 2048;
const MAX_SHARD_BITS: u64 = 15;
/// A [`TimeToLive`]'s units, from the one numbered 1.
pub(super) const TIME_UNITS: [&str; 9] =
    ["MICROSECOND", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR"];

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
    ("PLACEMENT", "a placement policy"),
    ("ON COMMIT", "a temporary table"),
    ("LIKE", "CREATE TABLE … LIKE"),
    ("( LIKE", "CREATE TABLE … LIKE"),
];

/// Fails if a clause that is out of scope comes next. Some can stand in place of the columns.
pub(super) fn refuse_unsupported(tokens: &Tokens<'_>) -> Result<()> {
    tokens.refuse(UNSUPPORTED_OPTIONS)
}

/// Reads the rest of the statement into `table`, and gives the clauses about its collation.
pub(super) fn parse(
    tokens: &mut Tokens<'_>,
    table: &mut TableInfo,
    zone: &Zone,
) -> Result<CharsetClauses> {
    let mut clauses = CharsetClauses::default();
    while tokens.peek().is_some() && !tokens.at(";") {
        match tokens.eat("PARTITION BY") {
            true => table.partition = Some(partition::parse(tokens, zone)?),
            false => parse_option(tokens, table, &mut clauses)?,
        }
        tokens.eat(",");
    }
    table.max_shard_row_id_bits = table.shard_row_id_bits;
    tokens.expect_end().map(|()| clauses)
}

/// The database with the options of its CREATE DATABASE.
pub fn parse_database(database: DbInfo, options: &str) -> Result<DbInfo> {
    let (mut tokens, mut clauses) = (Tokens::new(options)?, CharsetClauses::default());
    while parse_charset(&mut tokens, &mut clauses)? {}
    tokens.expect_end()?;
    Ok(match clauses.resolve()? {
        Some(it) => DbInfo { charset: it.charset.into(), collate: it.name.into(), ..database },
        None => database,
    })
}

fn parse_charset(tokens: &mut Tokens<'_>, clauses: &mut CharsetClauses) -> Result<bool> {
    tokens.eat("DEFAULT");
    refuse_unsupported(tokens)?;
    if eat_option(tokens, CHARSET) {
        clauses.charset = Some(tokens.setting()?);
    } else if eat_option(tokens, &["COLLATE"]) {
        clauses.collate = Some(tokens.setting()?);
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn parse_option(
    tokens: &mut Tokens<'_>,
    table: &mut TableInfo,
    clauses: &mut CharsetClauses,
) -> Result<()> {
    if parse_charset(tokens, clauses)? || parse_alterable(tokens, table)? {
        return Ok(());
    }
    if eat_option(tokens, &["TTL"]) {
        let ttl = time_to_live(table);
        ttl.column = Name::new(tokens.name()?);
        tokens.expect("+ INTERVAL")?;
        ttl.interval_expr = tokens.integer::<u64>()?.to_string();
        let unit = TIME_UNITS.into_iter().position(|unit| tokens.eat(unit));
        ttl.interval_time_unit = 1 + unit.ok_or_else(|| tokens.expected("a unit of time"))?;
    } else if eat_option(tokens, &["TTL_ENABLE"]) {
        time_to_live(table).enable = tokens.text()?.eq_ignore_ascii_case("ON");
    } else if eat_option(tokens, &["TTL_JOB_INTERVAL"]) {
        time_to_live(table).job_interval = tokens.text()?;
    } else if eat_option(tokens, &["COMPRESSION"]) {
        table.compression = tokens.text()?;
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

/// Takes an option that ALTER TABLE can change too, and says whether one came next.
pub(super) fn parse_alterable(tokens: &mut Tokens<'_>, table: &mut TableInfo) -> Result<bool> {
    if eat_option(tokens, &["COMMENT"]) {
        table.comment = checked_comment(tokens.text()?, MAX_COMMENT_LENGTH)?;
    } else if eat_option(tokens, &["AUTO_INCREMENT"]) {
        table.auto_inc_id = tokens.integer::<u64>()?.cast_signed();
    } else if eat_option(tokens, &["AUTO_RANDOM_BASE"]) {
        table.auto_rand_id = tokens.integer()?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn time_to_live(table: &mut TableInfo) -> &mut TimeToLive {
    let hourly = || TimeToLive { enable: true, job_interval: "1h".into(), ..Default::default() };
    table.ttl_info.get_or_insert_with(hourly)
}

/// Takes one of `names` and any `=` after it.
fn eat_option(tokens: &mut Tokens<'_>, names: &[&str]) -> bool {
    let found = tokens.eat_any(names);
    if found {
        tokens.eat("=");
    }
    found
}

//! PARTITION BY, both ways.

use std::collections::HashSet;

use connector_sdk::arrow::datatypes::{DataType, TimeUnit};
use connector_sdk::{Scalar, Value, Zone};
use connector_tikv_format::schema::{
    ColumnInfo, Name, PartitionDefinition, PartitionInfo, TableInfo,
};
use connector_tikv_format::{Error, Result};

use super::lexer::Token;
use super::restate::{Style, restate};
use super::tokens::Tokens;
use super::{
    check_mistakes, checked_name, from_sdk, generated, quote_name, quote_text, unsupported,
};
use crate::rows::constant;

const MOST_PARTITIONS: usize = 8192;
const KINDS: [(&str, i32); 4] = [
    ("RANGE", PartitionInfo::RANGE),
    ("HASH", PartitionInfo::HASH),
    ("LIST", PartitionInfo::LIST),
    ("KEY", PartitionInfo::KEY),
];

/// Takes what follows PARTITION BY. The partitions' ids are left 0.
pub(super) fn parse(tokens: &mut Tokens<'_>, zone: &Zone) -> Result<PartitionInfo> {
    tokens.refuse(&[("LINEAR", "LINEAR partitioning")])?;
    let kind = KINDS.into_iter().find(|(word, _)| tokens.eat(word));
    let (_, kind) = kind.ok_or_else(|| tokens.expected("RANGE, LIST, HASH or KEY"))?;
    let mut info = PartitionInfo { kind, enable: true, ..PartitionInfo::default() };
    if kind == PartitionInfo::KEY && tokens.eat("( )") {
        info.is_empty_columns = true;
    } else if kind == PartitionInfo::KEY || (kind != PartitionInfo::HASH && tokens.eat("COLUMNS")) {
        info.columns = tokens.list(|tokens| tokens.name().map(Name::new))?;
    } else {
        info.expr = restate(&tokens.enclosed()?, Style::Partition);
    }
    let count: Option<usize> = tokens.eat("PARTITIONS").then(|| tokens.integer()).transpose()?;
    tokens.refuse(&[("INTERVAL", "INTERVAL partitioning"), ("SUBPARTITION", "SUBPARTITION")])?;
    if tokens.at("(") || matches!(kind, PartitionInfo::RANGE | PartitionInfo::LIST) {
        info.definitions = tokens.list(|tokens| parse_partition(tokens, &info, zone))?;
    } else {
        let named =
            |number| PartitionDefinition { name: default_name(number), ..Default::default() };
        info.definitions = (0..count.unwrap_or(1).min(MOST_PARTITIONS + 1)).map(named).collect();
    }
    let (mut names, found) = (HashSet::new(), info.definitions.len());
    check_mistakes([
        (!(1..=MOST_PARTITIONS).contains(&found), "a table can have 1 to 8192 partitions"),
        (
            count.is_some_and(|count| count != found),
            "the number of partitions is not the one given",
        ),
        (
            !info.definitions.iter().all(|it| names.insert(&it.name.lower)),
            "duplicate partition name",
        ),
    ])?;
    Ok(PartitionInfo { num: found as u64, ..info })
}

fn default_name(number: usize) -> Name {
    Name::new(format!("p{number}"))
}

fn parse_partition(
    tokens: &mut Tokens<'_>,
    info: &PartitionInfo,
    zone: &Zone,
) -> Result<PartitionDefinition> {
    tokens.expect("PARTITION")?;
    let mut partition = PartitionDefinition {
        name: checked_name("partition", &tokens.name()?)?,
        ..Default::default()
    };
    let value = |tokens: &mut Tokens<'_>| value(&tokens.expression()?, info, zone);
    match info.kind {
        PartitionInfo::RANGE if tokens.eat("VALUES LESS THAN MAXVALUE") => {
            partition.less_than = vec!["MAXVALUE".into()]
        }
        PartitionInfo::RANGE => {
            partition.less_than =
                tokens.expect("VALUES LESS THAN").and_then(|()| tokens.list(value))?
        }
        PartitionInfo::LIST if tokens.eat("DEFAULT") => {
            partition.in_values = vec![vec!["DEFAULT".into()]]
        }
        PartitionInfo::LIST => {
            tokens.expect("VALUES IN")?;
            let member = |tokens: &mut Tokens<'_>| {
                if tokens.at("(") { tokens.list(value) } else { Ok(vec![value(tokens)?]) }
            };
            partition.in_values = tokens.list(member)?;
        }
        _ => {}
    }
    let rows = partition
        .in_values
        .iter()
        .chain((info.kind == PartitionInfo::RANGE).then_some(&partition.less_than));
    let is_whole =
        |row: &Vec<String>| row.len() == info.columns.len().max(1) || *row == ["DEFAULT"];
    check_mistakes([(
        !rows.into_iter().all(is_whole),
        "a partition needs one value for each column",
    )])?;
    loop {
        tokens.refuse(&[("PLACEMENT", "a placement policy")])?;
        if tokens.eat_any(&["COMMENT =", "COMMENT"]) {
            partition.comment = tokens.text()?;
        } else if tokens.eat_any(&["ENGINE =", "ENGINE"]) {
            tokens.setting()?;
        } else {
            return Ok(partition);
        }
    }
}

/// A bound or a member, which is stored as a constant.
fn value(tokens: &[Token], info: &PartitionInfo, zone: &Zone) -> Result<String> {
    let sql = restate(tokens, Style::Partition);
    let value = match tokens {
        _ if ["MAXVALUE", "DEFAULT"].contains(&sql.as_str()) => return Ok(sql),
        [_, _, Token::Text(time), _] if sql.starts_with("UNIX_TIMESTAMP(") => {
            let instant = Scalar::from(time.as_str())
                .cast(&DataType::Timestamp(TimeUnit::Second, Some(zone.name())));
            let Value::Timestamp(micros) =
                instant.as_ref().map_err(|it| from_sdk(it.clone()))?.value()
            else {
                return Ok(sql);
            };
            (micros / 1_000_000).into()
        }
        _ => constant(&sql).map_err(from_sdk)?,
    };
    Ok(match value.value() {
        Value::Null | Value::Integer(_) => value.to_string(),
        _ if info.columns.is_empty() => {
            return Err(Error::invalid(format_args!("{sql} is not an integer")));
        }
        Value::Bytes(_) => value.to_string(),
        other => quote_text(&other.to_string()),
    })
}

/// The columns that decide a row's partition.
pub(super) fn inputs(table: &TableInfo) -> Result<Vec<&ColumnInfo>> {
    let Some(info) = &table.partition else { return Ok(Vec::new()) };
    let names: Vec<_> = info.columns.iter().map(|name| quote_name(name.as_str())).collect();
    generated::inputs(table, &format!("{}{}", info.expr, names.join(",")))
}

/// Completes the partitioning of a table that has its keys, and checks the two against each other.
pub(super) fn link(table: &mut TableInfo) -> Result<()> {
    let mut primary: Vec<_> =
        table.handle_columns()?.iter().map(|(it, _)| it.name.clone()).collect();
    let is_whole = |index: &&_| {
        table.index_columns(index).is_ok_and(|it| it.iter().all(|it| !it.0.is_nullable()))
    };
    let mut unique = table.indexes.iter().filter(|index| index.is_unique).filter(is_whole);
    if let Some(index) =
        unique.clone().find(|it| it.is_primary).or(unique.next()).filter(|_| primary.is_empty())
    {
        primary = index.columns.iter().map(|part| part.name.clone()).collect();
    }
    let Some(info) = &mut table.partition else {
        return check_mistakes([(
            table.indexes.iter().any(|it| it.is_global),
            "only a partitioned table can have a global index",
        )]);
    };
    if info.is_empty_columns && info.columns.is_empty() {
        check_mistakes([(primary.is_empty(), "PARTITION BY KEY () needs a primary key")])?;
        info.columns = primary;
    }
    let sql = info.expr.clone();
    let inputs = inputs(table)?;
    if !sql.is_empty() {
        let data_type = generated::bind(table, &sql)?.data_type().map_err(from_sdk)?;
        let is_whole = data_type.is_integer() || matches!(data_type, DataType::Decimal128(_, 0));
        check_mistakes([(
            !is_whole || inputs.is_empty(),
            "a partitioning expression must give an integer from a column",
        )])?;
    }
    let covers = |parts: Vec<(&ColumnInfo, Option<usize>)>| {
        inputs
            .iter()
            .all(|input| parts.iter().any(|(it, prefix)| it.id == input.id && prefix.is_none()))
    };
    check_mistakes([(
        !table.has_row_id() && !covers(table.handle_columns()?),
        "a clustered primary key must include all the partitioning columns",
    )])?;
    for index in table.stored_indexes().filter(|index| index.is_unique && !index.is_global) {
        if !covers(table.index_columns(index)?) {
            let name = &index.name;
            return Err(Error::invalid(format_args!(
                "key `{name}` must include all the partitioning columns, or be GLOBAL"
            )));
        }
    }
    Ok(())
}

/// As SHOW CREATE TABLE has it.
pub(super) fn show(info: &PartitionInfo) -> Result<String> {
    let word = KINDS.into_iter().find(|(_, kind)| *kind == info.kind);
    let (word, _) = word.ok_or_else(|| unsupported("showing this kind of partitions"))?;
    let columns =
        info.columns.iter().filter(|_| !info.is_empty_columns).map(|it| quote_name(it.as_str()));
    let head = match (info.kind, columns.collect::<Vec<_>>().join(",")) {
        (PartitionInfo::KEY, columns) => format!("PARTITION BY KEY ({columns})"),
        _ if info.columns.is_empty() => format!("PARTITION BY {word} ({})", info.expr),
        (_, columns) => format!("PARTITION BY {word} COLUMNS({columns})"),
    };
    let lines: Vec<_> = info.definitions.iter().map(|it| show_partition(it, info.kind)).collect();
    let is_plain =
        |(number, line): (usize, &String)| *line == format!("PARTITION `{}`", default_name(number));
    Ok(match lines.iter().enumerate().all(is_plain) {
        true => format!("{head} PARTITIONS {}", lines.len()),
        false => format!("{head}\n({})", lines.join(",\n ")),
    })
}

fn show_partition(partition: &PartitionDefinition, kind: i32) -> String {
    let member = |values: &Vec<String>| {
        if values.len() > 1 { format!("({})", values.join(",")) } else { values.concat() }
    };
    let members = partition.in_values.iter().map(member).collect::<Vec<_>>().join(",");
    let values = match kind {
        PartitionInfo::RANGE => format!(" VALUES LESS THAN ({})", partition.less_than.join(",")),
        PartitionInfo::LIST if ["", "DEFAULT"].contains(&members.as_str()) => " DEFAULT".into(),
        PartitionInfo::LIST => format!(" VALUES IN ({members})"),
        _ => String::new(),
    };
    let comment = (!partition.comment.is_empty())
        .then(|| format!(" COMMENT {}", quote_text(&partition.comment)));
    let policy =
        super::show::placement(&partition.policy_ref_info).map(|policy| format!(" {policy}"));
    let name = quote_name(partition.name.as_str());
    format!("PARTITION {name}{values}{}{}", comment.unwrap_or_default(), policy.unwrap_or_default())
}

//! SHOW CREATE TABLE.

use connector_tikv_format::Result;
use connector_tikv_format::schema::{
    CURRENT_TIMESTAMP, Collation, ColumnDefault, ColumnInfo, HandleKind, IndexColumn, IndexInfo,
    TableInfo, flags,
};

use super::{quote_name, quote_text, unsupported};

/// The text that TiDB's SHOW CREATE TABLE gives, or an error that names what cannot be shown.
///
/// TiDB prints the next value of the table's counter as AUTO_INCREMENT. This prints `auto_inc_id`,
/// so put that value there first.
pub fn show_create(table: &TableInfo) -> Result<String> {
    check_supported(table)?;
    let (charset, collate) = table_collation(table);
    let mut lines = Vec::new();
    for column in table.public_columns() {
        lines.push(column_line(column, charset, collate)?);
    }
    if let HandleKind::Int(column) = table.handle_kind()? {
        let name = quote_name(column.name.as_str());
        lines.push(format!("PRIMARY KEY ({name}) {}", clustering(table)));
    }
    lines.extend(table.public_indexes().map(|index| index_line(table, index)));
    let name = quote_name(table.name.as_str());
    Ok(format!("CREATE TABLE {name} (\n  {}\n) {}", lines.join(",\n  "), options(table)))
}

fn check_supported(table: &TableInfo) -> Result<()> {
    let has_index = |test: fn(&IndexInfo) -> bool| table.public_indexes().any(test);
    let features = [
        (table.view.is_some(), "a view"),
        (table.sequence.is_some(), "a sequence"),
        (table.partition.is_some(), "a partitioned table"),
        (table.temp_table_type != 0, "a temporary table"),
        (table.cache_table_status != 0, "a cached table"),
        (!table.fk_info.is_empty(), "a foreign key"),
        (!table.constraint_info.is_empty(), "a CHECK constraint"),
        (table.auto_random_bits != 0, "AUTO_RANDOM"),
        (table.ttl_info.is_some(), "TTL"),
        (table.policy_ref_info.is_some(), "a placement policy"),
        (table.columns.iter().any(|column| column.hidden), "an expression index"),
        (table.columns.iter().any(ColumnInfo::is_generated), "a generated column"),
        (has_index(IndexInfo::is_columnar), "a columnar index"),
        (has_index(|index| !index.condition_expr_string.is_empty()), "a partial index"),
    ];
    match features.into_iter().find(|&(present, _)| present) {
        Some((_, feature)) => Err(unsupported(format_args!("showing {feature}"))),
        None => Ok(()),
    }
}

/// The oldest definitions leave these empty.
fn table_collation(table: &TableInfo) -> (&str, &str) {
    let charset =
        if table.charset.is_empty() { Collation::DEFAULT.charset } else { &table.charset };
    let default = Collation::default_for(charset).unwrap_or(Collation::DEFAULT);
    (charset, if table.collate.is_empty() { default.name } else { &table.collate })
}

fn column_line(column: &ColumnInfo, table_charset: &str, table_collate: &str) -> Result<String> {
    let field_type = &column.field_type;
    if !field_type.is_writable() {
        return Err(unsupported(format_args!("showing type {field_type}")).in_column(&column.name));
    }
    let mut words = vec![quote_name(column.name.as_str()), field_type.to_string()];
    if field_type.is_text() {
        if field_type.charset != table_charset {
            words.push(format!("CHARACTER SET {}", field_type.charset));
        }
        let is_default = Collation::default_for(&field_type.charset) == field_type.collation();
        if field_type.collate != table_collate || !is_default {
            words.push(format!("COLLATE {}", field_type.collate));
        }
    }
    if column.is_auto_increment() {
        words.push("NOT NULL AUTO_INCREMENT".into());
    } else {
        if !column.is_nullable() {
            words.push("NOT NULL".into());
        }
        words.extend(default_value(column)?.map(|value| format!("DEFAULT {value}")));
        if field_type.has_flag(flags::ON_UPDATE_NOW) {
            words.push(format!("ON UPDATE {}", now(column)));
        }
    }
    words.extend(comment("COMMENT ", &column.comment));
    Ok(words.join(" "))
}

fn default_value(column: &ColumnInfo) -> Result<Option<String>> {
    Ok(match (column.current_default()?, column.default_text()) {
        (ColumnDefault::Missing, _) => None,
        (_, None) => Some("NULL".into()),
        (ColumnDefault::Constant(_), Some(text)) => Some(quote_text(&text)),
        (ColumnDefault::CurrentTimestamp, Some(text)) if text == CURRENT_TIMESTAMP => {
            Some(now(column))
        }
        (_, Some(expression)) => Some(format!("({expression})")),
    })
}

fn now(column: &ColumnInfo) -> String {
    match column.field_type.scale() {
        0 => CURRENT_TIMESTAMP.into(),
        digits => format!("{CURRENT_TIMESTAMP}({digits})"),
    }
}

fn index_line(table: &TableInfo, index: &IndexInfo) -> String {
    let name = quote_name(index.name.as_str());
    let kind = match (index.is_primary, index.is_unique) {
        (true, _) => "PRIMARY KEY".into(),
        (false, true) => format!("UNIQUE KEY {name}"),
        (false, false) => format!("KEY {name}"),
    };
    let parts: Vec<_> = index.columns.iter().map(key_part).collect();
    let mut words = vec![kind, format!("({})", parts.join(","))];
    if index.is_invisible {
        words.push("/*!80000 INVISIBLE */".into());
    }
    words.extend(comment("COMMENT ", &index.comment));
    if index.is_primary {
        words.push(clustering(table));
    }
    words.join(" ")
}

fn key_part(part: &IndexColumn) -> String {
    let prefix = part.prefix().map(|length| format!("({length})"));
    quote_name(part.name.as_str()) + &prefix.unwrap_or_default()
}

fn clustering(table: &TableInfo) -> String {
    let negation = if table.has_row_id() { "NON" } else { "" };
    format!("/*T![clustered_index] {negation}CLUSTERED */")
}

fn options(table: &TableInfo) -> String {
    let (charset, collate) = table_collation(table);
    let mut words = vec![format!("ENGINE=InnoDB DEFAULT CHARSET={charset}")];
    if collate != Collation::BINARY.name {
        words.push(format!("COLLATE={collate}"));
    }
    if !table.compression.is_empty() {
        words.push(format!("COMPRESSION={}", quote_text(&table.compression)));
    }
    let next_id = table.auto_inc_id.cast_unsigned();
    if next_id > 1 && table.public_columns().any(ColumnInfo::is_auto_increment) {
        words.push(format!("AUTO_INCREMENT={next_id}"));
    }
    if table.auto_id_cache != 0 {
        words.push(format!("/*T![auto_id_cache] AUTO_ID_CACHE={} */", table.auto_id_cache));
    }
    match (table.shard_row_id_bits, table.pre_split_regions) {
        (0, _) => {}
        (bits, 0) => words.push(format!("/*T! SHARD_ROW_ID_BITS={bits} */")),
        (bits, splits) => {
            words.push(format!("/*T! SHARD_ROW_ID_BITS={bits} PRE_SPLIT_REGIONS={splits} */"));
        }
    }
    words.extend(comment("COMMENT=", &table.comment));
    words.join(" ")
}

fn comment(keyword: &str, text: &str) -> Option<String> {
    (!text.is_empty()).then(|| format!("{keyword}{}", quote_text(text)))
}

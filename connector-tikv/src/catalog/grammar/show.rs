//! SHOW CREATE TABLE.

use connector_sdk::{Value, Zone};
use connector_tikv_format::Result;
use connector_tikv_format::codec::{DateTime, Datum};
use connector_tikv_format::schema::{
    CURRENT_TIMESTAMP, Collation, ColumnDefault, ColumnInfo, ForeignKey, HandleKind, IndexColumn,
    IndexInfo, Name, Opaque, TableInfo, TimeToLive, TypeCode, flags,
};

use super::options::TIME_UNITS;
use super::{partition, quote_name, quote_text, unsupported};

/// The actions of a foreign key, from the one numbered 1.
const ACTIONS: [&str; 5] = ["RESTRICT", "CASCADE", "SET NULL", "NO ACTION", "SET DEFAULT"];

/// The text that TiDB's SHOW CREATE TABLE gives, or an error that names what cannot be shown.
///
/// TiDB prints the next values of the table's counters. This prints `auto_inc_id` and
/// `auto_rand_id`, so put those values there first.
pub fn show_create(table: &TableInfo, database: &str, zone: &Zone) -> Result<String> {
    check_supported(table)?;
    let mut lines = Vec::new();
    for column in table.public_columns() {
        lines.push(column_line(table, column, zone)?);
    }
    if let HandleKind::Int(column) = table.handle_kind()? {
        let name = quote_name(column.name.as_str());
        lines.push(format!("PRIMARY KEY ({name}) {}", clustering(table)));
    }
    lines.extend(table.public_indexes().map(|index| index_line(table, index)));
    lines.extend(
        table.fk_info.iter().filter(|it| it.state.is_public()).map(|it| foreign_key(it, database)),
    );
    lines.extend(table.constraint_info.iter().filter(|it| it.state.is_public()).map(|check| {
        let enforced = if check.enforced { "" } else { " /*!80016 NOT ENFORCED */" };
        format!(
            "CONSTRAINT {} CHECK (({})){enforced}",
            quote_name(check.name.as_str()),
            check.expr_string
        )
    }));
    let (name, lines) = (quote_name(table.name.as_str()), lines.join(",\n  "));
    let kind = if table.temp_table_type == 0 { "" } else { "GLOBAL TEMPORARY " };
    let partitions =
        table.partitioning().map(partition::show).transpose()?.map(|it| format!("\n{it}"));
    Ok(format!(
        "CREATE {kind}TABLE {name} (\n  {lines}\n) {}{}",
        options(table),
        partitions.unwrap_or_default()
    ))
}

fn check_supported(table: &TableInfo) -> Result<()> {
    let has_index = |test: fn(&IndexInfo) -> bool| table.public_indexes().any(test);
    let is_compound = |ttl: &TimeToLive| !(1..=TIME_UNITS.len()).contains(&ttl.interval_time_unit);
    let features = [
        (table.view.is_some(), "a view"),
        (table.sequence.is_some(), "a sequence"),
        (table.ttl_info.as_ref().is_some_and(is_compound), "a TTL in two units"),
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

fn column_line(table: &TableInfo, column: &ColumnInfo, zone: &Zone) -> Result<String> {
    let (field_type, (table_charset, table_collate)) = (&column.field_type, table_collation(table));
    if !field_type.is_convertible() {
        return Err(unsupported(format_args!("showing type {field_type}")).in_column(&column.name));
    }
    let mut words = vec![quote_name(column.name.as_str()), field_type.to_string()];
    if field_type.is_collated() {
        if field_type.charset != table_charset {
            words.push(format!("CHARACTER SET {}", field_type.charset));
        }
        let is_default = Collation::default_for(&field_type.charset) == field_type.collation();
        if field_type.collate != table_collate || !is_default {
            words.push(format!("COLLATE {}", field_type.collate));
        }
    }
    if column.is_generated() {
        let kind = if column.generated_stored { "STORED" } else { "VIRTUAL" };
        words.push(format!("GENERATED ALWAYS AS ({}) {kind}", column.generated_expr_string));
    }
    if column.is_auto_increment() {
        words.push("NOT NULL AUTO_INCREMENT".into());
    } else {
        if !column.is_nullable() {
            words.push("NOT NULL".into());
        }
        words.extend(default_clause(column, zone)?);
        if field_type.has_flag(flags::ON_UPDATE_NOW) {
            words.push(format!("ON UPDATE {}", now(column)));
        }
    }
    if table.auto_random_column() == Some(column) {
        words.push(match (table.auto_random_bits, table.auto_random_range_bits) {
            (shard, 0 | 64) => format!("/*T![auto_rand] AUTO_RANDOM({shard}) */"),
            (shard, range) => format!("/*T![auto_rand] AUTO_RANDOM({shard}, {range}) */"),
        });
    }
    words.extend(comment("COMMENT ", &column.comment));
    Ok(words.join(" "))
}

fn default_clause(column: &ColumnInfo, zone: &Zone) -> Result<Option<String>> {
    let (code, digits) = (column.field_type.code, column.field_type.scale().into());
    let value = match (column.current_default()?, column.default_text()) {
        (ColumnDefault::Missing, _) => return Ok(None),
        _ if column.is_generated() => return Ok(None),
        (_, None) if code == TypeCode::TIMESTAMP => return Ok(Some("NULL DEFAULT NULL".into())),
        (_, None) => "NULL".into(),
        (ColumnDefault::Constant(Datum::UInt(bits)), _) if code == TypeCode::BIT => {
            format!("b'{bits:b}'")
        }
        (ColumnDefault::Constant(Datum::UInt(packed)), _)
            if let (TypeCode::TIMESTAMP, Some(instant)) =
                (code, DateTime::from_packed(packed).to_micros()) =>
        {
            format!("'{:.*}'", digits, Value::Timestamp(zone.clock(instant)))
        }
        (ColumnDefault::Constant(_), Some(text)) => quote_text(&text),
        (ColumnDefault::CurrentTimestamp, Some(text)) if text == CURRENT_TIMESTAMP => now(column),
        (_, Some(expression)) => format!("({expression})"),
    };
    Ok(Some(format!("DEFAULT {value}")))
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
    let parts: Vec<_> = index.columns.iter().map(|part| key_part(table, part)).collect();
    let mut words = vec![kind, format!("({})", parts.join(","))];
    if index.is_invisible {
        words.push("/*!80000 INVISIBLE */".into());
    }
    words.extend(comment("COMMENT ", &index.comment));
    if index.is_primary {
        words.push(clustering(table));
    }
    words.extend(index.is_global.then(|| "/*T![global_index] GLOBAL */".into()));
    words.join(" ")
}

fn foreign_key(key: &ForeignKey, database: &str) -> String {
    let list = |names: &[Name]| {
        names.iter().map(|it| quote_name(it.as_str())).collect::<Vec<_>>().join(",")
    };
    let mut parent = quote_name(key.ref_table.as_str());
    if !key.ref_schema.lower.is_empty() && !key.ref_schema.matches(database) {
        parent = format!("{}.{parent}", quote_name(key.ref_schema.as_str()));
    }
    let (name, own, theirs) = (quote_name(key.name.as_str()), list(&key.cols), list(&key.ref_cols));
    let mut words =
        vec![format!("CONSTRAINT {name} FOREIGN KEY ({own}) REFERENCES {parent} ({theirs})")];
    for (event, action) in [("DELETE", key.on_delete), ("UPDATE", key.on_update)] {
        words.extend(
            ACTIONS.get(action.wrapping_sub(1)).map(|action| format!("ON {event} {action}")),
        );
    }
    words.extend((key.version == 0).then(|| "/* FOREIGN KEY INVALID */".into()));
    words.join(" ")
}

fn key_part(table: &TableInfo, part: &IndexColumn) -> String {
    if let Some(column) = table.columns.get(part.offset).filter(|column| column.hidden) {
        return format!("({})", column.generated_expr_string);
    }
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
    if table.auto_rand_id > 1 && table.auto_random_bits > 0 {
        words.push(format!("/*T![auto_rand_base] AUTO_RANDOM_BASE={} */", table.auto_rand_id));
    }
    match (table.shard_row_id_bits, table.pre_split_regions) {
        (0, 0) => {}
        (0, splits) => words.push(format!("/*T! PRE_SPLIT_REGIONS={splits} */")),
        (bits, 0) => words.push(format!("/*T! SHARD_ROW_ID_BITS={bits} */")),
        (bits, splits) => {
            words.push(format!("/*T! SHARD_ROW_ID_BITS={bits} PRE_SPLIT_REGIONS={splits} */"));
        }
    }
    words.extend(comment("COMMENT=", &table.comment));
    words.extend((table.temp_table_type != 0).then(|| "ON COMMIT DELETE ROWS".into()));
    words.extend(placement(&table.policy_ref_info));
    words.extend((table.cache_table_status != 0).then(|| "/* CACHED ON */".into()));
    if let Some(TimeToLive { column, interval_expr, interval_time_unit, enable, job_interval }) =
        &table.ttl_info
    {
        let (column, unit) = (quote_name(column.as_str()), TIME_UNITS[interval_time_unit - 1]);
        let options = [
            format!("TTL={column} + INTERVAL {interval_expr} {unit}"),
            format!("TTL_ENABLE='{}'", if *enable { "ON" } else { "OFF" }),
            format!(
                "TTL_JOB_INTERVAL={}",
                quote_text(if job_interval.is_empty() { "1h" } else { job_interval })
            ),
        ];
        words.extend(options.map(|option| format!("/*T![ttl] {option} */")));
    }
    words.join(" ")
}

pub(super) fn placement(policy: &Opaque) -> Option<String> {
    let name = policy.as_ref()?["name"]["O"].as_str()?;
    Some(format!("/*T![placement] PLACEMENT POLICY={} */", quote_name(name)))
}

fn comment(keyword: &str, text: &str) -> Option<String> {
    (!text.is_empty()).then(|| format!("{keyword}{}", quote_text(text)))
}

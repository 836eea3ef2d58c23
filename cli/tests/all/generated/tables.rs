//! Random tables and their rows.

use fastrand::Rng;

use super::kinds::{Family, KINDS, Kind, WRITABLE};
use super::pick;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub kind: &'static Kind,
    /// Constants to compare it with, as SQL.
    pub constants: Vec<String>,
}

#[derive(Clone)]
pub struct Table {
    pub name: String,
    pub columns: Vec<Column>,
    /// The places of the columns of each key, which filters and orders should often name.
    pub keys: Vec<Vec<usize>>,
}

impl Column {
    pub fn new(name: String, kind: &'static Kind) -> Self {
        Self {
            name,
            kind,
            constants: [kind.stored, kind.others].concat().into_iter().map(String::from).collect(),
        }
    }
}

/// A table, and the statements that make it. With `by_tidb` they use all that TiDB has.
pub fn table(rng: &mut Rng, name: &str, by_tidb: bool) -> (Table, Vec<String>) {
    let kinds = &KINDS[..if by_tidb { KINDS.len() } else { WRITABLE }];
    let is_unsigned = rng.u8(..4) == 0;
    let first_id: i128 = if is_unsigned { (1 << 63) - 20 } else { -20 };
    let ids: Vec<_> = (0..rng.i128(1..150)).map(|row| (first_id + row).to_string()).collect();
    let mut id = Column::new("id".into(), Kind::like("bigint"));
    id.constants.extend((0..12).map(|_| pick(rng, &ids).clone()));
    let mut columns = vec![id];
    columns.extend(
        (1..rng.usize(3..8)).map(|place| Column::new(format!("c{place}"), pick(rng, kinds))),
    );

    let mut table = Table { name: name.into(), columns, keys: Vec::new() };
    let primary = match rng.u8(..5) {
        0 => Vec::new(),
        1 | 2 => vec![0],
        _ => with(table.key_columns(rng, 2), 0),
    };
    let partitioned_by =
        (by_tidb && rng.bool()).then(|| table.partitioning(rng, &primary, first_id)).flatten();
    let mut parts: Vec<_> = table
        .columns
        .iter()
        .enumerate()
        .map(|(place, Column { name, kind, .. })| {
            let sql = if place == 0 && is_unsigned { "bigint unsigned" } else { kind.sql };
            format!("{name} {sql}{}", if primary.contains(&place) { " NOT NULL" } else { "" })
        })
        .collect();
    let partition_columns = partitioned_by.as_ref().map_or(&[][..], |(columns, _)| columns);
    if !primary.is_empty() {
        let clustering = if rng.u8(..5) == 0 { "NONCLUSTERED" } else { "CLUSTERED" };
        parts.push(format!(
            "PRIMARY KEY ({}) {clustering}",
            table.key_text(rng, &primary, partition_columns)
        ));
        table.keys.push(primary.clone());
    }
    for _ in 0..rng.usize(..4) {
        let is_unique = rng.u8(..3) == 0;
        let key =
            if is_unique { with(table.key_columns(rng, 2), 0) } else { table.key_columns(rng, 3) };
        let global = if is_unique && partitioned_by.is_some() { " GLOBAL" } else { "" };
        parts.push(format!(
            "{}KEY ({}){global}",
            if is_unique { "UNIQUE " } else { "" },
            table.key_text(rng, &key, &[])
        ));
        table.keys.push(key);
    }
    table.keys.extend(partitioned_by.iter().map(|(columns, _)| columns.clone()));

    let clause = partitioned_by.map(|(_, clause)| clause).unwrap_or_default();
    let mut statements = vec![format!("CREATE TABLE {name} ({}) {clause}", parts.join(", "))];
    let mut row = |id: &String| {
        let value = |(place, column): (usize, &Column)| match place {
            0 => id.as_str(),
            _ if !primary.contains(&place) && rng.u8(..6) == 0 => "NULL",
            _ => *pick(rng, column.kind.stored),
        };
        format!("({})", table.columns.iter().enumerate().map(value).collect::<Vec<_>>().join(", "))
    };
    let rows: Vec<_> = ids.iter().map(&mut row).collect();
    // A store from before VECTOR can scan past one only in the newer row format.
    let oldest_format = if statements[0].contains("vector") { 2 } else { 1 };
    for half in rows.chunks(rows.len().div_ceil(2)) {
        statements.extend(
            by_tidb.then(|| format!("SET tidb_row_format_version = {}", rng.u8(oldest_format..=2))),
        );
        statements.push(format!("INSERT INTO {name} VALUES {}", half.join(", ")));
    }
    if by_tidb {
        statements.extend(table.alterations(rng));
        // TiDB's own scan of a global index crashes a store from before 8.3, which lacks VECTOR too.
        let may_analyze = !statements[0].contains("GLOBAL") && !statements[0].contains("vector");
        statements.extend(
            (may_analyze && rng.bool()).then(|| format!("ANALYZE TABLE {name} ALL COLUMNS")),
        );
    }
    (table, statements)
}

fn with(mut key: Vec<usize>, place: usize) -> Vec<usize> {
    key.retain(|other| *other != place);
    key.push(place);
    key
}

impl Table {
    fn key_columns(&self, rng: &mut Rng, most: usize) -> Vec<usize> {
        let mut places: Vec<_> = (0..self.columns.len())
            .filter(|place| self.columns[*place].kind.family != Family::Opaque)
            .collect();
        rng.shuffle(&mut places);
        places.truncate(rng.usize(1..=most));
        places
    }

    fn key_text(&self, rng: &mut Rng, key: &[usize], whole: &[usize]) -> String {
        let part = |place: &usize| match &self.columns[*place] {
            Column { name, kind, .. }
                if matches!(kind.family, Family::Text | Family::Binary)
                    && !whole.contains(place)
                    && rng.u8(..3) == 0 =>
            {
                format!("{name}({})", rng.u8(1..3))
            }
            other => other.name.clone(),
        };
        key.iter().map(part).collect::<Vec<_>>().join(", ")
    }

    /// The columns that the table is partitioned by, and the clause.
    fn partitioning(
        &self,
        rng: &mut Rng,
        primary: &[usize],
        first_id: i128,
    ) -> Option<(Vec<usize>, String)> {
        let place =
            if primary.is_empty() { self.key_columns(rng, 1)[0] } else { *pick(rng, primary) };
        let Column { name, kind, .. } = &self.columns[place];
        let count = rng.u8(2..6);
        let ranges = |by: String, bounds: &[String], last: &str| {
            let parts = bounds.iter().map(String::as_str).chain([last]).enumerate();
            let parts: Vec<_> = parts
                .map(|(n, bound)| format!("PARTITION p{n} VALUES LESS THAN ({bound})"))
                .collect();
            format!("RANGE {by} ({})", parts.join(", "))
        };
        let rising = |by: String, bounds: &[&str]| {
            ranges(by, &bounds.iter().map(|it| it.to_string()).collect::<Vec<_>>(), "MAXVALUE")
        };
        let list = |by: String, first: &str, second: &str| {
            format!(
                "LIST {by} (PARTITION p0 VALUES IN ({first}), PARTITION rest DEFAULT, PARTITION p1 VALUES IN ({second}))"
            )
        };
        let is_timestamp = kind.sql.starts_with("timestamp");
        let is_plain_integer = kind.sql.contains("int");
        let clause = match (kind.family, rng.u8(..4)) {
            (_, 0) if !is_timestamp && kind.family != Family::Float => {
                format!("KEY ({name}) PARTITIONS {count}")
            }
            (_, 1) if place == 0 => ranges(
                format!("({name})"),
                &[(first_id + 5).to_string(), (first_id + 21).to_string()],
                "MAXVALUE",
            ),
            (Family::Integer, 1) if is_plain_integer => {
                rising(format!("({name})"), &["1", "7", "256"])
            }
            (Family::Integer, 2) if is_plain_integer => {
                format!("HASH ({name}{}) PARTITIONS {count}", pick(rng, &["", " DIV 2"]))
            }
            (Family::Integer, _) if is_plain_integer => {
                list(format!("({name}{})", pick(rng, &["", " % 8"])), "0, 7", "1, NULL")
            }
            (Family::Date, _) if kind.sql == "timestamp" => {
                rising(format!("(UNIX_TIMESTAMP({name}))"), &["1577836800", "1710054000"])
            }
            (Family::Date, _) if is_timestamp => return None,
            (Family::Date, 1) => rising(format!("(YEAR({name}))"), &["1970", "2020", "2025"]),
            (Family::Date, 2) => {
                rising(format!("(TO_DAYS({name}))"), &["737790", "739310", "739311"])
            }
            (Family::Date, _) => {
                rising(format!("COLUMNS ({name})"), &["'2020-01-01'", "'2024-02-29'"])
            }
            (Family::Text, 1) => list(format!("COLUMNS ({name})"), "'a', ''", "'ab', NULL"),
            (Family::Text | Family::Binary, 2) => {
                rising(format!("COLUMNS ({name})"), &["'a'", "'abc'", "'s'"])
            }
            (Family::Text, _) => {
                let bounds = [
                    format!("'a', {}", first_id + 30),
                    "'a', MAXVALUE".into(),
                    format!("'abc', {}", first_id + 9),
                ];
                return Some((
                    vec![place, 0],
                    format!(
                        "PARTITION BY {}",
                        ranges(format!("COLUMNS ({name}, id)"), &bounds, "MAXVALUE, MAXVALUE")
                    ),
                ));
            }
            _ => return None,
        };
        Some((vec![place], format!("PARTITION BY {clause}")))
    }

    /// What happens to a table once it has rows.
    fn alterations(&mut self, rng: &mut Rng) -> Vec<String> {
        let (name, mut statements) = (self.name.clone(), Vec::new());
        let kind = pick(rng, &KINDS);
        if rng.bool() && kind.family != Family::Opaque {
            statements.push(format!(
                "ALTER TABLE {name} ADD later {} DEFAULT {}",
                kind.sql,
                pick(rng, kind.stored)
            ));
            self.columns.push(Column::new("later".into(), kind));
        }
        let Column { name: base, kind, .. } = pick(rng, &self.columns[1..]).clone();
        let computed = match kind.family {
            Family::Integer if kind.sql.ends_with("int") => {
                Some((pick(rng, &["# % 5", "IF(# > 0, 1, -1)", "# / 4 > 1"]), Kind::like("int")))
            }
            Family::Text if kind.sql.contains("utf8mb4") => {
                Some((pick(rng, &["LOWER(#)", "CONCAT(LEFT(#, 2), 'c')", "TRIM(#)"]), kind))
            }
            Family::Date if kind.sql.starts_with("datetime") => {
                Some((pick(rng, &["DATE(#)", "DATE(#) + INTERVAL 1 MONTH"]), Kind::like("date")))
            }
            Family::Opaque if kind.sql == "json" => {
                Some((pick(rng, &["#->>'$.a[1]'", "#->'$.b'"]), Kind::like("varchar")))
            }
            _ => None,
        };
        if let Some((expression, kind)) = computed {
            let expression = expression.replace('#', &base);
            statements.push(format!(
                "ALTER TABLE {name} ADD made {} AS ({expression}) VIRTUAL",
                kind.sql
            ));
            self.columns.push(Column::new("made".into(), kind));
            if rng.bool() {
                statements.push(format!("ALTER TABLE {name} ADD KEY (made)"));
                self.keys.push(vec![self.columns.len() - 1]);
            }
        }
        statements
    }
}
